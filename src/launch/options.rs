//! The build options that the runtime gives the driver. An image's own would make the build fail.

use crate::model::image::Image;
use crate::model::properties::set;
use crate::runtime::device::{Device, Kind};

const REGISTER_MODE: &str = "-ftarget-register-alloc-mode=";

/// `environment` looks up the variables with which a user replaces or extends the options.
pub fn compile(image: &Image, device: &Device, environment: impl Fn(&str) -> Option<String>) -> String {
    let replaced = environment("SYCL_PROGRAM_COMPILE_OPTIONS");
    let own = replaced.as_ref().unwrap_or(&image.metadata.compile_options);
    let is_esimd = image.metadata.properties.is_esimd();
    let arch = device.arch.as_deref().unwrap_or_default();
    let is_intel_gpu = device.kind == Kind::Gpu && arch.starts_with("intel_gpu_");

    let rewritten = own.split_whitespace().map(|option| match option {
        _ if replaced.is_some() => option,
        "-ftarget-compile-fast" if is_intel_gpu => "-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
        "-ftarget-compile-fast" => "",
        "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" => "-cl-fp32-correctly-rounded-divide-sqrt",
        _ => match option.strip_prefix(REGISTER_MODE) {
            Some(mode) => mode.strip_prefix("pvc:").filter(|_| arch.starts_with("intel_gpu_pvc")).unwrap_or(""),
            None => option,
        },
    });
    let registers = match image.metadata.properties.requirements().grf_size {
        Some(256) if is_esimd => "-doubleGRF",
        Some(256) => "-ze-opt-large-register-file",
        Some(512) => "-ze-opt-register-file-size=512",
        Some(0) => "-ze-intel-enable-auto-large-GRF-mode",
        _ => "",
    };
    let is_unoptimised =
        image.metadata.properties.number(set::MISC, "optLevel") == Some(0) && !is_esimd && replaced.is_none();
    let appended = environment("SYCL_PROGRAM_APPEND_COMPILE_OPTIONS").unwrap_or_default();
    let added = [
        if is_esimd { "-vc-codegen -disable-finalizer-msg" } else { "" },
        // Only Intel's GPU compiler knows these.
        if is_intel_gpu { registers } else { "" },
        if is_unoptimised { "-cl-opt-disable" } else { "" },
        &appended,
    ];
    let mut options: Vec<&str> = rewritten.chain(added).filter(|option| !option.is_empty()).collect();
    options.dedup();
    options.join(" ")
}

pub fn link(image: &Image, environment: impl Fn(&str) -> Option<String>) -> String {
    let own = environment("SYCL_PROGRAM_LINK_OPTIONS").unwrap_or_else(|| image.metadata.link_options.clone());
    format!("{own} {}", environment("SYCL_PROGRAM_APPEND_LINK_OPTIONS").unwrap_or_default()).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(fixture: &str, kernel: &str, device: &str) -> String {
        let scan = crate::scan(&[format!("fixtures/{fixture}")]);
        let (_, image) =
            scan.images().find(|(_, image)| image.kernels.iter().any(|name| name.ends_with(kernel))).unwrap();
        compile(image, &crate::runtime::device::describe(device).unwrap()[0], |_| None)
    }

    #[test]
    fn front_end_options_are_rewritten_for_the_device() {
        assert_eq!(options("links/gnu.so", "Add", "x86_64"), "");
        assert_eq!(options("links/gnu.so", "Add", "pvc"), "-ze-intel-enable-auto-large-GRF-mode");
        assert_eq!(options("properties/esimd.so", "Vector", "acm_g10"), "-vc-codegen -disable-finalizer-msg");
        assert_eq!(options("programs/requirements", "LargeGrf", "acm_g10"), "-ze-opt-large-register-file");
    }
}

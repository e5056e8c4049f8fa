//! Findings about how the code of an image was built, or how a SYCLBIN labels it.

use super::{Context, Diagnostic};
use crate::runtime::select::ImageRef;
use foldhash::HashSet;
use imgtool_images::model::properties::{coverage_function_hash, set};
use imgtool_images::model::{Esimd, File, Image, Offload, Origin, State};

/// The runtime will mistake ESIMD code for scalar code.
pub(super) fn esimd_flag_missing<'a>(_: Context<'a>, at: ImageRef<'a>) -> Option<Diagnostic<'a>> {
    if at.image.esimd_conflict().is_none() || at.image.contents.esimd_code != Some(Esimd::Esimd) {
        return None;
    }
    let message = "the code is ESIMD but isEsimdImage is absent, so the runtime will build it without -vc-codegen \
                   and the build will fail";
    let fix = "rebuild with a compiler that has intel/llvm pull request 15527, such as oneAPI 2025.1";
    Some(Diagnostic::in_image(at, message, fix))
}

/// `--require-aot` was given without a device, and some kernels have no machine code at all.
pub(super) fn no_machine_code<'a>(context: Context<'a>, file: &'a File) -> Vec<Diagnostic<'a>> {
    if !context.options.requires_aot || !context.options.devices.is_empty() {
        return Vec::new();
    }
    let (native, portable): (Vec<&Image>, Vec<&Image>) = file.images.iter().partition(|image| image.has_machine_code());
    let compiled: HashSet<&String> = native.iter().flat_map(|image| &image.kernels).collect();
    let mut kernels: Vec<&String> = portable.iter().flat_map(|image| &image.kernels).collect();
    kernels.retain(|kernel| !compiled.contains(kernel));
    if kernels.is_empty() {
        return Vec::new();
    }
    let message = "kernels have no ahead-of-time code for any device, so each is compiled at its first launch";
    let flag = match portable[0].offload {
        Offload::Cuda => "-gencode, as in arch=compute_90,code=sm_90",
        Offload::Hip => "--offload-arch",
        _ => "-fsycl-targets",
    };
    vec![Diagnostic::new(&file.path, message, format!("name the devices in {flag}")).about(kernels)]
}

/// The code was built for debugging or profiling. Only the costliest kind of instrumentation is reported.
pub(super) fn instrumented<'a>(_: Context<'a>, at: ImageRef<'a>) -> Option<Diagnostic<'a>> {
    let properties = &at.image.metadata.properties;
    let (what, flag) = if let Some(sanitizer) = properties.sanitizer() {
        (format!("{sanitizer} checks, and will run many times slower"), "-fsanitize")
    } else if properties.symbols(set::DEVICE_GLOBALS).any(|key| coverage_function_hash(key).is_some()) {
        ("coverage counters, and will run slower".to_owned(), "-fprofile-instr-generate")
    } else if at.image.offload == Offload::Cuda && at.image.has_debug_information() {
        let message =
            "the device code is built for the debugger, so it is not optimised and will run many times slower";
        return Some(Diagnostic::in_image(
            at,
            message,
            "drop -G from nvcc; -lineinfo keeps the source lines without slowing it",
        ));
    } else if at.image.offload == Offload::Hip && at.image.has_debug_information() {
        let fix = "drop -g from hipcc, or keep it for the host alone with `-Xarch_device -g0`";
        return Some(Diagnostic::in_image(at, "the device code has debug information, and takes more room", fix));
    } else if at.image.has_debug_information() {
        ("debug information, and will take more room and longer to build".to_owned(), "-g")
    } else {
        return None;
    };
    let message = format!("the device code has {what}");
    let fix = format!("build the device code without {flag} before shipping it");
    Some(Diagnostic::in_image(at, message, fix))
}

/// Some kernels have only native code, in a SYCLBIN whose state makes the runtime accept only IR.
pub(super) fn no_usable_image<'a>(_: Context<'a>, file: &'a File) -> Vec<Diagnostic<'a>> {
    let state = match &file.syclbin {
        Some(syclbin) if syclbin.state != State::Executable => syclbin.state,
        _ => return Vec::new(),
    };
    let is_ir = |image: &&Image| matches!(image.metadata.origin, Origin::Syclbin { native: false, .. });
    let with_ir: HashSet<&String> = file.images.iter().filter(is_ir).flat_map(|image| &image.kernels).collect();
    let kernels = file.images.iter().flat_map(|image| &image.kernels);
    let without_ir: Vec<&String> = kernels.filter(|kernel| !with_ir.contains(kernel)).collect();
    if without_ir.is_empty() {
        return Vec::new();
    }
    let message = format!(
        "this {}-state SYCLBIN has only native code, which the runtime takes only in the executable state: \
         the bundle will be empty",
        state.name()
    );
    vec![Diagnostic::new(&file.path, message, "build it with -fsyclbin=executable").about(without_ir)]
}

/// A SYCLBIN labels machine code as IR.
pub(super) fn mislabelled<'a>(_: Context<'a>, at: ImageRef<'a>) -> Option<Diagnostic<'a>> {
    if !at.image.is_mislabelled() {
        return None;
    }
    let message = "machine code is filed as SPIR-V, so the runtime will fail on the whole file with INVALID_BINARY";
    let fix = "build the SYCLBIN for spir64, or with a compiler that files ahead-of-time code as native";
    Some(Diagnostic::in_image(at, message, fix))
}

//! Findings about how the code of an image was built, or filed in a SYCLBIN.

use super::{CheckedImage, Context, Diagnostic};
use foldhash::HashSet;
use imgtool_images::model::file::{File, State};
use imgtool_images::model::format::Format;
use imgtool_images::model::image::{Esimd, Image, Origin};
use imgtool_images::model::properties::{counted_function, set};
use imgtool_spirv as spirv;

/// ESIMD code that the runtime will take for scalar code.
pub(crate) fn esimd_flag_missing<'a>(_: Context<'a>, checked: &CheckedImage<'a>) -> Vec<Diagnostic<'a>> {
    if checked.image.esimd_conflict().is_none() || checked.image.contents.esimd_code != Some(Esimd::Esimd) {
        return Vec::new();
    }
    let message = "the code is ESIMD but isEsimdImage is absent, so the runtime will build it without -vc-codegen \
                   and the build will fail";
    let fix = "rebuild with a compiler that has intel/llvm pull request 15527, such as oneAPI 2025.1";
    vec![checked.diagnostic(message, fix)]
}

/// Native code is required without naming a device, and these kernels have none for any.
pub(crate) fn no_machine_code<'a>(context: Context<'a>, file: &'a File) -> Vec<Diagnostic<'a>> {
    if !context.options.requires_aot || !context.options.devices.is_empty() {
        return Vec::new();
    }
    let (native, portable): (Vec<&Image>, Vec<&Image>) = file.images.iter().partition(|image| has_machine_code(image));
    let compiled: HashSet<&String> = native.iter().flat_map(|image| &image.kernels).collect();
    let mut kernels: Vec<&String> = portable.iter().flat_map(|image| &image.kernels).collect();
    kernels.retain(|kernel| !compiled.contains(kernel));
    if kernels.is_empty() {
        return Vec::new();
    }
    let message = "kernels have no ahead-of-time code for any device, so each is compiled at its first launch";
    vec![Diagnostic::new(&file.path, message, "name the devices in -fsycl-targets").about(kernels)]
}

fn has_machine_code(image: &Image) -> bool {
    let is_ir = matches!(image.format, Format::Spirv | Format::Bitcode | Format::Ptx);
    // PTX goes by another name than its architecture.
    !is_ir && (image.archs.is_empty() || image.code_names().iter().any(|name| image.archs.contains(name)))
}

/// Code that was built for debugging or measuring. Only the costliest kind is reported.
pub(super) fn instrumented<'a>(_: Context<'a>, checked: &CheckedImage<'a>) -> Vec<Diagnostic<'a>> {
    let properties = &checked.image.metadata.properties;
    let (what, flag) = if let Some(sanitizer) = properties.sanitizer() {
        (format!("{sanitizer} checks, and will run many times slower"), "-fsanitize")
    } else if properties.symbols(set::DEVICE_GLOBALS).any(|key| counted_function(key).is_some()) {
        ("coverage counters, and will run slower".to_owned(), "-fprofile-instr-generate")
    } else if has_debug_information(checked) {
        ("debug information, and will take more room and longer to build".to_owned(), "-g")
    } else {
        return Vec::new();
    };
    let message = format!("the device code has {what}");
    let fix = format!("build the device code without {flag} before shipping it");
    vec![checked.diagnostic(message, fix)]
}

fn has_debug_information(checked: &CheckedImage) -> bool {
    if checked.image.metadata.compile_options.split(' ').any(|option| option == "-g") {
        return true;
    }
    checked.image.format == Format::Spirv && checked.open(spirv::head::has_debug_information).unwrap_or(false)
}

/// Kernels that have only native code, in a state in which the runtime takes only IR.
pub(crate) fn no_usable_image<'a>(_: Context<'a>, file: &'a File) -> Vec<Diagnostic<'a>> {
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

/// Machine code that is filed as IR.
pub(super) fn mislabelled<'a>(_: Context<'a>, checked: &CheckedImage<'a>) -> Vec<Diagnostic<'a>> {
    if !checked.image.is_mislabelled() {
        return Vec::new();
    }
    let message = "machine code is filed as SPIR-V, so the runtime will fail on the whole file with INVALID_BINARY";
    let fix = "build the SYCLBIN for spir64, or with a compiler that files ahead-of-time code as native";
    vec![checked.diagnostic(message, fix)]
}

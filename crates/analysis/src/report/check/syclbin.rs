//! Findings about SYCLBINs that the runtime cannot use.

use super::{CheckedImage, Context, Diagnostic};
use imgtool_images::model::file::{File, State};
use imgtool_images::model::image::{Image, Origin};
use std::collections::HashSet;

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

//! Functions that an image calls and nothing will define.

use super::{CheckedImage, Context, Diagnostic};
use crate::runtime::select::Ref;
use imgtool_base::names;
use imgtool_base::prose::some_of;
use imgtool_images::format::payload::undefined::is_sanitizer_hook;
use imgtool_images::model::properties::set;

const SYMBOLS_SHOWN: usize = 3;

/// The driver builds an image as a whole, so every kernel of it fails, and every kernel that is linked with it.
pub(crate) fn undefined_symbols<'a>(context: Context<'a>, code: &CheckedImage<'a>) -> Vec<Diagnostic<'a>> {
    let symbols = context.registry.undefined_symbols(Ref { file: code.file, image: code.image });
    if symbols.is_empty() {
        return Vec::new();
    }
    let names: Vec<String> = symbols.iter().map(|symbol| names::symbol(symbol)).collect();
    let message = format!(
        "the device code needs {}, which nothing defines: the driver will fail to build it at the first launch",
        some_of(&names, SYMBOLS_SHOWN)
    );
    let fix = if symbols.iter().any(|symbol| is_sanitizer_hook(symbol)) {
        "pass the same -Xarch_device -fsanitize=… to the link as to the compiler, or to neither"
    } else {
        "define it with SYCL_EXTERNAL in a source of the same link; to take it from another library, \
         link both with -fsycl-allow-device-image-dependencies"
    };
    let mut kernels: Vec<&String> = code.image.kernels.iter().collect();
    let exports = code.image.metadata.properties.symbols(set::EXPORTS);
    for importer in context.registry.importers(exports) {
        kernels.extend(&importer.image.kernels);
    }
    vec![Diagnostic::new(&code.file.path, message, fix).about(kernels)]
}

//! Findings about how the code of an image was built.

use super::{Code, Context, Trouble};
use crate::model::format::Format;
use crate::model::image::Esimd;
use crate::model::properties::{counted_function, set};
use crate::spirv;

/// ESIMD code that the runtime will take for scalar code.
pub fn esimd_flag_missing<'a>(_: Context<'a>, code: &Code<'a>) -> Vec<Trouble<'a>> {
    if code.image.esimd_conflict().is_none() || code.image.contents.esimd_code != Some(Esimd::Esimd) {
        return Vec::new();
    }
    let message = "the code is ESIMD but isEsimdImage is absent, so the runtime will build it without -vc-codegen \
                   and the build will fail";
    let fix = "rebuild with a compiler that has intel/llvm pull request 15527, such as oneAPI 2025.1";
    vec![code.trouble(message, fix)]
}

/// Code that was built for debugging or measuring. Only the costliest kind is reported.
pub fn instrumented<'a>(_: Context<'a>, code: &Code<'a>) -> Vec<Trouble<'a>> {
    let properties = &code.image.metadata.properties;
    let (what, flag) = if let Some(sanitizer) = properties.sanitizer() {
        (format!("{sanitizer} checks, and will run many times slower"), "-fsanitize")
    } else if properties.symbols(set::DEVICE_GLOBALS).any(|key| counted_function(key).is_some()) {
        ("coverage counters, and will run slower".to_owned(), "-fprofile-instr-generate")
    } else if has_debug_information(code) {
        ("debug information, and will take more room and longer to build".to_owned(), "-g")
    } else {
        return Vec::new();
    };
    let message = format!("the device code has {what}");
    let fix = format!("build the device code without {flag} before shipping it");
    vec![code.trouble(message, fix)]
}

fn has_debug_information(code: &Code) -> bool {
    if code.image.metadata.compile_options.split(' ').any(|option| option == "-g") {
        return true;
    }
    code.image.format == Format::Spirv && code.open(spirv::head::has_debug_information).unwrap_or(false)
}

//! A failed `assert`, however the device reports it.
//!
//! CUDA and Intel's CPU device print it. Elsewhere the image's own code fills in a variable and goes
//! on, and it is for the runtime to look at that afterwards.

use crate::base::view::{little_endian, text, until_nul};
use crate::model::assert_record as record;
use crate::model::assert_record::SIZE;
use std::ops::Range;

/// The assert that the variable tells of, if one failed.
pub fn recorded(bytes: &[u8; SIZE]) -> Option<String> {
    let string = |field: Range<usize>| text(until_nul(&bytes[field]));
    if little_endian(&bytes[record::FLAG]) == 0 {
        return None;
    }
    Some(format!(
        "{}:{}: {}: Assertion `{}` failed.",
        string(record::FILE),
        little_endian(&bytes[record::LINE]),
        string(record::FUNCTION),
        string(record::EXPRESSION)
    ))
}

/// The first failed assert that a driver has printed. `has_faulted` is whether the launch is known to have gone wrong.
pub fn printed(output: &str, has_faulted: bool) -> Option<&str> {
    let names_a_work_item = |line: &str| line.contains(", local id: [") || line.contains(", thread: [");
    // Where the C library reports it, no work item is named, and only the abort tells that from a `printf`.
    let line = output.lines().find(|line| line.contains("Assertion `") && (has_faulted || names_a_work_item(line)))?;
    let program = std::env::current_exe().ok().and_then(|path| Some(format!("{}: ", path.file_name()?.display())));
    Some(line.strip_prefix(&program.unwrap_or_default()).unwrap_or(line))
}

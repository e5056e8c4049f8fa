//! What a caller in C has passed.

use std::ffi::{CStr, c_char};

/// A list of the caller's, which may be null.
pub(crate) unsafe fn list<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

/// A string of the caller's, which may be null.
pub(crate) unsafe fn text(start: *const c_char) -> String {
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned() }
}

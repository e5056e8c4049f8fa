//! Names inside findings, reasons and errors.

use super::{ShortNames, UNLIMITED, demangle, shorten};
use std::sync::atomic::{AtomicBool, Ordering};

/// A longer name is not read, however much room there is.
pub const READABLE: usize = 100;

/// Like a locale, this is set once for the process: messages are worded far from where they are printed.
static ARE_FULL: AtomicBool = AtomicBool::new(false);

/// From now on, messages have their names in full.
pub fn keep_full_in_messages() {
    ARE_FULL.store(true, Ordering::Relaxed);
}

/// The width for a name in a message: `wanted`, unless they are kept in full.
pub fn message_width(wanted: usize) -> usize {
    if ARE_FULL.load(Ordering::Relaxed) { UNLIMITED } else { wanted }
}

/// One kernel's short name.
pub fn brief(mangled: &str) -> String {
    ShortNames::of_kernels([mangled], message_width(READABLE)).get(mangled).to_owned()
}

/// The name of a function or variable. It is as the source spells it, unless that is too long.
pub fn symbol(mangled: &str) -> String {
    shorten(&demangle(mangled), message_width(READABLE))
}

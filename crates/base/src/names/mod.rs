//! Kernel names: demangled, grouped and shortened.

mod brackets;
mod distinguishing;
mod launcher;
mod short;
#[cfg(test)]
mod tests;
mod tidy;
mod wrapper;

pub use distinguishing::terse;
pub use short::{Kind, ShortNames, UNLIMITED};
pub use tidy::cast_number;
pub use wrapper::{WITH_WRAPPER_SUFFIX, WRAPPER_SUFFIX, is_wrapper, wrapped};

use crate::hash::Hash;
use crate::limits;
use crate::prose::elide;
use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use tidy::{Scoped, tidy};

/// What the compiler puts before the name of a free function, to name the kernel around it.
pub const FREE_FUNCTION_PREFIX: &str = "__sycl_kernel_";
/// Any other kernel is named by the type-name symbol of its class, which demanglers introduce like this.
pub const TYPE_NAME_PREFIX: &str = "typeinfo name for ";
/// What follows the name of a function to name a lambda in it.
const LAMBDA: &str = "::{lambda";
const ID_DIGITS: usize = 8;

/// The name as the source spells it; a name that is not mangled comes back as it is.
pub fn demangle(name: &str) -> String {
    let mut text = try_demangle(name).unwrap_or_else(|| name.to_owned());
    for prefix in [TYPE_NAME_PREFIX, FREE_FUNCTION_PREFIX] {
        if text.starts_with(prefix) {
            text.drain(..prefix.len());
        }
    }
    text
}

/// A short name for a kernel, to type in place of its mangled one. Users store it, so it must never change.
pub fn id(mangled: &str) -> String {
    hex::encode(&Hash::of_bytes(mangled.as_bytes()).0.to_be_bytes()[..ID_DIGITS / 2])
}

/// Whether text has the form of an [`id`].
pub fn looks_like_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Like [`demangle`], but it keeps a free function and the kernel around it apart.
pub fn function(name: &str) -> String {
    if name.starts_with(FREE_FUNCTION_PREFIX) { name.to_owned() } else { demangle(name) }
}

fn try_demangle(name: &str) -> Option<String> {
    /// Kernel names nest deeper than the demangler allows by default.
    const DEPTH: u32 = 256;

    if !name.starts_with("_Z") {
        return None;
    }
    let symbol = Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(DEPTH)).ok()?;
    let mut output = CappedText(String::with_capacity(2 * name.len()));
    symbol.structured_demangle(&mut output, &DemangleOptions::new().recursion_limit(DEPTH)).ok()?;

    // An empty parameter pack leaves its comma behind.
    let CappedText(text) = output;
    if text.contains(", >") || text.contains(", )") {
        return Some(text.replace(", >", ">").replace(", )", ")"));
    }
    Some(text)
}

/// The demangler's output, which stops it once the name is too long.
struct CappedText(String);

impl DemangleWrite for CappedText {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > limits::DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A name without the `uid<hex>___` that makes a static variable unique, and differs in every build.
pub fn without_unique_id(key: &str) -> &str {
    match key.split_once("___") {
        Some((id, name)) if id.starts_with("uid") => name,
        _ => key,
    }
}

/// What the instances of the user's kernel have in common: its name without arguments or parameters. A range wrapper
/// and a launcher have their kernel's.
pub fn family(demangled: &str) -> String {
    let tidy = tidy_kernel(demangled);
    let plain = brackets::removed(launcher::innermost(&tidy));
    // A lambda belongs to the function around it.
    match plain.split_once(LAMBDA) {
        Some((function, _)) => function.to_owned(),
        None => plain.trim_start_matches("main::").trim_end_matches(" const").to_owned(),
    }
}

/// Fits a demangled name into `width` characters, if it does not fit as it is.
pub fn shorten(name: &str, width: usize) -> String {
    if name.chars().count() <= width {
        return name.to_owned();
    }
    elide(ShortNames::of_names([name], width).get(name), width).into_owned()
}

/// A demangled name as [`ShortNames`] shows it where there is room for all. A range wrapper has its kernel's.
pub fn spelled_short(demangled: &str) -> String {
    Scoped::of(&tidy_kernel(demangled)).joined()
}

/// Like [`spelled_short`], for the kernel inside its launchers.
pub fn spelled_without_launcher(demangled: &str) -> String {
    Scoped::of(launcher::innermost(&tidy_kernel(demangled))).joined()
}

fn tidy_kernel(demangled: &str) -> String {
    tidy(wrapped(demangled).unwrap_or(demangled))
}

/// Whether a mangled name is that of a SYCL kernel: the name of a type, or a free function's.
pub fn is_sycl_kernel(name: &str) -> bool {
    name.starts_with("_ZTS") || name.contains(FREE_FUNCTION_PREFIX)
}

/// Whether a character can be part of an identifier.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The longest name that is still readable, however much room there is.
pub const READABLE: usize = 100;

/// Like a locale, this is set once for the process: messages are built far from where they are printed.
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

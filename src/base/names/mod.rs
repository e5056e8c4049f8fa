//! Kernel names: demangled, grouped and shortened.

mod brackets;
mod shorten;
mod wrapper;

pub use shorten::shorten;
pub use wrapper::{WITH_WRAPPER_SUFFIX, WRAPPER_SUFFIX, is_wrapper, wrapped};

use crate::base::hash::Hash;
use crate::base::limits;
use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};
use std::fmt;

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

/// A demangled name without template arguments or parameter lists. A wrapper has its kernel's.
pub fn family(demangled: &str) -> String {
    let name = wrapped(demangled).unwrap_or(demangled);
    let plain = brackets::removed(name);

    // A lambda belongs to the function around it, whose name may follow a return type.
    let function = plain.split(LAMBDA).next().unwrap_or_default();
    let function = function.trim_end_matches(" const").trim_end_matches("::operator");
    let function = function.rsplit(' ').next().unwrap_or_default();
    function.trim_start_matches("::").to_owned()
}

/// Whether a mangled name is that of a SYCL kernel: the name of a type, or a free function's.
pub fn is_sycl_kernel(name: &str) -> bool {
    name.starts_with("_ZTS") || name.contains(FREE_FUNCTION_PREFIX)
}

/// Whether a character can be part of an identifier.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const WRAPPER: &str = "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI6VecAddEE";

    #[test]
    fn kernels_get_their_source_names() {
        assert_eq!(demangle("_ZTS6VecAdd"), "VecAdd");
        assert_eq!(demangle("__sycl_kernel_scale"), "scale");
        assert_eq!(demangle("_Z16__sycl_kernel_ffPii"), "ff(int*, int)");
        assert_eq!(demangle("i"), "i");
        assert_eq!(demangle("_ZTS1KIiJEE"), "K<int>");
    }

    #[test]
    fn a_wrapper_leads_to_its_kernel() {
        assert!(is_wrapper(WRAPPER) && !is_wrapper("_ZTS6VecAdd"));
        assert_eq!(wrapped(&demangle(WRAPPER)), Some("VecAdd"));
        let unnamed = "sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<1, true>, 1, f(int, int)::{lambda()#1}>";
        assert_eq!(wrapped(unnamed), Some("f(int, int)::{lambda()#1}"));
    }

    #[test]
    fn a_family_has_no_arguments() {
        assert_eq!(family("math::Twice<std::pair<int, int> >"), "math::Twice");
        assert_eq!(family("void ns::launch<4>(int)::{lambda(sycl::handler&)#1}::operator()() const"), "ns::launch");
        assert_eq!(family(&demangle(WRAPPER)), "VecAdd");
    }

    #[test]
    fn shortening_drops_namespaces_before_arguments() {
        let name = "dpnp::kernels::add<std::complex<float>, dpnp::Strided<long> >";
        assert_eq!(shorten(name, 40), "add<complex<float>, Strided<long>>");
        assert_eq!(shorten(name, 30), "add<complex<…>, Strided<…>>");
        let local = "void ns::f<int>(int)::{lambda(sycl::handler&)#2}::operator()(sycl::handler&) const::Name";
        assert_eq!(shorten(local, 40), "f<int>(int)::{lambda#2}::Name");
    }

    proptest! {
        #[test]
        fn a_short_name_fits(name in "[a-c<>(): é]{0,80}", width in 1..60usize) {
            prop_assert!(shorten(&name, width).chars().count() <= width);
        }
    }
}

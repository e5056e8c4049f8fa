//! Kernel names: demangled and shortened.

use crate::base::limits;
use crate::base::prose::elide;
use cpp_demangle::{DemangleOptions, DemangleWrite, ParseOptions, Symbol};
use std::borrow::Cow;
use std::fmt;

pub const FREE_FUNCTION_PREFIX: &str = "__sycl_kernel_";
const NAMED_WRAPPER: &str = "__pf_kernel_wrapper";
const UNNAMED_WRAPPER: &str = "RoundedRangeKernel";

/// The name as the source spells it; a name that is not mangled comes back as it is.
pub fn demangle(name: &str) -> String {
    let mut text = try_demangle(name).unwrap_or_else(|| name.to_owned());
    // A kernel is named by the type-name symbol of its class, and a free function by a prefix.
    for prefix in ["typeinfo name for ", FREE_FUNCTION_PREFIX] {
        if text.starts_with(prefix) {
            text.drain(..prefix.len());
        }
    }
    text
}

/// Like [`demangle`], but it keeps a free function and the kernel around it apart.
pub fn function(name: &str) -> String {
    if name.starts_with(FREE_FUNCTION_PREFIX) { name.to_owned() } else { demangle(name) }
}

fn try_demangle(name: &str) -> Option<String> {
    struct Capped(String);
    impl DemangleWrite for Capped {
        fn write_string(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > limits::DEMANGLED { Err(fmt::Error) } else { Ok(()) }
        }
    }
    if !name.starts_with("_Z") {
        return None;
    }
    let symbol = Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(256)).ok()?;
    let mut text = Capped(String::with_capacity(2 * name.len()));
    symbol.structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(256)).ok()?;
    // An empty parameter pack leaves its comma behind.
    let has_stray_comma = text.0.contains(", >") || text.0.contains(", )");
    Some(if has_stray_comma { text.0.replace(", >", ">").replace(", )", ")") } else { text.0 })
}

/// A name without the `uid<hex>___` that makes a static variable unique, and differs in every build.
pub fn without_unique_id(key: &str) -> &str {
    key.split_once("___").filter(|_| key.starts_with("uid")).map_or(key, |(_, name)| name)
}

/// Whether the compiler made this kernel to round up the range of another.
pub fn is_wrapper(name: &str) -> bool {
    name.strip_prefix("_ZTSN4sycl3_V16detail").or_else(|| name.strip_prefix("_ZTSN2cl4sycl6detail")).is_some_and(
        |rest| {
            let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            rest.starts_with(NAMED_WRAPPER) || rest.starts_with(UNNAMED_WRAPPER)
        },
    )
}

/// What follows the name of a kernel to stand for its range wrapper.
pub const WRAPPER_SUFFIX: &str = " (range wrapper)";
/// What follows it to stand for both.
pub const WITH_WRAPPER_SUFFIX: &str = " + range wrapper";

/// The demangled name of the kernel that a range wrapper belongs to.
pub fn wrapped(demangled: &str) -> Option<&str> {
    let (template, arguments) = demangled.split_once('<')?;
    let (_, class) = template.rsplit_once("detail::")?;
    if class != NAMED_WRAPPER && !class.starts_with(UNNAMED_WRAPPER) {
        return None;
    }
    // The kernel is the last template argument of either wrapper.
    let arguments = arguments.strip_suffix('>')?;
    let comma = outer_chars(arguments).filter(|&(_, c)| c == ',').last();
    Some(arguments[comma.map_or(0, |(at, _)| at + 1)..].trim())
}

/// A demangled name without template arguments or parameter lists. A wrapper has its kernel's.
pub fn family(demangled: &str) -> String {
    let name = wrapped(demangled).unwrap_or(demangled);
    let plain: String = outer_chars(name).map(|(_, c)| c).filter(|c| !"<>()".contains(*c)).collect();
    // A lambda belongs to the function around it, whose name may follow a return type.
    let function = plain.split("::{lambda").next().unwrap_or_default();
    let function = function.trim_end_matches(" const").trim_end_matches("::operator");
    function.rsplit(' ').next().unwrap_or_default().trim_start_matches("::").to_owned()
}

/// Whether a character can be part of an identifier.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Each character with its position and the number of brackets around it.
fn nested_chars(name: &str) -> impl Iterator<Item = (usize, char, usize)> {
    name.char_indices().scan(0usize, |depth, (at, c)| {
        *depth = depth.saturating_sub(usize::from(c == '>' || c == ')'));
        let around = *depth;
        *depth += usize::from(c == '<' || c == '(');
        Some((at, c, around))
    })
}

fn outer_chars(name: &str) -> impl Iterator<Item = (usize, char)> {
    nested_chars(name).filter_map(|(at, c, depth)| (depth == 0).then_some((at, c)))
}

/// Fits a demangled name into `width` characters, giving up the least telling parts first.
pub fn shorten(name: &str, width: usize) -> Cow<'_, str> {
    let fits = |text: &str| text.chars().count() <= width;
    if fits(name) {
        return name.into();
    }
    let bare = without_namespaces(without_return_type(name));
    let deepest = nested_chars(&bare).map(|(.., depth)| depth).max().unwrap_or(0).min(4);
    let mut shortest = bare.clone();
    for depth in (1..=deepest).rev() {
        shortest = fold_below(&bare, depth);
        if fits(&shortest) {
            break;
        }
    }
    // A cut first level of arguments tells kernels apart better than none of them, if it starts in view.
    if !fits(&shortest) && shortest.find(['<', '(']).is_none_or(|at| shortest[at..].contains("lambda")) {
        shortest = fold_below(&bare, 0);
    }
    elide(&shortest, width).into_owned().into()
}

/// The function around a lambda has its return type in front, if it is a template.
fn without_return_type(name: &str) -> &str {
    let is_call = |&(at, c): &(usize, char)| c == '(' && name[..at].ends_with('>');
    let Some((call, _)) = outer_chars(name).find(is_call) else { return name };
    let space = outer_chars(&name[..call]).filter(|&(at, c)| c == ' ' && !name[..at].ends_with(')')).last();
    space.filter(|&(at, _)| !name[..at].contains("::{lambda")).map_or(name, |(at, _)| &name[at + 1..])
}

/// Drops each `name::`, but keeps the function that a lambda or local class sits in.
fn without_namespaces(name: &str) -> String {
    let mut bare = String::new();
    for piece in name.replace("(anonymous namespace)::", "").replace(") const::", ")::").split_inclusive("::") {
        let kept = piece.strip_suffix("::").map(|scope| scope.trim_end_matches(is_word));
        bare += kept.filter(|kept| kept.len() + 2 < piece.len()).unwrap_or(piece);
    }
    // Nearly every kernel sits in a command group's lambda, whose call says nothing.
    bare.replace(" >", ">").replace("}::operator()(handler&)", "}").replace("{lambda(handler&)", "{lambda")
}

/// Replaces whatever lies inside more than `keep` brackets by an ellipsis.
fn fold_below(name: &str, keep: usize) -> String {
    let mut folded = String::new();
    for (_, c, depth) in nested_chars(name) {
        if depth <= keep {
            folded.push(c);
        } else if !folded.ends_with('…') {
            folded.push('…');
        }
    }
    folded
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

//! Range wrappers: the kernels that the compiler makes to round up the range of another.

use super::brackets;

/// What follows the name of a kernel to stand for its range wrapper.
pub const WRAPPER_SUFFIX: &str = " (range wrapper)";
/// What follows it to stand for both.
pub const WITH_WRAPPER_SUFFIX: &str = " + range wrapper";

/// The class that names the wrapper of a kernel with a name.
const NAMED_WRAPPER: &str = "__pf_kernel_wrapper";
/// How the classes start that name the wrapper of a kernel without one.
const UNNAMED_WRAPPER: &str = "RoundedRangeKernel";
/// How a type name in `sycl::_V1::detail` starts, and one in the older `cl::sycl::detail`.
const MANGLED_NAMESPACES: [&str; 2] = ["_ZTSN4sycl3_V16detail", "_ZTSN2cl4sycl6detail"];

/// Whether a mangled name is that of a range wrapper.
pub fn is_wrapper(name: &str) -> bool {
    let Some(rest) = MANGLED_NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)) else {
        return false;
    };
    // A mangled identifier starts with its length.
    let class = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    class.starts_with(NAMED_WRAPPER) || class.starts_with(UNNAMED_WRAPPER)
}

/// The demangled name of the kernel that a range wrapper belongs to.
pub fn wrapped(demangled: &str) -> Option<&str> {
    let (template, arguments) = demangled.split_once('<')?;
    let (_, class) = template.rsplit_once("detail::")?;
    if class != NAMED_WRAPPER && !class.starts_with(UNNAMED_WRAPPER) {
        return None;
    }
    // The kernel is the last template argument of either wrapper.
    let arguments = arguments.strip_suffix('>')?;
    let kernel = match brackets::outer_positions(arguments, ',').last() {
        Some(comma) => &arguments[comma + 1..],
        None => arguments,
    };
    Some(kernel.trim())
}

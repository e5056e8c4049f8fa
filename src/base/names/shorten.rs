//! Fitting a demangled name into a column.

use super::{LAMBDA, brackets, is_word};
use crate::base::prose::elide;
use std::borrow::Cow;

/// The most levels of brackets that a shortened name keeps.
const KEPT_DEPTH: usize = 4;

/// Fits a demangled name into `width` characters, giving up the least telling parts first.
pub fn shorten(name: &str, width: usize) -> Cow<'_, str> {
    if fits(name, width) {
        return name.into();
    }
    let bare = without_namespaces(without_return_type(name));
    let folded = fold_to_fit(&bare, width);
    elide(&folded, width).into_owned().into()
}

fn fits(text: &str, width: usize) -> bool {
    text.chars().count() <= width
}

/// Folds brackets away, the innermost first. What is left may still be too long.
fn fold_to_fit(name: &str, width: usize) -> String {
    let deepest = brackets::deepest(name).min(KEPT_DEPTH);
    let mut folded = name.to_owned();
    for depth in (1..=deepest).rev() {
        folded = brackets::fold_below(name, depth);
        if fits(&folded, width) {
            return folded;
        }
    }
    // A cut first level of arguments tells kernels apart better than none of them. A lambda's number
    // does better still, and cutting would hide it.
    match folded.find(brackets::opens) {
        Some(first) if !folded[first..].contains("lambda") => folded,
        _ => brackets::fold_below(name, 0),
    }
}

/// The function around a lambda has its return type in front, if it is a template.
fn without_return_type(name: &str) -> &str {
    let Some(parameters) = brackets::outer_positions(name, '(').find(|&at| name[..at].ends_with('>')) else {
        return name;
    };
    // A space after a parameter list comes before `const`, and not after a return type.
    let spaces = brackets::outer_positions(&name[..parameters], ' ');
    match spaces.filter(|&at| !name[..at].ends_with(')')).last() {
        Some(space) if !name[..space].contains(LAMBDA) => &name[space + 1..],
        _ => name,
    }
}

/// Drops each `name::`, but keeps the function that a lambda or local class sits in.
fn without_namespaces(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "").replace(") const::", ")::");
    let mut bare = String::new();
    for piece in name.split_inclusive("::") {
        match piece.strip_suffix("::") {
            Some(scope) if scope.ends_with(is_word) => bare += scope.trim_end_matches(is_word),
            _ => bare += piece,
        }
    }
    // Nearly every kernel sits in a command group's lambda, whose call says nothing.
    bare.replace(" >", ">").replace("}::operator()(handler&)", "}").replace("{lambda(handler&)", "{lambda")
}

//! `--allow ID` and `--allow ID:PATTERN`.

use super::{Diagnostic, Id};
use imgtool_base::names;
use imgtool_images::model::file::PATH_SEPARATORS;

/// A finding that may pass.
#[derive(Debug, Clone)]
pub struct Allowance {
    pub id: Id,
    /// A glob for the paths and kernels that it applies to; `None` means all.
    pub pattern: Option<String>,
}

/// A diagnostic, split into the part that is allowed and the rest.
pub(super) struct Partition<'a> {
    pub allowed: Option<Diagnostic<'a>>,
    pub rest: Option<Diagnostic<'a>>,
}

/// A pattern that names a kernel excuses only that one, and not the others that share its finding.
pub(super) fn part<'a>(allowances: &[Allowance], id: Id, diagnostic: Diagnostic<'a>) -> Partition<'a> {
    let of_id = allowances.iter().filter(|allowance| allowance.id == id);
    let patterns: Vec<&str> = of_id.map(|allowance| allowance.pattern.as_deref().unwrap_or("*")).collect();
    if patterns.iter().any(|pattern| matches_path(pattern, diagnostic.text.path)) {
        return Partition { allowed: Some(diagnostic), rest: None };
    }
    if patterns.is_empty() || diagnostic.kernels.is_empty() {
        return Partition { allowed: None, rest: Some(diagnostic) };
    }
    let Diagnostic { text, kernels } = diagnostic;
    let (allowed, rest) = kernels.into_iter().partition(|kernel| matches_kernel(&patterns, kernel));
    let about = |kernels: Vec<_>| (!kernels.is_empty()).then(|| Diagnostic { text: text.clone(), kernels });
    Partition { allowed: about(allowed), rest: about(rest) }
}

/// The whole path, or its last components.
fn matches_path(pattern: &str, path: &str) -> bool {
    matches(pattern, path) || path.match_indices(PATH_SEPARATORS).any(|(at, _)| matches(pattern, &path[at + 1..]))
}

/// A range wrapper goes with the kernel that it wraps.
fn matches_kernel(patterns: &[&str], mangled: &str) -> bool {
    let demangled = names::demangle(mangled);
    let spellings = [mangled, &demangled, names::wrapped(&demangled).unwrap_or(&demangled)];
    patterns.iter().any(|pattern| spellings.iter().any(|name| matches(pattern, name)))
}

/// `*` is any text and `?` any character. Brackets stand for themselves, since C++ names are full of them.
fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // What follows the last `*`, and the text that it was last tried on.
    let mut retry = None;
    loop {
        match pattern.next() {
            Some('*') => retry = Some((pattern.clone(), text.clone())),
            wanted => match (wanted, text.next()) {
                (None, None) => return true,
                (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
                _ => {
                    let Some((after_star, from)) = &mut retry else { return false };
                    if from.next().is_none() {
                        return false;
                    }
                    (pattern, text) = (after_star.clone(), from.clone());
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_the_whole_text() {
        for (pattern, text) in [("*", ""), ("a*c", "abcbc"), ("?b*", "äb"), ("K<int[2]>", "K<int[2]>")] {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("a", "ab"), ("b", "ab"), ("a*c", "abcb"), ("?", "")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
    }
}

//! Finding kernels by a name that was typed or pasted.

use super::spelling::{Skeleton, pasted_name};
use crate::bail;
use crate::base::error::Result;
use crate::base::{names, prose};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashSet};

/// Mangled kernel names, to be searched.
pub struct Kernels<'a>(Vec<&'a str>);

impl<'a> Kernels<'a> {
    /// Keeps the first of each name.
    pub fn new(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut seen = HashSet::new();
        let mut distinct = Vec::new();
        for name in names {
            if seen.insert(name) {
                distinct.push(name.as_str());
            }
        }
        Kernels(distinct)
    }

    pub fn all(&self) -> &[&'a str] {
        &self.0
    }

    /// Those with exactly this mangled name or id; else those whose source name fits best. It is an error,
    /// with advice, if there are none.
    pub fn matching(&self, typed: &str) -> Result<Vec<&'a str>> {
        let name = pasted_name(typed);
        if name.is_empty() && !typed.is_empty() {
            bail!(Usage, "there is no kernel name in `{typed}`");
        }
        if let Some(exact) = self.by_mangled_name(name) {
            return Ok(vec![exact]);
        }
        let identified = self.by_id(name);
        if !identified.is_empty() {
            return Ok(identified);
        }

        let demangled: Vec<String> = self.0.par_iter().map(|mangled| names::demangle(mangled)).collect();
        let mut found = self.best_fitting(name, &demangled);
        if found.is_empty() {
            found = self.spelled_otherwise(name, &demangled);
        }
        if found.is_empty() {
            bail!(Usage, "no kernel matches `{name}`; {}", advice(name, &demangled));
        }
        Ok(found)
    }

    /// Like [`Kernels::matching`], but for picking one: a range wrapper gives way to the kernel that it
    /// wraps, and `Fill` means `Fill<float>` rather than `FillAll`.
    pub fn candidates(&self, typed: &str) -> Result<Vec<&'a str>> {
        let mut found = self.matching(typed)?;
        prefer(&mut found, |name| !names::is_wrapper(name));
        prefer(&mut found, |name| {
            let family = names::family(&names::demangle(name));
            family == typed || ends_with_components(&family, typed)
        });
        Ok(found)
    }

    /// The kernel whose mangled name is `text`, or is a word in it, as in a compiler's message.
    fn by_mangled_name(&self, text: &str) -> Option<&'a str> {
        let find = |wanted: &str| self.0.iter().copied().find(|&name| name == wanted);
        let mut symbols = text.split(|c| !names::is_word(c)).filter(|word| word.starts_with("_Z"));
        find(text).or_else(|| symbols.find_map(find))
    }

    /// Two names may share an id, if rarely.
    fn by_id(&self, text: &str) -> Vec<&'a str> {
        if !names::looks_like_id(text) {
            return Vec::new();
        }
        self.0.iter().copied().filter(|name| names::id(name).eq_ignore_ascii_case(text)).collect()
    }

    /// Those that have the best [`Fit`] that any has.
    fn best_fitting(&self, typed: &str, demangled: &[String]) -> Vec<&'a str> {
        // Demanglers disagree about spaces, as in `> >`.
        let wanted = typed.replace(' ', "");
        let squeezed: Vec<String> = demangled.iter().map(|name| name.replace(' ', "")).collect();

        let mut found = Vec::new();
        for fit in Fit::BEST_FIRST {
            for (&mangled, plain) in self.0.iter().zip(&squeezed) {
                if fit.holds(&wanted, mangled, plain) {
                    found.push(mangled);
                }
            }
            if !found.is_empty() {
                break;
            }
        }
        found
    }

    /// Those that another demangler would write as `typed`.
    fn spelled_otherwise(&self, typed: &str, demangled: &[String]) -> Vec<&'a str> {
        let Some(wanted) = Skeleton::of_typed(typed) else { return Vec::new() };
        let kernels = self.0.par_iter().zip(demangled);
        kernels.filter(|(_, plain)| wanted.is_end_of(plain)).map(|(&mangled, _)| mangled).collect()
    }
}

/// How a typed name lies in a source name.
#[derive(Clone, Copy)]
enum Fit {
    Whole,
    /// `Vec` in `main::Vec`.
    LastComponents,
    Anywhere,
}

impl Fit {
    const BEST_FIRST: [Fit; 3] = [Fit::Whole, Fit::LastComponents, Fit::Anywhere];

    /// Neither `wanted` nor `plain` has spaces.
    fn holds(self, wanted: &str, mangled: &str, plain: &str) -> bool {
        match self {
            Fit::Whole => plain == wanted || without_parameters(mangled, plain) == wanted,
            Fit::LastComponents => {
                let kernel = names::wrapped(plain).unwrap_or_else(|| without_parameters(mangled, plain));
                ends_with_components(kernel, wanted)
            }
            Fit::Anywhere => mangled.contains(wanted) || plain.contains(wanted),
        }
    }
}

/// The name of a free function without its parameters. In that of a class, they belong to a function around it.
fn without_parameters<'a>(mangled: &str, plain: &'a str) -> &'a str {
    let is_free_function = mangled.contains(names::FREE_FUNCTION_PREFIX) || !mangled.starts_with("_ZTS");
    match plain.split_once('(') {
        Some((name, _)) if is_free_function => name,
        _ => plain,
    }
}

/// Whether `name` is `components` within some scope.
fn ends_with_components(name: &str, components: &str) -> bool {
    let Some(scope) = name.strip_suffix(components) else { return false };
    scope.ends_with("::") || scope.ends_with(names::FREE_FUNCTION_PREFIX)
}

/// Keeps only the preferred names, unless there are none.
fn prefer(found: &mut Vec<&str>, is_preferred: impl Fn(&str) -> bool) {
    if found.len() > 1 && found.iter().any(|name| is_preferred(name)) {
        found.retain(|name| is_preferred(name));
    }
}

/// What to try when no kernel matches.
fn advice(typed: &str, demangled: &[String]) -> String {
    let families: BTreeSet<String> = demangled.iter().map(|name| names::family(name)).collect();
    let wanted = names::family(&names::demangle(typed));
    let near = prose::nearest(&wanted, families.iter().map(String::as_str));
    if near.is_empty() {
        "`imgtool list --kernels` shows them all".to_owned()
    } else {
        format!("did you mean {}?", near.join(" or "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_as_other_tools_spell_it() {
        let all = ["_ZTS1KIfLl2EE", "_ZTS1KIfLl3EE", "_ZTSZ1fIiEP1RT_EUlvE_", "_ZTS1WIZ1gIiEP1RT_EUlvE_Li1EE"]
            .map(str::to_owned);
        for (typed, number) in [
            ("typeinfo name for K<float, 2l>", 0),
            ("K<float, (long)3> (range wrapper)", 1),
            ("error: kernel _ZTS1KIfLl3EE: compiled SIMD32", 1),
            ("f<int>(int)::{lambda()#1}", 2),
            ("W<g<int>(int)::{lambda()#1}, 1>", 3),
            ("R* f<int>(int)::'lambda'()", 2),
        ] {
            assert_eq!(Kernels::new(&all).matching(typed).unwrap(), [&all[number]], "{typed}");
        }
        assert!(Kernels::new(&all).matching("K<float, 4l>").is_err());
        assert!(Kernels::new(&all).matching("No kernel named  was found").is_err());
    }
}

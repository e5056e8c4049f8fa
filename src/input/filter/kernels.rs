//! Finding kernels by a name that was typed or pasted.

use crate::bail;
use crate::base::error::Result;
use crate::base::names::is_word;
use crate::base::{names, prose};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashSet};

/// Mangled kernel names, to be searched.
pub struct Kernels<'a>(Vec<&'a str>);

/// How a typed name lies in a source name, from the best way to the worst.
#[derive(Clone, Copy)]
enum Fit {
    Whole,
    /// `Vec` in `main::Vec`.
    LastComponents,
    Anywhere,
}

impl Fit {
    /// Neither `wanted` nor `plain` has spaces.
    fn holds(self, wanted: &str, mangled: &str, plain: &str) -> bool {
        let is_free_function = mangled.contains(names::FREE_FUNCTION_PREFIX) || !mangled.starts_with("_ZTS");
        let without_params = if is_free_function { plain.split('(').next().unwrap_or(plain) } else { plain };
        match self {
            Fit::Whole => plain == wanted || without_params == wanted,
            Fit::LastComponents => {
                let kernel = names::wrapped(plain).unwrap_or(without_params);
                ends_with_components(kernel, wanted)
            }
            Fit::Anywhere => mangled.contains(wanted) || plain.contains(wanted),
        }
    }
}

fn ends_with_components(name: &str, components: &str) -> bool {
    let scope = name.strip_suffix(components);
    scope.is_some_and(|scope| scope.ends_with("::") || scope.ends_with(names::FREE_FUNCTION_PREFIX))
}

impl<'a> Kernels<'a> {
    pub fn new(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut seen = HashSet::new();
        Kernels(names.into_iter().map(String::as_str).filter(|name| seen.insert(*name)).collect())
    }

    pub fn all(&self) -> &[&'a str] {
        &self.0
    }

    /// Those with exactly this mangled name; else those whose source name has the best [`Fit`].
    pub fn matching(&self, typed: &str) -> Result<Vec<&'a str>> {
        let whole = typed;
        let typed = pasted_name(whole);
        if typed.is_empty() && !whole.is_empty() {
            bail!(Usage, "there is no kernel name in `{whole}`");
        }
        let symbols = typed.split(|c: char| !is_word(c)).filter(|word| word.starts_with("_Z"));
        if let Some(exact) =
            [typed].into_iter().chain(symbols).find_map(|word| self.0.iter().find(|name| **name == word))
        {
            return Ok(vec![exact]);
        }
        // Demanglers disagree about spaces, as in `> >`.
        let squeeze = |name: &str| name.replace(' ', "");
        let wanted = squeeze(typed);
        let demangled: Vec<String> = self.0.par_iter().map(|name| names::demangle(name)).collect();
        let squeezed: Vec<String> = demangled.iter().map(|name| squeeze(name)).collect();
        for fit in [Fit::Whole, Fit::LastComponents, Fit::Anywhere] {
            let fitting = self.0.iter().zip(&squeezed).filter(|(mangled, plain)| fit.holds(&wanted, mangled, plain));
            let found: Vec<&str> = fitting.map(|(mangled, _)| *mangled).collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let alike = self.spelled_otherwise(typed, &demangled);
        if !alike.is_empty() {
            return Ok(alike);
        }
        let families: BTreeSet<String> = demangled.iter().map(|name| names::family(name)).collect();
        let near = prose::nearest(&names::family(&names::demangle(typed)), families.iter().map(String::as_str));
        let advice = if near.is_empty() {
            "`imgtool list --kernels` shows them all".to_owned()
        } else {
            format!("did you mean {}?", near.join(" or "))
        };
        bail!(Usage, "no kernel matches `{typed}`; {advice}")
    }

    /// Those that another demangler would write as `typed`. Plain names are spelled alike by all.
    fn spelled_otherwise(&self, typed: &str, demangled: &[String]) -> Vec<&'a str> {
        let (words, numbers) = (skeleton(typed), lambda_numbers(typed));
        if words.is_empty() || !typed.contains(['<', '(']) {
            return Vec::new();
        }
        let is_alike = |plain: &str| skeleton(plain).ends_with(&words) && lambda_numbers(plain).ends_with(&numbers);
        self.0.par_iter().zip(demangled).filter(|(_, plain)| is_alike(plain)).map(|(name, _)| *name).collect()
    }

    /// Like [`Kernels::matching`], but for picking one: a range wrapper gives way to the kernel that it
    /// wraps, and `Fill` means `Fill<float>` rather than `FillAll`.
    pub fn candidates(&self, typed: &str) -> Result<Vec<&'a str>> {
        let mut found = self.matching(typed)?;
        if found.iter().any(|name| !names::is_wrapper(name)) {
            found.retain(|name| !names::is_wrapper(name));
        }
        let is_of_template = |name: &&str| {
            let family = names::family(&names::demangle(name));
            family == typed || ends_with_components(&family, typed)
        };
        if found.len() > 1 && found.iter().any(is_of_template) {
            found.retain(is_of_template);
        }
        Ok(found)
    }
}

/// The name in something copied from the runtime's errors or from `c++filt`.
fn pasted_name(typed: &str) -> &str {
    let mut name = typed.trim();
    for (before, after) in [("No kernel named ", " was found"), ("Kernel ", " has no image")] {
        name = name.split_once(before).map_or(name, |(_, rest)| rest.split(after).next().unwrap_or(rest));
    }
    let name = name.trim_matches(['"', '\'', '`']);
    let name =
        name.strip_suffix(names::WRAPPER_SUFFIX).or(name.strip_suffix(names::WITH_WRAPPER_SUFFIX)).unwrap_or(name);
    name.strip_prefix("typeinfo name for ").unwrap_or(name)
}

/// The words of a demangled name that all demanglers agree on. They differ in brackets, in return
/// types, and in writing `(long)2` as `2l`, or `{lambda()#2}` as `'lambda0'()`.
fn skeleton(name: &str) -> Vec<&str> {
    /// After a space, these go on with a type. Any other word starts a function after its return type.
    const TYPE_WORDS: [&str; 8] = ["const", "volatile", "char", "short", "int", "long", "double", "namespace"];
    let is_digit = |c: char| c.is_ascii_digit();
    // For each open bracket, where in `words` its current argument starts.
    let (mut words, mut starts, mut rest) = (Vec::new(), vec![0], name);
    while let Some(first) = rest.chars().next() {
        let (word, after) = split_word(rest);
        rest = after;
        match word {
            "<" | "(" => {
                let cast = after.find(['(', ')']).and_then(|end| after[end..].strip_prefix(')'));
                match cast.filter(|value| word == "(" && value.starts_with(|c| c == '-' || is_digit(c))) {
                    Some(value) => rest = value,
                    None => starts.push(words.len()),
                }
            }
            ">" | ")" => drop(starts.pop()),
            "," => starts.last_mut().into_iter().for_each(|start| *start = words.len()),
            " " if after.starts_with(char::is_alphabetic) && !TYPE_WORDS.contains(&split_word(after).0) => {
                words.truncate(starts.last().copied().unwrap_or(0));
            }
            "#" | "auto" => rest = after.trim_start_matches(':').trim_start_matches(is_digit),
            _ if word.starts_with("lambda") => words.push("lambda"),
            _ if is_digit(first) => words.push(word.trim_end_matches(['u', 'l'])),
            _ if is_word(first) || "*-".contains(first) => words.push(word),
            _ => {}
        }
    }
    words
}

/// The first word, or else the first character, and the rest.
fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()).max(text.ceil_char_boundary(1)))
}

/// Which lambda of its function each one is, counted from 1.
fn lambda_numbers(name: &str) -> Vec<u32> {
    let number =
        |rest: &str| rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse::<u32>().ok();
    let quoted =
        name.split("'lambda").skip(1).map(|rest| number(rest).map_or(1, |from_second| from_second.saturating_add(2)));
    name.split('#').skip(1).filter_map(number).chain(quoted).collect()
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

//! Finding kernels by a name that was typed or pasted.

use super::search::{KernelSearch, ends_with_components};
use super::spelling::pasted_name;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::names;
use std::collections::HashSet;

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

        let search = KernelSearch::new(&self.0);
        let found = search.find(name);
        if found.is_empty() {
            bail!(Usage, "no kernel matches `{name}`; {}", search.advice(name));
        }
        let is_wrapper_meant = typed.trim_end().ends_with(names::WRAPPER_SUFFIX);
        let wrappers = if is_wrapper_meant { search.wrappers_of(&found) } else { Vec::new() };
        Ok(if wrappers.is_empty() { found } else { wrappers })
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

    /// Those whose id is `text`, or stands before or after a short name in it. Two names may share an id, if rarely.
    fn by_id(&self, text: &str) -> Vec<&'a str> {
        let in_front = text.split(' ').next();
        let bracketed = text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        let Some(id) = bracketed.chain(in_front).find(|word| names::looks_like_id(word)) else { return Vec::new() };
        self.0.iter().copied().filter(|name| names::id(name).eq_ignore_ascii_case(id)).collect()
    }
}

/// Keeps only the preferred names, unless there are none.
fn prefer(found: &mut Vec<&str>, is_preferred: impl Fn(&str) -> bool) {
    if found.len() > 1 && found.iter().any(|name| is_preferred(name)) {
        found.retain(|name| is_preferred(name));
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
            ("K<float, 3>", 1),
            ("K<…2>", 0),
            ("f<int>::{lambda}", 2),
            (&format!("K<…> [{}] and 2 more", names::id(&all[1])), 1),
        ] {
            assert_eq!(Kernels::new(&all).matching(typed).unwrap(), [&all[number]], "{typed}");
        }
        assert!(Kernels::new(&all).matching("K<float, 4l>").is_err());
        assert!(Kernels::new(&all).matching("No kernel named  was found").is_err());
    }
}

//! Shortening the instances of one template together.

use super::brackets;
use super::cut::{cut, length};
use super::distinguishing::{distinguishing, terse};
use super::draft::Draft;
use foldhash::{HashMap, HashMapExt, HashSet};

/// With less room than `…xe2::` takes, a scope is left out.
const MIN_SCOPE: usize = 6;
/// The most levels of brackets that a folded name keeps.
const KEPT_DEPTH: usize = 3;

/// The instances of one template, which are all shortened alike.
pub(super) struct Group<'a> {
    pub names: Vec<Draft<'a>>,
    /// The end of their scope that tells them from a template of the same name in another.
    needed_scope: String,
}

impl<'a> Group<'a> {
    pub(super) fn all(names: Vec<Draft<'a>>) -> Vec<Group<'a>> {
        let mut templates: HashMap<String, HashMap<String, Vec<Draft>>> = HashMap::new();
        for name in names {
            let namesakes = templates.entry(brackets::removed(&name.text)).or_default();
            namesakes.entry(name.scope.clone()).or_default().push(name);
        }
        let mut groups = Vec::new();
        for namesakes in templates.into_values() {
            let are_distinct = |&count: &usize| {
                let ends: HashSet<&str> = namesakes.keys().map(|scope| last_scopes(scope, count)).collect();
                ends.len() == namesakes.len()
            };
            let count = (0..=KEPT_DEPTH).find(are_distinct).unwrap_or(usize::MAX);
            for (scope, names) in namesakes {
                groups.push(Group { names, needed_scope: last_scopes(&scope, count).to_owned() });
            }
        }
        groups
    }

    /// Gives each name the fullest text for which all have room.
    pub(super) fn fit(&mut self) {
        let fit_beside = |scope: &str| self.names.iter().all(|name| length(scope) + length(&name.text) <= name.room());
        let full_scope = self.names[0].scope.clone();
        let has_full_scope = !self.names[0].is_local && fit_beside(&full_scope);
        let scope = &if has_full_scope { full_scope } else { self.least_scope() };

        let texts = if fit_beside(scope) { None } else { self.abridged(length(scope)) };
        for (index, name) in self.names.iter_mut().enumerate() {
            let text = texts.as_ref().map_or(&name.text, |texts| &texts[index]);
            let text = format!("{scope}{text}");
            name.is_cut |= text.contains('…') || length(&text) > name.width;
            name.text = cut(&text, name.room());
        }
    }

    /// The scope that is needed, or as much of its end as leaves room for the template's own name.
    fn least_scope(&self) -> String {
        let spare = |name: &Draft| {
            let folded = brackets::fold_below(&name.text, 0);
            let room = if folded.contains('…') { name.room_if_cut() } else { name.room() };
            room.saturating_sub(length(&folded))
        };
        if self.needed_scope.is_empty() {
            return String::new();
        }
        let room = self.names.iter().map(spare).min().unwrap_or(0);
        match length(&self.needed_scope).saturating_sub(room) {
            0 => self.needed_scope.clone(),
            _ if room < MIN_SCOPE => "…".to_owned(),
            excess => format!("…{}", self.needed_scope.chars().skip(excess + 1).collect::<String>()),
        }
    }

    /// The names with fewer arguments, to follow `used` columns. They may still be too long.
    fn abridged(&self, used: usize) -> Option<Vec<String>> {
        let texts: Vec<&str> = self.names.iter().map(|name| name.text.as_str()).collect();
        let distinct = HashSet::from_iter(&texts).len();
        for depth in (1..=KEPT_DEPTH).rev() {
            let fold = |name: &Draft| {
                let folded = brackets::fold_below(&name.text, depth);
                let is_last_resort = depth == 1 && distinct == 1;
                (is_last_resort || used + length(&folded) <= name.room_if_cut()).then_some(folded)
            };
            let folded: Option<Vec<String>> = self.names.iter().map(fold).collect();
            if folded.as_ref().is_some_and(|folded| HashSet::from_iter(folded).len() == distinct) {
                return folded;
            }
        }
        let distinguishing = distinguishing(&texts)?;
        let do_all_fit =
            self.names.iter().zip(&distinguishing).all(|(name, text)| used + length(text) <= name.room_if_cut());
        Some(if do_all_fit { distinguishing } else { distinguishing.iter().map(|text| terse(text)).collect() })
    }
}

/// The last `count` namespaces of `a::b::c::`.
fn last_scopes(scope: &str, count: usize) -> &str {
    match scope.rmatch_indices("::").nth(count) {
        Some((at, separator)) => &scope[at + separator.len()..],
        None => scope,
    }
}

//! Short names for a set of kernels, each of which reads differently from the others.

use super::cut::length;
use super::draft::Draft;
use super::group::Group;
use super::{WRAPPER_SUFFIX, demangle, is_word, wrapped};
use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

/// As a width, it leaves every name in full.
pub const UNLIMITED: usize = usize::MAX;

/// The text to show for each of some names, within a width.
///
/// A name first loses what nobody wrote, such as the parameters of the function around a lambda. Then, as room runs
/// out, it loses its namespace, its launcher, and the arguments that it shares with the others.
pub struct ShortNames<'a>(HashMap<&'a str, String>);

impl<'a> ShortNames<'a> {
    /// For mangled names. One that is cut or ambiguous is followed by its id.
    pub fn of_kernels(mangled: impl IntoIterator<Item = &'a str>, width: usize) -> Self {
        Self::new(mangled, Kind::Kernel, width)
    }

    /// For families and other demangled names.
    pub fn of_names(names: impl IntoIterator<Item = &'a str>, width: usize) -> Self {
        Self::new(names, Kind::Demangled, width)
    }

    /// The text for a name of the set. Any other comes back as it is.
    pub fn get<'s>(&'s self, name: &'s str) -> &'s str {
        self.0.get(name).map_or(name, String::as_str)
    }

    /// The names may repeat.
    pub fn new(names: impl IntoIterator<Item = &'a str>, kind: Kind, width: usize) -> Self {
        let mut seen = HashSet::default();
        let distinct: Vec<&str> = names.into_iter().filter(|name| seen.insert(*name)).collect();
        if width == UNLIMITED {
            return ShortNames(distinct.into_par_iter().map(|name| (name, in_full(name, kind))).collect());
        }
        let names: Vec<Draft> = distinct.into_par_iter().map(|name| Draft::new(name, kind, width)).collect();
        let mut groups = Group::all(names);
        groups.par_iter_mut().for_each(Group::fit);

        let mut names: Vec<Draft> = groups.into_iter().flat_map(|group| group.names).collect();
        names.sort_by(|a, b| (a.reading(), a.given).cmp(&(b.reading(), b.given)));
        let mut shown = HashMap::with_capacity(names.len());
        let mut numbered = 0;
        for alike in names.chunk_by(|a, b| a.reading() == b.reading()) {
            if let [name] = alike {
                shown.insert(name.given, name.alone());
                continue;
            }
            for (name, text) in alike.iter().zip(with_hints(alike)) {
                numbered += 1;
                shown.insert(name.given, name.tagged(&text, numbered));
            }
        }
        ShortNames(shown)
    }
}

/// What the names are, which decides how those that read the same are told apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Mangled names. The id follows one that is cut or ambiguous.
    Kernel,
    /// Mangled names whose ids are shown anyway. Only an ambiguous one repeats it.
    KernelBesideId,
    /// They have no id, so ambiguous ones are numbered.
    Demangled,
}

impl Kind {
    pub(super) fn demangled(self, name: &str) -> String {
        if self == Kind::Demangled { name.to_owned() } else { demangle(name) }
    }
}

fn in_full(name: &str, kind: Kind) -> String {
    let demangled = kind.demangled(name);
    match wrapped(&demangled) {
        Some(kernel) => format!("{kernel}{WRAPPER_SUFFIX}"),
        None => demangled,
    }
}

/// The texts of names that read the same, each with a word of its full name that differs, if there is room.
fn with_hints(alike: &[Draft]) -> Vec<String> {
    let mut texts: Vec<String> = alike.iter().map(|name| name.text.clone()).collect();
    let has_room = |word: &str| length(&alike[0].text) + length(word) + " ()".len() <= alike[0].room_beside_tag();
    // A word out of the many that a cut name lacks would only puzzle.
    if !alike.iter().any(|name| name.is_cut) {
        let demangled: Vec<String> = alike.iter().map(|name| name.kind.demangled(name.given)).collect();
        let words = first_differing_words(&demangled);
        if words.iter().all(|word| !word.is_empty() && has_room(word)) {
            for (text, word) in texts.iter_mut().zip(words) {
                *text += &format!(" ({word})");
            }
        }
    }
    texts
}

/// The word of each name at the first place where they are not all the same.
fn first_differing_words(names: &[String]) -> Vec<&str> {
    let mut readers: Vec<_> =
        names.iter().map(|name| name.split(|c| !is_word(c)).filter(|word| !word.is_empty())).collect();
    loop {
        let words: Vec<&str> = readers.iter_mut().map(|reader| reader.next().unwrap_or_default()).collect();
        if words.iter().any(|word| word.is_empty() || *word != words[0]) {
            return words;
        }
    }
}

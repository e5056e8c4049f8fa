//! Putting the functions of a new build in the order of the old, since one added call can move them all.

use foldhash::HashMap;
use imgtool_base::code::{Definition, KernelCode, Piece};
use imgtool_base::hash::Hash;

/// The kernel stays first. A definition that has no counterpart stays behind the one before it.
pub(super) fn follow<'c>(old: &KernelCode, new: &'c KernelCode) -> Vec<&'c Definition> {
    let mut pairs = Pairs { is_taken: vec![false; old.len()], places: vec![None; new.len()] };
    pairs.add(old, new, |definition| (!definition.name.is_empty()).then(|| Hash::of_bytes(definition.name.as_bytes())));
    pairs.add(old, new, |definition| Some(shape(definition)));

    let mut placed = Vec::new();
    let mut last = 0;
    for (definition, place) in new.iter().zip(pairs.places) {
        last = place.unwrap_or(last);
        placed.push((last, definition));
    }
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, definition)| definition).collect()
}

/// The counterparts that have been found so far.
struct Pairs {
    /// Whether each old definition has been paired.
    is_taken: Vec<bool>,
    /// For each new definition, the place of its old one.
    places: Vec<Option<usize>>,
}

impl Pairs {
    /// Pairs, in their order, those of the rest that have the same key.
    fn add(&mut self, old: &KernelCode, new: &KernelCode, key: fn(&Definition) -> Option<Hash>) {
        let mut free: HashMap<u64, Vec<usize>> = HashMap::default();
        for place in (1..old.len()).rev().filter(|&place| !self.is_taken[place]) {
            if let Some(key) = key(&old[place]) {
                free.entry(key.0).or_default().push(place);
            }
        }
        for (definition, place) in new.iter().zip(&mut self.places).skip(1).filter(|(_, place)| place.is_none()) {
            *place = key(definition).and_then(|key| free.get_mut(&key.0)?.pop());
            if let Some(place) = *place {
                self.is_taken[place] = true;
            }
        }
    }
}

/// A hash of its text without the numbers of its names.
fn shape(definition: &Definition) -> Hash {
    let mut hash = Hash::default();
    for piece in definition.lines.iter().flat_map(|line| line.pieces()) {
        let (Piece::Text(text) | Piece::Name { kind: text, .. }) = piece;
        hash.add_bytes(text.as_bytes());
    }
    hash
}

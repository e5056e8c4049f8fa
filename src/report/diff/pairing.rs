//! Deciding which old kernel is which new one.

use super::side::Kernel;
use crate::base::names;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

pub enum Pair<'k, 'a> {
    Both(&'k Kernel<'a>, &'k Kernel<'a>),
    Removed(&'k Kernel<'a>),
    Added(&'k Kernel<'a>),
}

impl<'k, 'a> Pair<'k, 'a> {
    pub fn sides(&self) -> [Option<&'k Kernel<'a>>; 2] {
        match *self {
            Pair::Both(old, new) => [Some(old), Some(new)],
            Pair::Removed(old) => [Some(old), None],
            Pair::Added(new) => [None, Some(new)],
        }
    }
}

struct Matcher<'k, 'a> {
    old: Vec<&'k Kernel<'a>>,
    new: Vec<&'k Kernel<'a>>,
    pairs: Vec<Pair<'k, 'a>>,
}

impl<'k, 'a> Matcher<'k, 'a> {
    /// Pairs the unmatched kernels that have the same key. One without a key sits the round out.
    fn round<K: Hash + Eq>(&mut self, key: impl Fn(&'k Kernel<'a>) -> Option<K>) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, key) in self.new.iter().enumerate().filter_map(|(index, new)| Some((index, key(new)?))) {
            waiting.entry(key).or_default().push_back(index);
        }
        let mut unmatched: Vec<_> = self.new.drain(..).map(Some).collect();
        self.old.retain(|old| {
            let partner = key(old).and_then(|key| unmatched[waiting.get_mut(&key)?.pop_front()?].take());
            self.pairs.extend(partner.map(|new| Pair::Both(old, new)));
            partner.is_none()
        });
        self.new.extend(unmatched.into_iter().flatten());
    }
}

pub fn pair<'k, 'a>(old: &'k [Kernel<'a>], new: &'k [Kernel<'a>]) -> Vec<Pair<'k, 'a>> {
    let mut matcher = Matcher { old: old.iter().collect(), new: new.iter().collect(), pairs: Vec::new() };
    let is_lambda =
        |kernel: &Kernel| kernel.entry().demangled.contains("{lambda") || kernel.entry().demangled.contains("'lambda");
    let family = |kernel: &Kernel| names::family(&kernel.entry().demangled);
    // A lambda's name is only its number, so its code says better which one it is.
    let old_bodies: HashMap<&str, _> =
        old.iter().filter(|kernel| is_lambda(kernel)).map(|kernel| (&*kernel.key, kernel.body())).collect();
    let keeps_code =
        |kernel: &&Kernel| old_bodies.get(&*kernel.key).is_some_and(|body| !body.is_disjoint(&kernel.body()));
    let settled: HashSet<&str> = new.iter().filter(keeps_code).map(|kernel| &*kernel.key).collect();
    matcher.round(|kernel| settled.get(&*kernel.key));
    matcher.round(|kernel| is_lambda(kernel).then(|| (family(kernel), kernel.body())));
    matcher.round(|kernel| Some(&kernel.key));
    matcher.round(|kernel| Some((family(kernel), kernel.body())));
    matcher.round(|kernel| Some(kernel.body()));
    let Matcher { old, new, mut pairs } = matcher;
    pairs.extend(old.into_iter().map(Pair::Removed).chain(new.into_iter().map(Pair::Added)));
    pairs.sort_by_key(|pair| pair.sides().into_iter().flatten().last().map(|kernel| &kernel.key));
    pairs
}

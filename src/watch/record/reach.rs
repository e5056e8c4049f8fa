//! The allocations that a kernel can reach, their names, and the types that it gives them.

use crate::bail;
use crate::base::error::Result;
use crate::launch::pointees::{Place, Pointees};
use crate::launch::recording::format;
use crate::launch::recording::{MAX_ALLOCATIONS, Region};
use crate::launch::relocate::{AddressMap, POINTER, Target};
use crate::watch::wire::{self, Memory};
use indexmap::IndexMap;
use std::collections::{HashMap, VecDeque};

/// Past this many in one allocation, further types are not told apart.
const MAX_REGIONS: usize = 256;

/// A search from the arguments and globals, along pointers.
pub struct Reach<'l> {
    all: &'l [wire::Allocation],
    pub addresses: AddressMap,
    /// `None` for machine code, which says nothing about types.
    pub pointees: Option<&'l Pointees>,
    /// By their positions in `all`.
    pub found: IndexMap<usize, Found>,
    /// How many allocations have been named after each argument or global.
    descendants: HashMap<String, usize>,
    /// The positions in `found` of those that may hold pointers, and have yet to be searched.
    unsearched: VecDeque<usize>,
}

/// An allocation that has been reached.
pub struct Found {
    pub name: String,
    /// The name of the argument or global that leads to it.
    root: String,
    pub views: Views,
    may_hold_pointers: bool,
    pub has_pointers: bool,
}

/// The pointers through which a kernel sees some memory, by their offsets.
#[derive(Default, Clone)]
pub struct Views(Vec<View>);

#[derive(Clone)]
struct View {
    offset: u64,
    place: Place,
    region: Region,
}

/// Where a pointer lies, which gives a new allocation its name.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    /// It is the argument at this position.
    Argument(usize),
    /// In this argument or global, or in memory that is reached from there.
    Within(&'a str),
}

impl<'l> Reach<'l> {
    pub fn new(all: &'l [wire::Allocation], pointees: Option<&'l Pointees>) -> Self {
        let extent = |allocation: &wire::Allocation| match allocation.memory {
            Memory::Buffer => (None, allocation.size),
            _ => (Some(allocation.address), allocation.size),
        };
        let addresses = AddressMap::new(all.iter().map(extent));
        let (found, descendants, unsearched) = Default::default();
        Reach { all, addresses, pointees, found, descendants, unsearched }
    }

    /// Takes in a pointer to `target`. `place` is how the code uses it, if it is seen to.
    pub fn follow(&mut self, holder: Holder, target: Target, place: Option<Place>) -> Result<format::Place> {
        let Some(allocation) = self.all.get(target.allocation) else { bail!(Damaged, "the layer names no buffer") };
        if !self.found.contains_key(&target.allocation) {
            self.add(holder, target.allocation)?;
        }
        let (position, _, found) = self.found.get_full_mut(&target.allocation).expect("it has just been added");
        let mut may_hold_pointers = true;
        if let (Some(pointees), Some(place)) = (self.pointees, place) {
            may_hold_pointers = pointees.may_hold_pointers(place);
            if let Ok(offset) = u64::try_from(target.offset)
                && offset < allocation.size
            {
                found.views.add(offset, place, pointees);
            }
        }
        if may_hold_pointers && !found.may_hold_pointers {
            found.may_hold_pointers = true;
            self.unsearched.push_back(position);
        }
        Ok(format::Place { allocation: found.name.clone(), offset: target.offset })
    }

    fn add(&mut self, holder: Holder, allocation: usize) -> Result<()> {
        if self.found.len() >= MAX_ALLOCATIONS {
            bail!(Limit, "it reaches more than {MAX_ALLOCATIONS} allocations");
        }
        let (name, root) = match holder {
            Holder::Argument(position) => (position.to_string(), position.to_string()),
            Holder::Within(root) => {
                let count = self.descendants.entry(root.to_owned()).or_default();
                let name = format!("{root}.{count}");
                *count += 1;
                (name, root.to_owned())
            }
        };
        let found = Found { name, root, views: Views::default(), may_hold_pointers: false, has_pointers: false };
        self.found.insert(allocation, found);
        Ok(())
    }

    /// The position in `found` of an allocation that [`Reach::search`] should be given next.
    pub fn next_unsearched(&mut self) -> Option<usize> {
        self.unsearched.pop_front()
    }

    /// Follows the pointers in the contents of an allocation.
    pub fn search(&mut self, position: usize, contents: &[u8]) -> Result<()> {
        let (root, views) = (self.found[position].root.clone(), self.found[position].views.clone());
        self.found[position].has_pointers = self.follow_all(&root, &views, contents)?;
        Ok(())
    }

    /// Follows the pointers in any memory, and says whether there were some.
    pub fn follow_all(&mut self, root: &str, views: &Views, contents: &[u8]) -> Result<bool> {
        let mut start = 0;
        let mut has_pointers = false;
        loop {
            let Some((at, target)) = self.addresses.pointers_in(&contents[start..]).next() else {
                return Ok(has_pointers);
            };
            let place = self.pointees.and_then(|pointees| views.behind((start + at) as u64, pointees));
            self.follow(Holder::Within(root), target, place)?;
            has_pointers = true;
            start += at + POINTER;
        }
    }
}

impl Views {
    /// Notes that the code uses the memory from `offset` on as `place`.
    pub fn add(&mut self, offset: u64, place: Place, pointees: &Pointees) {
        let next = self.0.partition_point(|view| view.offset <= offset);
        let is_full = self.0.len() >= MAX_REGIONS;
        let covering = self.0[..next].last_mut();
        // Each node of a list would say the same again.
        if covering.as_ref().is_some_and(|view| view.place == place && view.region.is_in_step(offset)) {
            return;
        }
        let region = match pointees.item(place) {
            Some(item) => Region::of_items(offset, &item),
            None => Region::untyped(offset),
        };
        match covering {
            Some(view) if view.offset == offset => {
                // Floats are compared loosely, so nothing is called a float that is also used as something else.
                if view.region != region {
                    view.region = Region::untyped(offset);
                }
            }
            _ if is_full => {}
            _ => self.0.insert(next, View { offset, place, region }),
        }
    }

    /// How the code uses the pointer that lies at a byte.
    fn behind(&self, byte: u64, pointees: &Pointees) -> Option<Place> {
        let covering = self.0.partition_point(|view| view.offset <= byte).saturating_sub(1);
        let view = self.0.get(covering)?;
        pointees.behind(view.place, byte as i64 - view.offset as i64)
    }

    pub fn layout(&self) -> Vec<Region> {
        let mut layout: Vec<Region> = Vec::new();
        for View { region, .. } in &self.0 {
            match layout.last() {
                // A kernel can index backwards, so the first type also counts for what comes before its pointer.
                None => layout.push(Region { from: region.from % region.stride, ..region.clone() }),
                Some(last) if last.implies(region) => {}
                Some(_) => layout.push(region.clone()),
            }
        }
        layout
    }
}

//! The state that the readers of one file share: its bytes, its budgets, and their results.

use crate::model::{Image, Origin};
use bytes::Bytes;
use imgtool_base::limits::Budget;
use imgtool_base::parallel::SmallTasks;
use imgtool_base::{Error, Result, View};
use rayon::prelude::*;

/// Fills in an image from its payload, within a budget for decompression.
pub(super) type Inspector = fn(&mut Image, &Budget) -> Result<()>;

/// Collects the images and errors of one file.
pub(super) struct Collector<'a> {
    /// The bytes that payloads are sliced from: the file, after decompression if it is compressed as a whole.
    pub data: Bytes,
    /// Limits the bytes that the file's tables point at.
    pub references: &'a Budget,
    /// Limits the bytes that its images decompress to.
    pub expansion: &'a Budget,
    pub images: Vec<Image>,
    /// Damage that belongs to no image.
    pub errors: Vec<Error>,
    inspector: Inspector,
    is_inspected: bool,
}

impl<'a> Collector<'a> {
    pub(super) fn new(data: Bytes, references: &'a Budget, expansion: &'a Budget, inspector: Inspector) -> Self {
        Collector {
            data,
            references,
            expansion,
            images: Vec::new(),
            errors: Vec::new(),
            inspector,
            is_inspected: false,
        }
    }

    /// Gives an image its payload, which it shares with the file.
    pub(super) fn attach(&self, image: &mut Image, payload: View) {
        image.offset = payload.offset;
        image.stored = self.data.slice_ref(payload.bytes);
    }

    pub(super) fn add(&mut self, mut image: Image, payload: View) {
        self.attach(&mut image, payload);
        self.images.push(image);
    }

    /// Whether the registered images lie in `section`. Only the first is tested.
    pub(crate) fn has_registered_in(&self, section: View) -> bool {
        let Some(first) = self.images.first() else { return false };
        matches!(first.metadata.origin, Origin::Registered { .. }) && contains_offset(section, first.offset)
    }

    /// Numbers the images and reads their payloads, unless that has been done.
    pub(crate) fn inspect_payloads(&mut self) {
        if self.is_inspected {
            return;
        }
        self.is_inspected = true;
        let (inspector, expansion) = (self.inspector, self.expansion);
        self.images
            .par_iter_mut()
            .in_small_tasks()
            .enumerate()
            .for_each(|(index, image)| inspect(image, index, inspector, expansion));
    }
}

fn inspect(image: &mut Image, index: usize, inspector: Inspector, expansion: &Budget) {
    image.index = index;
    if !has_lost_payload(image) {
        let outcome = inspector(image, expansion);
        // An error in the container is the more likely cause, so it is kept.
        if image.damage.is_none() {
            image.damage = outcome.err();
        }
    }
    image.infer_target(None);
}

/// Whether the container is too damaged to say where an image's payload is.
pub(crate) fn has_lost_payload(image: &Image) -> bool {
    image.damage.is_some() && image.stored.is_empty()
}

/// Whether the byte at a file offset lies in `range`.
pub(super) fn contains_offset(range: View, offset: u64) -> bool {
    (range.offset..range.offset + range.len()).contains(&offset)
}

//! Counts and sizes of a file's images, target by target.

use crate::model::file::File;
use crate::model::format::Esimd;
use crate::model::image::Offload;
use foldhash::HashSetExt;
use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub struct Totals {
    pub archs: Vec<String>,
    pub images: usize,
    /// Distinct names, range wrappers among them.
    pub kernels: usize,
    pub stored_size: u64,
    pub size: u64,
    pub esimd: usize,
    pub mixed: usize,
    pub aspects: BTreeSet<String>,
}

impl Totals {
    /// In the order in which the targets first appear.
    pub fn by_target(file: &File) -> Vec<((Offload, &str), Totals)> {
        let mut rows: Vec<((Offload, &str), Totals)> = Vec::new();
        let mut row_of = foldhash::HashMap::default();
        let (mut kernels, mut archs) =
            (foldhash::HashSet::with_capacity(file.images.len()), foldhash::HashSet::default());
        let mut aspects = foldhash::HashSet::default();
        for image in &file.images {
            let key = (image.offload, image.target.as_str());
            let row = *row_of.entry(key).or_insert_with(|| {
                rows.push((key, Totals::default()));
                rows.len() - 1
            });
            let totals = &mut rows[row].1;
            totals.archs.extend(image.archs.iter().filter(|arch| archs.insert((row, *arch))).cloned());
            totals.images += 1;
            totals.kernels += image.kernels.iter().filter(|name| kernels.insert((row, *name))).count();
            totals.stored_size += image.stored_size();
            totals.size += image.size;
            let kind = image.esimd();
            totals.esimd += usize::from(kind == Esimd::Esimd);
            totals.mixed += usize::from(kind == Esimd::Mixed);
            let required = image
                .metadata
                .properties
                .aspect_ids()
                .filter(|id| aspects.insert((row, *id, image.metadata.properties.numbering as u8)));
            totals.aspects.extend(required.map(|id| image.metadata.properties.numbering.aspect(id).to_string()));
        }
        rows
    }

    /// Adds another row's counts and sizes.
    pub fn absorb(&mut self, other: &Totals) {
        self.images += other.images;
        self.kernels += other.kernels;
        self.stored_size += other.stored_size;
        self.size += other.size;
        self.esimd += other.esimd;
        self.mixed += other.mixed;
    }
}

//! The runtime's view of all loaded images: which hold a kernel, and which export a symbol.

use super::fit;
use crate::input::scan::load_order::Turn;
use crate::input::scan::{Scan, load_order};
use crate::model::file::File;
use crate::model::format::Format;
use crate::model::image::{Image, Origin};
use crate::model::properties::set;
use crate::runtime::device::Device;
use crate::spirv;
use foldhash::HashMap;
use serde::ser::{Serialize, SerializeStruct, Serializer};
use std::fmt;
use std::sync::Mutex;

/// An image, with the file that it is in.
#[derive(Clone, Copy)]
pub struct Ref<'a> {
    pub file: &'a File,
    pub image: &'a Image,
}

impl Ref<'_> {
    /// Identifies the image within its scan.
    pub fn key(self) -> (usize, usize) {
        (self.file.number, self.image.index)
    }
}

impl PartialEq for Ref<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl fmt::Display for Ref<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "image {} of {} ({})", self.image.index, self.file.name(), self.image.label())
    }
}

impl Serialize for Ref<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Image", 5)?;
        object.serialize_field("path", &self.file.path)?;
        object.serialize_field("index", &self.image.index)?;
        object.serialize_field("target", &self.image.target)?;
        object.serialize_field("archs", &self.image.archs)?;
        object.serialize_field("sha256", &self.image.sha256().ok())?;
        object.end()
    }
}

/// Files register as the dynamic loader starts them. Where that is open, it is in the order of the scan.
#[derive(Default)]
pub struct Registry<'a> {
    pub(super) images: Vec<Ref<'a>>,
    holders: HashMap<&'a str, Vec<Ref<'a>>>,
    pub(super) exporters: HashMap<&'a str, Vec<Ref<'a>>>,
    /// The images that define or use each set of virtual functions.
    pub(super) virtual_sets: HashMap<String, Vec<Ref<'a>>>,
    /// For each SPIR-V image that has been asked about, its kernels that read a specialization constant.
    constant_readers: Mutex<HashMap<(usize, usize), foldhash::HashSet<String>>>,
    /// For each image that has been asked about, what stands for the code of each of its kernels.
    bodies: Mutex<HashMap<(usize, usize), Bodies<'a>>>,
    /// By path.
    turns: HashMap<&'a str, Turn>,
}

impl<'a> Registry<'a> {
    pub fn new(scan: &'a Scan) -> Self {
        Registry::of(scan, scan.images().map(|(file, image)| Ref { file, image }))
    }

    pub fn of(scan: &'a Scan, images: impl IntoIterator<Item = Ref<'a>>) -> Self {
        let mut registry = Registry { images: images.into_iter().collect(), ..Registry::default() };
        for (file, turn) in scan.linked.iter().zip(load_order::turns(&scan.linked)) {
            registry.turns.entry(&file.path).or_insert(turn);
        }
        let mut in_order = registry.images.clone();
        in_order.sort_by_cached_key(|at| registry.turns.get(at.file.path.as_str()).copied());
        for at in in_order {
            at.image.kernels.iter().for_each(|kernel| registry.holders.entry(kernel).or_default().push(at));
            if at.image.metadata.origin != Origin::Unlinked {
                at.image
                    .metadata
                    .properties
                    .symbols(set::EXPORTS)
                    .for_each(|name| registry.exporters.entry(name).or_default().push(at));
                at.image
                    .metadata
                    .properties
                    .virtual_sets()
                    .for_each(|name| registry.virtual_sets.entry(name).or_default().push(at));
            }
        }
        registry
    }

    pub fn images(&self) -> &[Ref<'a>] {
        &self.images
    }

    pub fn holders(&self, kernel: &str) -> &[Ref<'a>] {
        self.holders.get(kernel).map_or(&[], Vec::as_slice)
    }

    /// Whether one program or library loads both files, which settles the order in which they register.
    pub fn is_order_known(&self, a: &File, b: &File) -> bool {
        let root = |file: &File| self.turns.get(file.path.as_str()).map(|turn| turn.root);
        root(a) == root(b)
    }

    /// Text that is equal for images with the same code for a kernel.
    pub(super) fn body(&self, at: Ref<'a>, kernel: &str) -> Option<String> {
        let mut known = self.bodies.lock().ok()?;
        let of_image = known.entry(at.key()).or_insert_with(|| {
            let kernels: Vec<&str> = at.image.kernels.iter().map(String::as_str).collect();
            kernels.iter().copied().zip(super::rivals::bodies(at, &kernels)).collect()
        });
        of_image.get(kernel).cloned()
    }

    pub fn is_exported(&self, symbol: &str) -> bool {
        self.exporters.contains_key(symbol)
    }

    pub fn has_image_for(&self, device: &Device) -> bool {
        self.images.iter().any(|at| !at.image.kernels.is_empty() && fit::target(at.image, device).is_ok())
    }

    /// Whether a kernel has a `kernel_handler` parameter, as one that reads a specialization constant
    /// must. `None` if only machine code is there, and that is shared with other kernels.
    pub fn takes_kernel_handler(&self, kernel: &str) -> Option<bool> {
        let with_constants = || {
            self.holders(kernel).iter().filter(|at| !at.image.metadata.properties.set(set::SPEC_CONSTANTS).is_empty())
        };
        if let Some(at) = with_constants().find(|at| at.image.format == Format::Spirv) {
            let mut known = self.constant_readers.lock().ok()?;
            let readers =
                known.entry(at.key()).or_insert_with(|| at.image.open(spirv::constant_readers).unwrap_or_default());
            return Some(readers.contains(kernel));
        }
        match with_constants().map(|at| at.image.kernels.len()).min() {
            None => Some(false),
            Some(count) => (count == 1).then_some(true),
        }
    }
}

/// For each kernel of an image, text that is equal where its code is.
type Bodies<'a> = HashMap<&'a str, String>;

//! A kernel's parameters, separated into the user's and the runtime's.

mod reader;

pub(crate) use reader::InterfaceReader;

use imgtool_device::argument::MAX_DIMENSIONS;
use imgtool_device::range;
use imgtool_images::model::image::{Image, Origin};
use imgtool_images::model::signature::{Param, Signature};
use imgtool_spirv::layout::Layout;

/// In PTX, a pointer to local memory is an offset of this size.
pub(crate) const LOCAL_OFFSET_SIZE: u64 = 4;

/// All that is known of how one kernel of one image is called.
pub(crate) struct Interface {
    pub kernel: String,
    /// The signature, without the scratch pointer.
    pub signature: Signature,
    /// For each parameter in the source, whether the compiler removed it.
    removed: Vec<bool>,
    pub scratch: Scratch,
    handler: Handler,
    pub provenance: Provenance,
    pub typing: Typing,
}

/// How a kernel gets its work-group scratch memory, whose size only the host program knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scratch {
    Unused,
    /// Through a pointer that the compiler has put at this position among the parameters.
    Parameter(usize),
    /// As the start of CUDA's dynamic shared memory, with the local parameters behind it.
    SharedBlock,
    /// A cubin does not show whether it uses scratch memory.
    Unknown,
}

/// Whether the last parameter in the source is a `kernel_handler`, which stands for the buffer of constants.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handler {
    Present,
    Absent,
    Unknown,
}

/// Where an image has its properties from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    Container,
    /// It was extracted, and its properties were restored from the manifest.
    Restored,
    /// It has no properties.
    Bare,
}

impl Provenance {
    pub(crate) fn of(image: &Image) -> Provenance {
        if image.metadata.is_restored {
            Provenance::Restored
        } else if matches!(image.metadata.origin, Origin::Bare | Origin::SyclFatbin) {
            Provenance::Bare
        } else {
            Provenance::Container
        }
    }
}

/// How much a signature says about its parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Typed,
    /// PTX and cubins show pointers and local memory as plain integers.
    SizesOnly,
}

/// The parameters that a user types.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub params: &'a [Param],
    /// For each parameter in the source, whether it is missing from `params`.
    pub removed: &'a [bool],
}

impl Reading<'_> {
    /// For each parameter in the source, its position in `params`.
    pub(crate) fn positions(self) -> Vec<Option<usize>> {
        let mut kept = 0..self.params.len();
        let mut positions = Vec::new();
        for &is_removed in self.removed {
            let position = if is_removed { None } else { kept.next() };
            positions.push(position);
        }
        positions
    }
}

impl Interface {
    /// The ways to read the parameters, the likeliest first.
    pub(crate) fn readings(&self) -> Vec<Reading<'_>> {
        let all = Reading { params: &self.signature.params, removed: &self.removed };
        let Some(without_handler) = self.without_handler() else { return vec![all] };
        match self.handler {
            // An extracted image may also be given the buffer of constants by hand, as it must without a manifest.
            Handler::Present if self.provenance == Provenance::Restored => vec![without_handler, all],
            Handler::Present => vec![without_handler],
            Handler::Unknown => vec![all, without_handler],
            Handler::Absent => vec![all],
        }
    }

    pub(crate) fn likeliest(&self) -> Reading<'_> {
        self.readings()[0]
    }

    /// The work-group size that the image's properties or else its code demand, in SYCL order; empty if neither does.
    ///
    /// `dimensions` are those of the range, or 0 without one.
    pub(crate) fn required_group_size(&self, image: &Image, dimensions: usize) -> Vec<u64> {
        let of_properties = image.metadata.properties.requirements().work_group_size;
        if !of_properties.is_empty() {
            return of_properties;
        }
        let Some(sizes) = self.signature.group_size else { return Vec::new() };
        // The code pads its sizes with ones, so only the range can tell how many of those are dimensions.
        let needed = sizes.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
        range::reversed(&sizes[..dimensions.clamp(needed, MAX_DIMENSIONS)])
    }

    pub(crate) fn surely_has_handler(&self) -> bool {
        self.handler == Handler::Present
    }

    /// The reading in which the last parameter of the source is a `kernel_handler`, if it can be one.
    pub(crate) fn without_handler(&self) -> Option<Reading<'_>> {
        if self.handler == Handler::Absent {
            return None;
        }
        let params = self.signature.params.as_slice();
        let (&is_removed, removed) = self.removed.split_last()?;
        if is_removed {
            return Some(Reading { params, removed });
        }
        let (last, params) = params.split_last()?;
        (last.size == Layout::POINTER.size).then_some(Reading { params, removed })
    }
}

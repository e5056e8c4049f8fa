//! Why bytes are there twice, and what a build can do about it.

use imgtool_base::prose::elide;
use imgtool_images::format::payload::Part;
use imgtool_images::model::arch::Arch;
use imgtool_images::model::file::File;
use serde::{Serialize, Serializer};
use std::fmt;

/// How much is shown of a name from a file.
const NAME_WIDTH: usize = 48;

/// Why an image or a part repeats another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum DuplicateCause {
    /// Two images of one file are equal.
    LinkedTwice,
    /// Two files that differ have an image in common.
    InSeveralFiles,
    /// Two files are equal. These are their names.
    CopiedFile { first: String, copy: String },
    /// Two members of an archive are for one GPU. These are their names for it.
    NamedTwice { arch: Arch, first: String, second: String },
    /// The compiler made the same code for two architectures or steppings.
    SameCode { first: String, second: String },
    /// Any other two parts are equal.
    PackedTwice { arch: Option<Arch> },
}

impl DuplicateCause {
    /// For an image of `file` whose bytes came first in `first`, which may be the same file.
    pub(super) fn of_image(file: &File, first: &File) -> DuplicateCause {
        if file.number == first.number { DuplicateCause::LinkedTwice } else { DuplicateCause::InSeveralFiles }
    }

    /// For the images of a file that is equal to `first`.
    pub(super) fn of_file(copy: &File, first: &File) -> DuplicateCause {
        DuplicateCause::CopiedFile { first: shown(first.name()), copy: shown(copy.name()) }
    }

    /// For equal parts of one image.
    pub(super) fn of_parts(first: &Part, second: &Part) -> DuplicateCause {
        let arch_of = |part: &Part| part.arch.as_deref().map(Arch::verbatim);
        let (Some(first_arch), Some(arch)) = (arch_of(first), arch_of(second)) else {
            return DuplicateCause::PackedTwice { arch: None };
        };
        let is_one_gpu = first_arch.covers(&arch) || arch.covers(&first_arch);
        match (&first.device, &second.device) {
            (Some(first), Some(second)) if is_one_gpu && are_two_steppings(first, second) => {
                DuplicateCause::SameCode { first: shown(first), second: shown(second) }
            }
            (Some(first), Some(second)) if is_one_gpu => {
                DuplicateCause::NamedTwice { arch, first: shown(first), second: shown(second) }
            }
            _ if first_arch == arch => DuplicateCause::PackedTwice { arch: Some(arch) },
            _ => DuplicateCause::SameCode { first: shown(first_arch.short()), second: shown(arch.short()) },
        }
    }

    /// Whether the copies are parts, and not whole images.
    pub(crate) fn is_inside_images(&self) -> bool {
        matches!(
            self,
            DuplicateCause::NamedTwice { .. } | DuplicateCause::SameCode { .. } | DuplicateCause::PackedTwice { .. }
        )
    }

    pub fn fix(&self) -> &'static str {
        match self {
            DuplicateCause::LinkedTwice => "link the device code once, or instantiate shared kernels in one source",
            DuplicateCause::InSeveralFiles => "move shared kernels into one library",
            DuplicateCause::CopiedFile { .. } => "ship each file under one name",
            DuplicateCause::NamedTwice { .. } => "name each GPU once in -Xs \"-device …\"",
            // Leaving one of them out would lose its devices.
            DuplicateCause::SameCode { .. } => "link with --offload-compress",
            DuplicateCause::PackedTwice { .. } => "name each architecture once in the build",
        }
    }
}

impl fmt::Display for DuplicateCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DuplicateCause::LinkedTwice => write!(f, "one file holds the same image more than once"),
            DuplicateCause::InSeveralFiles => write!(f, "several files hold the same image"),
            DuplicateCause::CopiedFile { first, copy } if first == copy => write!(f, "{copy} is there more than once"),
            DuplicateCause::CopiedFile { first, copy } => write!(f, "{copy} is a copy of {first}"),
            // ocloc files most names under their version, so the two that were typed are lost.
            DuplicateCause::NamedTwice { arch, first, second } if first == second => {
                write!(f, "-device names {} ({first}) twice", shown(arch.short()))
            }
            DuplicateCause::NamedTwice { first, second, .. } => {
                write!(f, "-device {first},{second} names one GPU twice")
            }
            DuplicateCause::SameCode { first, second } => write!(f, "{first} and {second} have the same code"),
            DuplicateCause::PackedTwice { arch: Some(arch) } => {
                write!(f, "the code for {} is packed twice", shown(arch.short()))
            }
            DuplicateCause::PackedTwice { arch: None } => write!(f, "the same code is packed twice"),
        }
    }
}

impl Serialize for DuplicateCause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Whether two names of one architecture are versions that differ, such as `12.60.3` and `12.60.7`.
fn are_two_steppings(first: &str, second: &str) -> bool {
    first != second && first.contains('.') && second.contains('.')
}

fn shown(name: &str) -> String {
    elide(name, NAME_WIDTH).into_owned()
}

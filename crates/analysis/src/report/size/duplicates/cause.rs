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
pub enum Cause {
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

impl Cause {
    /// For an image of `file` whose bytes came first in `first`, which may be the same file.
    pub(super) fn of_image(file: &File, first: &File) -> Cause {
        if file.number == first.number { Cause::LinkedTwice } else { Cause::InSeveralFiles }
    }

    /// For the images of a file that is equal to `first`.
    pub(super) fn of_file(copy: &File, first: &File) -> Cause {
        Cause::CopiedFile { first: shown(first.name()), copy: shown(copy.name()) }
    }

    /// For equal parts of one image.
    pub(super) fn of_parts(first: &Part, second: &Part) -> Cause {
        let arch_of = |part: &Part| part.arch.as_deref().map(Arch::verbatim);
        let (Some(first_arch), Some(arch)) = (arch_of(first), arch_of(second)) else {
            return Cause::PackedTwice { arch: None };
        };
        let is_one_gpu = first_arch.covers(&arch) || arch.covers(&first_arch);
        match (&first.device, &second.device) {
            (Some(first), Some(second)) if is_one_gpu && are_two_steppings(first, second) => {
                Cause::SameCode { first: shown(first), second: shown(second) }
            }
            (Some(first), Some(second)) if is_one_gpu => {
                Cause::NamedTwice { arch, first: shown(first), second: shown(second) }
            }
            _ if first_arch == arch => Cause::PackedTwice { arch: Some(arch) },
            _ => Cause::SameCode { first: shown(first_arch.short()), second: shown(arch.short()) },
        }
    }

    /// Whether the copies are parts, and not whole images.
    pub(crate) fn is_inside_images(&self) -> bool {
        matches!(self, Cause::NamedTwice { .. } | Cause::SameCode { .. } | Cause::PackedTwice { .. })
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Cause::LinkedTwice => "link the device code once, or instantiate shared kernels in one source",
            Cause::InSeveralFiles => "move shared kernels into one library",
            Cause::CopiedFile { .. } => "ship each file under one name",
            Cause::NamedTwice { .. } => "name each GPU once in -Xs \"-device …\"",
            // Leaving one of them out would lose its devices.
            Cause::SameCode { .. } => "link with --offload-compress",
            Cause::PackedTwice { .. } => "name each architecture once in the build",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::LinkedTwice => write!(f, "one file holds the same image more than once"),
            Cause::InSeveralFiles => write!(f, "several files hold the same image"),
            Cause::CopiedFile { first, copy } if first == copy => write!(f, "{copy} is there more than once"),
            Cause::CopiedFile { first, copy } => write!(f, "{copy} is a copy of {first}"),
            // ocloc files most names under their version, so the two that were typed are lost.
            Cause::NamedTwice { arch, first, second } if first == second => {
                write!(f, "-device names {} ({first}) twice", shown(arch.short()))
            }
            Cause::NamedTwice { first, second, .. } => write!(f, "-device {first},{second} names one GPU twice"),
            Cause::SameCode { first, second } => write!(f, "{first} and {second} have the same code"),
            Cause::PackedTwice { arch: Some(arch) } => {
                write!(f, "the code for {} is packed twice", shown(arch.short()))
            }
            Cause::PackedTwice { arch: None } => write!(f, "the same code is packed twice"),
        }
    }
}

impl Serialize for Cause {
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

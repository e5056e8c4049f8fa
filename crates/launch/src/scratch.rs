//! The size of work-group scratch memory, which no file records.

use super::interface::Scratch;
use crate::diagnostic::Diagnostic;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_device::plan::{Plan, Slot};

/// The size that is assumed for a kernel that uses scratch memory, where too little would not silently overwrite a
/// local argument.
pub(crate) const DEFAULT: u64 = 16 << 10;

/// What is known about the size.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    Given(u64),
    /// The user has given no arguments, so this is invented like the others.
    Invented,
    /// The user has given the other arguments, and not this.
    Missing,
}

/// Adds scratch memory to a plan. Returns a warning if its size had to be assumed.
pub(crate) fn provide(plan: &mut Plan, scratch: Scratch, size: Size) -> Result<Option<Diagnostic>> {
    let has_local_params = plan.slots.iter().any(|slot| matches!(slot, Slot::Local(_)));
    let (bytes, warning) = match size {
        Size::Given(bytes) => (bytes, None),
        Size::Missing if scratch == Scratch::SharedBlock && has_local_params => bail!(
            Usage,
            "the kernel uses work-group scratch memory, whose size is not in the file, and on CUDA its local \
             arguments lie right behind that; give the program's work_group_scratch_size with --scratch BYTES"
        ),
        Size::Missing | Size::Invented => assume(scratch),
    };
    if let Scratch::Parameter(position) = scratch {
        // OpenCL refuses local memory of no bytes.
        plan.slots.insert(position.min(plan.slots.len()), Slot::Local(bytes.max(1)));
    } else {
        plan.scratch = bytes;
    }
    Ok(warning)
}

/// The size to use where the user has given none, and the warning that goes with it.
fn assume(scratch: Scratch) -> (u64, Option<Diagnostic>) {
    match scratch {
        Scratch::Unused => (0, None),
        Scratch::Parameter(_) | Scratch::SharedBlock => (DEFAULT, Some(Diagnostic::ScratchSizeAssumed(DEFAULT))),
        Scratch::Unknown => (0, Some(Diagnostic::ScratchUseUnknown)),
    }
}

//! The size of work-group scratch memory, which no file records.

use super::interface::Scratch;
use super::plan::{Plan, Slot};
use crate::bail;
use crate::base::error::Result;

/// For a kernel that uses some, where too little cannot go unnoticed in a neighbour.
const DEFAULT: u64 = 16 << 10;

/// What is known about the size.
#[derive(Clone, Copy)]
pub enum Size {
    Given(u64),
    /// Like all the other arguments.
    Invented,
    Missing,
}

/// Adds scratch memory to a plan. Returns a warning if its size had to be assumed.
pub fn provide(plan: &mut Plan, scratch: Scratch, size: Size) -> Result<Option<String>> {
    let has_local_params = plan.slots.iter().any(|slot| matches!(slot, Slot::Local(_)));
    let (bytes, warning) = match (size, scratch) {
        (Size::Given(bytes), _) => (bytes, None),
        (Size::Missing, Scratch::SharedBlock) if has_local_params => bail!(
            Usage,
            "the kernel uses work-group scratch memory, whose size is not in the file, and on CUDA its local \
             arguments lie right behind that; give the program's work_group_scratch_size with --scratch BYTES"
        ),
        (_, Scratch::Parameter(_) | Scratch::SharedBlock) => {
            let warning = format!(
                "the size of the scratch memory is not in the file; {DEFAULT} bytes were assumed, and --scratch sets it"
            );
            (DEFAULT, Some(warning))
        }
        (_, Scratch::Unknown) => {
            let warning =
                "a cubin does not show whether it uses scratch memory; if it does, give its size with --scratch";
            (0, Some(warning.to_owned()))
        }
        (_, Scratch::Unused) => (0, None),
    };
    match scratch {
        Scratch::Parameter(position) => plan.slots.insert(position.min(plan.slots.len()), Slot::Local(bytes.max(1))),
        _ => plan.scratch = bytes,
    }
    Ok(warning)
}

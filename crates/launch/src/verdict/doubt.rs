//! What a run could not see, or could not do as the program did.

use std::fmt;

#[derive(Debug, Clone)]
pub enum Doubt {
    /// The driver accepts commands, and carries none out.
    NothingRan,
    /// The kernel can fail an assert, and the variable that would tell cannot be read.
    AssertUnread,
    /// The first device has this global, and the driver of this one gives no access to it.
    GlobalUnread(String),
    /// The recording lacks this, and nothing shows whether the kernel needs it.
    Gap(String),
    /// The kernel has crashed, and was given a pointer to memory that the recording lacks.
    MissingMemory(String),
    /// The kernel uses sub-groups, and the program may have relied on another size.
    SubGroupSize { recorded: Option<u32>, here: Option<u32> },
    /// The kernel uses sub-groups, and the rows of its work-group are no multiple of this size.
    SubGroupRows(u32),
    /// The results differ only in bytes that the recorded code has set, and the launched code leaves undefined.
    NewlyUndefined,
    /// The results differ only in fourth lanes, and the reference device could not say whether those are undefined.
    FourthLanes,
}

impl Doubt {
    /// Whether a run can be wrong although nothing has shown it.
    pub(super) fn prevents_a_pass(&self) -> bool {
        matches!(self, Doubt::NothingRan | Doubt::AssertUnread | Doubt::GlobalUnread(_) | Doubt::Gap(_))
    }

    /// Whether a correct kernel can fail because of it.
    pub(super) fn may_cause_a_failure(&self) -> bool {
        !matches!(self, Doubt::NothingRan | Doubt::AssertUnread | Doubt::GlobalUnread(_))
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Doubt::NothingRan => f.write_str("the driver accepts commands and runs none"),
            Doubt::AssertUnread => {
                f.write_str("the kernel can fail an assert, and the driver gives no access to the record of that")
            }
            Doubt::GlobalUnread(name) => {
                write!(f, "the driver gives no access to the global {name}, so it was not compared")
            }
            Doubt::Gap(gap) => write!(f, "the recording is not whole: {gap}"),
            Doubt::MissingMemory(gap) => write!(f, "{gap}; `--device ref` shows whether the kernel follows it"),
            Doubt::SubGroupSize { recorded: None, .. } => f.write_str(
                "the kernel uses sub-groups, and the recording does not hold their size; record it again, or give \
                 the size to ref or wgpu with --sub-group-size",
            ),
            Doubt::SubGroupSize { recorded: Some(recorded), here } => {
                write!(f, "the program had sub-groups of {recorded}, and this device ")?;
                match here {
                    Some(here) => write!(f, "gives the kernel {here}"),
                    None => f.write_str("does not promise that size"),
                }
            }
            Doubt::SubGroupRows(size) => write!(
                f,
                "the rows of a work-group are no multiple of {size} work items, and devices differ in whether a \
                 sub-group goes on in the next row"
            ),
            Doubt::FourthLanes => f.write_str(
                "these are the padding of vectors of three; `--device ref` could not run the launch to tell",
            ),
            Doubt::NewlyUndefined => {
                f.write_str("this code leaves those bytes undefined, which is harmless if they are padding")
            }
        }
    }
}

//! Why a kernel is not lowered.

use crate::base::error::Error;
use std::cell::Cell;
use std::fmt::{self, Display};

/// What keeps a kernel from being lowered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The name of a feature.
    Unsupported(String),
    Damaged(Error),
}

pub type Lowered<T> = Result<T, Refusal>;

pub fn refuse<T>(feature: impl Display) -> Lowered<T> {
    Err(Refusal::Unsupported(feature.to_string()))
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        Refusal::Damaged(error)
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Refusal::Unsupported(feature) => write!(f, "the translation to WGSL does not support {feature}"),
            Refusal::Damaged(error) => error.fmt(f),
        }
    }
}

/// What has been done for one kernel, in scalars and instructions.
#[derive(Default)]
pub struct Work(Cell<u64>);

impl Work {
    /// The largest real kernel needs about a fiftieth.
    const LIMIT: u64 = 4_000_000;

    pub fn spend(&self, amount: u64) -> Lowered<()> {
        self.0.set(self.0.get().saturating_add(amount));
        if self.0.get() > Work::LIMIT { refuse("a kernel of this size") } else { Ok(()) }
    }
}

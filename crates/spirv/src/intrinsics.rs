//! The parts of a GPU that ESIMD code calls on by name, and that not every Intel GPU has.

use std::fmt::{self, Display};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intrinsic {
    /// A message to the load and store cache.
    Lsc,
    /// A message to that cache which moves a two-dimensional block.
    LscBlock,
    NamedBarrier,
    Dpas,
    /// A message that the program encodes itself.
    RawSend,
}

impl Intrinsic {
    /// Classifies an imported function by its name. `None` for what every GPU has.
    pub fn of(import: &str) -> Option<Intrinsic> {
        let name = import.strip_prefix("llvm.genx.")?;
        if name.starts_with("lsc.") {
            Some(if name.contains("2d.") { Intrinsic::LscBlock } else { Intrinsic::Lsc })
        } else if name.starts_with("nbarrier") {
            Some(Intrinsic::NamedBarrier)
        } else if name.starts_with("dpas") {
            Some(Intrinsic::Dpas)
        } else if name.starts_with("raw.send") {
            Some(Intrinsic::RawSend)
        } else {
            None
        }
    }
}

impl Display for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Intrinsic::Lsc => "lsc messages",
            Intrinsic::LscBlock => "2D block messages",
            Intrinsic::NamedBarrier => "named barriers",
            Intrinsic::Dpas => "dpas",
            Intrinsic::RawSend => "raw sends",
        })
    }
}

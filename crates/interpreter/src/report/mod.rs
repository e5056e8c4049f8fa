//! From what went wrong as a kernel ran to findings in the words of its source.

mod objects;
mod places;
mod violation;
mod wording;

pub(crate) use objects::Objects;
pub(crate) use violation::Violations;
pub(crate) use violation::{Usage, Violation};
pub(crate) use wording::Reporter;

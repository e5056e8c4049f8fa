//! From what went wrong as a kernel ran to findings in the words of its source.

mod incident;
mod objects;
mod places;
mod wording;

pub(crate) use incident::Incidents;
pub(crate) use incident::{Trouble, Usage};
pub(crate) use objects::Objects;
pub(crate) use wording::Reporter;

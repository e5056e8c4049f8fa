//! From what went wrong as a kernel ran to findings in the words of its source.

mod incident;
mod objects;
mod places;
mod wording;

pub use incident::{Incidents, Trouble, Usage};
pub use objects::Objects;
pub use wording::Reporter;

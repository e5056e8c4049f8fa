//! Which images a program really used: the runtime's call trace, mapped back to files.
//!
//! [`record()`] runs the command and reads two logs, the runtime's and the dynamic loader's.
//! [`attribute()`] then finds each image of the runtime's log in the files of the loader's.

mod attribute;
mod call;
mod log;
mod record;
mod sequence;

pub use attribute::{Usage, Use, attribute};
pub use log::Program;
pub use record::{Recording, overridden_settings, record};
pub use sequence::{Launches, Sequence};

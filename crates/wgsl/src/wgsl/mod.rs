//! The part of WGSL that the lowering makes, as trees. Only `print` knows how it is spelled.

mod expr;
pub mod library;
mod print;
mod statement;

pub use expr::{Expr, Name, Ty, call, select};
pub use print::Printer;
pub use statement::{Function, Statement, fail, perform};

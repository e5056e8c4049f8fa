//! The part of WGSL that the lowering makes, as trees. Only `print` knows how it is spelled.

mod expr;
pub(crate) mod library;
mod print;
mod statement;

pub(crate) use expr::{Expr, Ty};
pub(crate) use expr::{Name, call, select};
pub(crate) use print::Printer;
pub(crate) use statement::Statement;
pub(crate) use statement::{Function, fail, perform};

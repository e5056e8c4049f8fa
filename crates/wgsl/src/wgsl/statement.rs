//! Statements and functions.

use super::{Expr, Name, Ty};
use crate::KernelFailure;

/// One statement, with those inside it.
#[derive(Debug)]
pub(crate) enum Statement {
    /// One line of text that is safe to print.
    Comment(String),
    /// Names a value, to the end of the enclosing block.
    Let(Name, Expr),
    /// Like `Let`, for a variable.
    Var(Name, Expr),
    Assign(Name, Expr),
    Call(Name, Vec<Expr>),
    If {
        condition: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    While(Expr, Vec<Statement>),
}

impl Statement {
    pub(crate) fn when(condition: Expr, then: impl Into<Vec<Statement>>) -> Statement {
        Statement::If { condition, then: then.into(), otherwise: Vec::new() }
    }
}

/// A call of a function of the library that returns nothing.
pub(crate) fn perform(function: &'static str, arguments: impl Into<Vec<Expr>>) -> Statement {
    Statement::Call(Name::Fixed(function), arguments.into())
}

/// Reports a failure. The work item goes on.
pub(crate) fn fail(failure: KernelFailure) -> Statement {
    perform("fail", [Expr::fixed(Ty::U32, failure.into())])
}

/// A lowered function. It returns through variables of the module, since a value may be many scalars.
#[derive(Debug)]
pub(crate) struct Function {
    pub number: usize,
    pub params: Vec<(Name, Ty)>,
    pub returns: Vec<Ty>,
    /// They are declared at the top, since a value outlives the block that makes it.
    pub variables: Vec<(Name, Ty)>,
    pub body: Vec<Statement>,
}

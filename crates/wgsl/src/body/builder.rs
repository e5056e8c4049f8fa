//! The statements of one function, as they are emitted.
//!
//! A work item's `pc` is the number of the block that it is in, and each block's statements are guarded by a test of
//! `pc`. A statement for the whole work-group stands between two such tests.

use crate::value::{Value, WgslScalar};
use crate::wgsl::{Expr, Name, Statement, Ty};
use imgtool_scalar::scalar::Scalar;
use imgtool_spirv::BlockId;

pub(crate) const PC: Name = Name::Fixed("pc");
/// The value of `pc` after a return.
pub(crate) const DONE: u64 = u32::MAX as u64;

pub(crate) fn pc() -> Expr {
    Expr::named(Ty::U32, PC)
}

/// Collects the statements and variables of a function.
#[derive(Default)]
pub(super) struct FunctionBuilder {
    pub variables: Vec<(Name, Ty)>,
    /// The statements of the innermost loop, or else of the function.
    statements: Vec<Statement>,
    /// The statements since the last unguarded one, which only the work items in `block` execute.
    guarded: Vec<Statement>,
    block: BlockId,
    temporaries: u32,
    /// How many statements the whole work-group passes together.
    pub barriers: u64,
}

impl FunctionBuilder {
    pub(crate) fn start_block(&mut self, block: BlockId) {
        self.close_guard();
        self.block = block;
    }

    /// Whether a work item is in the current block.
    pub(crate) fn is_here(&self) -> Expr {
        pc().equals(self.block as u64)
    }

    /// Emits a statement for the work items that are in the current block.
    pub(crate) fn emit(&mut self, statement: Statement) {
        self.guarded.push(statement);
    }

    pub(crate) fn emit_all(&mut self, statements: Vec<Statement>) {
        self.guarded.extend(statements);
    }

    /// Emits a statement for every work item, whichever block it is in.
    pub(crate) fn emit_unguarded(&mut self, statement: Statement) {
        self.close_guard();
        self.statements.push(statement);
    }

    /// A statement that the whole work-group must arrive at together.
    pub(crate) fn emit_together(&mut self, statement: Statement) {
        self.emit_unguarded(statement);
        self.barriers += 1;
    }

    /// Takes the statements so far, and goes on after `others` instead.
    pub(crate) fn swap_statements(&mut self, others: Vec<Statement>) -> Vec<Statement> {
        self.close_guard();
        std::mem::replace(&mut self.statements, others)
    }

    fn close_guard(&mut self) {
        if !self.guarded.is_empty() {
            let guarded = std::mem::take(&mut self.guarded);
            self.statements.push(Statement::when(self.is_here(), guarded));
        }
    }

    pub(super) fn declare(&mut self, name: Name, ty: Ty) {
        self.variables.push((name, ty));
    }

    /// A fresh name, and the value that refers to it.
    pub(super) fn temporary(&mut self, scalar: Scalar) -> (Name, Value) {
        self.temporaries += 1;
        let name = Name::Temporary(self.temporaries);
        (name, scalar.of(Expr::named(scalar.ty(), name)))
    }

    /// A new variable, which lasts across statements for the whole work-group.
    pub(super) fn variable(&mut self, scalar: Scalar) -> (Name, Value) {
        let (name, value) = self.temporary(scalar);
        self.declare(name, scalar.ty());
        (name, value)
    }

    /// Evaluates a value here, and once.
    pub(super) fn keep(&mut self, value: Value) -> Value {
        let (name, kept) = self.variable(value.scalar);
        self.emit(Statement::Assign(name, value.expr));
        kept
    }
}

//! Barriers and fences.
//!
//! WGSL allows a barrier only where the whole work-group arrives together, and a sub-group has no
//! barrier of its own. So the work-group moves in step: every work item passes every barrier, every
//! call that leads to one and every turn of a loop around one, and its `pc` says whether it takes part.

use super::module::{Id, Inst};
use super::{Lowered, Lowering, refuse};
use rspirv::spirv::{Op, Scope};
use std::fmt::Display;

/// The acquire and release bits of memory semantics.
const ORDERING: u64 = 0x1e;

impl Lowering<'_, '_> {
    /// Emits a statement for the whole work-group, in the middle of a block.
    pub(super) fn together(&mut self, statement: impl Display) {
        let is_here = self.is_here();
        self.meetings += 1;
        self.emit(format_args!("}}\n    {statement}\n    if {is_here} {{"));
    }

    pub(super) fn is_here(&self) -> String {
        format!("pc == {}u", self.block)
    }

    pub(super) fn scope(&mut self, scope: Id) -> Lowered<Scope> {
        match self.known(scope)?.and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(scope @ (Scope::Workgroup | Scope::Subgroup)) => Ok(scope),
            _ => refuse("a collective of a scope other than work-group or sub-group"),
        }
    }

    /// How many work items a scope spans, of which the last sub-group may lack some.
    pub(super) fn width(&self, scope: Scope) -> u64 {
        if scope == Scope::Workgroup { self.launch.items() } else { self.sub_group }
    }

    /// A barrier that all `width` work items of a team have to reach together.
    pub(super) fn meet(&mut self, width: u64) {
        if width > 1 { self.together(format_args!("meet({width}u, {});", self.is_here())) } else { self.keep_step() }
    }

    /// A barrier that only orders memory, for whichever work items are there.
    pub(super) fn keep_step(&mut self) {
        self.together("keep_step();");
    }

    /// Whether memory semantics may ask for an order. Between work-groups WGSL has none to give,
    /// so this also emits the check for that.
    pub(super) fn orders(&mut self, scope: Id, semantics: Id) -> Lowered<bool> {
        if self.known(semantics)?.is_some_and(|semantics| semantics & ORDERING == 0) {
            return Ok(false);
        }
        let group = Scope::Workgroup as u64;
        if self.known(scope)?.is_none_or(|scope| scope < group) {
            let (scope, semantics) = (self.single(scope)?, self.single(semantics)?);
            self.emit(format_args!(
                "if !is_only_group && {scope} < {group}u && ({semantics} & {ORDERING}u) != 0u {{ fail(WIDE_FENCE); }}"
            ));
        }
        Ok(true)
    }

    /// False if the instruction is neither a barrier nor a fence.
    pub(super) fn synchronise(&mut self, op: Op, inst: Inst) -> Lowered<bool> {
        match op {
            Op::ControlBarrier | Op::GroupWaitEvents => {
                let scope = self.scope(inst.id(0))?;
                let is_fence = op == Op::ControlBarrier
                    && self.orders(inst.id(1), inst.id(2))?
                    && self.known(inst.id(1))? != Some(scope as u64);
                if self.width(scope) > 1 || is_fence {
                    self.meet(self.width(scope));
                }
            }
            Op::MemoryBarrier => {
                if self.orders(inst.id(0), inst.id(1))? {
                    self.keep_step();
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

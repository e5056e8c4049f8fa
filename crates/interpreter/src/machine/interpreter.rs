//! The loop that carries out the steps of one work item.

use super::Launch;
use super::compute::{computed, distance};
use super::item::{Item, Position, Releases, Shared};
use crate::address::{ObjectId, Region};
use crate::code::{Code, Site, Step};
use crate::math::{self, binary_bits};
use crate::race::Ordering;
use crate::report::{Trouble, Usage};
use crate::word::{Width, Word};
use imgtool_spirv::operation::{Binary, Relation};
use rspirv::spirv::BuiltIn;
use std::mem;

/// After about so many steps a work item lets the others run, of which it may be waiting for one.
pub(crate) const QUANTUM: i64 = 1 << 16;

/// Why a work item is not running.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum State {
    Ready,
    /// At an atomic on global memory, which it can only do while no other group runs.
    NeedsTurn,
    /// Behind the step of this meeting.
    Waiting(u32),
    Ended,
}

/// A work item while it runs.
pub(super) struct Running<'r, 'l> {
    pub launch: &'l Launch<'l>,
    pub item: &'r mut Item,
    pub shared: &'r mut Shared,
    /// The releases in global memory, if it is this group's turn.
    pub turn: Option<&'r mut Releases>,
    /// Of the step that is being done, if anything can go wrong in it.
    pub site: Site,
    /// The steps that it may still do.
    pub fuel: i64,
    /// Whether the journal has its present view and time.
    pub is_introduced: bool,
}

impl Running<'_, '_> {
    pub(super) fn run(&mut self) -> State {
        // As locals, these two need not be read again after each store.
        let mut registers = mem::take(&mut self.item.registers);
        let mut at = self.item.position;
        let state = self.steps(&mut registers, &mut at);
        self.item.position = at;
        self.item.registers = registers;
        state
    }

    pub(super) fn report(&mut self, trouble: Trouble) {
        self.shared.incidents.add(self.shared.first + self.item.index, self.site, trouble);
    }

    /// Does the common steps on plain operands, as bare numbers. [`Running::any_step`] does all others.
    #[inline(always)]
    fn steps(&mut self, registers: &mut [Word], at: &mut Position) -> State {
        let kernel = self.launch.kernel;
        let steps = &kernel.steps[..];
        loop {
            let step = &steps[at.next as usize];
            let (first, second) = (&registers[step.operands[0] as usize], &registers[step.operands[1] as usize]);
            let (a, b, are_plain) = (first.bits, second.bits, first.are_plain_with(second));
            let site = at.base.wrapping_add(at.next);
            at.next += 1;
            let bits = match step.code {
                Code::Move if are_plain => a,
                Code::Add(width) if are_plain => binary_bits(Binary::Add, width, a, b),
                Code::Multiply(width) if are_plain => binary_bits(Binary::Multiply, width, a, b),
                Code::And(_) if are_plain => a & b,
                Code::Equal(_) if are_plain => (a == b).into(),
                Code::Less(sign, width) if are_plain => binary_bits(Binary::Compare(Relation::Less, sign), width, a, b),
                Code::AddSingles if are_plain => binary_bits(Binary::FloatAdd, Width::WORD, a, b),
                Code::MultiplySingles if are_plain => binary_bits(Binary::FloatMultiply, Width::WORD, a, b),
                Code::Binary(operation, width) if are_plain => binary_bits(operation, width, a, b),
                Code::Resize(sign, from, to) if are_plain => math::resize(sign, from, to, Word::new(a)).bits,
                Code::Offset { scale, index } if are_plain => {
                    let distance = distance(b, index, scale, registers[step.operands[2] as usize].bits);
                    registers[step.to as usize].assign(Word::new(a).moved(distance));
                    continue;
                }
                Code::Select if are_plain && a != 0 => b,
                Code::BuiltIn(built_in, axis) => self.built_in(built_in, axis),
                Code::Load(transfer) if are_plain => {
                    self.site = site;
                    registers[step.to as usize].assign(self.load(Word::new(a), transfer));
                    continue;
                }
                Code::Store(transfer, content) if are_plain => {
                    self.site = site;
                    self.store(Word::new(a), transfer, content, Word::new(b));
                    continue;
                }
                Code::Jump(target) => {
                    at.next = target;
                    continue;
                }
                Code::JumpIf(target) | Code::JumpUnless(target) => {
                    if !are_plain {
                        self.check_condition(site, first);
                    }
                    if (a != 0) == matches!(step.code, Code::JumpIf(_)) {
                        at.next = target;
                    }
                    continue;
                }
                Code::Repeat(target) => {
                    at.furthest = at.furthest.max(at.next);
                    self.fuel -= i64::from(at.next - target);
                    at.next = target;
                    if self.fuel <= 0 {
                        return State::Ready;
                    }
                    continue;
                }
                Code::Call(number) => {
                    let call = &kernel.calls[number as usize];
                    let callee = &kernel.routines[call.routine].steps;
                    self.item.callers.push(*at);
                    *at = Position { next: callee.start, base: at.base.wrapping_add(call.shift), furthest: 0 };
                    self.fuel -= callee.len() as i64;
                    if self.fuel <= 0 {
                        return State::Ready;
                    }
                    continue;
                }
                Code::Return => {
                    let Some(caller) = self.item.callers.pop() else { return State::Ended };
                    *at = caller;
                    continue;
                }
                Code::Meet(meeting) => return State::Waiting(meeting),
                _ => {
                    self.site = site;
                    let Err(state) = self.any_step(step, registers) else { continue };
                    // The step is taken up again.
                    at.next -= 1;
                    return state;
                }
            };
            registers[step.to as usize].assign(Word::new(bits));
        }
    }

    #[cold]
    fn check_condition(&mut self, site: Site, condition: &Word) {
        if !condition.is_set() {
            self.site = site;
            self.report(Trouble::Unset { usage: Usage::Condition, source: condition.trace.object() });
        }
    }

    #[inline(never)]
    fn built_in(&self, built_in: BuiltIn, axis: u8) -> u64 {
        self.launch.geometry.built_in(built_in, axis.into(), self.shared.id, self.item.index).unwrap_or(0)
    }

    /// Any step but a jump or a meeting. It fails with the state that the work item stops in.
    #[inline(never)]
    fn any_step(&mut self, step: &Step, registers: &mut [Word]) -> Result<(), State> {
        let operands = step.operands.map(|register| registers[register as usize].copied());
        let result = match computed(step.code, operands) {
            Some(result) => result,
            None => self.act(step, operands, registers)?,
        };
        registers[step.to as usize].assign(result);
        Ok(())
    }

    /// A step that has an effect, or needs more than its operands.
    fn act(&mut self, step: &Step, operands: [Word; 3], registers: &[Word]) -> Result<Word, State> {
        let Launch { kernel, privates, .. } = self.launch;
        let [a, b, c] = operands;
        match step.code {
            Code::Load(transfer) => return Ok(self.load(a, transfer)),
            Code::Store(transfer, content) => self.store(a, transfer, content, b),
            Code::Atomic(number) => {
                let atomic = kernel.atomics[number as usize];
                let [scope, semantics] = [atomic.scope, atomic.semantics].map(|at| registers[at as usize].bits);
                return self.atomic(step, atomic, Ordering::new(scope, semantics), operands);
            }
            Code::Declare(index) => {
                let extent = privates[index as usize];
                self.item.private.forget(ObjectId::new(Region::Private, index as usize), extent);
                self.fuel -= (extent.size / 64) as i64;
            }
            Code::Copy { to_align, from_align, content } => self.copy([a, b], [to_align, from_align], c, content)?,
            Code::Fence => self.fence(Ordering::new(a.bits, b.bits)),
            Code::Print(number) => self.print(a, &kernel.prints[number as usize], registers),
            Code::FailAssert => self.fail_assert(a, b, c.bits),
            Code::BadCall if a.object().region() == Region::Function => {
                self.shared.has_recursed = true;
                return Err(State::Ended);
            }
            Code::BadCall => return Err(self.die(Trouble::NoFunction)),
            Code::Unreachable => return Err(self.die(Trouble::Unreachable)),
            _ => {}
        }
        Ok(Word::ZERO)
    }

    fn fail_assert(&mut self, condition: Word, file: Word, line: u64) {
        let (condition, file) = (self.text(condition), self.text(file));
        self.report(Trouble::Assert(format!("{file}:{line}: Assertion `{condition}` failed.")));
        self.item.has_failed_assert = true;
    }

    fn die(&mut self, trouble: Trouble) -> State {
        // To a compiler, what follows a failed assert may be unreachable.
        if !self.item.has_failed_assert {
            self.report(trouble);
        }
        self.shared.has_casualty = true;
        State::Ended
    }
}

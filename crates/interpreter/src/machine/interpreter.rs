//! The loop that carries out the instructions of one work item.

use super::Launch;
use super::compute::{computed, distance};
use super::item::{Item, Position, Releases, Shared};
use crate::address::{ObjectId, Region};
use crate::code::{Instruction, Opcode, Site};
use crate::math::{self, binary_bits};
use crate::race::Ordering;
use crate::report::{Usage, Violation};
use crate::word::{Width, Word};
use imgtool_spirv::operation::{Binary, Relation};
use rspirv::spirv::BuiltIn;
use std::mem;

/// A work item yields after about this many instructions, since it may be waiting for another.
pub(crate) const QUANTUM: i64 = 1 << 16;

/// Why a work item is not running.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum State {
    Ready,
    /// At an atomic on global memory, which it can only do while no other group runs.
    NeedsTurn,
    /// Blocked at this barrier or collective until the rest of its scope arrives.
    Blocked(u32),
    Ended,
}

/// A work item while it runs.
pub(super) struct Running<'r, 'l> {
    pub launch: &'l Launch<'l>,
    pub item: &'r mut Item,
    pub shared: &'r mut Shared,
    /// The releases in global memory, if it is this group's turn.
    pub turn: Option<&'r mut Releases>,
    /// The site of the current instruction. It is only kept up to date for those that can report a violation.
    pub site: Site,
    /// How many more instructions it may execute before it yields.
    pub fuel: i64,
    /// Whether the journal has its present view and time.
    pub is_view_journaled: bool,
}

impl Running<'_, '_> {
    pub(super) fn run(&mut self) -> State {
        // As locals, these two need not be read again after each store.
        let mut registers = mem::take(&mut self.item.registers);
        let mut at = self.item.position;
        let state = self.instructions(&mut registers, &mut at);
        self.item.position = at;
        self.item.registers = registers;
        state
    }

    pub(super) fn report(&mut self, violation: Violation) {
        self.shared.violations.add(self.shared.first + self.item.index, self.site, violation);
    }

    /// The fast path for common instructions on initialised operands. [`Running::any_instruction`] handles the rest.
    #[inline(always)]
    fn instructions(&mut self, registers: &mut [Word], at: &mut Position) -> State {
        let kernel = self.launch.kernel;
        let instructions = &kernel.instructions[..];
        loop {
            let instruction = &instructions[at.next as usize];
            let (first, second) =
                (&registers[instruction.operands[0] as usize], &registers[instruction.operands[1] as usize]);
            let (a, b, are_plain) = (first.bits, second.bits, first.are_plain_with(second));
            let site = at.base.wrapping_add(at.next);
            at.next += 1;
            let bits = match instruction.opcode {
                Opcode::Move if are_plain => a,
                Opcode::Add(width) if are_plain => binary_bits(Binary::Add, width, a, b),
                Opcode::Multiply(width) if are_plain => binary_bits(Binary::Multiply, width, a, b),
                Opcode::And(_) if are_plain => a & b,
                Opcode::Equal(_) if are_plain => (a == b).into(),
                Opcode::Less(sign, width) if are_plain => {
                    binary_bits(Binary::Compare(Relation::Less, sign), width, a, b)
                }
                Opcode::AddSingles if are_plain => binary_bits(Binary::FloatAdd, Width::WORD, a, b),
                Opcode::MultiplySingles if are_plain => binary_bits(Binary::FloatMultiply, Width::WORD, a, b),
                Opcode::Binary(operation, width) if are_plain => binary_bits(operation, width, a, b),
                Opcode::Resize(sign, from, to) if are_plain => math::resize(sign, from, to, Word::new(a)).bits,
                Opcode::Offset { scale, index } if are_plain => {
                    let distance = distance(b, index, scale, registers[instruction.operands[2] as usize].bits);
                    registers[instruction.to as usize].assign(Word::new(a).moved(distance));
                    continue;
                }
                Opcode::Select if are_plain && a != 0 => b,
                Opcode::BuiltIn(built_in, axis) => self.built_in(built_in, axis),
                Opcode::Load(transfer) if are_plain => {
                    self.site = site;
                    registers[instruction.to as usize].assign(self.load(Word::new(a), transfer));
                    continue;
                }
                Opcode::Store(transfer, content) if are_plain => {
                    self.site = site;
                    self.store(Word::new(a), transfer, content, Word::new(b));
                    continue;
                }
                Opcode::Jump(target) => {
                    at.next = target;
                    continue;
                }
                Opcode::JumpIf(target) | Opcode::JumpUnless(target) => {
                    if !are_plain {
                        self.check_condition(site, first);
                    }
                    if (a != 0) == matches!(instruction.opcode, Opcode::JumpIf(_)) {
                        at.next = target;
                    }
                    continue;
                }
                Opcode::Repeat(target) => {
                    at.furthest = at.furthest.max(at.next);
                    self.fuel -= i64::from(at.next - target);
                    at.next = target;
                    if self.fuel <= 0 {
                        return State::Ready;
                    }
                    continue;
                }
                Opcode::Call(number) => {
                    let call = &kernel.calls[number as usize];
                    let callee = &kernel.functions[call.function].instructions;
                    self.item.callers.push(*at);
                    *at = Position { next: callee.start, base: at.base.wrapping_add(call.shift), furthest: 0 };
                    self.fuel -= callee.len() as i64;
                    if self.fuel <= 0 {
                        return State::Ready;
                    }
                    continue;
                }
                Opcode::Return => {
                    let Some(caller) = self.item.callers.pop() else { return State::Ended };
                    *at = caller;
                    continue;
                }
                Opcode::Collective(collective) => return State::Blocked(collective),
                _ => {
                    self.site = site;
                    let Err(state) = self.any_instruction(instruction, registers) else { continue };
                    // The instruction runs again when the work item resumes.
                    at.next -= 1;
                    return state;
                }
            };
            registers[instruction.to as usize].assign(Word::new(bits));
        }
    }

    #[cold]
    fn check_condition(&mut self, site: Site, condition: &Word) {
        if !condition.is_initialised() {
            self.site = site;
            self.report(Violation::Uninitialised { usage: Usage::Condition, source: condition.trace.object() });
        }
    }

    #[inline(never)]
    fn built_in(&self, built_in: BuiltIn, axis: u8) -> u64 {
        self.launch.geometry.built_in(built_in, axis.into(), self.shared.id, self.item.index).unwrap_or(0)
    }

    /// Any instruction but a jump or a collective. It fails with the state that the work item stops in.
    #[inline(never)]
    fn any_instruction(&mut self, instruction: &Instruction, registers: &mut [Word]) -> Result<(), State> {
        let operands = instruction.operands.map(|register| registers[register as usize].copied());
        let result = match computed(instruction.opcode, operands) {
            Some(result) => result,
            None => self.act(instruction, operands, registers)?,
        };
        registers[instruction.to as usize].assign(result);
        Ok(())
    }

    /// An instruction that has an effect, or needs more than its operands.
    fn act(&mut self, instruction: &Instruction, operands: [Word; 3], registers: &[Word]) -> Result<Word, State> {
        let Launch { kernel, privates, .. } = self.launch;
        let [a, b, c] = operands;
        match instruction.opcode {
            Opcode::Load(transfer) => return Ok(self.load(a, transfer)),
            Opcode::Store(transfer, content) => self.store(a, transfer, content, b),
            Opcode::Atomic(number) => {
                let atomic = kernel.atomics[number as usize];
                let [scope, semantics] = [atomic.scope, atomic.semantics].map(|at| registers[at as usize].bits);
                return self.atomic(instruction, atomic, Ordering::new(scope, semantics), operands);
            }
            Opcode::Declare(index) => {
                let extent = privates[index as usize];
                self.item.private.forget(ObjectId::new(Region::Private, index as usize), extent);
                self.fuel -= (extent.size / 64) as i64;
            }
            Opcode::Copy { to_align, from_align, content } => self.copy([a, b], [to_align, from_align], c, content)?,
            Opcode::Fence => self.fence(Ordering::new(a.bits, b.bits)),
            Opcode::Print(number) => self.print(a, &kernel.prints[number as usize], registers),
            Opcode::FailAssert => self.fail_assert(a, b, c.bits),
            Opcode::BadCall if a.object().region() == Region::Function => {
                self.shared.has_recursed = true;
                return Err(State::Ended);
            }
            Opcode::BadCall => return Err(self.die(Violation::NoFunction)),
            Opcode::Unreachable => return Err(self.die(Violation::Unreachable)),
            _ => {}
        }
        Ok(Word::ZERO)
    }

    fn fail_assert(&mut self, condition: Word, file: Word, line: u64) {
        let (condition, file) = (self.text(condition), self.text(file));
        self.report(Violation::Assert(format!("{file}:{line}: Assertion `{condition}` failed.")));
        self.item.has_failed_assert = true;
    }

    fn die(&mut self, violation: Violation) -> State {
        // To a compiler, what follows a failed assert may be unreachable.
        if !self.item.has_failed_assert {
            self.report(violation);
        }
        self.shared.has_aborted_item = true;
        State::Ended
    }
}

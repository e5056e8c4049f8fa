//! Atomics. WGSL's are relaxed, so an ordered one gets a barrier on each side.

use super::memory::Place;
use super::module::Inst;
use super::{Lowered, Lowering, refuse};
use rspirv::spirv::Op;

impl Lowering<'_, '_> {
    pub(super) fn atomic(&mut self, op: Op, inst: Inst) -> Lowered<Vec<String>> {
        let at = if op == Op::AtomicStore { 0 } else { 2 };
        if !self.orders(inst.id(at + 1), inst.id(at + 2))? {
            return self.relaxed(op, inst, at);
        }
        self.keep_step();
        let values = self.relaxed(op, inst, at)?;
        if !values.is_empty() {
            self.assign(inst, values)?;
        }
        self.keep_step();
        Ok(Vec::new())
    }

    /// Whether any other word of the current function could be this instruction's result.
    fn is_used(&mut self, inst: Inst) -> Lowered<bool> {
        let function = self.module.function(self.callers.last().copied().unwrap_or(0))?;
        let body = || function.blocks.iter().flat_map(|block| &block.body);
        self.spend(body().count() as u64 / 16)?;
        Ok(body().flat_map(|other| other.raw.words(0)).filter(|&word| word == inst.word(1)).count() > 1)
    }

    /// Every update is a loop of compare-and-swap, which serves signed and float operands too.
    fn relaxed(&mut self, op: Op, inst: Inst, at: usize) -> Lowered<Vec<String>> {
        let scalar = self.scalar_of(inst.id(if op == Op::AtomicStore { 3 } else { 1 }))?;
        let (place, last) = (Place { align: 4, ..self.place(inst.id(at), inst, usize::MAX - 1)? }, inst.last_id());
        // Two 32-bit additions with a carry reach the right total, if no work item looks in between.
        let is_counter = op == Op::AtomicIAdd && scalar.bits() == 64 && !self.is_used(inst)?;
        if scalar.bits() != 32 && !is_counter {
            return refuse(format_args!("{}-bit atomics", scalar.bits()));
        }
        let operand = self.single(last)?;
        let update = match op {
            _ if is_counter => {
                self.emit(format_args!("count({}, {operand});", place.address));
                return Ok(Vec::new());
            }
            Op::AtomicLoad => return Ok(vec![place.load(scalar)]),
            Op::AtomicStore => return self.store_all(&place, last).map(|()| Vec::new()),
            Op::AtomicExchange => operand,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                format!("select(old, {}, old == {operand})", self.single(inst.id(6))?)
            }
            Op::AtomicIIncrement => "old + 1u".to_owned(),
            Op::AtomicIDecrement => "old - 1u".to_owned(),
            _ => super::arithmetic::combine(
                inst.raw.name().trim_start_matches("Atomic").trim_end_matches("EXT"),
                scalar,
                "old",
                &operand,
            )?,
        };
        let (result, address) = (self.temporary_variable(scalar), &place.address);
        self.emit(format_args!(
            "{{ var done = false; while !done {{ let old = {}; {result} = old; done = swap({address}, {}, {}); }} if !done {{ fail(LOOP_CUT_SHORT); }} }}",
            place.load(scalar),
            scalar.to_bits("old"),
            scalar.to_bits(&update),
        ));
        Ok(vec![result])
    }
}

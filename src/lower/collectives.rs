//! Barriers, and the operations of a work-group or sub-group as a whole.
//!
//! Values are exchanged through local memory, which is right only if the whole work-group arrives
//! together. So a sub-group operation is lowered only where the sub-group is a single work item, as
//! it is unless the kernel requires a size, or where it is the whole work-group.

use super::arithmetic::combine;
use super::memory::{Place, Space};
use super::module::{Id, Inst};
use super::types::Scalar;
use super::{Lowered, Lowering, refuse};
use rspirv::spirv::{GroupOperation, Op, Scope};

const BARRIER: &str = "storageBarrier(); workgroupBarrier();";

impl Lowering<'_, '_> {
    /// How many work items take part. `scope` is `None` for an operation that is always a sub-group's.
    fn participants(&mut self, scope: Option<Id>) -> Lowered<u64> {
        let scope = scope.map_or(Ok(Some(Scope::Subgroup as u64)), |scope| self.known(scope))?;
        match scope.and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Workgroup) => Ok(self.launch.items()),
            Some(Scope::Subgroup) if self.sub_group == 1 => Ok(1),
            Some(Scope::Subgroup) if self.launch.items() <= self.sub_group => Ok(self.launch.items()),
            Some(Scope::Subgroup) => refuse("an exchange within sub-groups of a required size, in a larger work-group"),
            _ => refuse("a collective of a scope other than work-group or sub-group"),
        }
    }

    /// Lets every work item publish a value. `read` emits whatever uses them, given how to name one.
    fn exchange(
        &mut self,
        scalar: Scalar,
        value: &str,
        read: impl FnOnce(&mut Self, &dyn Fn(&str) -> String) -> Lowered<String>,
    ) -> Lowered<String> {
        let board = self.board.unwrap_or_else(|| self.reserve(Space::Local, 8 * self.launch.items(), 8));
        self.board = Some(board);
        let slot =
            |item: &str| Place { address: format!("({board}lu + 8lu * u64({item}))"), ..Place::fixed(Space::Local, 0) };
        self.emit(format_args!("{} {BARRIER}", slot("item").store(scalar, value)));
        let result = read(self, &|item| slot(item).load(scalar))?;
        let result = self.temporary(result);
        self.emit(BARRIER);
        Ok(result)
    }

    /// `None` if the instruction is no collective.
    pub(super) fn collective(&mut self, op: Op, inst: Inst) -> Lowered<Option<Vec<String>>> {
        let name = format!("{op:?}");
        let operation = name.trim_start_matches("Group").trim_start_matches("NonUniform").trim_end_matches("KHR");
        let (subject, source) = match op {
            Op::ControlBarrier | Op::GroupWaitEvents => {
                if self.participants(Some(inst.id(0)))? > 1 {
                    self.emit(BARRIER);
                }
                return Ok(Some(Vec::new()));
            }
            Op::MemoryBarrier => return refuse("memory fences"),
            Op::GroupAsyncCopy => return self.group_copy(inst).map(Some),
            Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL => {
                return self.block_access(inst, op == Op::SubgroupBlockReadINTEL).map(Some);
            }
            Op::GroupAll | Op::GroupNonUniformAll => {
                return self.scan(inst, "LogicalAnd", GroupOperation::Reduce as u32, 3).map(Some);
            }
            Op::GroupAny | Op::GroupNonUniformAny => {
                return self.scan(inst, "LogicalOr", GroupOperation::Reduce as u32, 3).map(Some);
            }
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => (3, "{}"),
            Op::GroupNonUniformShuffleXor => (3, "lane ^ {}"),
            Op::GroupNonUniformShuffleUp => (3, "lane - {}"),
            Op::GroupNonUniformShuffleDown => (3, "lane + {}"),
            Op::SubgroupShuffleINTEL => (2, "{}"),
            Op::SubgroupShuffleXorINTEL => (2, "lane ^ {}"),
            _ if name.starts_with("Group") && inst.len() == 5 => {
                return self.scan(inst, operation, inst.word(3), 4).map(Some);
            }
            _ if name.starts_with("Group") || name.starts_with("Subgroup") => {
                return refuse(format_args!("the instruction Op{name}"));
            }
            _ => return Ok(None),
        };
        let count = self.participants((subject == 3).then(|| inst.id(2)))?;
        let ids = self.values(inst.id(subject + 1))?;
        let linear = ids
            .iter()
            .zip([1, self.launch.group[0], self.launch.group[0] * self.launch.group[1]])
            .map(|(id, stride)| format!("low(u64({id})) * {stride}u"));
        let source = source
            .replace("lane", if count == 1 { "0u" } else { "item" })
            .replace("{}", &format!("({})", linear.collect::<Vec<_>>().join(" + ")));
        let source = self.temporary(source);
        // With a size of its own choosing, the lowering must not make up another item's value.
        if count == 1 && self.sub_group == 1 {
            self.emit(format_args!("if {source} != 0u {{ fail(NO_SUCH_LANE); }}"));
        }
        let lanes = self.typed(inst.id(subject))?.into_iter().map(|(value, scalar)| match count {
            1 => Ok(value),
            _ => self.exchange(scalar, &value, |_, of| Ok(of(&format!("select(item, {source}, {source} < {count}u)")))),
        });
        lanes.collect::<Lowered<_>>().map(Some)
    }

    fn scan(&mut self, inst: Inst, operation: &str, kind: u32, subject: usize) -> Lowered<Vec<String>> {
        let count = self.participants(Some(inst.id(2)))?;
        let end = match GroupOperation::from_u32(kind) {
            Some(GroupOperation::Reduce) => format!("{count}u"),
            Some(GroupOperation::InclusiveScan) => "item + 1u".to_owned(),
            Some(GroupOperation::ExclusiveScan) => "item".to_owned(),
            _ => return refuse("a clustered or partitioned collective"),
        };
        let lanes = self.typed(inst.id(subject))?.into_iter().map(|(value, scalar)| {
            let start = identity(operation, scalar)?;
            if count == 1 {
                return Ok(if end == "item" { start } else { value });
            }
            self.exchange(scalar, &value, |this, of| {
                let total = this.temporary_variable(scalar);
                let step = combine(operation, scalar, &total, "next")?;
                this.emit(format_args!(
                    "{{ {total} = {start}; var i = 0u; for (; i < {end}; i++) {{ let next = {}; {total} = {step}; }} if i < {end} {{ fail(LOOP_CUT_SHORT); }} }}",
                    of("i")
                ));
                Ok(total)
            })
        });
        lanes.collect()
    }

    /// The work items share the copying. The wait that has to follow is a barrier.
    fn group_copy(&mut self, inst: Inst) -> Lowered<Vec<String>> {
        let (count, size) = (self.participants(Some(inst.id(2)))?, self.pointee(inst.id(3))?.size);
        let is_gather = self.place(inst.id(3), inst, usize::MAX - 1)?.space == Space::Local;
        let [to, from, length, stride] = [3, 4, 5, 6].map(|at| self.single(inst.id(at)));
        let stride = format!("u64({})", stride?);
        let (to_stride, from_stride) = if is_gather { ("1lu", stride.as_str()) } else { (stride.as_str(), "1lu") };
        let first = if count == 1 { "0u" } else { "item" };
        self.emit(format_args!(
            "copy_elements({}, {to_stride}, {}, {from_stride}, {size}lu, u64({}), u64({first}), {count}lu);",
            to?, from?, length?
        ));
        Ok(vec![Scalar::Int(64).literal(0)])
    }

    /// Each work item takes its own column of the block, so nothing is exchanged.
    fn block_access(&mut self, inst: Inst, is_read: bool) -> Lowered<Vec<String>> {
        let (pointer, data) = if is_read { (inst.id(2), inst.id(1)) } else { (inst.id(0), inst.id(1)) };
        let (base, scalar, size) = (self.place(pointer, inst, usize::MAX - 1)?, self.scalar_of(data)?, self.sub_group);
        let column = Place {
            address: format!("({} + u64(item % {size}u) * {}lu)", base.address, scalar.size()),
            align: scalar.size(),
            ..base
        };
        let places = (0..self.type_of(data)?.count).map(|row| column.offset(row * size * scalar.size()));
        if is_read {
            return Ok(places.take(16).map(|place| place.load(scalar)).collect());
        }
        places.zip(self.values(data)?).for_each(|(place, value)| self.emit(place.store(scalar, &value)));
        Ok(Vec::new())
    }
}

fn identity(operation: &str, scalar: Scalar) -> Lowered<String> {
    let sign = 1 << (scalar.bits() - 1);
    let (one, infinity) = match scalar.bits() {
        16 => (0x3c00, 0x7c00),
        32 => (1f32.to_bits().into(), f32::INFINITY.to_bits().into()),
        _ => (1f64.to_bits(), f64::INFINITY.to_bits()),
    };
    Ok(scalar.literal(match operation {
        "IAdd" | "FAdd" | "UMax" | "BitwiseOr" | "BitwiseXor" | "LogicalOr" | "LogicalXor" => 0,
        "IMul" | "LogicalAnd" => 1,
        "UMin" | "BitwiseAnd" => u64::MAX,
        "SMin" => sign - 1,
        "SMax" => sign,
        "FMul" => one,
        "FMin" => infinity,
        "FMax" => infinity | sign,
        _ => return refuse(format_args!("the collective {operation}")),
    }))
}

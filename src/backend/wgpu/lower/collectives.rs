//! The operations of a work-group or sub-group as a whole: shuffles, votes, scans and copies.
//!
//! Work items exchange values on a board in local memory, between two barriers. That is right for
//! any sub-group size and however they diverge, since the work-group moves in step.

use super::arithmetic::{combine, narrowed};
use super::memory::{Place, Space};
use super::module::{Id, Inst, Module};
use super::types::Scalar;
use super::{Lowered, Lowering, refuse};
use rspirv::spirv::{ExecutionMode, GroupOperation, Op, Scope};

const WORD: Scalar = Scalar::Int(32);
const MASK: Scalar = Scalar::Int(64);

/// The required size. Else a warp, so that results equal CUDA's, unless one work item will do.
pub fn sub_group_size(module: &Module, kernel: Id) -> Lowered<u64> {
    let is_sub_group = |scope| module.definition(scope).is_ok_and(|scope| scope.word(2) == Scope::Subgroup as u32);
    let exchanges = |inst: Inst| {
        let name = inst.raw.name();
        name.starts_with("SubgroupShuffle") || name.starts_with("Group") && is_sub_group(inst.id(2))
    };
    match module.annotations(kernel, Op::ExecutionMode, ExecutionMode::SubgroupSize as u32).next() {
        None => Ok(if module.reached(kernel).any(exchanges) { 32 } else { 1 }),
        Some(mode) if (1..=64).contains(&mode.word(2)) => Ok(mode.word(2).into()),
        Some(mode) => refuse(format_args!("sub-groups of {}", mode.word(2))),
    }
}

/// The work items that take part in an operation, and which of them each one looks at.
#[derive(Clone, Copy)]
struct Team {
    /// Whether all of it must take part, as in any operation that is not called non-uniform.
    is_whole: bool,
    width: u64,
    kind: GroupOperation,
}

impl Team {
    fn lane(self) -> String {
        format!("(item % {}u)", self.width)
    }

    fn first(self) -> String {
        format!("(item - {})", self.lane())
    }

    /// The first lane whose value does not count.
    fn end(self) -> String {
        match self.kind {
            GroupOperation::InclusiveScan => format!("({} + 1u)", self.lane()),
            GroupOperation::ExclusiveScan => self.lane(),
            _ => format!("{}u", self.width),
        }
    }
}

fn published(scalar: Scalar, item: &str) -> String {
    scalar.of_bits(&narrowed(scalar, &format!("published({item})")))
}

impl Lowering<'_, '_> {
    /// `None` if the instruction is no collective.
    pub(super) fn collective(&mut self, op: Op, inst: Inst) -> Lowered<Option<Vec<String>>> {
        let name = inst.raw.name();
        let scope = match op {
            Op::GroupAsyncCopy => return self.group_copy(inst).map(Some),
            Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL => {
                return self.block_access(inst, op == Op::SubgroupBlockReadINTEL).map(Some);
            }
            _ if name.starts_with("SubgroupShuffle") => Scope::Subgroup,
            _ if name.starts_with("Group") => self.scope(inst.id(2))?,
            _ => return Ok(None),
        };
        let team = Team {
            is_whole: !name.starts_with("GroupNonUniform"),
            width: self.width(scope),
            kind: GroupOperation::Reduce,
        };
        let operation = name.trim_start_matches("Group").trim_start_matches("NonUniform").trim_end_matches("KHR");
        let values = match operation {
            _ if operation.contains("Shuffle") || operation.starts_with("Broadcast") => self.shuffle(team, op, inst)?,
            _ if operation.contains("Ballot") => self.ballot(team, op, inst)?,
            "Elect" => vec![format!("{} == {}", self.lowest_lane(team)?, team.lane())],
            "All" => self.scan(team, "LogicalAnd", inst.id(3))?,
            "Any" => self.scan(team, "LogicalOr", inst.id(3))?,
            _ if inst.len() >= 5 => {
                let team = self.narrow(team, inst)?;
                self.scan(team, operation, inst.id(4))?
            }
            _ => return refuse(format_args!("the instruction Op{name}")),
        };
        Ok(Some(values))
    }

    /// Applies an instruction's group operation.
    fn narrow(&mut self, team: Team, inst: Inst) -> Lowered<Team> {
        use GroupOperation::{ClusteredReduce, ExclusiveScan, InclusiveScan, Reduce};
        match GroupOperation::from_u32(inst.word(3)) {
            Some(kind @ (Reduce | InclusiveScan | ExclusiveScan)) => Ok(Team { kind, ..team }),
            Some(ClusteredReduce) => match self.known(inst.id(5))? {
                Some(width) if team.width.is_multiple_of(width) => Ok(Team { width, is_whole: false, ..team }),
                _ => refuse("clusters that do not divide their sub-group"),
            },
            _ => refuse("a partitioned collective"),
        }
    }

    /// Publishes a value, lets `read` emit what fills a variable from the board, and returns that variable.
    fn exchange(
        &mut self,
        team: Team,
        scalar: Scalar,
        value: &str,
        read: impl FnOnce(&str) -> Lowered<String>,
    ) -> Lowered<String> {
        let result = self.temporary_variable(scalar);
        self.uses_board = true;
        self.emit(format_args!("publish(u64({}));", scalar.to_bits(value)));
        if team.is_whole {
            self.meet(team.width)
        } else {
            self.keep_step()
        }
        self.emit(read(&result)?);
        self.keep_step();
        Ok(result)
    }

    fn fold(&mut self, team: Team, operation: &str, scalar: Scalar, value: &str) -> Lowered<String> {
        let (start, first, end) = (identity(operation, scalar)?, team.first(), team.end());
        let next = published(scalar, &format!("{first} + i"));
        self.exchange(team, scalar, value, |total| {
            let step = combine(operation, scalar, total, "next")?;
            Ok(format!(
                "{total} = {start}; var i = 0u;\n    \
                 for (; i < {end}; i++) {{ let next = {next}; {total} = select({total}, {step}, is_present({first} + i)); }}\n    \
                 if i < {end} {{ fail(LOOP_CUT_SHORT); }}"
            ))
        })
    }

    fn scan(&mut self, team: Team, operation: &str, subject: Id) -> Lowered<Vec<String>> {
        self.typed(subject)?.into_iter().map(|(value, scalar)| self.fold(team, operation, scalar, &value)).collect()
    }

    fn lowest_lane(&mut self, team: Team) -> Lowered<String> {
        self.fold(team, "UMin", WORD, &team.lane())
    }

    /// The value that another lane has. That of an absent lane is undefined; as on CUDA, it is one's own.
    fn value_in(&mut self, team: Team, subject: Id, lane: &str) -> Lowered<Vec<String>> {
        let source = format!("({} + {lane})", team.first());
        let source = format!("select(item, {source}, ({lane} < {}u) & is_present({source}))", team.width);
        let parts = self.typed(subject)?.into_iter().map(|(value, scalar)| {
            self.exchange(team, scalar, &value, |result| Ok(format!("{result} = {};", published(scalar, &source))))
        });
        parts.collect()
    }

    fn shuffle(&mut self, team: Team, op: Op, inst: Inst) -> Lowered<Vec<String>> {
        let (lane, width, [x, y, _]) = (team.lane(), team.width, self.launch.group);
        // Only a work-group's id has several dimensions.
        let ids = self.values(inst.last_id())?.into_iter().zip([1, x, x * y]);
        let id = ids.map(|(id, stride)| format!("low(u64({id})) * {stride}u")).collect::<Vec<_>>().join(" + ");
        let (subject, source) = match op {
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => (3, format!("({id})")),
            Op::GroupNonUniformBroadcastFirst => (3, self.lowest_lane(team)?),
            Op::GroupNonUniformShuffleXor => (3, format!("({lane} ^ ({id}))")),
            Op::GroupNonUniformShuffleUp => (3, format!("({lane} - {id})")),
            Op::GroupNonUniformShuffleDown => (3, format!("({lane} + {id})")),
            Op::SubgroupShuffleINTEL => (2, format!("({id})")),
            Op::SubgroupShuffleXorINTEL => (2, format!("({lane} ^ ({id}))")),
            // These index two values of every lane, as if laid end to end.
            Op::SubgroupShuffleUpINTEL | Op::SubgroupShuffleDownINTEL => {
                let is_up = op == Op::SubgroupShuffleUpINTEL;
                let at = if is_up { format!("({width}u + {lane} - {id})") } else { format!("({lane} + {id})") };
                let source = format!("({at} % {width}u)");
                let halves = self.value_in(team, inst.id(2), &source)?.into_iter();
                let halves = halves.zip(self.value_in(team, inst.id(3), &source)?);
                return Ok(halves
                    .map(|(first, second)| format!("select({first}, {second}, {at} >= {width}u)"))
                    .collect());
            }
            _ => return refuse(format_args!("the instruction Op{op:?}")),
        };
        self.value_in(team, inst.id(subject), &source)
    }

    /// A ballot is four words, of which a sub-group of up to 64 fills two.
    fn ballot(&mut self, team: Team, op: Op, inst: Inst) -> Lowered<Vec<String>> {
        if op == Op::GroupNonUniformBallot {
            let vote = format!("(u64({}) << {})", self.single(inst.id(3))?, team.lane());
            let all = self.fold(team, "BitwiseOr", MASK, &vote)?;
            return Ok(vec![format!("low({all})"), format!("high({all})"), WORD.literal(0), WORD.literal(0)]);
        }
        let is_count = op == Op::GroupNonUniformBallotBitCount;
        let team = if is_count { self.narrow(team, inst)? } else { team };
        let [low, high, ..] = &self.values(inst.id(3 + usize::from(is_count)))?[..] else {
            return refuse("a ballot of one word");
        };
        let mask = format!("(((u64({high}) << 32u) | u64({low})) & lanes_below({}))", team.end());
        let has = |lane: &str| format!("(({mask} >> low(u64({lane}))) & 1lu) != 0lu");
        Ok(vec![match op {
            Op::GroupNonUniformInverseBallot => has(&team.lane()),
            Op::GroupNonUniformBallotBitExtract => has(&self.single(inst.id(4))?),
            Op::GroupNonUniformBallotBitCount => format!("low(count_ones({mask}))"),
            Op::GroupNonUniformBallotFindLSB => format!("low(leading_zeros(reverse({mask})))"),
            Op::GroupNonUniformBallotFindMSB => format!("63u - low(leading_zeros({mask}))"),
            _ => return refuse(format_args!("the instruction Op{op:?}")),
        }])
    }

    /// The work items share the copying. The wait that has to follow is a barrier.
    fn group_copy(&mut self, inst: Inst) -> Lowered<Vec<String>> {
        let (scope, size) = (self.scope(inst.id(2))?, self.pointee(inst.id(3))?.size);
        let width = self.width(scope);
        let is_gather = self.place(inst.id(3), inst, usize::MAX - 1)?.space == Space::Local;
        let [to, from, length, stride] = [3, 4, 5, 6].map(|at| self.single(inst.id(at)));
        let stride = format!("u64({})", stride?);
        let (to_stride, from_stride) = if is_gather { ("1lu", stride.as_str()) } else { (stride.as_str(), "1lu") };
        let (first, count) = (format!("item % {width}u"), format!("team_size({width}u)"));
        self.emit(format_args!(
            "copy_elements({}, {to_stride}, {}, {from_stride}, {size}lu, u64({}), u64({first}), u64({count}));",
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

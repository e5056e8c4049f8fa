//! Barriers, and the operations of a work-group or sub-group. Each is built from shuffles and folds.

use super::body::{Body, Lanes, width};
use super::memory::power;
use crate::code::{Action, Code, Content, Meeting, Reach, Register, Team, ZERO};
use crate::word::Width;
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::scalar::Scalar;
use imgtool_scalar::types::Slot;
use imgtool_spirv::operation::{BallotQuery, Binary, Group, GroupAction, Lane, Order, Relation, Sign, Span, Unary};
use imgtool_spirv::{Id, Shape, Typed};
use rspirv::spirv::{BuiltIn, OpenclStd100Op as Cl, Scope, StorageClass};

const WORD: Width = Width::WORD;
const LONG: Width = Width::LONG;

impl Body<'_, '_> {
    pub(super) fn team(&mut self, scope: Id) -> Lowered<Team> {
        match self.known(scope)?.and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Workgroup) => Ok(Team::Group),
            Some(Scope::Subgroup) => Ok(Team::SubGroup),
            _ => refuse("a barrier or collective of a scope other than work-group or sub-group"),
        }
    }

    pub(super) fn meet(&mut self, team: Team, action: Action, operands: &[Register]) -> Register {
        self.code.kernel.meetings.push(Meeting { team, action });
        self.code.compute(Code::Meet(self.code.kernel.meetings.len() as u32 - 1), operands)
    }

    pub(super) fn barrier(&mut self, execution: Option<Id>, order: Option<Order>) -> Lowered<()> {
        let team = execution.map(|scope| self.team(scope)).transpose()?;
        let Some(Order { scope, semantics }) = order else {
            self.meet(team.unwrap_or(Team::Group), Action::Wait, &[]);
            return Ok(());
        };
        let operands = [self.single(scope)?, self.single(semantics)?];
        if let Some(team) = team {
            self.meet(team, Action::Barrier, &operands);
            return Ok(());
        }
        self.code.perform(Code::Fence, &operands);
        // DPC++'s barrier for a part of a sub-group is only a fence of that scope. It counts on lanes moving in step.
        if self.known(scope)?.is_none_or(|scope| scope == Scope::Subgroup as u64) {
            let past = self.code.label();
            let sub_group = self.code.constant(Scope::Subgroup as u64);
            let is_of_sub_group = self.code.compute(Code::Equal(WORD), &[operands[0], sub_group]);
            self.code.perform(Code::JumpUnless(past.0), &[is_of_sub_group]);
            self.meet(Team::ActiveLanes, Action::Wait, &[]);
            self.code.place(past);
        }
        Ok(())
    }

    pub(super) fn collective(&mut self, group: Group, result: Typed) -> Lowered<Lanes> {
        // Intel's own instructions, which have no scope, may be used by any part of a sub-group.
        let team = match group.scope.map(|scope| self.team(scope)).transpose()? {
            Some(Team::Group) => Team::Group,
            Some(whole) if group.is_uniform => whole,
            _ => Team::ActiveLanes,
        };
        match group.action {
            GroupAction::Fold { binary, span, value } => {
                let scalar = self.lane_type(result.ty)?;
                self.lanes(value)?.into_iter().map(|lane| self.fold(team, binary, span, scalar, lane)).collect()
            }
            GroupAction::Elect => {
                let operands = [self.lowest_lane(team)?, self.own_lane(team)];
                Ok(vec![self.code.compute(Code::Equal(WORD), &operands)])
            }
            GroupAction::Shuffle { value, source } => {
                let lane = self.source_lane(team, source)?;
                self.shuffle(team, value, lane)
            }
            GroupAction::ShufflePair { first, second, source } => self.shuffle_pair(first, second, source),
            GroupAction::Ballot(vote) => {
                let (vote, lane) = (self.single(vote)?, self.own_lane(team));
                let own_bit = self.binary(Binary::ShiftLeft, LONG, vote, lane);
                let all = self.fold(team, Binary::Or, Span::All, Scalar::LONG, own_bit)?;
                Ok([self.split(&[all], LONG, WORD), vec![ZERO; 2]].concat())
            }
            GroupAction::ReadBallot(ballot, query) => Ok(vec![self.read_ballot(ballot, query)?]),
            GroupAction::Copy { to, from, length, stride } => self.group_copy(team, [to, from], length, stride),
            GroupAction::BlockRead { pointer } => {
                let mut lanes = Vec::new();
                for (pointer, slot) in self.column(pointer, self.scalars(result.ty)?)? {
                    lanes.extend(self.load(pointer, power(slot.scalar.size()), &[slot])?);
                }
                self.meet(team, Action::Wait, &[]);
                Ok(lanes)
            }
            GroupAction::BlockWrite { pointer, value } => {
                let column = self.column(pointer, self.scalars(self.type_of(value)?)?)?;
                for ((pointer, slot), lane) in column.into_iter().zip(self.lanes(value)?) {
                    self.store(pointer, power(slot.scalar.size()), &[slot], &vec![lane], Content::Value)?;
                }
                self.meet(team, Action::Wait, &[]);
                Ok(Vec::new())
            }
        }
    }

    pub(crate) fn own_lane(&mut self, team: Team) -> Register {
        let id = if team == Team::Group { BuiltIn::LocalInvocationIndex } else { BuiltIn::SubgroupLocalInvocationId };
        self.code.built_in(id, 0)
    }

    pub(super) fn fold(
        &mut self,
        team: Team,
        operation: Binary,
        span: Span,
        scalar: Scalar,
        value: Register,
    ) -> Lowered<Register> {
        let (reach, cluster) = match span {
            Span::All => (Reach::All, ZERO),
            Span::UpToOwn => (Reach::UpToOwn, ZERO),
            Span::BelowOwn => (Reach::BelowOwn, ZERO),
            Span::Cluster(size) => (Reach::All, self.single(size)?),
            Span::Other => return refuse("a partitioned collective"),
        };
        let Some(identity) = scalar.identity(operation) else {
            return refuse(format_args!("the collective {operation:?}"));
        };
        Ok(self.meet(team, Action::Fold { operation, width: width(scalar), identity, reach }, &[value, cluster]))
    }

    pub(super) fn lowest_lane(&mut self, team: Team) -> Lowered<Register> {
        let own = self.own_lane(team);
        self.fold(team, Binary::Min(Sign::Unsigned), Span::All, Scalar::WORD, own)
    }

    pub(super) fn shuffle(&mut self, team: Team, value: Id, lane: Register) -> Lowered<Lanes> {
        Ok(self.lanes(value)?.into_iter().map(|own| self.meet(team, Action::Shuffle, &[own, lane])).collect())
    }

    fn source_lane(&mut self, team: Team, source: Lane) -> Lowered<Register> {
        let (operation, operand) = match source {
            Lane::Given(id) => return self.linear_id(id),
            Lane::Lowest => return self.lowest_lane(team),
            Lane::OwnXor(mask) => (Binary::Xor, mask),
            Lane::Below(distance) => (Binary::Subtract, distance),
            Lane::Above(distance) => (Binary::Add, distance),
        };
        let (own, operand) = (self.own_lane(team), self.single(operand)?);
        Ok(self.binary(operation, WORD, own, operand))
    }

    /// Only an id in a work-group has several dimensions.
    fn linear_id(&mut self, id: Id) -> Lowered<Register> {
        let parts = self.lanes(id)?;
        let Some((&slowest, others)) = parts.split_last().filter(|_| parts.len() <= 3) else {
            return refuse("an id that has not one to three dimensions");
        };
        let mut linear = slowest;
        for (axis, &part) in others.iter().enumerate().rev() {
            let size = self.code.built_in(BuiltIn::WorkgroupSize, axis as u8);
            let scaled = self.binary(Binary::Multiply, LONG, linear, size);
            linear = self.binary(Binary::Add, LONG, scaled, part);
        }
        Ok(linear)
    }

    fn shuffle_pair(&mut self, first: Id, second: Id, source: Lane) -> Lowered<Lanes> {
        let team = Team::ActiveLanes;
        let size = self.code.built_in(BuiltIn::SubgroupMaxSize, 0);
        let mut position = self.source_lane(team, source)?;
        if let Lane::Below(_) = source {
            // Counting down starts in the second value.
            position = self.binary(Binary::Add, WORD, position, size);
        }
        let lane = self.binary(Binary::Remainder(Sign::Unsigned), WORD, position, size);
        let of_first = self.shuffle(team, first, lane)?;
        if first == second {
            return Ok(of_first);
        }
        let is_first = self.binary(Binary::Compare(Relation::Less, Sign::Unsigned), WORD, position, size);
        let pairs = of_first.into_iter().zip(self.shuffle(team, second, lane)?);
        Ok(pairs.map(|(first, second)| self.code.compute(Code::Select, &[is_first, first, second])).collect())
    }

    /// A ballot is four words, of which a sub-group fills two at most.
    fn read_ballot(&mut self, ballot: Id, query: BallotQuery) -> Lowered<Register> {
        let [low, high, ..] = self.lanes(ballot)?[..] else { return refuse("a ballot of one word") };
        let mask = self.joined(&[low, high], WORD, LONG)[0];
        let counted = match query {
            BallotQuery::HasOwn => self.code.built_in(BuiltIn::SubgroupEqMask, 0),
            BallotQuery::Has(lane) => {
                let (one, lane) = (self.code.constant(1), self.single(lane)?);
                self.binary(Binary::ShiftLeft, LONG, one, lane)
            }
            BallotQuery::Count(Span::UpToOwn) => self.code.built_in(BuiltIn::SubgroupLeMask, 0),
            BallotQuery::Count(Span::BelowOwn) => self.code.built_in(BuiltIn::SubgroupLtMask, 0),
            _ => {
                let halves = [BuiltIn::SubgroupLtMask, BuiltIn::SubgroupGeMask].map(|half| self.code.built_in(half, 0));
                self.code.compute(Code::binary(Binary::Or, LONG), &halves)
            }
        };
        let mask = self.binary(Binary::And, LONG, mask, counted);
        Ok(match query {
            BallotQuery::HasOwn | BallotQuery::Has(_) => {
                self.binary(Binary::Compare(Relation::NotEqual, Sign::Unsigned), LONG, mask, ZERO)
            }
            BallotQuery::Count(_) => self.code.compute(Code::Unary(Unary::CountOnes, LONG), &[mask]),
            BallotQuery::Lowest => self.code.compute(Code::Math(Cl::ctz, LONG, WORD), &[mask]),
            BallotQuery::Highest => {
                let zeros = self.code.compute(Code::Math(Cl::clz, LONG, WORD), &[mask]);
                self.with_constant(Binary::Xor, WORD, zeros, 63)
            }
        })
    }

    fn team_size(&mut self, team: Team) -> Register {
        if team != Team::Group {
            return self.code.built_in(BuiltIn::SubgroupSize, 0);
        }
        let sizes = [0, 1, 2].map(|axis| self.code.built_in(BuiltIn::WorkgroupSize, axis));
        self.folded(Binary::Multiply, LONG, sizes.to_vec())[0]
    }

    /// The work items share the copying, in a loop. The wait that has to follow is a barrier.
    fn group_copy(&mut self, team: Team, sides: [Id; 2], length: Id, stride: Id) -> Lowered<Lanes> {
        let size = self.types.layout(self.pointee(sides[0])?)?.size;
        let (length, stride) = (self.single(length)?, self.single(stride)?);
        let (index, start, end) = (self.code.registers.variable(), self.code.label(), self.code.label());
        let own = self.own_lane(team);
        self.code.assign(index, Code::Move, &[own]);
        self.code.place(start);
        let is_left = self.binary(Binary::Compare(Relation::Less, Sign::Unsigned), LONG, index, length);
        self.code.perform(Code::JumpUnless(end.0), &[is_left]);

        // The stride is that of the side in global memory.
        let strided = self.binary(Binary::Multiply, LONG, index, stride);
        let mut operands = Vec::new();
        for side in sides {
            let shape = &self.types.module[self.type_of(side)?].shape;
            let is_local = matches!(shape, Shape::Pointer { class: Some(StorageClass::Workgroup), .. });
            let pointer = self.single(side)?;
            operands.push(self.indexed(pointer, if is_local { index } else { strided }, size));
        }
        operands.push(self.code.constant(size));
        self.code.perform(Code::Copy { to_align: 0, from_align: 0, content: Content::Value }, &operands);

        let step = self.team_size(team);
        self.code.assign(index, Code::Add(LONG), &[index, step]);
        self.code.perform(Code::Repeat(start.0), &[]);
        self.code.place(end);
        let event = ZERO;
        Ok(vec![event])
    }

    /// Each lane takes its own column of a block, all at once. Returns its place in each row.
    fn column(&mut self, block: Id, rows: Vec<Scalar>) -> Lowered<Vec<(Register, Slot)>> {
        self.meet(Team::ActiveLanes, Action::Wait, &[]);
        let mut pointer = self.single(block)?;
        let mut distance = self.own_lane(Team::SubGroup);
        let row_length = self.code.built_in(BuiltIn::SubgroupMaxSize, 0);
        let mut places = Vec::new();
        for scalar in rows {
            pointer = self.indexed(pointer, distance, scalar.size());
            places.push((pointer, Slot { offset: 0, scalar }));
            distance = row_length;
        }
        Ok(places)
    }
}

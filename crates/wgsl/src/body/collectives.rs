//! The operations of a work-group or sub-group as a whole: shuffles, votes, scans and copies.
//!
//! Work items exchange values on a board in local memory, between two barriers. That is right for
//! any sub-group size and however they diverge, since the work-group moves in step.

use super::Body;
use crate::KernelFailure;
use crate::arithmetic::{binary, identity, lanes_below, of_long};
use crate::place::Place;
use crate::space::Space;
use crate::value::{Value, WgslScalar};
use crate::wgsl::{Expr, Statement, Ty, call, fail, perform, select};
use imgtool_scalar::refusal::{Lowered, refuse};
use imgtool_scalar::scalar::Scalar;
use imgtool_spirv::operation::{Access, BallotQuery, Binary, Group, GroupAction, Lane, Sign, Span};
use imgtool_spirv::{Id, Typed};
use rspirv::spirv::Scope;

/// The work items that take part in an operation, and which of them each one looks at.
#[derive(Clone, Copy)]
struct Participants {
    /// Whether all of it must take part, as in any operation that is not called non-uniform.
    is_whole: bool,
    width: u64,
    span: Span,
}

/// A work item's number in its work-group.
fn item() -> Expr {
    Expr::fixed(Ty::U32, "item")
}

impl Participants {
    fn lane(self) -> Expr {
        item() % self.width
    }

    /// The work item in one of its lanes.
    fn member(self, lane: &Expr) -> Expr {
        item() - self.lane() + lane
    }

    /// The first lane whose value does not count.
    fn end(self) -> Expr {
        match self.span {
            Span::Inclusive => self.lane() + 1,
            Span::Exclusive => self.lane(),
            _ => Expr::u32(self.width),
        }
    }
}

fn published(scalar: Scalar, item: Expr) -> Value {
    scalar.of_low_bits(call(Ty::U64, "published", [item]))
}

fn is_present(item: Expr) -> Expr {
    call(Ty::Bool, "is_present", [item])
}

impl Body<'_, '_> {
    pub(super) fn collective(&mut self, group: Group, result: Typed) -> Lowered<Vec<Value>> {
        let scope = group.scope.map_or(Ok(Scope::Subgroup), |scope| self.scope(scope))?;
        let participants = Participants { is_whole: group.is_uniform, width: self.width(scope), span: Span::All };
        match group.action {
            GroupAction::Reduce { binary, span, value } => {
                let participants = self.narrow(participants, span)?;
                self.values(value)?.iter().map(|lane| self.fold(participants, binary, lane)).collect()
            }
            GroupAction::Elect => {
                Ok(vec![Scalar::Bool.of(self.lowest_lane(participants)?.equals(participants.lane()))])
            }
            GroupAction::Shuffle { value, source } => {
                let lane = self.source_lane(participants, source)?;
                self.value_in(participants, value, &lane)
            }
            GroupAction::ShufflePair { first, second, source } => {
                self.shuffle_pair(participants, first, second, source)
            }
            GroupAction::Ballot(vote) => self.ballot(participants, vote),
            GroupAction::ReadBallot(ballot, query) => Ok(vec![self.read_ballot(participants, ballot, query)?]),
            GroupAction::Copy { to, from, length, stride } => self.group_copy(participants, to, from, length, stride),
            GroupAction::BlockRead { pointer } => {
                let scalars = self.scalars(result.ty)?;
                let column = self.column(pointer, &scalars)?;
                Ok(column.iter().zip(scalars).map(|(place, scalar)| place.load(scalar)).collect())
            }
            GroupAction::BlockWrite { pointer, value } => {
                let scalars = self.scalars(self.type_of(value)?)?;
                for (place, value) in self.column(pointer, &scalars)?.iter().zip(self.values(value)?) {
                    self.code.emit_all(place.store(&value));
                }
                Ok(Vec::new())
            }
        }
    }

    fn narrow(&mut self, participants: Participants, span: Span) -> Lowered<Participants> {
        match span {
            Span::All | Span::Inclusive | Span::Exclusive => Ok(Participants { span, ..participants }),
            Span::Cluster(size) => match self.unsigned_constant(size)? {
                Some(width) if participants.width.is_multiple_of(width) => {
                    Ok(Participants { width, is_whole: false, ..participants })
                }
                _ => refuse("clusters that do not divide their sub-group"),
            },
            Span::Other => refuse("a partitioned collective"),
        }
    }

    /// Publishes a value, and runs `read` while every lane's is on the board.
    fn exchange(&mut self, participants: Participants, value: &Value, read: Vec<Statement>) {
        self.context.uses_board = true;
        self.code.emit(perform("publish", [value.bits().to(Ty::U64)]));
        self.checked_barrier(if participants.is_whole { participants.width } else { 1 });
        self.code.emit_all(read);
        self.uniform_barrier();
    }

    fn fold(&mut self, participants: Participants, operation: Binary, value: &Value) -> Lowered<Value> {
        self.types.work.spend(16)?;
        let scalar = value.scalar;
        let Some(start) = identity(operation, scalar) else {
            return refuse(format_args!("the collective {operation:?}"));
        };
        let (total_name, total) = self.code.variable(scalar);
        let (lane_name, Value { expr: lane, .. }) = self.code.temporary(Scalar::WORD);
        let (next_name, next) = self.code.temporary(scalar);

        let with_next = total.unless(is_present(participants.member(&lane)), &binary(operation, &total, &next));
        let step = vec![
            Statement::Let(next_name, published(scalar, participants.member(&lane)).expr),
            Statement::Assign(total_name, with_next.expr),
            Statement::Assign(lane_name, &lane + 1),
        ];
        let read = vec![
            Statement::Assign(total_name, start.expr),
            Statement::Var(lane_name, Expr::u32(0)),
            Statement::While(lane.below(participants.end()), step),
            Statement::when(lane.below(participants.end()), [fail(KernelFailure::LoopCutShort)]),
        ];
        self.exchange(participants, value, read);
        Ok(total)
    }

    fn lowest_lane(&mut self, participants: Participants) -> Lowered<Expr> {
        Ok(self.fold(participants, Binary::Min(Sign::Unsigned), &Scalar::WORD.of(participants.lane()))?.expr)
    }

    /// The value that another lane has. That of an absent lane is undefined; as on CUDA, it is one's own.
    fn value_in(&mut self, participants: Participants, subject: Id, lane: &Expr) -> Lowered<Vec<Value>> {
        let exists = lane.below(participants.width) & is_present(participants.member(lane));
        let source = select(exists, participants.member(lane), item());
        let mut received = Vec::new();
        for value in self.values(subject)? {
            self.types.work.spend(8)?;
            let (name, result) = self.code.variable(value.scalar);
            self.exchange(
                participants,
                &value,
                vec![Statement::Assign(name, published(value.scalar, source.clone()).expr)],
            );
            received.push(result);
        }
        Ok(received)
    }

    fn source_lane(&mut self, participants: Participants, source: Lane) -> Lowered<Expr> {
        Ok(match source {
            Lane::Given(id) => self.linear_id(id)?,
            Lane::Lowest => self.lowest_lane(participants)?,
            Lane::OwnXor(mask) => participants.lane() ^ self.single(mask)?.expr.low(),
            Lane::Below(distance) => participants.lane() - self.single(distance)?.expr.low(),
            Lane::Above(distance) => participants.lane() + self.single(distance)?.expr.low(),
        })
    }

    /// Only an id in a work-group has several dimensions.
    fn linear_id(&mut self, id: Id) -> Lowered<Expr> {
        let [x, y, _] = self.context.launch.group;
        let terms = self.values(id)?.into_iter().zip([1, x, x * y]).map(|(part, stride)| part.expr.low() * stride);
        terms.reduce(|sum, term| sum + term).map_or_else(|| refuse("an empty value"), Ok)
    }

    fn shuffle_pair(&mut self, participants: Participants, first: Id, second: Id, source: Lane) -> Lowered<Vec<Value>> {
        let mut at = self.source_lane(participants, source)?;
        if let Lane::Below(_) = source {
            // Counting down starts in the second value.
            at = at + participants.width;
        }
        let lane = &at % participants.width;
        let pairs =
            self.value_in(participants, first, &lane)?.into_iter().zip(self.value_in(participants, second, &lane)?);
        Ok(pairs.map(|(first, second)| first.unless(at.at_least(participants.width), &second)).collect())
    }

    /// A ballot is four words, of which a sub-group of up to 64 fills two.
    fn ballot(&mut self, participants: Participants, vote: Id) -> Lowered<Vec<Value>> {
        let own_bit = self.single(vote)?.expr.to(Ty::U64) << participants.lane();
        let all = self.fold(participants, Binary::Or, &Scalar::LONG.of(own_bit))?.expr;
        let word = Scalar::WORD;
        Ok(vec![word.of(all.low()), word.of(all.high()), word.constant(0), word.constant(0)])
    }

    fn read_ballot(&mut self, participants: Participants, ballot: Id, query: BallotQuery) -> Lowered<Value> {
        let participants =
            if let BallotQuery::Count(span) = query { self.narrow(participants, span)? } else { participants };
        let [low, high, ..] = &self.values(ballot)?[..] else { return refuse("a ballot of one word") };
        let mask = ((high.expr.to(Ty::U64) << 32) | low.expr.to(Ty::U64)) & lanes_below(participants.end());
        let has = |lane: Expr| Scalar::Bool.of(((&mask >> lane) & 1).differs(0));
        Ok(match query {
            BallotQuery::HasOwn => has(participants.lane()),
            BallotQuery::Has(lane) => has(self.single(lane)?.expr.low()),
            BallotQuery::Count(_) => Scalar::WORD.of_low_bits(of_long("count_ones", &mask)),
            BallotQuery::Lowest => Scalar::WORD.of_low_bits(of_long("leading_zeros", &of_long("reverse", &mask))),
            BallotQuery::Highest => Scalar::WORD.of(Expr::u32(63) - of_long("leading_zeros", &mask).low()),
        })
    }

    /// The work items share the copying. The wait that has to follow is a barrier.
    fn group_copy(
        &mut self,
        participants: Participants,
        to: Id,
        from: Id,
        length: Id,
        stride: Id,
    ) -> Lowered<Vec<Value>> {
        let target = self.place(Access::natural(to))?;
        let element_size = self.types.layout(self.pointee(to)?)?.size;
        // The stride is that of the side in global memory.
        let stride = self.single(stride)?.expr.to(Ty::U64);
        let one = Expr::number(Ty::U64, 1);
        let (to_stride, from_stride) = if target.space == Space::Local { (one, stride) } else { (stride, one) };
        let arguments = [
            target.address,
            to_stride,
            self.single(from)?.expr,
            from_stride,
            Expr::number(Ty::U64, element_size),
            self.single(length)?.expr.to(Ty::U64),
            participants.lane().to(Ty::U64),
            call(Ty::U32, "team_size", [Expr::u32(participants.width)]).to(Ty::U64),
        ];
        self.code.emit(perform("copy_elements", arguments));
        let event = Scalar::LONG.constant(0);
        Ok(vec![event])
    }

    /// Each work item takes its own column of a block, so nothing is exchanged. Returns its place in each row.
    fn column(&mut self, block: Id, rows: &[Scalar]) -> Lowered<Vec<Place>> {
        let lanes = self.context.sub_group;
        let size = rows.first().map_or(1, |scalar| scalar.size());
        let block = self.place(Access::natural(block))?;
        let top = Place { address: &block.address + (item() % lanes).to(Ty::U64) * size, align: size, ..block };
        Ok((0..rows.len() as u64).map(|row| top.offset(row * lanes * size)).collect())
    }
}

//! Turns violations into findings: writes each message, and merges duplicates.

use super::locations;
use super::objects::Objects;
use super::violation::{FirstViolation, UninitUse, Violation, Violations};
use crate::address::ObjectId;
use crate::bytecode::{Computation, ExecutionScope, Opcode, Site};
use crate::machine::geometry::Geometry;
use crate::race::AccessMode;
use imgtool_base::prose::counted;
use imgtool_device::recording::format::InvalidMemory;
use imgtool_device::{Access, Event, Finding, FindingKind, Suppressions};
use imgtool_spirv::operation::{Binary, Sign};
use indexmap::IndexMap;
use indexmap::map::Entry;

/// An address this near to 0 is assumed to be an offset from a null pointer.
const NEAR_NULL: u64 = 1 << 32;
/// Only this many findings get a message, since no one reads more.
const MAX_FINDINGS: usize = 1000;
const MAX_VIOLATIONS: usize = 10_000;

/// A finding, with the addresses behind it.
pub struct Fault {
    pub finding: Finding,
    /// The start of the buffer or variable that it is about, which may be gone.
    pub object: Option<u64>,
    /// Set for an access that belongs to no object.
    pub wild: Option<WildAccess>,
}

pub struct WildAccess {
    pub address: u64,
    pub size: u64,
    /// The parameter that the pointer seems to come from, such as "`in` (parameter 1)".
    pub through: Option<String>,
}

pub(crate) struct Reporter<'r> {
    pub objects: Objects<'r>,
    pub geometry: &'r Geometry,
}

/// Findings are grouped by file and line, or by the instruction if there is no line.
type GroupKey = (Option<String>, Option<u32>, Option<String>);

fn group_key(event: &Event) -> GroupKey {
    (event.file.clone(), event.line, event.line.is_none().then(|| event.instruction.clone()))
}

impl Reporter<'_> {
    /// The known findings come last. They are grouped by themselves, so that none can stand for a new one on its line.
    pub(crate) fn faults(&self, mut violations: Violations, suppressions: &Suppressions) -> Vec<Fault> {
        let known = violations.split_off(|first| {
            !suppressions.is_empty() && suppressions.cover_finding(&self.finding(first.clone()), None)
        });
        let mut faults = self.grouped(violations);
        faults.extend(self.grouped(known));
        faults
    }

    fn grouped(&self, violations: Violations) -> Vec<Fault> {
        let mut groups: IndexMap<(FindingKind, Vec<GroupKey>), Fault> = IndexMap::new();
        for first in violations.into_sorted().into_iter().take(MAX_VIOLATIONS) {
            let (object, wild) =
                (subject(&first.violation).map(|(object, _)| object.address()), self.wild(&first.violation));
            let finding = self.finding(first);
            // A race between two lines is one finding, whichever of them ran first.
            let mut keys = vec![group_key(&finding.event)];
            keys.extend(finding.other.as_ref().filter(|_| finding.kind == FindingKind::Race).map(group_key));
            keys.sort();
            match groups.entry((finding.kind, keys)) {
                Entry::Occupied(mut first) => first.get_mut().finding.count += finding.count,
                Entry::Vacant(vacant) => {
                    vacant.insert(Fault { finding, object, wild });
                }
            }
        }
        groups.into_values().take(MAX_FINDINGS).collect()
    }

    fn wild(&self, violation: &Violation) -> Option<WildAccess> {
        let Violation::OutOfBounds { address, size, object, .. } = *violation else { return None };
        let is_wild = self.objects.info(object).is_none();
        is_wild.then(|| WildAccess { address, size, through: self.objects.parameter_near(address) })
    }

    fn event(&self, item: u32, site: Site, access: Option<Access>) -> Event {
        locations::event_at(self.objects.program, self.objects.kernel, site, access, self.geometry.sycl_id(item))
    }

    fn finding(&self, FirstViolation { item, site, violation, count }: FirstViolation) -> Finding {
        if let Violation::Uninitialised { usage, source } = violation
            && let Some(origin) = source.undefined_at()
        {
            let (event, other) = (self.event(item, origin, None), Some(self.event(item, site, violation.access())));
            let message = format!("{}, and {}", self.undefined_operation(origin), self.use_of_result(usage));
            return Finding { kind: FindingKind::Undefined, event, message, object: None, other, count };
        }
        let other = match violation {
            Violation::Race { other, .. } => Some(self.event(other.item, other.site(), Some(other.mode().access()))),
            Violation::Divergence { absent: (item, Some(site)), .. } => Some(self.event(item, site, None)),
            _ => None,
        };
        let object = subject(&violation).and_then(|(object, address)| {
            Some(self.objects.info(object)?.into_object(address.map(|address| offset_in(object, address))))
        });
        let event = self.event(item, site, violation.access());
        let (kind, message) =
            self.through_invalid_pointer(&violation).unwrap_or_else(|| (violation.kind(), self.message(&violation)));
        Finding { kind, event, message, object, other, count }
    }

    /// The kind and message of an access to memory that the recorded program had freed, or never got from the driver.
    fn through_invalid_pointer(&self, violation: &Violation) -> Option<(FindingKind, String)> {
        let Violation::OutOfBounds { access, address, size, .. } = *violation else { return None };
        let (pointer, memory) = self.objects.invalid_pointer(address)?;
        let kind = match memory {
            InvalidMemory::Freed => FindingKind::UseAfterFree,
            InvalidMemory::Host => FindingKind::InvalidPointer,
        };
        Some((kind, format!("{} through {pointer}, which points to {memory}", sized(access, size))))
    }

    fn message(&self, violation: &Violation) -> String {
        match *violation {
            Violation::OutOfBounds { access, address, size, object } => {
                format!("{}, {}", sized(access, size), self.outside(address, size, object))
            }
            Violation::InvalidCall => "call through a pointer that is to no function".to_owned(),
            Violation::Misaligned { access, address, align } => {
                format!("misaligned {access} at {}, which has to be aligned to {align} bytes", self.byte(address))
            }
            Violation::Race { address, size, mode, other } => {
                let is_group_atomic = |mode| matches!(mode, AccessMode::GroupAtomicRead | AccessMode::GroupAtomicWrite);
                let (access, earlier) = (mode.access(), other.mode().access());
                let what = format!("data race: {} at {}", sized(access, size.into()), self.byte(address));
                if access == earlier && (is_group_atomic(mode) || is_group_atomic(other.mode())) {
                    return format!("{what}, and an atomic of another work-group, with only a work-group as the scope");
                }
                let article = if earlier == Access::Atomic { "an" } else { "a" };
                format!("{what}, and {article} {earlier} by another work item, with nothing to order them")
            }
            Violation::Uninitialised { usage, source } => self.uninit(usage, source.object()),
            Violation::Divergence { scope, present, size, absent: (_, elsewhere) } => {
                let scope = match scope {
                    ExecutionScope::Range => "range",
                    ExecutionScope::WorkGroup => "work-group",
                    ExecutionScope::SubGroup | ExecutionScope::ActiveLanes => "sub-group",
                };
                let others = if elsewhere.is_some() { "others wait at another place" } else { "the others have ended" };
                format!(
                    "only {present} of the {size} work items of a {scope} reach this barrier or collective; {others}"
                )
            }
            Violation::Assert(ref text) => text.clone(),
            Violation::Unreachable => "code was reached that is marked as unreachable".to_owned(),
            Violation::Deadlock(Some(address)) => {
                format!("a wait that can never end: nothing is left to change {}", self.byte(address))
            }
            Violation::Deadlock(None) => "a loop that can never end: nothing that it reads changes any more".to_owned(),
        }
    }

    fn undefined_operation(&self, site: Site) -> String {
        let kernel = self.objects.kernel;
        match kernel.opcode_at(site) {
            Opcode::Compute(Computation::Partial(operation, width) | Computation::NoSignedWrap(operation, width)) => {
                let bits = width.0;
                let is_signed = matches!(kernel.opcode_at(site), Opcode::Compute(Computation::NoSignedWrap(..)));
                match operation {
                    Binary::Divide(Sign::Unsigned) | Binary::Remainder(Sign::Unsigned) => {
                        "an integer is divided by zero".to_owned()
                    }
                    Binary::Divide(_) | Binary::Remainder(_) => {
                        "an integer is divided by zero, or the most negative one by -1".to_owned()
                    }
                    Binary::ShiftLeft if is_signed => format!("a signed {bits}-bit integer overflows in a left shift"),
                    Binary::ShiftLeft | Binary::ShiftRight(_) => {
                        format!("a {bits}-bit integer is shifted by {bits} or more")
                    }
                    Binary::Multiply => format!("a product of signed {bits}-bit integers overflows"),
                    _ => format!("a sum or difference of signed {bits}-bit integers overflows"),
                }
            }
            Opcode::Compute(Computation::Convert(conversion)) => {
                format!("a float is converted to a {}-bit integer that cannot hold it", conversion.to.1.0)
            }
            Opcode::ReadIndexed(_) | Opcode::WriteIndexed(_) => "a region reaches outside its vector".to_owned(),
            _ => format!(
                "a shuffle reads a lane that does not exist or does not take part, with sub-groups of {}",
                kernel.lanes
            ),
        }
    }

    fn use_of_result(&self, usage: UninitUse) -> String {
        match usage {
            UninitUse::Condition => "a branch depends on the result".to_owned(),
            UninitUse::Argument => "the result is passed to a function".to_owned(),
            UninitUse::Address(Access::Atomic) => "the address of an atomic depends on the result".to_owned(),
            UninitUse::Address(access) => format!("the address of a {access} depends on the result"),
            UninitUse::Stored(_, address) | UninitUse::Updated(address) => {
                format!("the result reaches {}", self.byte(address))
            }
        }
    }

    /// Such as "byte 4 of `tile` (local parameter 2, 64 bytes)".
    fn byte(&self, address: u64) -> String {
        let object = ObjectId::at(address);
        match self.objects.info(object) {
            Some(info) => format!("byte {} of {}", offset_in(object, address), info.phrase()),
            None => format!("{address:#x}"),
        }
    }

    fn outside(&self, address: u64, size: u64, object: ObjectId) -> String {
        let Some(info) = self.objects.info(object) else {
            return match address.cast_signed() {
                0 => "through a null pointer".to_owned(),
                offset if offset.unsigned_abs() < NEAR_NULL => format!("at offset {offset} from a null pointer"),
                _ => format!("at {address:#x}, which is in no object"),
            };
        };
        let bytes = |count: u64| counted(count as usize, "byte");
        let offset = offset_in(object, address);
        let distance = offset.unsigned_abs();
        let beside = if offset < 0 {
            format!("{} before the start of", bytes(distance))
        } else if distance >= info.size {
            format!("{} past the end of", bytes(distance - info.size))
        } else {
            format!("at byte {offset} and so {} over the end of", bytes(size - (info.size - distance)))
        };
        format!("{beside} {}", info.phrase())
    }

    fn uninit(&self, usage: UninitUse, source: ObjectId) -> String {
        let from = self.objects.info(source).map(|info| format!(" from {}", info.phrase())).unwrap_or_default();
        match usage {
            UninitUse::Argument => format!("an uninitialised value{from} is passed to a function"),
            UninitUse::Condition => format!("a branch depends on an uninitialised value{from}"),
            UninitUse::Address(access) => {
                format!("the address of this {access} depends on an uninitialised value{from}")
            }
            UninitUse::Stored(_, address) => {
                format!("an uninitialised value{from} is written to {}", self.byte(address))
            }
            UninitUse::Updated(address) => format!("an atomic updates {}, which was never set", self.byte(address)),
        }
    }
}

/// The object that a violation is about, and the address in or near it.
fn subject(violation: &Violation) -> Option<(ObjectId, Option<u64>)> {
    match *violation {
        Violation::OutOfBounds { address, object, .. } => Some((object, Some(address))),
        Violation::Misaligned { address, .. }
        | Violation::Race { address, .. }
        | Violation::Deadlock(Some(address)) => Some((ObjectId::at(address), Some(address))),
        Violation::Uninitialised { source, .. } => Some((source.object(), None)),
        _ => None,
    }
}

fn sized(access: Access, size: u64) -> String {
    format!("{access} of {}", counted(size as usize, "byte"))
}

fn offset_in(object: ObjectId, address: u64) -> i64 {
    address.wrapping_sub(object.address()).cast_signed()
}

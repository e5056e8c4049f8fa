//! The order in which a file's descriptors are registered.
//!
//! It is the order of the constructors, each of which loads one descriptor's address within its
//! first instructions. That is nearly always the order of the addresses too.

use super::search::Descriptor;
use crate::format::host::{Host, POINTER_SIZE, Space};
use imgtool_base::view::View;
use std::collections::{HashMap, HashSet};

/// The bytes of a constructor in which the load may start.
const PROLOGUE: u64 = 24;
/// `lea rdi, [rip + …]`, before a signed 32-bit distance from the next instruction.
const LEA_RDI: &[u8] = &[0x48, 0x8d, 0x3d];
/// `mov edi, …`, before a 32-bit address.
const MOV_EDI: &[u8] = &[0xbf];

/// Leaves the order as it is unless a constructor is found for every descriptor.
pub(crate) fn sort_by_constructor(host: &Host, descriptors: &mut [Descriptor]) {
    if descriptors.len() < 2 {
        return;
    }
    let addresses: HashSet<u64> = descriptors.iter().map(|descriptor| descriptor.address).collect();
    let mut ranks = HashMap::new();
    for (rank, slot) in host.constructors.records(POINTER_SIZE).enumerate() {
        if let Some(address) = registered_by(&host.space, slot, &addresses) {
            ranks.insert(address, rank);
        }
    }
    if ranks.len() == addresses.len() {
        descriptors.sort_by_key(|descriptor| ranks[&descriptor.address]);
    }
}

/// Which of `descriptors` the x86-64 function behind `slot` loads as a first argument.
///
/// The code is not decoded. Each byte is tried as the start of the load, which a wrong guess will hardly pass.
fn registered_by(space: &Space, slot: View, descriptors: &HashSet<u64>) -> Option<u64> {
    let start = space.pointer(slot, 0).unwrap_or(0);
    let code = space.at(start)?;
    let mut loaded = (0..PROLOGUE).filter_map(|at| first_argument(code.rest(at), start.wrapping_add(at)));
    loaded.find(|address| descriptors.contains(address))
}

/// The constant that the instruction at `address` puts in `rdi`, if that is what it does.
fn first_argument(instruction: View, address: u64) -> Option<u64> {
    if instruction.starts_with(LEA_RDI) {
        let distance = instruction.u32(LEA_RDI.len() as u64).ok()?.cast_signed();
        let next = address.wrapping_add((LEA_RDI.len() + size_of::<i32>()) as u64);
        Some(next.wrapping_add_signed(distance.into()))
    } else if instruction.starts_with(MOV_EDI) {
        instruction.size32(MOV_EDI.len() as u64).ok()
    } else {
        None
    }
}

//! Pointers to memory that a recording lacks. A replay replaces each by an address that faults.
//!
//! So a pointer that the kernel never follows does no harm, and one that it does follow cannot go unnoticed.

use bytes::Bytes;
use imgtool_device::plan::{Plan, Slot, Trap};
use imgtool_device::recording::Recording;
use imgtool_device::recording::format::{Holder, Launch};
use imgtool_device::relocate::POINTER;
use std::collections::HashMap;

/// The description of each invalid pointer, as it appears among the recording's gaps.
pub(super) fn gaps(launch: &Launch) -> Vec<String> {
    let in_memory = launch.invalid_pointers_in_memory.iter().map(ToString::to_string);
    launch.invalid_pointers.iter().map(ToString::to_string).chain(in_memory).collect()
}

/// What stands for an invalid pointer with this address.
///
/// No device has memory there. Unlike null, it keeps the outcome of a test for null, and the distance between two
/// such pointers.
pub(super) fn address(recorded: u64) -> u64 {
    const UNMAPPED: u64 = 0x6080 << 48;
    UNMAPPED | (recorded % (1 << 48))
}

/// `slots` are the arguments as they were recorded.
pub(crate) fn set_in_arguments(launch: &Launch, slots: &mut [Slot], plan: &mut Plan) {
    for pointer in &launch.invalid_pointers {
        let (address, at) = (address(pointer.address.0), pointer.at.unwrap_or(0));
        match &mut slots[pointer.argument] {
            Slot::Value { bytes, .. } => put(bytes, at, address),
            slot => *slot = Slot::Trap(address),
        }
        let name = format!("the pointer at byte {at} of argument {}", pointer.argument);
        plan.traps.push(Trap { address, name, memory: pointer.memory });
    }
}

/// `globals` has, for each global of the plan, its position in the recording.
pub(crate) fn set_in_memory(recording: &Recording, globals: &[Option<usize>], plan: &mut Plan) {
    let launch = &recording.launch;
    let mut by_holder: HashMap<String, Vec<(usize, u64)>> = HashMap::new();
    for pointer in &launch.invalid_pointers_in_memory {
        let address = address(pointer.address.0);
        by_holder.entry(pointer.holder.to_string()).or_default().push((pointer.at, address));
        let name = format!("the pointer at byte {} of {}", pointer.at, pointer.holder);
        plan.traps.push(Trap { address, name, memory: pointer.memory });
    }
    let set = |holder: Holder, data: &mut Bytes| {
        let Some(traps) = by_holder.get(&holder.to_string()) else { return };
        let mut copy = data.to_vec();
        for &(at, address) in traps {
            put(&mut copy, at, address);
        }
        *data = copy.into();
    };
    for ((_, data), allocation) in plan.buffers.iter_mut().zip(&launch.allocations) {
        set(Holder::Allocation(allocation.name.clone()), data);
    }
    for (global, position) in plan.globals.iter_mut().zip(globals) {
        if let (Some(value), Some(position)) = (&mut global.value, position) {
            set(Holder::Global(launch.globals[*position].name.clone()), value);
        }
    }
}

/// Another build may have only the start of a recorded global, and so no room for the pointer.
fn put(bytes: &mut [u8], at: usize, address: u64) {
    if let Some(word) = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut::<POINTER>) {
        *word = address.to_le_bytes();
    }
}

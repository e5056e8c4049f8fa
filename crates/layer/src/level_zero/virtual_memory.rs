//! Physical memory that a program has mapped into addresses that it has reserved.
//!
//! A pool reserves many gigabytes and maps pieces as it grows, and a tensor may lie across several of those. So each
//! run of adjacent mappings counts as one allocation.

use super::api;
use super::attach::Tracer;
use super::pending::CAPTURE_LOCK;
use crate::handles::Handle;
use imgtool_level_zero_sys::*;
use imgtool_wire::Memory;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// By their starts. None overlaps another.
static MAPPINGS: Mutex<BTreeMap<Handle, Mapping>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(super) struct Mapping {
    pub addresses: Range<Handle>,
    pub memory: Memory,
    context: Handle,
    physical: Handle,
    /// Where it starts in the physical memory.
    physical_offset: usize,
    is_accessible: bool,
}

impl Mapping {
    /// Whether a write to this changes the other too.
    pub(super) fn aliases(&self, other: &Mapping) -> bool {
        let end = |mapping: &Mapping| mapping.physical_offset + mapping.addresses.len();
        self.physical == other.physical
            && self.addresses != other.addresses
            && self.physical_offset < end(other)
            && other.physical_offset < end(self)
    }
}

fn mappings() -> MutexGuard<'static, BTreeMap<Handle, Mapping>> {
    MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The runs of adjacent mappings that a kernel can access. None is empty.
pub(super) fn runs(context: Handle) -> Vec<Vec<Mapping>> {
    let mut runs: Vec<Vec<Mapping>> = Vec::new();
    for mapping in mappings().values().filter(|mapping| mapping.context == context && mapping.is_accessible) {
        match runs.last_mut() {
            Some(run) if run[run.len() - 1].addresses.end == mapping.addresses.start => run.push(mapping.clone()),
            _ => runs.push(vec![mapping.clone()]),
        }
    }
    runs
}

pub(super) fn forget_context(context: Handle) {
    mappings().retain(|_, mapping| mapping.context != context);
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("VirtualMemMap", mapped);
    tracer.before("VirtualMemUnmap", unmap);
    tracer.before("VirtualMemFree", unmap);
    tracer.before("VirtualMemSetAccessAttribute", revoke_access);
    tracer.after("VirtualMemSetAccessAttribute", granted_access);
}

/// The first arguments of each of those functions.
#[repr(C)]
struct Span {
    context: *const Handle,
    start: *const Handle,
    size: *const usize,
}

impl Span {
    unsafe fn addresses(&self) -> Range<Handle> {
        // SAFETY: the tracing layer points to the call's arguments.
        unsafe { *self.start..(*self.start).saturating_add(*self.size) }
    }
}

/// The arguments of `zeVirtualMemMap`.
#[repr(C)]
struct Map {
    span: Span,
    physical: *const Handle,
    physical_offset: *const usize,
    access: *const ze_memory_access_attribute_t,
}

/// The arguments of `zeVirtualMemSetAccessAttribute`.
#[repr(C)]
struct SetAccess {
    span: Span,
    access: *const ze_memory_access_attribute_t,
}

unsafe extern "C" fn mapped(call: &Map, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    // SAFETY: the tracing layer points to the call's arguments.
    let mapping = unsafe {
        Mapping {
            addresses: call.span.addresses(),
            memory: kind_of_memory(*call.span.context, *call.span.start),
            context: *call.span.context,
            physical: *call.physical,
            physical_offset: *call.physical_offset,
            is_accessible: *call.access != ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
        }
    };
    let mut all = mappings();
    take_out(&mut all, mapping.addresses.clone());
    all.insert(mapping.addresses.start, mapping);
}

fn kind_of_memory(context: Handle, address: Handle) -> Memory {
    let stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES;
    let mut properties = ze_memory_allocation_properties_t { stype, ..Default::default() };
    // SAFETY: the struct is live and of the type that it states, and the device is optional.
    unsafe { api::zeMemGetAllocProperties(context, address, &mut properties, std::ptr::null_mut()) };
    if properties.type_ == ZE_MEMORY_TYPE_HOST { Memory::Host } else { Memory::Device }
}

/// A recording that is under way may still read the memory, so this waits for its end.
unsafe extern "C" fn unmap(call: &Span, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    let _shared = CAPTURE_LOCK.lock_shared();
    // SAFETY: these are the call's arguments.
    for Mapping { addresses, .. } in take_out(&mut mappings(), unsafe { call.addresses() }) {
        crate::freed::note(addresses.start as u64, addresses.len() as u64);
    }
}

unsafe extern "C" fn revoke_access(call: &SetAccess, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    let _shared = CAPTURE_LOCK.lock_shared();
    // SAFETY: the tracing layer points to the call's arguments.
    let (addresses, access) = unsafe { (call.span.addresses(), *call.access) };
    if access == ZE_MEMORY_ACCESS_ATTRIBUTE_NONE {
        set_accessible(addresses, false);
    }
}

unsafe extern "C" fn granted_access(call: &SetAccess, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's arguments.
    let (addresses, access) = unsafe { (call.span.addresses(), *call.access) };
    if result == ZE_RESULT_SUCCESS && access != ZE_MEMORY_ACCESS_ATTRIBUTE_NONE {
        set_accessible(addresses, true);
    }
}

fn set_accessible(addresses: Range<Handle>, is_accessible: bool) {
    let mut all = mappings();
    for mapping in take_out(&mut all, addresses) {
        all.insert(mapping.addresses.start, Mapping { is_accessible, ..mapping });
    }
}

/// Removes what is mapped at these addresses, and returns it. The rest of a mapping that reaches beyond them stays.
fn take_out(all: &mut BTreeMap<Handle, Mapping>, addresses: Range<Handle>) -> Vec<Mapping> {
    split_at(all, addresses.start);
    split_at(all, addresses.end);
    let starts: Vec<Handle> = all.range(addresses).map(|(&start, _)| start).collect();
    starts.iter().filter_map(|start| all.remove(start)).collect()
}

fn split_at(all: &mut BTreeMap<Handle, Mapping>, address: Handle) {
    let Some((_, head)) = all.range_mut(..address).next_back() else { return };
    if address < head.addresses.end {
        let physical_offset = head.physical_offset + (address - head.addresses.start);
        let tail = Mapping { addresses: address..head.addresses.end, physical_offset, ..head.clone() };
        head.addresses.end = address;
        all.insert(address, tail);
    }
}

//! USM allocations: their lifetime, and whose memory they are.

use crate::driver::{Driver, Error, INVALID_ARGUMENT, Result};
use crate::handles::Handle;
use crate::host::stack::Stack;
use crate::host::{faults, mapping};
use crate::log::{Finding, Location};
use crate::virtual_memory::Mappings;
use foldhash::HashMap;
use imgtool_base::prose::counted;
use imgtool_device::emulator::{Counter, Role};
use imgtool_device::{AccessedObject, FindingKind};
use imgtool_interpreter::{Buffer, GlobalMemory};
use imgtool_level_zero_sys as ze;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The memory that the GPU claims to have. Only the pages that are written take any of the host's.
pub(crate) const DEVICE_MEMORY: u64 = 16 << 30;

/// A larger host or shared allocation starts as zeros that count as set, since filling it would occupy all its pages.
const MAX_POISONED: u64 = 16 << 20;

pub(crate) enum Kind {
    Device,
    Shared,
    Host,
    /// Reserved addresses, into which physical memory is mapped.
    Virtual(Mappings),
}

pub(crate) struct Allocation {
    pub kind: Kind,
    pub start: u64,
    pub size: u64,
    pub context: Handle,
    pub allocated: Arc<Stack>,
    pub freed: Option<Arc<Stack>>,
    /// The event of the first copy into it.
    pub first_copy_event: Option<Handle>,
    /// Whether the SYCL runtime keeps the value of a `device_global` in it.
    pub is_device_global: bool,
}

impl Allocation {
    pub(crate) fn is_host_visible(&self) -> bool {
        matches!(self.kind, Kind::Shared | Kind::Host)
    }

    pub(crate) fn addresses(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    /// Adds to a finding about an address in or near the allocation where that was allocated and freed.
    pub(crate) fn explain(&self, mut finding: Finding, address: Option<u64>) -> Finding {
        let offset = address.map(|address| address.wrapping_sub(self.start).cast_signed());
        finding.object.get_or_insert_with(|| AccessedObject {
            name: self.kind_name().to_owned(),
            size: self.size,
            offset,
        });
        let finding = self.freed.iter().fold(finding, |finding, freed| finding.with(Role::Freed, freed));
        finding.with(Role::Allocated, &self.allocated)
    }

    fn kind_name(&self) -> &'static str {
        match self.kind {
            _ if self.is_device_global => "a device_global",
            Kind::Device => "a device allocation",
            Kind::Shared => "a shared allocation",
            Kind::Host => "a host allocation",
            Kind::Virtual(_) => "a virtual range",
        }
    }

    /// Such as "byte 4 of a device allocation of 64 bytes".
    pub(crate) fn byte(&self, address: u64) -> String {
        format!("byte {} of {self}", address.wrapping_sub(self.start).cast_signed())
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.kind_name(), counted(self.size as usize, "byte"))
    }
}

#[derive(Default)]
pub(crate) struct Allocations {
    /// A freed allocation stays until its address is used again.
    by_start: HashMap<u64, Allocation>,
    pub used_bytes: u64,
}

impl Allocations {
    /// The allocation that an address is in or near, even if it is freed.
    pub(crate) fn near(&self, address: u64) -> Option<&Allocation> {
        self.by_start.get(&GlobalMemory::start_of(address))
    }

    pub(crate) fn near_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.by_start.get_mut(&GlobalMemory::start_of(address))
    }

    /// The live allocation that an address is in.
    pub(crate) fn at(&self, address: u64) -> Option<&Allocation> {
        self.near(address).filter(|allocation| allocation.freed.is_none() && allocation.addresses().contains(&address))
    }

    /// In the order of their addresses.
    pub(crate) fn live(&self) -> Vec<&Allocation> {
        let mut live = Vec::from_iter(self.by_start.values().filter(|allocation| allocation.freed.is_none()));
        live.sort_by_key(|allocation| allocation.start);
        live
    }

    pub(crate) fn freed(&self) -> impl Iterator<Item = &Allocation> {
        self.by_start.values().filter(|allocation| allocation.freed.is_some())
    }

    /// Describes a byte of any memory.
    pub(crate) fn byte(&self, address: u64) -> String {
        match self.near(address) {
            Some(allocation) => allocation.byte(address),
            None if GlobalMemory::is_reserved(address) => {
                format!(
                    "byte {} of a device global",
                    address.wrapping_sub(GlobalMemory::start_of(address)).cast_signed()
                )
            }
            None => "host memory that is not USM".to_owned(),
        }
    }

    /// See [`Allocation::explain`].
    pub(crate) fn explain(&self, finding: Finding, address: u64) -> Finding {
        match self.near(address) {
            Some(allocation) => allocation.explain(finding, Some(address)),
            None => finding,
        }
    }

    /// Takes a share of the device's memory.
    pub(crate) fn take_bytes(&mut self, size: u64) -> Result {
        if size > DEVICE_MEMORY - self.used_bytes {
            return Err(Error::Code(ze::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY));
        }
        self.used_bytes += size;
        Ok(())
    }
}

impl Driver {
    pub(crate) fn allocate(&mut self, kind: Kind, size: u64, context: Handle, allocated: Arc<Stack>) -> Result<u64> {
        if size == 0 {
            return Err(Error::Code(ze::ZE_RESULT_ERROR_UNSUPPORTED_SIZE));
        }
        let device_bytes = if matches!(kind, Kind::Device) { size } else { 0 };
        self.allocations.take_bytes(device_bytes)?;
        let start = match kind {
            Kind::Shared | Kind::Host => {
                mapping::map_twice(&mut self.memory, size, size <= MAX_POISONED && !allocated.is_runtimes_own())
            }
            Kind::Device | Kind::Virtual(_) => {
                Buffer::uninitialised(size).and_then(|buffer| self.memory.add_device(buffer))
            }
        };
        let Some(start) = start else {
            self.allocations.used_bytes -= device_bytes;
            self.log.refuse("an allocation that is too large, or one too many".to_owned());
            return Err(Error::Code(ze::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY));
        };
        faults::catch();
        self.log.count(Counter::Uses);
        let allocation = Allocation {
            kind,
            start,
            size,
            context,
            allocated,
            freed: None,
            first_copy_event: None,
            is_device_global: false,
        };
        self.allocations.by_start.insert(start, allocation);
        Ok(start)
    }

    pub(crate) fn free(&mut self, address: u64, context: Handle, stack: Arc<Stack>) -> Result {
        if !self.check_free(address, context, &stack) {
            return Err(INVALID_ARGUMENT);
        }
        let allocation = self.allocations.near(address).ok_or(INVALID_ARGUMENT)?;
        self.end_lifetime(allocation.addresses(), &stack);
        let allocation = self.allocations.near_mut(address).ok_or(INVALID_ARGUMENT)?;
        allocation.freed = Some(stack);
        if allocation.is_host_visible() {
            mapping::unmap(allocation.addresses());
        } else if matches!(allocation.kind, Kind::Device) {
            self.allocations.used_bytes -= allocation.size;
        }
        self.memory.free(address);
        Ok(())
    }

    /// Returns whether an address may be freed, and reports it if not.
    pub(crate) fn check_free(&mut self, address: u64, context: Handle, stack: &Arc<Stack>) -> bool {
        let what = match self.allocations.near(address) {
            None => "memory that the driver did not allocate".to_owned(),
            Some(allocation) if allocation.freed.is_some() => format!("{allocation} that was freed before"),
            Some(allocation) if allocation.start != address => {
                format!("{}, which is not its start", allocation.byte(address))
            }
            Some(allocation) if context != allocation.context => {
                format!("{allocation} of another context")
            }
            Some(_) => return true,
        };
        let finding = Finding::new(FindingKind::BadFree, format!("free of {what}"), Location::Host(Arc::clone(stack)));
        self.log.report(self.allocations.explain(finding, address));
        false
    }

    pub(crate) fn report_leaks(&mut self) {
        // The SYCL runtime leaves some of its own allocations to the end of the process.
        for allocation in
            self.allocations.live().into_iter().filter(|allocation| !allocation.allocated.is_runtimes_own())
        {
            let location = Location::Host(Arc::clone(&allocation.allocated));
            let finding = Finding::new(FindingKind::Leak, format!("{allocation} is never freed"), location);
            self.log.report(allocation.explain(finding, None));
        }
    }
}

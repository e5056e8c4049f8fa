//! A kernel's arguments, as the bytes that DPC++'s NVPTX code expects.

use super::geometry::narrow;
use imgtool_device::driver::{Attempt, Value};
use imgtool_device::range::padded;
use std::ffi::c_void;

/// The alignment of the widest type, a vector of 16 doubles.
const MAX_LOCAL_ALIGNMENT: u64 = 128;

/// The bytes of each parameter. All local memory is one block, and a local parameter is an offset into it.
pub(super) struct Params {
    values: Vec<Vec<u8>>,
    shared_size: u64,
}

impl Params {
    /// The block of local memory starts with `scratch` bytes that belong to no parameter.
    pub(super) fn new(values: &[Value], scratch: u64) -> Params {
        let mut params = Params { values: Vec::new(), shared_size: scratch };
        for value in values {
            match value {
                Value::Bytes(bytes) => params.values.push(bytes.clone()),
                Value::Address(address) => params.values.push(address.to_le_bytes().into()),
                Value::Local(size) => params.push_local(*size),
            }
        }
        params
    }

    fn push_local(&mut self, size: u64) {
        let alignment = size.next_power_of_two().min(MAX_LOCAL_ALIGNMENT);
        let start = self.shared_size.next_multiple_of(alignment);
        self.shared_size = start + size;
        self.values.push(start.to_le_bytes().into());
    }

    /// Adds the last parameter of a kernel's twin, which is the global offset along all three axes.
    pub(crate) fn push_offset(&mut self, offset: &[u64]) -> Attempt {
        let mut bytes = Vec::new();
        for start in padded(offset, 0) {
            bytes.extend(narrow(start)?.to_le_bytes());
        }
        self.values.push(bytes);
        Ok(())
    }

    /// The size of the block of local memory, which CUDA calls dynamic shared memory.
    pub(crate) fn shared_size(&self) -> u64 {
        self.shared_size
    }

    /// A pointer to each value, which is valid until the parameters are changed.
    pub(super) fn pointers(&mut self) -> Vec<*mut c_void> {
        self.values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect()
    }
}

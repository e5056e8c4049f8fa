//! The patch-token format that came before zebin: a program header, then each kernel after a header of its own.

use crate::base::error::Result;
use crate::base::view::{View, text, until_nul};

/// The ELF section that holds the binary.
pub const SECTION: &str = "Intel(R) OpenCL Device Binary";

const MAGIC: &[u8] = b"CTNI";

/// The fields of the program header, which a list of patch tokens follows.
mod program {
    pub const KERNEL_COUNT: u64 = 16;
    pub const PATCH_LIST_SIZE: u64 = 24;
    pub const SIZE: u64 = 28;
}

/// The fields of a kernel's header. After it come the name, the code, the other heaps and the patch tokens.
mod kernel {
    pub const NAME_SIZE: u64 = 12;
    pub const PATCH_LIST_SIZE: u64 = 16;
    pub const CODE_SIZE: u64 = 20;
    pub const GENERAL_HEAP_SIZE: u64 = 24;
    pub const DYNAMIC_HEAP_SIZE: u64 = 28;
    pub const SURFACE_HEAP_SIZE: u64 = 32;
    pub const SIZE: u64 = 40;

    /// The sizes of all that follows the header.
    pub const BODY_SIZES: [u64; 6] =
        [NAME_SIZE, PATCH_LIST_SIZE, CODE_SIZE, GENERAL_HEAP_SIZE, DYNAMIC_HEAP_SIZE, SURFACE_HEAP_SIZE];
}

/// The name and machine code of each kernel.
pub fn kernels(binary: View) -> Result<Vec<(String, View)>> {
    if !binary.starts_with(MAGIC) {
        return Err(binary.error(0, "the Intel GPU binary does not start with its magic number"));
    }
    let mut at = program::SIZE + binary.size32(program::PATCH_LIST_SIZE)?;
    let mut kernels = Vec::new();
    for _ in 0..binary.u32(program::KERNEL_COUNT)? {
        let header = binary.slice(at, kernel::SIZE, "a kernel header")?;
        let mut body_size = 0;
        for field in kernel::BODY_SIZES {
            body_size += header.size32(field)?;
        }
        let body = binary.slice(at + kernel::SIZE, body_size, "a kernel")?;
        let name = body.slice(0, header.size32(kernel::NAME_SIZE)?, "a kernel's name")?;
        let code = body.slice(name.len(), header.size32(kernel::CODE_SIZE)?, "a kernel's code")?;
        kernels.push((text(until_nul(name.bytes)).into_owned(), code));
        at += kernel::SIZE + body_size;
    }
    Ok(kernels)
}

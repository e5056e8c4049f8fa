//! Zeroing new allocations. A driver may take them from the heap, and a recording would then hold what the process
//! has freed there.

use crate::exchange;
use crate::handles::{Handle, NULL};

const PAGE: usize = 4096;

/// Zeroes an allocation, if the program is being recorded.
///
/// # Safety
/// The host must be able to write all of it, and the program must not have been given it yet.
pub(crate) unsafe fn host_memory(address: Handle, size: usize) {
    static ZEROS: [u8; PAGE] = [0; PAGE];

    if address == NULL || !exchange::is_recording() {
        return;
    }
    // SAFETY: the caller vouches for the range, and that nothing else uses it.
    let memory = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size) };
    for page in memory.chunks_mut(PAGE) {
        // A page that is fresh from the system takes no memory until it is written.
        if *page != ZEROS[..page.len()] {
            page.fill(0);
        }
    }
}

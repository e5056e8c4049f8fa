//! Reads and zeroes the allocations of a CPU device, which lie in the process's heap.
//!
//! A page that nothing has touched is zero. Reading it would map the system's shared page of zeros, and the program's
//! first write to it would then interrupt every core. That makes a kernel ten times as slow, so such pages are not read.

use crate::foreign;
use crate::handles::{Handle, NULL};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

/// Memory is tested in pieces of this size. For less, the test would cost more than it saves.
const PIECE: usize = imgtool_wire::CHUNK_SIZE as usize;
/// In an entry of `/proc/self/pagemap`, the bits that say that a page is in memory, or in swap.
const PRESENT_OR_SWAPPED: u64 = 0b11 << 62;

/// The kind of memory that an allocation lies in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum MappingKind {
    /// Only here is an untouched page zero. An allocator may also map a file, or memory that another process shares.
    PrivateAnonymous,
    Unknown,
}

impl MappingKind {
    pub(crate) fn of(address: Handle, size: usize) -> MappingKind {
        if size >= PIECE && is_private_and_anonymous(address, size) == Some(true) {
            return MappingKind::PrivateAnonymous;
        }
        MappingKind::Unknown
    }
}

fn is_private_and_anonymous(address: Handle, size: usize) -> Option<bool> {
    for line in BufReader::new(File::open("/proc/self/maps").ok()?).lines() {
        let line = line.ok()?;
        let [range, permissions, _, _, inode, ..] = Vec::from_iter(line.split(' '))[..] else { return None };
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).ok());
        if address < end? && start? < address + size && !(permissions.ends_with('p') && inode == "0") {
            return Some(false);
        }
        if address + size <= end? {
            return Some(true);
        }
    }
    None
}

/// Like [`foreign::zero`], for the heap.
///
/// # Safety
/// As for [`foreign::zero`].
pub(crate) unsafe fn zero(address: Handle, size: usize, mapping: MappingKind) {
    for offset in (0..size).step_by(PIECE).take_while(|_| address != NULL) {
        let length = PIECE.min(size - offset);
        if mapping == MappingKind::Unknown || !is_untouched(address + offset, length) {
            // SAFETY: this is a part of the range that the caller vouches for.
            unsafe { foreign::zero(address + offset, length) };
        }
    }
}

/// # Safety
/// `address` must be the start of as many readable bytes of the heap as `chunk` has.
pub(crate) unsafe fn read(address: Handle, chunk: &mut [u8], mapping: MappingKind) {
    if mapping == MappingKind::PrivateAnonymous && is_untouched(address, chunk.len()) {
        return chunk.fill(0);
    }
    // SAFETY: the caller vouches for the source, and `chunk` is the layer's own.
    unsafe { std::ptr::copy_nonoverlapping(address as *const u8, chunk.as_mut_ptr(), chunk.len()) };
}

/// False wherever the system does not say.
fn is_untouched(address: Handle, size: usize) -> bool {
    let Some(Ok(map)) = (size >= PIECE).then(|| File::open("/proc/self/pagemap")) else { return false };
    // An emulator of Linux may report no page at all, which the stack shows.
    has_page(&map, (&raw const map).addr(), 1) == Some(true) && has_page(&map, address, size) == Some(false)
}

fn has_page(map: &File, address: Handle, size: usize) -> Option<bool> {
    // SAFETY: this only reads a constant of the system.
    let page_size = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
    let pages = address / page_size..(address + size).div_ceil(page_size);
    let mut entries = vec![[0; size_of::<u64>()]; pages.len()];
    map.read_exact_at(entries.as_flattened_mut(), (pages.start * size_of::<u64>()) as u64).ok()?;
    Some(entries.iter().any(|&entry| u64::from_ne_bytes(entry) & PRESENT_OR_SWAPPED != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_written_byte_among_untouched_pages_is_read_and_zeroed() {
        let mut memory = vec![0u8; 64 * PIECE];
        let (start, at) = (memory.as_mut_ptr().expose_provenance(), 33 * PIECE - 1);
        memory[at] = 7;
        let (mut chunk, mapping) = (vec![1; PIECE], MappingKind::of(start, memory.len()));
        assert_eq!(mapping == MappingKind::PrivateAnonymous, cfg!(target_os = "linux"));
        // SAFETY: each range lies within `memory`.
        unsafe {
            read(start + 8 * PIECE, &mut chunk, mapping);
            assert!(chunk.iter().all(|&byte| byte == 0));
            read(start + 32 * PIECE, &mut chunk, mapping);
            assert_eq!(chunk.last(), Some(&7));
            zero(start, memory.len(), mapping);
        }
        assert_eq!(std::hint::black_box(&memory)[at], 0);
    }

    #[test]
    fn the_untouched_pages_of_a_mapped_file_are_read() {
        let program = File::open(std::env::current_exe().unwrap()).unwrap();
        let (mut chunk, mut expected) = (vec![0; PIECE], vec![0; PIECE]);
        program.read_exact_at(&mut expected, 0).unwrap();
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&program);
        // SAFETY: the mapping is new, and the file is at least as large.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), PIECE, libc::PROT_READ, libc::MAP_PRIVATE, descriptor, 0);
            let start = start.expose_provenance();
            read(start, &mut chunk, MappingKind::of(start, PIECE));
        }
        assert!(chunk == expected);
    }
}

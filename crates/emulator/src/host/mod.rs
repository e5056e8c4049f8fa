//! The program's side: its memory, its faults and its stacks. Nearly all of the emulator's unsafe code is here and in `api`.

#![allow(unsafe_code)]

pub(crate) mod faults;
pub(crate) mod guards;
pub(crate) mod heap;
mod instruction;
pub(crate) mod mapping;
mod python;
pub(crate) mod stack;
mod symbols;
pub(crate) mod threads;

use std::arch::asm;

/// The size of the host's pages.
const PAGE: u64 = 4096;

/// Prints through the C library, so that a kernel's output keeps its place among the program's.
pub(crate) fn print(text: &str) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the text has this many bytes, and the C library defines the stream.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

/// Programs that Intel's compiler has optimised flush denormals to zero, and the interpreter's threads would inherit that.
pub(crate) fn with_ieee_arithmetic<T>(compute: impl FnOnce() -> T) -> T {
    const DEFAULT_MXCSR: u32 = 0x1f80;

    let mut saved = 0u32;
    // SAFETY: this sets the state that Rust assumes, and both operands are valid.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut saved, in(reg) &DEFAULT_MXCSR, options(nostack)) };
    let result = compute();
    // SAFETY: this restores the state that the thread had, and what follows computes with no floats.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const saved, options(nostack)) };
    result
}

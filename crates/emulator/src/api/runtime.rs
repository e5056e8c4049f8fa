//! The functions of the SYCL runtime that are intercepted, because they do not always reach the driver.
//!
//! If `sycl::free` is given memory that is not allocated, the runtime throws. And once the last command of an
//! out-of-order queue is known to be complete, the first Level Zero adapter skips `queue::wait`, although earlier
//! commands may not be.
//!
//! No frame here may have anything to drop while it calls the runtime. The wheel links an unwinder of its own, which
//! crashes on the program's exceptions.

use super::commands::stream_of;
use crate::driver::enter;
use crate::handles::Handle;
use crate::host::stack::Stack;
use crate::streams::WaitTarget;
use imgtool_device::emulator::{ADAPTER_VARIABLE, DEVICE_SELECTOR};
use imgtool_interpreter::GlobalMemory;
use std::ffi::CStr;

/// It takes the address, a context or a queue, and a source location.
type Free = extern "C-unwind" fn(u64, usize, usize);
/// It takes a queue and a source location.
type Wait = extern "C-unwind" fn(usize, usize);
/// `queue::getNative`, which gives the queue's immediate command list, and says whether it has one.
type GetNative = extern "C-unwind" fn(usize, &mut i32) -> Handle;

const GET_NATIVE: &CStr = c"_ZNK4sycl3_V15queue9getNativeERi";

/// The check comes first, since an exception that nothing catches ends the process at once.
fn free(symbol: &CStr, address: u64, owner: usize, location: usize) {
    if let Some(original) = check_and_find(symbol, address) {
        // SAFETY: this is the function that the caller meant to call, and its mangled name gives its signature.
        unsafe { std::mem::transmute::<usize, Free>(original)(address, owner, location) };
    }
}

/// Returns the address of the runtime's own function.
#[inline(never)]
fn check_and_find(symbol: &CStr, address: u64) -> Option<usize> {
    let stack = Stack::capture();
    let must_be_ours = || GlobalMemory::is_reserved(address) || has_only_our_device();
    if address != 0 && must_be_ours() {
        enter(|driver| {
            // The driver hears of any address in a live allocation.
            if driver.allocations.at(address).is_none() {
                driver.check_free(address, 0, &stack);
            }
            Ok(())
        });
    }
    Stack::end_call();
    stack.runtime_function(symbol)
}

/// A program may have chosen other devices for itself.
fn has_only_our_device() -> bool {
    let (variable, only_ours) = DEVICE_SELECTOR;
    std::env::var_os(variable).is_some_and(|value| value == only_ours)
}

/// Completes the queue's commands, as SYCL promises the program.
fn wait(symbol: &CStr, queue: usize, location: usize) {
    let (original, get_native) = find_wait(symbol);
    let Some(original) = original else { return };
    // SAFETY: this is the function that the caller meant to call, and its mangled name gives its signature.
    unsafe { std::mem::transmute::<usize, Wait>(original)(queue, location) };
    let Some(get_native) = get_native else { return };
    let mut is_list = 0;
    // SAFETY: likewise, and the queue is alive, since the program has just waited for it.
    let list = unsafe { std::mem::transmute::<usize, GetNative>(get_native)(queue, &mut is_list) };
    if is_list == 0 {
        return;
    }
    enter(|driver| {
        let stream = stream_of(driver, list)?;
        driver.synchronize(WaitTarget::Stream(stream), false)
    });
}

/// Returns the address of the runtime's own function, and that of [`GET_NATIVE`] if the adapter may skip the wait.
#[inline(never)]
fn find_wait(symbol: &CStr) -> (Option<usize>, Option<usize>) {
    let stack = Stack::capture();
    Stack::end_call();
    let may_skip = has_only_our_device() && std::env::var_os(ADAPTER_VARIABLE).is_some_and(|value| value == "0");
    (stack.runtime_function(symbol), may_skip.then(|| stack.runtime_function(GET_NATIVE)).flatten())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn _ZN4sycl3_V15queue10wait_proxyERKNS0_6detail13code_locationE(queue: usize, location: usize) {
    wait(c"_ZN4sycl3_V15queue10wait_proxyERKNS0_6detail13code_locationE", queue, location);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn _ZN4sycl3_V15queue20wait_and_throw_proxyERKNS0_6detail13code_locationE(
    queue: usize,
    location: usize,
) {
    wait(c"_ZN4sycl3_V15queue20wait_and_throw_proxyERKNS0_6detail13code_locationE", queue, location);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn _ZN4sycl3_V14freeEPvRKNS0_5queueERKNS0_6detail13code_locationE(
    address: u64,
    queue: usize,
    location: usize,
) {
    free(c"_ZN4sycl3_V14freeEPvRKNS0_5queueERKNS0_6detail13code_locationE", address, queue, location);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn _ZN4sycl3_V14freeEPvRKNS0_7contextERKNS0_6detail13code_locationE(
    address: u64,
    context: usize,
    location: usize,
) {
    free(c"_ZN4sycl3_V14freeEPvRKNS0_7contextERKNS0_6detail13code_locationE", address, context, location);
}

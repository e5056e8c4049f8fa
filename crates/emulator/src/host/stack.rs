//! Captures the stack of the program's thread. Its source lines are only looked up for a finding.

use super::python;
use super::symbols::{AddressInfo, find_in_library, look_up, source_frames, sycl_runtimes};
use imgtool_device::Frame;
use std::cell::Cell;
use std::ffi::CStr;
use std::sync::Arc;

const MAX_FRAMES: usize = 48;

#[derive(Hash)]
pub(crate) struct Stack {
    /// The return address of each frame, the innermost first.
    addresses: Box<[usize]>,
    python: Vec<Frame>,
}

thread_local! {
    /// The stack of this thread's call of the driver, if one is in progress and has captured it.
    static CURRENT: Cell<*const Stack> = const { Cell::new(std::ptr::null()) };
}

fn return_addresses() -> Vec<usize> {
    let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
    // SAFETY: the array has this many elements.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as libc::c_int) };
    frames[..count as usize].iter().map(|frame| frame.addr()).collect()
}

fn own_code() -> Arc<AddressInfo> {
    look_up(own_code as *const () as usize)
}

fn is_runtime(code: &AddressInfo) -> bool {
    code.is_in_library(&["libsycl", "libur_"])
}

impl Stack {
    /// Must be called before the driver is locked, since Python may run a destructor that calls the driver.
    pub(crate) fn capture() -> Arc<Stack> {
        let stack = Arc::new(Stack { addresses: return_addresses().into(), python: python::frames_with_gil() });
        CURRENT.set(Arc::as_ptr(&stack));
        stack
    }

    /// The stack of the code that a signal has interrupted at this instruction.
    pub(super) fn at_fault(instruction: u64) -> Arc<Stack> {
        let callers = return_addresses().into_iter().skip_while(|&address| address as u64 != instruction).skip(1);
        // One is subtracted from each address later, to get from a return address to its call.
        let addresses = [instruction as usize + 1].into_iter().chain(callers).collect();
        Arc::new(Stack { addresses, python: python::dumped_frames() })
    }

    /// Marks the end of this thread's call of the driver.
    pub(crate) fn end_call() {
        CURRENT.set(std::ptr::null());
    }

    /// The address of a function of the SYCL runtime, as our caller would find it if this library were not preloaded.
    pub(crate) fn runtime_function(&self, name: &CStr) -> Option<usize> {
        let (runtimes, ours) = (sycl_runtimes(), own_code());
        let mut callers =
            self.addresses.iter().map(|&address| look_up(address - 1)).filter(|code| code.file != ours.file);
        let callers_own =
            callers.next().filter(|_| runtimes.len() > 1).and_then(|code| find_in_library(&code.file, name));
        callers_own.or_else(|| runtimes.iter().find_map(|runtime| find_in_library(runtime, name)))
    }

    /// Whether it is in `async_free`, which frees once the queue's earlier commands are complete.
    pub(crate) fn is_in_async_free(&self) -> bool {
        self.addresses.iter().any(|&address| look_up(address - 1).symbol == "urEnqueueUSMFreeExp")
    }

    pub(crate) fn is_in_runtime(&self) -> bool {
        self.addresses.iter().any(|&address| is_runtime(&look_up(address - 1)))
    }

    /// Whether the SYCL runtime has made an allocation for itself, and not for a call of `malloc_device` or the like.
    pub(crate) fn is_runtimes_own(&self) -> bool {
        let symbols =
            Vec::from_iter(self.addresses.iter().map(|&address| look_up(address - 1)).filter(|code| is_runtime(code)));
        // `malloc_host` itself may leave no frame, so the test is that none of SYCL's other functions has one.
        let is_usm = symbols.iter().any(|code| code.symbol.starts_with("urUSM"));
        let has_other_purpose =
            symbols.iter().any(|code| code.symbol.starts_with("_ZN") && !code.symbol.to_lowercase().contains("alloc"));
        !symbols.is_empty() && (!is_usm || has_other_purpose)
    }

    /// The innermost comes first. A script's frames take the place of those of Python itself.
    pub(crate) fn frames(&self) -> Vec<Frame> {
        let ours = own_code();
        let interpreter = python::code_address().map(look_up);
        let mut frames = Vec::new();
        // The call is the instruction before a return address.
        for call in self.addresses.iter().map(|address| address - 1) {
            let code = look_up(call);
            let is_in_python = interpreter.as_ref().is_some_and(|python| python.file == code.file);
            if is_in_python || frames.last().is_some_and(|frame: &Frame| frame.function.as_deref() == Some("main")) {
                break;
            }
            if code.file != ours.file {
                frames.extend(source_frames(call));
            }
        }
        // The frames of a script that has released the GIL are too slow to get for every call.
        let is_current = self.python.is_empty() && std::ptr::eq(self, CURRENT.get());
        frames.extend(if is_current { python::dumped_frames() } else { self.python.clone() });
        frames
    }
}

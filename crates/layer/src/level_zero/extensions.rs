//! The functions that a program gets from `zeDriverGetExtensionFunctionAddress`, whose calls pass the loader by.
//!
//! For each that gives a list a command, or starts or ends a capture, the program gets a trampoline instead. That runs
//! outside any callback, so a call of the loader from there would be traced.

use super::attach::{Tracer, loader_function};
use super::kernels::KERNELS;
use super::lists::LISTS;
use super::pending::Pending;
use super::queues::QUEUES;
use super::{graphs, launch, lists, submit};
use crate::foreign::{self, text};
use crate::handles::{Handle, Handles};
use imgtool_level_zero_sys::*;
use std::ffi::{c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// Any of these functions. They take only integers, pointers and small structs of those, and at most twelve words of
/// them. In C's calling conventions, further words do no harm to a function that takes fewer.
type Function =
    unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> ze_result_t;
type Word = usize;

/// `zel_handle_type_t`
const COMMAND_LIST: u32 = 4;
const KERNEL: u32 = 11;

const NOT_TRACED: &str = "it is given to the device through an extension function of the driver";

macro_rules! trampolines {
    ($($slot:literal)*) => { [$(trampoline::<$slot>),*] };
}

const SLOTS: usize = 48;
const TRAMPOLINES: [Function; SLOTS] = trampolines!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
    24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47
);

/// What each trampoline stands for.
static FOLLOWED: [OnceLock<Extension>; SLOTS] = [const { OnceLock::new() }; SLOTS];
static HAS_RUN_OUT: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
struct Extension {
    address: usize,
    effect: Effect,
}

/// What a function does to the list that is its first argument.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Command,
    /// The kernel is its second argument.
    Launch,
    /// It runs ordinary lists. Their number is its second argument, and they are its third.
    Submission,
    BeginCapture,
    EndCapture,
}

impl Effect {
    /// From a name such as `zexCommandListAppendWriteToMemory`.
    fn of(name: &str) -> Option<Effect> {
        let (_, action) = name.split_once("CommandList")?;
        if action.starts_with("Append") {
            Some(if action.contains("LaunchKernel") { Effect::Launch } else { Effect::Command })
        } else if action.starts_with("ImmediateAppendCommandLists") {
            Some(Effect::Submission)
        } else if action.starts_with("BeginGraphCapture") || action.starts_with("BeginCaptureIntoGraph") {
            Some(Effect::BeginCapture)
        } else {
            action.starts_with("EndGraphCapture").then_some(Effect::EndCapture)
        }
    }
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("DriverGetExtensionFunctionAddress", looked_up);
}

pub(super) fn check_all_followed() -> Result<(), String> {
    if HAS_RUN_OUT.load(Ordering::Relaxed) {
        return Err(format!("the program uses more than {SLOTS} extension functions that append commands"));
    }
    Ok(())
}

/// The arguments of `zeDriverGetExtensionFunctionAddress`.
#[repr(C)]
struct LookUp {
    driver: *const Handle,
    name: *const *const c_char,
    address: *const *mut *mut c_void,
}

unsafe extern "C" fn looked_up(call: &LookUp, result: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    // SAFETY: the tracing layer points to the call's arguments, and the driver has filled the last.
    let (name, address) = unsafe { (text(*call.name), &mut **call.address) };
    let Some(effect) = Effect::of(&name).filter(|_| !address.is_null()) else { return };
    let extension = Extension { address: address.expose_provenance(), effect };
    match FOLLOWED.iter().position(|slot| *slot.get_or_init(|| extension) == extension) {
        Some(slot) => *address = TRAMPOLINES[slot] as *mut c_void,
        None => HAS_RUN_OUT.store(true, Ordering::Relaxed),
    }
}

#[rustfmt::skip]
unsafe extern "C" fn trampoline<const SLOT: usize>(
    a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word, k: Word, l: Word,
) -> ze_result_t {
    let Some(&Extension { address, effect }) = FOLLOWED[SLOT].get() else { return ZE_RESULT_ERROR_UNINITIALIZED };
    // SAFETY: the driver has handed out this function, and these are the words that the program has passed to it.
    unsafe {
        let function = std::mem::transmute::<*const c_void, Function>(std::ptr::with_exposed_provenance(address));
        follow(effect, [a, b, c], &|[a, b, c]| function(a, b, c, d, e, f, g, h, i, j, k, l))
    }
}

/// Does around `call` what the callbacks do for the loader's functions. It may change the first three `arguments`.
unsafe fn follow(effect: Effect, arguments: [Word; 3], call: &dyn Fn([Word; 3]) -> ze_result_t) -> ze_result_t {
    let [given, mut second, mut third] = arguments;
    let known = loaders_handle(&QUEUES, COMMAND_LIST, given).or_else(|| loaders_handle(&LISTS, COMMAND_LIST, given));
    let Some(list) = known else { return call(arguments) };
    let mut piece = list;
    let pending = match effect {
        Effect::Command => lists::route(&mut piece, &[]),
        Effect::Launch => {
            if let Some(kernel) = loaders_handle(&KERNELS, KERNEL, second) {
                launch::note_unrecordable(list, kernel, NOT_TRACED);
            }
            lists::route(&mut piece, &[])
        }
        Effect::Submission => {
            // SAFETY: the program passes that many lists. The number has 32 bits, and the rest of its word is undefined.
            let own = unsafe { foreign::list(std::ptr::with_exposed_provenance(third), second as u32 as usize) };
            let pieces = all_pieces(own);
            (second, third) = (pieces.len(), pieces.as_ptr().expose_provenance());
            Some(Pending::passing(pieces))
        }
        Effect::BeginCapture => graphs::begin(list),
        Effect::EndCapture => None,
    };
    let result = call([if piece == list { given } else { drivers_handle(COMMAND_LIST, piece) }, second, third]);
    if let Some(pending) = pending {
        pending.finish(result);
    }
    if effect == Effect::EndCapture && result == ZE_RESULT_SUCCESS {
        graphs::end(list);
    }
    result
}

/// The pieces of ordinary lists that are about to run. Both are the driver's handles.
fn all_pieces(own_lists: &[Handle]) -> Vec<Handle> {
    let mut all = Vec::new();
    for &own in own_lists {
        match loaders_handle(&LISTS, COMMAND_LIST, own) {
            Some(list) => {
                let pieces = submit::unrecordable_pieces(list, NOT_TRACED);
                all.extend(pieces.into_iter().map(|piece| drivers_handle(COMMAND_LIST, piece)));
            }
            None => all.push(own),
        }
    }
    all
}

/// With several drivers, the loader wraps their handles, and a program unwraps one for an extension function.
fn drivers_handle(kind: u32, handle: Handle) -> Handle {
    type Translate = Option<unsafe extern "C" fn(u32, Handle, *mut Handle) -> ze_result_t>;

    let mut unwrapped = handle;
    // SAFETY: the loader gives the function this type, and the handle is of a live object of that kind.
    unsafe {
        let translate: Translate = std::mem::transmute(loader_function("zelLoaderTranslateHandleInternal"));
        if let Some(translate) = translate {
            translate(kind, handle, &mut unwrapped);
        }
    }
    unwrapped
}

/// The object that the driver knows by this handle.
fn loaders_handle<T>(objects: &Handles<T>, kind: u32, unwrapped: Handle) -> Option<Handle> {
    let mut found = objects.with(unwrapped, |_| unwrapped);
    if found.is_none() {
        objects.visit(|handle, _| {
            if drivers_handle(kind, handle) == unwrapped {
                found = Some(handle);
            }
        });
    }
    found
}

//! Becoming a tracer, at the moment when a program starts Level Zero.
//!
//! The loader has no variable that names a layer, so this library is preloaded. To start the loader from there would
//! start a GPU driver in every process, before the program has set its environment. So it waits until the loader
//! reads the variable that turns its tracing layer on.

use super::api::{LOADER, Library};
use super::tracer::Tracer;
use super::{
    commands, events, extensions, graphs, kernels, launch, lists, memory, modules, queues, submit, virtual_memory,
};
use crate::{exchange, foreign, panics};
use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::ptr::{null, null_mut};

const LOADER_NAME: &CStr = c"libze_loader.so.1";
const TRACING_LAYER_NAME: &str = "libze_tracing_layer.so.1";

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// Replaces the C library's `getenv`. Allocators call it as they start, so it cannot use `dlsym` to find the real one.
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    // SAFETY: the caller of `getenv` passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    if name == imgtool_wire::TRACING_VARIABLE.as_bytes() {
        panics::contain(attach_once);
    }
    // SAFETY: the environment is null, or a list of strings that ends in a null.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            if let Some([b'=', ..]) = CStr::from_ptr(*entry).to_bytes().strip_prefix(name) {
                return (*entry).add(name.len() + 1);
            }
            entry = entry.add(1);
        }
    }
    null()
}

fn attach_once() -> Option<()> {
    // SAFETY: this only finds a library that is loaded already.
    let loader = unsafe { Library::open(LOADER_NAME, libc::RTLD_NOLOAD) }?;
    // This fails from the second time on. The tracing layer reads the variable too, while it is being loaded.
    LOADER.set(loader).ok()?;
    // SAFETY: this is the tracing layer.
    unsafe { Tracer::start(tracing_layer(LOADER.get()?)?, intercept) }?;
    exchange::announce(imgtool_wire::Driver::LevelZero);
    Some(())
}

/// Loads the tracing layer beside the loader, or else any. The loader then gets the same, since it asks by that name.
fn tracing_layer(loader: &Library) -> Option<Library> {
    let mut info = libc::Dl_info { dli_fname: null(), dli_fbase: null_mut(), dli_sname: null(), dli_saddr: null_mut() };
    // SAFETY: the function is used only as an address, and `dladdr` leaves the name null or sets it to a C string.
    let loader_path = unsafe {
        libc::dladdr(loader.function("zeInit").unwrap_or(null()), &mut info);
        foreign::text(info.dli_fname)
    };
    let beside = Path::new(&loader_path).with_file_name(TRACING_LAYER_NAME);
    // SAFETY: the loader is about to load the tracing layer itself.
    let open = |path: &str| unsafe { Library::open(&CString::new(path).ok()?, 0) };
    open(&beside.to_string_lossy()).or_else(|| open(TRACING_LAYER_NAME))
}

fn intercept(tracer: &Tracer) {
    commands::intercept(tracer);
    events::intercept(tracer);
    extensions::intercept(tracer);
    graphs::intercept(tracer);
    kernels::intercept(tracer);
    launch::intercept(tracer);
    lists::intercept(tracer);
    memory::intercept(tracer);
    modules::intercept(tracer);
    queues::intercept(tracer);
    submit::intercept(tracer);
    virtual_memory::intercept(tracer);
}

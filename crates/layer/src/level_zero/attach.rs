//! Becoming a tracer, at the moment when a program starts Level Zero.
//!
//! The loader has no variable that names a layer, so this library is preloaded. To start the loader from there would
//! start a GPU driver in every process, before the program has set its environment. So it waits until the loader
//! reads the variable that turns its tracing layer on.

use crate::foreign;
use crate::handles::{Handle, NULL};
use imgtool_level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

const LOADER: &CStr = c"libze_loader.so.1";
const TRACING_LAYER: &str = "libze_tracing_layer.so.1";
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const VERSION_1_0: u32 = 1 << 16;

/// The C library's `Dl_info`.
#[repr(C)]
struct DlInfo {
    file: *const c_char,
    rest: [usize; 3],
}

unsafe extern "C" {
    static environ: *const *const c_char;
    fn dlopen(name: *const c_char, flags: c_int) -> Handle;
    fn dlsym(library: Handle, name: *const c_char) -> *mut c_void;
    fn dladdr(address: *const c_void, to: *mut DlInfo) -> c_int;
}

static LOADED: OnceLock<Handle> = OnceLock::new();

/// Stands in for the C library's. Allocators call it as they start, so it looks the variable up by itself.
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    if name == imgtool_wire::TRACING_VARIABLE.as_bytes() {
        attach_once();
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

fn attach_once() {
    // The tracing layer reads the variable too, while it is being loaded.
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

    let loader = unsafe { dlopen(LOADER.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) };
    if loader == NULL || HAS_BEGUN.swap(true, Ordering::Relaxed) {
        return;
    }
    LOADED.get_or_init(|| loader);
    if tracing_layer().and_then(start_tracer).is_some() {
        crate::exchange::announce(imgtool_wire::Driver::LevelZero);
    }
}

/// A function of the loader, or null.
pub(super) fn loader_function(name: &str) -> *mut c_void {
    LOADED.get().map_or(null_mut(), |&loader| symbol(loader, name))
}

fn symbol(library: Handle, name: &str) -> *mut c_void {
    unsafe { dlsym(library, CString::new(name).unwrap_or_default().as_ptr()) }
}

/// Loads the one beside the loader, or else any. The loader then gets the same, since it asks by that name.
fn tracing_layer() -> Option<Handle> {
    let mut loader = DlInfo { file: null(), rest: [0; 3] };
    unsafe { dladdr(loader_function("zeInit"), &mut loader) };
    let beside = Path::new(&unsafe { foreign::text(loader.file) }).with_file_name(TRACING_LAYER);
    for path in [&*beside.to_string_lossy(), TRACING_LAYER] {
        let library = unsafe { dlopen(CString::new(path).ok()?.as_ptr(), RTLD_LAZY) };
        if library != NULL {
            return Some(library);
        }
    }
    None
}

/// `zel_tracer_dditable_t`
#[repr(C)]
#[derive(Default)]
struct TracerFunctions {
    create: Option<unsafe extern "C" fn(*const TracerDescription, *mut Handle) -> ze_result_t>,
    unused: [usize; 3],
    set_enabled: Option<unsafe extern "C" fn(Handle, bool) -> ze_result_t>,
}

/// `zel_tracer_desc_t`
#[repr(C)]
struct TracerDescription {
    stype: u32,
    next: *const c_void,
    user_data: *const c_void,
}

fn start_tracer(layer: Handle) -> Option<()> {
    type GetFunctions = Option<unsafe extern "C" fn(u32, *mut TracerFunctions) -> ze_result_t>;
    const TRACER_DESC: u32 = 1;

    let mut functions = TracerFunctions::default();
    let mut tracer = Tracer { layer, handle: NULL };
    // The layer refuses a null here.
    let wanted = TracerDescription { stype: TRACER_DESC, next: null(), user_data: LOADER.as_ptr().cast() };
    // SAFETY: the tracing layer gives each function this type.
    unsafe {
        let get: GetFunctions = std::mem::transmute(symbol(layer, "zelGetTracerApiProcAddrTable"));
        get?(VERSION_1_0, &mut functions);
        (functions.create?(&wanted, &mut tracer.handle) == ZE_RESULT_SUCCESS).then_some(())?;
        super::intercept(&tracer);
        (functions.set_enabled?(tracer.handle, true) == ZE_RESULT_SUCCESS).then_some(())
    }
}

/// It is given the call's arguments, its result, nothing of use, and a place that lasts from before the call to after.
pub(super) type Callback<Arguments> = unsafe extern "C" fn(&Arguments, ze_result_t, *mut c_void, &mut *mut c_void);

pub(super) struct Tracer {
    layer: Handle,
    handle: Handle,
}

impl Tracer {
    /// `function` is a name without its `ze`. One that this loader lacks cannot be called either.
    pub(super) fn before<Arguments>(&self, function: &str, callback: Callback<Arguments>) {
        self.register(function, 0, callback);
    }

    pub(super) fn after<Arguments>(&self, function: &str, callback: Callback<Arguments>) {
        self.register(function, 1, callback);
    }

    fn register<Arguments>(&self, function: &str, moment: u32, callback: Callback<Arguments>) {
        let address = symbol(self.layer, &format!("zelTracer{function}RegisterCallback"));
        // SAFETY: the tracing layer gives each of these functions this type.
        unsafe {
            let register: Option<unsafe extern "C" fn(Handle, u32, Callback<Arguments>) -> ze_result_t> =
                std::mem::transmute(address);
            if let Some(register) = register {
                register(self.handle, moment, callback);
            }
        }
    }
}

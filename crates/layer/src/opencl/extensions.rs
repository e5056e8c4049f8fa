//! The functions that a program looks up by name, and then calls past every layer unless it is given a wrapper.

use super::api::{self, ErrorCode, Opaque, SUCCESS, Table};
use super::{CAPTURE_LOCK, commands, kernels, memory, programs, queues, usm};
use crate::exchange;
use crate::handles::Handle;
use crate::interest::Interest;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

type SetConstant = unsafe extern "C" fn(Handle, u32, usize, *const u8) -> ErrorCode;
type CreateBuffer = unsafe extern "C" fn(Handle, Opaque, u64, usize, Opaque, *mut ErrorCode) -> Handle;
type CreateWithIl = unsafe extern "C" fn(Handle, *const u8, usize, *mut ErrorCode) -> Handle;
type CreateQueue = unsafe extern "C" fn(Handle, Handle, Opaque, *mut ErrorCode) -> Handle;
type LaunchGroups = unsafe extern "C" fn(Handle, Handle, u32, Opaque, Opaque, Opaque, u32, Opaque, Opaque) -> ErrorCode;
type AddToGraph = unsafe extern "C" fn(
    Handle,
    Handle,
    Opaque,
    Handle,
    u32,
    Opaque,
    Opaque,
    Opaque,
    u32,
    Opaque,
    Opaque,
    Opaque,
) -> ErrorCode;

/// A C function cannot capture its platform, so there is a set of wrappers for each of the first few.
const WRAPPERS: [fn(&str) -> Option<Opaque>; 8] =
    [wrapper::<0>, wrapper::<1>, wrapper::<2>, wrapper::<3>, wrapper::<4>, wrapper::<5>, wrapper::<6>, wrapper::<7>];

static PLATFORMS: [OnceLock<Platform>; WRAPPERS.len()] = [const { OnceLock::new() }; WRAPPERS.len()];

/// A platform's own functions.
pub(super) struct Platform {
    handle: Handle,
    pub usm: Option<usm::Functions>,
    set_constant: Option<SetConstant>,
    create_buffer: Option<CreateBuffer>,
    add_to_graph: Option<AddToGraph>,
}

impl Platform {
    fn new(handle: Handle) -> Platform {
        // SAFETY: the extensions give each name this type.
        unsafe {
            Platform {
                handle,
                usm: usm::Functions::of(handle),
                set_constant: find(handle, c"clSetProgramSpecializationConstant"),
                create_buffer: find(handle, c"clCreateBufferWithPropertiesINTEL"),
                add_to_graph: find(handle, c"clCommandNDRangeKernelKHR"),
            }
        }
    }

    /// The number that a platform has, or else the next free one.
    fn number_of(handle: Handle) -> Option<usize> {
        PLATFORMS.iter().position(|slot| slot.get_or_init(|| Platform::new(handle)).handle == handle)
    }

    pub(super) fn numbered(number: usize) -> &'static Platform {
        PLATFORMS[number].wait()
    }

    /// Its own function of this name.
    ///
    /// # Safety
    /// `F` must be the type of that function.
    pub(super) unsafe fn find<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { find(self.handle, name) }
    }
}

/// A platform's own function of this name.
///
/// # Safety
/// `F` must be the type of that function.
pub(super) unsafe fn find<F: Copy>(platform: Handle, name: &CStr) -> Option<F> {
    let address = unsafe { api::GetExtensionFunctionAddressForPlatform.next()(platform, name.as_ptr()) };
    if address.is_null() { None } else { Some(unsafe { std::mem::transmute_copy(&address) }) }
}

pub(super) fn intercept(table: &mut Table) {
    table.set(api::GetExtensionFunctionAddressForPlatform, look_up);
    table.set(api::GetExtensionFunctionAddress, look_up_on_any_platform);
}

unsafe extern "C" fn look_up_on_any_platform(name: *const c_char) -> Opaque {
    let (mut platforms, mut count) = ([crate::handles::NULL; WRAPPERS.len()], 0);
    // SAFETY: the name is the program's, and the list has room for as many as the loader is told.
    unsafe {
        let real = api::GetExtensionFunctionAddress.next()(name);
        if real.is_null() {
            return real;
        }
        api::GetPlatformIDs.next()(platforms.len() as u32, platforms.as_mut_ptr(), &mut count);
        let is_owner = |&platform: &Handle| api::GetExtensionFunctionAddressForPlatform.next()(platform, name) == real;
        platforms.into_iter().take(count as usize).find(is_owner).map_or(real, |platform| look_up(platform, name))
    }
}

unsafe extern "C" fn look_up(platform: Handle, name: *const c_char) -> Opaque {
    let real = unsafe { api::GetExtensionFunctionAddressForPlatform.next()(platform, name) };
    if real.is_null() {
        return real;
    }
    let Some(number) = Platform::number_of(platform) else { return real };
    WRAPPERS[number](&unsafe { api::text(name) }).unwrap_or(real)
}

fn wrapper<const P: usize>(name: &str) -> Option<Opaque> {
    match name {
        "clSetProgramSpecializationConstant" => Some(set_constant::<P> as SetConstant as Opaque),
        "clCreateBufferWithPropertiesINTEL" => Some(create_buffer::<P> as CreateBuffer as Opaque),
        "clCreateProgramWithILKHR" => Some(programs::create_with_il as CreateWithIl as Opaque),
        "clCommandNDRangeKernelKHR" => Some(add_to_graph::<P> as AddToGraph as Opaque),
        "clCreateCommandQueueWithPropertiesKHR" => Some(create_queue::<P> as CreateQueue as Opaque),
        "clEnqueueNDCountKernelINTEL" => Some(launch_groups::<P> as LaunchGroups as Opaque),
        _ => usm::wrapper::<P>(name).or_else(|| commands::wrapper::<P>(name)),
    }
}

unsafe extern "C" fn set_constant<const P: usize>(
    program: Handle,
    id: u32,
    size: usize,
    value: *const u8,
) -> ErrorCode {
    let Some(real) = Platform::numbered(P).set_constant else { return api::INVALID_VALUE };
    let code = unsafe { real(program, id, size, value) };
    if code == SUCCESS {
        programs::note_constant(program, id, unsafe { api::list(value, size) });
    }
    code
}

unsafe extern "C" fn create_buffer<const P: usize>(
    context: Handle,
    properties: Opaque,
    flags: u64,
    size: usize,
    host: Opaque,
    code: *mut ErrorCode,
) -> Handle {
    let Some(real) = Platform::numbered(P).create_buffer else { return crate::handles::NULL };
    memory::note_buffer(unsafe { real(context, properties, flags, size, host, code) })
}

unsafe extern "C" fn create_queue<const P: usize>(
    context: Handle,
    device: Handle,
    properties: Opaque,
    code: *mut ErrorCode,
) -> Handle {
    // SAFETY: the extension gives this name this type, and the arguments are the program's own.
    unsafe {
        let real = Platform::numbered(P).find::<CreateQueue>(c"clCreateCommandQueueWithPropertiesKHR");
        real.map_or(crate::handles::NULL, |real| queues::note(real(context, device, properties, code)))
    }
}

unsafe extern "C" fn launch_groups<const P: usize>(
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: Opaque,
    groups: Opaque,
    local: Opaque,
    count: u32,
    waits: Opaque,
    event: Opaque,
) -> ErrorCode {
    report_missed(kernel, "it is launched by clEnqueueNDCountKernelINTEL, which imgtool does not follow");
    let _shared = CAPTURE_LOCK.lock_shared();
    // SAFETY: the extension gives this name this type, and the arguments are the program's own.
    unsafe {
        let Some(real) = Platform::numbered(P).find::<LaunchGroups>(c"clEnqueueNDCountKernelINTEL") else {
            return api::INVALID_VALUE;
        };
        real(queue, kernel, dimensions, offset, groups, local, count, waits, event)
    }
}

fn report_missed(kernel: Handle, reason: &str) {
    let interest = Interest::of(&kernels::name(kernel));
    if interest.is_wanted() {
        exchange::report_missed(&interest.kernel, reason);
    }
}

unsafe extern "C" fn add_to_graph<const P: usize>(
    graph: Handle,
    queue: Handle,
    properties: Opaque,
    kernel: Handle,
    dimensions: u32,
    offset: Opaque,
    global: Opaque,
    local: Opaque,
    count: u32,
    waits: Opaque,
    point: Opaque,
    command: Opaque,
) -> ErrorCode {
    let Some(real) = Platform::numbered(P).add_to_graph else { return api::INVALID_VALUE };
    report_missed(kernel, "it is part of a graph, whose launches the driver makes by itself");
    unsafe { real(graph, queue, properties, kernel, dimensions, offset, global, local, count, waits, point, command) }
}

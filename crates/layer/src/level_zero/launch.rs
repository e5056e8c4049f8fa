//! Appending a launch. On an immediate list it is counted and perhaps recorded now, and on another when that runs.

use super::api;
use super::attach::Tracer;
use super::commands;
use super::events::{self, CommandEvents};
use super::graphs;
use super::held::{self, Recording};
use super::kernels::{KERNELS, ZeKernel};
use super::lists;
use super::modules::ZeProgram;
use super::pending::Pending;
use super::queues::QUEUES;
use crate::foreign::list;
use crate::handles::Handle;
use crate::interest::Interest;
use crate::{exchange, journal};
use imgtool_level_zero_sys::*;
use imgtool_wire::{Argument, Parameter};
use std::ffi::c_void;
use std::time::Duration;

/// `ze_command_list_append_launch_kernel_param_cooperative_desc_t`, which is later than the headers.
#[repr(C)]
struct CooperativeDesc {
    base: ze_base_desc_t,
    is_cooperative: u8,
}

const COOPERATIVE_DESC: ze_structure_type_t = 0x20036;
const RANGE_ON_DEVICE: &str = "its range is in device memory";

/// Along x, y and z.
type Sizes = [u32; 3];

/// The arguments of a function that appends a launch. `Shape` are those that differ between the functions.
#[repr(C)]
struct Call<Shape> {
    list: *mut Handle,
    kernel: *const Handle,
    shape: Shape,
    events: CommandEvents,
}

#[repr(C)]
struct Plain {
    groups: *const *const Sizes,
}

#[repr(C)]
struct WithParameters {
    groups: *const *const Sizes,
    extensions: *const *const c_void,
}

#[repr(C)]
struct WithArguments {
    groups: *const Sizes,
    group: *const Sizes,
    arguments: *const Values,
    extensions: *const *const c_void,
}

/// The arguments of `zeCommandListAppendLaunchMultipleKernelsIndirect`.
#[repr(C)]
struct Multiple {
    list: *mut Handle,
    count: *const u32,
    kernels: *const *const Handle,
    counts_on_device: [*const c_void; 2],
    events: CommandEvents,
}

/// A pointer to each argument's value.
type Values = *const *const u8;

/// What a call says about a launch, beyond what its kernel object holds.
#[derive(Default)]
struct Given {
    groups: Option<Sizes>,
    group: Option<Sizes>,
    values: Option<Values>,
    is_cooperative: bool,
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.around("CommandListAppendLaunchKernel", plain);
    tracer.around("CommandListAppendLaunchCooperativeKernel", cooperative);
    tracer.around("CommandListAppendLaunchKernelIndirect", indirect);
    tracer.around("CommandListAppendLaunchMultipleKernelsIndirect", multiple);
    tracer.around("CommandListAppendLaunchKernelWithParameters", with_parameters);
    tracer.around("CommandListAppendLaunchKernelWithArguments", with_arguments);
}

unsafe extern "C" fn plain(call: &Call<Plain>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    unsafe { append(call, Given { groups: (*call.shape.groups).as_ref().copied(), ..Given::default() }, pending) };
}

unsafe extern "C" fn cooperative(call: &Call<Plain>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's arguments.
    unsafe {
        let groups = (*call.shape.groups).as_ref().copied();
        append(call, Given { groups, is_cooperative: true, ..Given::default() }, pending);
    }
}

unsafe extern "C" fn multiple(call: &Multiple, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    // SAFETY: the tracing layer points to the call's arguments, and there are that many kernels.
    unsafe {
        for &kernel in list(*call.kernels, *call.count as usize) {
            note_unrecordable(*call.list, kernel, RANGE_ON_DEVICE);
        }
        commands::append(call.list, &call.events.uses(), pending);
    }
}

unsafe extern "C" fn indirect(call: &Call<Plain>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    unsafe { append(call, Given::default(), pending) };
}

unsafe extern "C" fn with_parameters(
    call: &Call<WithParameters>,
    _: ze_result_t,
    _: *mut c_void,
    pending: &mut *mut c_void,
) {
    // SAFETY: the tracing layer points to the call's arguments.
    unsafe {
        let groups = (*call.shape.groups).as_ref().copied();
        let is_cooperative = asks_for_cooperation(*call.shape.extensions);
        append(call, Given { groups, is_cooperative, ..Given::default() }, pending);
    }
}

unsafe extern "C" fn with_arguments(
    call: &Call<WithArguments>,
    _: ze_result_t,
    _: *mut c_void,
    pending: &mut *mut c_void,
) {
    let WithArguments { groups, group, arguments, extensions } = call.shape;
    // SAFETY: the tracing layer points to the call's arguments.
    unsafe {
        let (groups, group, values) = (Some(*groups), Some(*group), Some(*arguments));
        append(call, Given { groups, group, values, is_cooperative: asks_for_cooperation(*extensions) }, pending);
    }
}

unsafe fn asks_for_cooperation(extensions: *const c_void) -> bool {
    // SAFETY: each of the program's structs is of the type that it states.
    unsafe {
        let found = api::extensions(extensions).find(|extension| extension.stype == COOPERATIVE_DESC);
        found.is_some_and(|base| (*std::ptr::from_ref(base).cast::<CooperativeDesc>()).is_cooperative != 0)
    }
}

/// Counts a launch that cannot be recorded when it runs, and names it if it was to be kept.
pub(super) fn note_unrecordable(list: Handle, kernel: Handle, reason: &str) {
    let Some(noted) = KERNELS.with(kernel, |kernel| Noted::of(kernel, &Given::default())) else { return };
    if QUEUES.with(list, |_| ()).is_none() {
        lists::add_unrecordable(list, noted, reason);
    } else {
        noted.count_as_missed(reason);
    }
}

unsafe fn append<Shape>(call: &Call<Shape>, given: Given, pending: &mut *mut c_void) {
    let (list, kernel) = unsafe { (&mut *call.list, *call.kernel) };
    let Some(noted) = KERNELS.with(kernel, |kernel| Noted::of(kernel, &given)) else {
        // SAFETY: these are the call's arguments.
        return unsafe { commands::append(list, &call.events.uses(), pending) };
    };
    let take_snapshot = || unsafe { Snapshot::take(kernel, &noted, &given) };

    let Some(queue) = QUEUES.with(*list, |queue| *queue) else {
        // Then the reason is never told, since no launch of it is counted as kept.
        let snapshot = if noted.interest.may_keep_more() { take_snapshot() } else { Err(String::new()) };
        if let Some(state) = unsafe { lists::add_launch(list, noted, snapshot, &call.events) } {
            state.keep_in(pending);
        }
        return;
    };
    let recording = noted.count().and_then(|timeout| {
        let begun = take_snapshot().and_then(|snapshot| {
            Recording::begin(&snapshot, queue, timeout, || {
                // SAFETY: these are the call's arguments.
                unsafe {
                    events::note(&events::waits_for(&call.events.waits));
                    call.events.waits.append_to(queue.handle);
                }
                Ok(())
            })
        });
        noted.or_missed(begun)
    });
    // SAFETY: these are the call's arguments.
    let (uses, signal) = unsafe { (call.events.uses(), call.events.signal()) };
    let Some(recording) = recording else {
        // SAFETY: this is the call's first argument.
        return unsafe { commands::append(list, &uses, pending) };
    };
    events::note(&[signal]);
    *list = recording.queue().handle;
    Pending::Recorded(Box::new(recording)).keep_in(pending);
}

/// What is known of every launch.
#[derive(Clone, Copy)]
pub(super) struct Noted {
    pub interest: &'static Interest,
    /// `None` if only the device knows them.
    groups: Option<Sizes>,
    group: Option<Sizes>,
    offset: Sizes,
    /// Whether the driver has not taken it into its list.
    pub is_refused: bool,
}

/// Sizes with x first.
pub(super) struct Range {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub offset: Vec<u64>,
}

impl Noted {
    fn of(kernel: &ZeKernel, given: &Given) -> Noted {
        let group = given.group.or(kernel.group);
        Noted { interest: kernel.interest, groups: given.groups, group, offset: kernel.offset, is_refused: false }
    }

    /// Level Zero always has three dimensions, so those at the end that hold one work-item are left out.
    fn range(&self) -> Result<Range, String> {
        let groups = self.groups.ok_or(RANGE_ON_DEVICE)?;
        let group = self.group.ok_or("it was given no work-group size")?;
        let global: Vec<u64> = (0..3).map(|axis| u64::from(groups[axis]) * u64::from(group[axis])).collect();
        let dimensions = (1..3).rfind(|&axis| global[axis] != 1 || self.offset[axis] != 0).unwrap_or(0) + 1;
        let used = |sizes: Sizes| sizes[..dimensions].iter().map(|&size| size.into()).collect();
        Ok(Range { global: global[..dimensions].to_vec(), local: used(group), offset: used(self.offset) })
    }

    /// Counts it as it is about to run. If it is to be kept, returns how long the device may be waited for.
    pub(super) fn count(&self) -> Option<Duration> {
        if self.is_refused {
            return None;
        }
        if let Some(journal) = journal::file() {
            let (global, local) = self.range().map_or((Vec::new(), None), |range| (range.global, Some(range.local)));
            self.interest.note_launch(journal, global, local);
        }
        // It may not run now, and so must not take the place of one that does.
        if let Err(reason) = graphs::check_no_capture() {
            if self.interest.may_keep_more() {
                exchange::report_missed(&self.interest.kernel, &reason);
            }
            return None;
        }
        self.interest.count_launch()
    }

    /// Counts it as it is about to run, and if it was to be kept, tells imgtool why it is not.
    pub(super) fn count_as_missed(&self, reason: &str) {
        if self.count().is_some() {
            exchange::report_missed(&self.interest.kernel, reason);
        }
    }

    /// Tells imgtool why a launch that was to be kept is not.
    pub(super) fn or_missed<T>(&self, begun: Result<Option<T>, String>) -> Option<T> {
        begun.unwrap_or_else(|reason| {
            exchange::report_missed(&self.interest.kernel, &reason);
            None
        })
    }
}

/// A launch as it was appended. The program may change or destroy the kernel object afterwards.
pub(super) struct Snapshot {
    pub kernel: &'static str,
    pub program: ZeProgram,
    pub range: Range,
    pub arguments: Vec<Argument>,
    pub sub_group_size: Option<u64>,
    pub is_cooperative: bool,
}

impl Snapshot {
    unsafe fn take(handle: Handle, noted: &Noted, given: &Given) -> Result<Snapshot, String> {
        let kernel = KERNELS.with(handle, |kernel| kernel.clone()).ok_or("its kernel object is gone")?;
        let mut snapshot = Snapshot {
            kernel: &kernel.interest.kernel,
            program: ZeProgram::of(kernel.module),
            range: noted.range()?,
            arguments: kernel.arguments,
            sub_group_size: sub_group_size(handle),
            is_cooperative: given.is_cooperative,
        };
        if let Some(values) = given.values {
            // The call has no sizes, since the driver knows them from the code. So does imgtool.
            let parameters = kernel.parameters.map_or_else(|| held::parameters(&snapshot), Ok)?;
            snapshot.arguments = unsafe { copy_arguments(values, &parameters) };
            KERNELS.with(handle, |kernel| kernel.parameters = Some(parameters));
        }
        Ok(snapshot)
    }
}

/// The size that the driver has compiled a kernel for.
fn sub_group_size(kernel: Handle) -> Option<u64> {
    let mut properties = ze_kernel_properties_t { stype: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, ..Default::default() };
    // SAFETY: the kernel is being launched, and the struct is live and of the type that it states.
    api::checked(unsafe { api::zeKernelGetProperties(kernel, &mut properties) }).ok()?;
    (properties.maxSubgroupSize > 0).then_some(properties.maxSubgroupSize.into())
}

unsafe fn copy_arguments(values: Values, parameters: &[Parameter]) -> Vec<Argument> {
    let mut arguments = Vec::new();
    for (parameter, &value) in parameters.iter().zip(unsafe { list(values, parameters.len()) }) {
        arguments.push(match *parameter {
            Parameter::Local => {
                let size = unsafe { list(value.cast::<usize>(), 1) }.first().copied().unwrap_or(0);
                Argument::Local { size: size as u64 }
            }
            Parameter::Value { size } => {
                let bytes = (!value.is_null()).then(|| unsafe { list(value, size as usize) }.to_vec());
                Argument::Untyped { size, bytes }
            }
        });
    }
    arguments
}

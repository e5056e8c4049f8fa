//! Appending a launch. On an immediate list it is counted and perhaps recorded now, and on another when that runs.

use super::api::Waits;
use super::attach::Tracer;
use super::held::{self, Recording};
use super::kernels::{KERNELS, Kernel};
use super::lists;
use super::modules::Program;
use super::pending::Pending;
use super::queues::QUEUES;
use super::sys::ze_result_t;
use crate::foreign::list;
use crate::handles::Handle;
use crate::interest::Interest;
use crate::wire::{Argument, Parameter};
use crate::{exchange, journal};
use std::ffi::c_void;
use std::time::Duration;

/// Along x, y and z.
type Sizes = [u32; 3];

/// The arguments of a function that appends a launch. `Shape` are those that differ between the functions.
#[repr(C)]
struct Call<Shape> {
    list: *mut Handle,
    kernel: *const Handle,
    shape: Shape,
    signal: *const Handle,
    waits: Waits,
}

#[repr(C)]
struct Plain {
    groups: *const *const Sizes,
}

#[repr(C)]
struct WithParameters {
    groups: *const *const Sizes,
    extensions: *const c_void,
}

#[repr(C)]
struct WithArguments {
    groups: *const Sizes,
    group: *const Sizes,
    arguments: *const Values,
    extensions: *const c_void,
}

/// A pointer to each argument's value.
type Values = *const *const u8;

/// What a call says about a launch, beyond what its kernel object holds.
#[derive(Default)]
struct Given {
    groups: Option<Sizes>,
    group: Option<Sizes>,
    values: Option<Values>,
}

pub fn intercept(tracer: &Tracer) {
    tracer.around("CommandListAppendLaunchKernel", plain);
    tracer.around("CommandListAppendLaunchCooperativeKernel", plain);
    tracer.around("CommandListAppendLaunchKernelIndirect", indirect);
    tracer.around("CommandListAppendLaunchKernelWithParameters", with_parameters);
    tracer.around("CommandListAppendLaunchKernelWithArguments", with_arguments);
}

unsafe extern "C" fn plain(call: &Call<Plain>, _: ze_result_t, _: *mut c_void, pending: &mut *mut c_void) {
    unsafe { append(call, Given { groups: (*call.shape.groups).as_ref().copied(), ..Given::default() }, pending) };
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
    unsafe { append(call, Given { groups: (*call.shape.groups).as_ref().copied(), ..Given::default() }, pending) };
}

unsafe extern "C" fn with_arguments(
    call: &Call<WithArguments>,
    _: ze_result_t,
    _: *mut c_void,
    pending: &mut *mut c_void,
) {
    let WithArguments { groups, group, arguments, .. } = call.shape;
    unsafe { append(call, Given { groups: Some(*groups), group: Some(*group), values: Some(*arguments) }, pending) };
}

unsafe fn append<Shape>(call: &Call<Shape>, given: Given, pending: &mut *mut c_void) {
    let (list, kernel) = unsafe { (&mut *call.list, *call.kernel) };
    let Some(noted) = KERNELS.with(kernel, |kernel| Noted::of(kernel, &given)) else { return };
    let take_snapshot = || unsafe { Snapshot::take(kernel, &noted, given.values) };

    let Some(queue) = QUEUES.with(*list, |queue| *queue) else {
        // Then the reason is never told, since no launch of it is counted as kept.
        let snapshot = if noted.interest.may_keep_more() { take_snapshot() } else { Err(String::new()) };
        if let Some(state) = unsafe { lists::add_launch(list, noted, snapshot, &call.waits) } {
            state.keep_in(pending);
        }
        return;
    };
    let recording = noted.count().and_then(|patience| {
        let begun = take_snapshot().and_then(|snapshot| {
            Recording::begin(&snapshot, queue, patience, || {
                unsafe { call.waits.append_to(queue.handle) };
                Ok(())
            })
        });
        noted.or_missed(begun)
    });
    recording.map_or_else(|| Pending::passing(Vec::new()), Pending::Recorded).keep_in(pending);
}

/// What is known of every launch.
#[derive(Clone, Copy)]
pub struct Noted {
    pub interest: &'static Interest,
    /// `None` if only the device knows them.
    groups: Option<Sizes>,
    group: Option<Sizes>,
    offset: Sizes,
    /// Whether the driver has not taken it into its list.
    pub is_refused: bool,
}

/// Sizes with x first.
pub struct Range {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub offset: Vec<u64>,
}

impl Noted {
    fn of(kernel: &Kernel, given: &Given) -> Noted {
        let group = given.group.or(kernel.group);
        Noted { interest: kernel.interest, groups: given.groups, group, offset: kernel.offset, is_refused: false }
    }

    /// Level Zero always has three dimensions, so those at the end that hold one work-item are left out.
    fn range(&self) -> Result<Range, String> {
        let groups = self.groups.ok_or("its range is in device memory")?;
        let group = self.group.ok_or("it was given no work-group size")?;
        let global: Vec<u64> = (0..3).map(|axis| u64::from(groups[axis]) * u64::from(group[axis])).collect();
        let dimensions = (1..3).rfind(|&axis| global[axis] != 1 || self.offset[axis] != 0).unwrap_or(0) + 1;
        let used = |sizes: Sizes| sizes[..dimensions].iter().map(|&size| size.into()).collect();
        Ok(Range { global: global[..dimensions].to_vec(), local: used(group), offset: used(self.offset) })
    }

    /// Counts it as it is about to run. If it is to be kept, returns how long the device may be waited for.
    pub fn count(&self) -> Option<Duration> {
        if self.is_refused {
            return None;
        }
        if let Some(journal) = journal::file() {
            let (global, local) = self.range().map_or((Vec::new(), None), |range| (range.global, Some(range.local)));
            self.interest.note_launch(journal, global, local);
        }
        self.interest.count_launch()
    }

    /// Tells imgtool why a launch that was to be kept is not.
    pub fn or_missed<T>(&self, begun: Result<Option<T>, String>) -> Option<T> {
        begun.unwrap_or_else(|reason| {
            exchange::report_missed(&self.interest.kernel, &reason);
            None
        })
    }
}

/// A launch as it was appended. The program may change or destroy the kernel object afterwards.
pub struct Snapshot {
    pub kernel: &'static str,
    pub program: Program,
    pub range: Range,
    pub arguments: Vec<Argument>,
}

impl Snapshot {
    unsafe fn take(handle: Handle, noted: &Noted, values: Option<Values>) -> Result<Snapshot, String> {
        let kernel = KERNELS.with(handle, |kernel| kernel.clone()).ok_or("its kernel object is gone")?;
        let (program, range) = (Program::of(kernel.module), noted.range()?);
        let mut snapshot = Snapshot { kernel: &kernel.interest.kernel, program, range, arguments: kernel.arguments };
        if let Some(values) = values {
            // The call has no sizes, since the driver knows them from the code. So does imgtool.
            let parameters = kernel.parameters.map_or_else(|| held::parameters(&snapshot), Ok)?;
            snapshot.arguments = unsafe { copy_arguments(values, &parameters) };
            KERNELS.with(handle, |kernel| kernel.parameters = Some(parameters));
        }
        Ok(snapshot)
    }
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

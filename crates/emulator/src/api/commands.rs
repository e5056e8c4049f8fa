//! Queues and command lists, and what is appended to them.

use super::events::wait;
use super::{Array, SUCCESS, Status, succeed};
use crate::driver::{Driver, INVALID_ARGUMENT, Result, enter};
use crate::handles::Handle;
use crate::host::stack::Stack;
use crate::launch::Launch;
use crate::streams::{Action, Command, List, Stream, WaitTarget};
use crate::transfer::Transfer;
use imgtool_level_zero_sys as ze;
use std::sync::Arc;

// These flags are newer than the bindings.
const QUEUE_IN_ORDER: u32 = 1 << 1;
const LIST_IN_ORDER: u32 = 1 << 3;

/// The size of `ze_kernel_timestamp_result_t`.
const EVENT_TIMES_SIZE: u64 = 32;

succeed!(zeCommandListClose);

fn new_stream(driver: &mut Driver, context: Handle, desc: &ze::ze_command_queue_desc_t) -> Handle {
    driver.streams.streams.insert(Stream::new(context, desc.mode == ze::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS))
}

/// Makes a submission, and then waits for the stream that it returns.
fn submit(submission: impl FnOnce(&mut Driver) -> Result<Option<Handle>>) -> Status {
    let mut synchronous = None;
    let status = enter(|driver| submission(driver).map(|stream| synchronous = stream));
    synchronous.map_or(status, |stream| wait(WaitTarget::Stream(stream), u64::MAX))
}

fn optional(handle: Handle) -> Option<Handle> {
    Some(handle).filter(|&handle| handle != 0)
}

fn append(list: Handle, action: Action, signal: Handle, waits: &[Handle]) -> Status {
    submit(|driver| {
        driver.append(list, Command { action, waits: waits.to_vec(), signal: optional(signal), is_in_order: false })
    })
}

/// For a command that waits for all earlier ones, but does not hold up the later ones.
fn append_in_order(list: Handle, action: Action, signal: Handle, waits: &[Handle]) -> Status {
    submit(|driver| {
        driver.append(list, Command { action, waits: waits.to_vec(), signal: optional(signal), is_in_order: true })
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandQueueCreate(
    context: Handle,
    _: Handle,
    desc: &ze::ze_command_queue_desc_t,
    to: &mut Handle,
) -> Status {
    enter(|driver| {
        *to = new_stream(driver, context, desc);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandQueueDestroy(queue: Handle) -> Status {
    enter(|driver| driver.destroy_stream(queue))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandQueueExecuteCommandLists(
    queue: Handle,
    count: u32,
    lists: Array<Handle>,
    fence: Handle,
) -> Status {
    submit(|driver| driver.execute(queue, lists.items(count), &[], optional(fence)))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandQueueSynchronize(queue: Handle, timeout: u64) -> Status {
    wait(WaitTarget::Stream(queue), timeout)
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListCreate(_: Handle, _: Handle, desc: &ze::ze_command_list_desc_t, to: &mut Handle) -> Status {
    enter(|driver| {
        let is_in_order = desc.flags & LIST_IN_ORDER != 0;
        *to = driver.streams.lists.insert(List { is_in_order, stream: None, commands: Vec::new() });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListCreateImmediate(
    context: Handle,
    _: Handle,
    desc: &ze::ze_command_queue_desc_t,
    to: &mut Handle,
) -> Status {
    enter(|driver| {
        let (is_in_order, stream) = (desc.flags & QUEUE_IN_ORDER != 0, Some(new_stream(driver, context, desc)));
        *to = driver.streams.lists.insert(List { is_in_order, stream, commands: Vec::new() });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListDestroy(list: Handle) -> Status {
    enter(|driver| driver.streams.lists.remove(list)?.stream.map_or(Ok(()), |stream| driver.destroy_stream(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListReset(list: Handle) -> Status {
    enter(|driver| driver.streams.lists.get_mut(list).map(|list| list.commands.clear()))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListIsImmediate(list: Handle, to: &mut bool) -> Status {
    enter(|driver| driver.streams.lists.get(list).map(|list| *to = list.stream.is_some()))
}

pub(super) fn stream_of(driver: &Driver, immediate_list: Handle) -> Result<Handle> {
    driver.streams.lists.get(immediate_list)?.stream.ok_or(INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListHostSynchronize(list: Handle, timeout: u64) -> Status {
    let mut stream = 0;
    match enter(|driver| stream_of(driver, list).map(|found| stream = found)) {
        SUCCESS => wait(WaitTarget::Stream(stream), timeout),
        error => error,
    }
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListImmediateAppendCommandListsExp(
    list: Handle,
    count: u32,
    lists: Array<Handle>,
    signal: Handle,
    wait_count: u32,
    waits: Array<Handle>,
) -> Status {
    submit(|driver| {
        driver.execute(stream_of(driver, list)?, lists.items(count), waits.items(wait_count), optional(signal))
    })
}

fn append_launch(
    list: Handle,
    kernel: Handle,
    groups: [u32; 3],
    is_cooperative: bool,
    signal: Handle,
    waits: &[Handle],
) -> Status {
    let stack = Stack::capture();
    submit(|driver| {
        let launch = Launch::new(&driver.settings.gpu, driver.kernels.get(kernel)?, groups, is_cooperative, stack)?;
        let action = Action::Launch(Arc::new(launch));
        driver.append(list, Command { action, waits: waits.to_vec(), signal: optional(signal), is_in_order: false })
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendLaunchKernel(
    list: Handle,
    kernel: Handle,
    groups: &[u32; 3],
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    append_launch(list, kernel, *groups, false, signal, waits.items(count))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendLaunchCooperativeKernel(
    list: Handle,
    kernel: Handle,
    groups: &[u32; 3],
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    append_launch(list, kernel, *groups, true, signal, waits.items(count))
}

fn append_transfer(list: Handle, transfer: Transfer, signal: Handle, waits: &[Handle]) -> Status {
    append(list, Action::Transfer(Arc::new(transfer), Stack::capture()), signal, waits)
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendMemoryCopy(
    list: Handle,
    to: u64,
    from: u64,
    size: u64,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    append_transfer(list, Transfer::Copy { rows: vec![[to, from]], size }, signal, waits.items(count))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendMemoryCopyRegion(
    list: Handle,
    to: u64,
    to_region: &ze::ze_copy_region_t,
    to_pitch: u32,
    to_slice_pitch: u32,
    from: u64,
    from_region: &ze::ze_copy_region_t,
    from_pitch: u32,
    from_slice_pitch: u32,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    let sides = [(to, to_region, to_pitch, to_slice_pitch), (from, from_region, from_pitch, from_slice_pitch)];
    let mut rows = Vec::new();
    // A region of two dimensions has a depth of 0.
    for z in 0..u64::from(from_region.depth.max(1)) {
        for y in 0..u64::from(from_region.height) {
            rows.push(sides.map(|(start, region, pitch, slice_pitch)| {
                let [x0, y0, z0] = [region.originX, region.originY, region.originZ].map(u64::from);
                let [rows, slices] =
                    [(y0 + y, pitch), (z0 + z, slice_pitch)].map(|(count, size)| count.wrapping_mul(size.into()));
                start.wrapping_add(x0).wrapping_add(rows).wrapping_add(slices)
            }));
        }
    }
    append_transfer(list, Transfer::Copy { rows, size: from_region.width.into() }, signal, waits.items(count))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendMemoryFill(
    list: Handle,
    address: u64,
    pattern: Array<u8>,
    pattern_size: usize,
    size: u64,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    match pattern.get(pattern_size) {
        Some(pattern @ [_, ..]) => append_transfer(
            list,
            Transfer::Fill { address, size, pattern: pattern.to_vec() },
            signal,
            waits.items(count),
        ),
        _ => ze::ZE_RESULT_ERROR_INVALID_SIZE,
    }
}

succeed!(zeCommandListAppendMemoryPrefetch zeCommandListAppendMemAdvise);

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendBarrier(list: Handle, signal: Handle, count: u32, waits: Array<Handle>) -> Status {
    append(list, Action::Barrier, signal, waits.items(count))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendMemoryRangesBarrier(
    list: Handle,
    _: u32,
    _: usize,
    _: usize,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    zeCommandListAppendBarrier(list, signal, count, waits)
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, waits: Array<Handle>) -> Status {
    append(list, Action::Wait, 0, waits.items(count))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendSignalEvent(list: Handle, event: Handle) -> Status {
    append_in_order(list, Action::Nothing, event, &[])
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendEventReset(list: Handle, event: Handle) -> Status {
    append(list, Action::Reset(event), 0, &[])
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendWriteGlobalTimestamp(
    list: Handle,
    to: u64,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    append_in_order(list, Action::WriteTime(to), signal, waits.items(count))
}

#[unsafe(no_mangle)]
extern "C" fn zeCommandListAppendQueryKernelTimestamps(
    list: Handle,
    event_count: u32,
    events: Array<Handle>,
    to: u64,
    offsets: Array<u64>,
    signal: Handle,
    count: u32,
    waits: Array<Handle>,
) -> Status {
    for (index, &event) in events.items(event_count).iter().enumerate() {
        let offset = offsets.items(event_count).get(index).copied().unwrap_or(index as u64 * EVENT_TIMES_SIZE);
        let status = append(list, Action::WriteEventTimes(event, to.wrapping_add(offset)), 0, waits.items(count));
        if status != SUCCESS {
            return status;
        }
    }
    append_in_order(list, Action::Nothing, signal, waits.items(count))
}

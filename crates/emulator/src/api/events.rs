//! Events and fences, and the host's waits.

use super::{SUCCESS, Status, find_in_chain};
use crate::driver::enter;
use crate::handles::Handle;
use crate::host::threads;
use crate::order::CommandSet;
use crate::streams::{Event, WaitTarget, now};
use imgtool_level_zero_sys as ze;
use std::time::{Duration, Instant};

/// This structure type is newer than the bindings.
const COUNTER_BASED_POOL: ze::ze_structure_type_t = 0x20014;
/// A wait lasts only if another thread has yet to signal an event, which is rare enough for polling.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// `timeout` is in nanoseconds. With 0, this is a query.
pub(super) fn wait(awaited: WaitTarget, timeout: u64) -> Status {
    if timeout != 0 {
        threads::let_others_catch_up(Duration::from_nanos(timeout));
    }
    let mut start = None;
    loop {
        let status = enter(|driver| driver.synchronize(awaited, timeout == 0));
        if status != ze::ZE_RESULT_NOT_READY
            || start.get_or_insert_with(Instant::now).elapsed() >= Duration::from_nanos(timeout)
        {
            return status;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn create(is_counter_based: bool) -> Event {
    Event { is_counter_based, signalled: is_counter_based.then(CommandSet::default), ..Event::default() }
}

#[unsafe(no_mangle)]
extern "C" fn zeEventPoolCreate(
    _: Handle,
    desc: &ze::ze_event_pool_desc_t,
    _: u32,
    _: usize,
    to: &mut Handle,
) -> Status {
    enter(|driver| {
        *to = driver.streams.event_pools.insert(find_in_chain::<()>(desc.pNext, COUNTER_BASED_POOL).is_some());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeEventPoolDestroy(pool: Handle) -> Status {
    enter(|driver| driver.streams.event_pools.remove(pool).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn zeEventCreate(pool: Handle, _: usize, to: &mut Handle) -> Status {
    enter(|driver| {
        *to = driver.streams.events.insert(create(*driver.streams.event_pools.get(pool)?));
        Ok(())
    })
}

/// `zexCounterBasedEventCreate2`
pub(super) extern "C" fn create_counter_based(_: Handle, _: Handle, _: usize, to: &mut Handle) -> Status {
    enter(|driver| {
        *to = driver.streams.events.insert(create(true));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeEventDestroy(event: Handle) -> Status {
    enter(|driver| driver.streams.events.remove(event).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn zeEventHostSignal(event: Handle) -> Status {
    enter(|driver| {
        let event = driver.streams.events.get_mut(event)?;
        (event.signalled, event.times) = (Some(event.signalled.unwrap_or_default()), [now(); 2]);
        driver.run_ready_commands()
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeEventHostReset(event: Handle) -> Status {
    enter(|driver| driver.streams.events.get_mut(event).map(|event| *event = create(event.is_counter_based)))
}

#[unsafe(no_mangle)]
extern "C" fn zeEventHostSynchronize(event: Handle, timeout: u64) -> Status {
    wait(WaitTarget::Event(event), timeout)
}

#[unsafe(no_mangle)]
extern "C" fn zeEventQueryStatus(event: Handle) -> Status {
    wait(WaitTarget::Event(event), 0)
}

#[unsafe(no_mangle)]
extern "C" fn zeEventQueryKernelTimestamp(event: Handle, to: &mut ze::ze_kernel_timestamp_result_t) -> Status {
    enter(|driver| {
        driver.synchronize(WaitTarget::Event(event), false)?;
        [to.global.kernelStart, to.global.kernelEnd] = driver.streams.events.get(event)?.times;
        to.context = to.global;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zeFenceCreate(_: Handle, desc: &ze::ze_fence_desc_t, to: &mut Handle) -> Status {
    let status = enter(|driver| {
        *to = driver.streams.events.insert(create(false));
        Ok(())
    });
    let is_signalled = desc.flags & ze::ZE_FENCE_FLAG_SIGNALED != 0;
    if status == SUCCESS && is_signalled { zeEventHostSignal(*to) } else { status }
}

#[unsafe(no_mangle)]
extern "C" fn zeFenceDestroy(fence: Handle) -> Status {
    zeEventDestroy(fence)
}

#[unsafe(no_mangle)]
extern "C" fn zeFenceReset(fence: Handle) -> Status {
    zeEventHostReset(fence)
}

#[unsafe(no_mangle)]
extern "C" fn zeFenceHostSynchronize(fence: Handle, timeout: u64) -> Status {
    zeEventHostSynchronize(fence, timeout)
}

#[unsafe(no_mangle)]
extern "C" fn zeFenceQueryStatus(fence: Handle) -> Status {
    zeEventQueryStatus(fence)
}

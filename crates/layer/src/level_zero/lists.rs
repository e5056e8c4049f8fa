//! Ordinary command lists, which run later and may run often.
//!
//! Memory can be read only between two lists. So a launch that may be kept goes into a list of its own, and whatever
//! the program appends after it into another. When the program hands its list to a queue, all the pieces go there.

use super::api::{self, About, Waits, made};
use super::attach::Tracer;
use super::events::{self, CommandEvents, EventUse};
use super::launch::{Noted, Snapshot};
use super::pending::Pending;
use super::queues::{Place, QUEUES};
use crate::handles::{Handle, Handles, NULL};
use imgtool_level_zero_sys::*;
use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;

/// Both are later than the headers.
const CLONEABLE_FLAG: u32 = 1 << 4;
const MUTABLE_LIST_DESC: ze_structure_type_t = 0x20016;

pub(super) static LISTS: Handles<List> = Handles::new();

pub(super) struct List {
    place: Place,
    flags: u32,
    /// Whether the driver may be asked to clone or change it, which it would do to the first piece alone.
    must_stay_whole: bool,
    /// The piece that commands go to.
    tail: Handle,
    launches: Vec<Listed>,
    /// Of the commands after the last launch.
    event_uses: Vec<EventUse>,
}

/// A launch in an ordinary list.
#[derive(Clone)]
pub(super) struct Listed {
    pub noted: Noted,
    /// Of the commands since the launch before, and its own waits.
    pub event_uses: Vec<EventUse>,
    /// Or else why it cannot be recorded.
    pub cut: Result<Cut, String>,
}

/// The two pieces that a launch adds to its list.
#[derive(Clone)]
pub(super) struct Cut {
    pub snapshot: Arc<Snapshot>,
    pub alone: Handle,
    pub rest: Handle,
}

pub(super) fn intercept(tracer: &Tracer) {
    tracer.after("CommandListCreate", created);
    tracer.before("CommandListClose", close);
    tracer.before("CommandListReset", reset);
    tracer.before("CommandListDestroy", destroy);
}

/// The launches of a list, and what the commands after the last do with events.
pub(super) fn contents(list: Handle) -> (Vec<Listed>, Vec<EventUse>) {
    LISTS.with(list, |list| (list.launches.clone(), list.event_uses.clone())).unwrap_or_default()
}

unsafe extern "C" fn created(
    call: &ze_command_list_create_params_t,
    result: ze_result_t,
    _: *mut c_void,
    _: &mut *mut c_void,
) {
    if result != ZE_RESULT_SUCCESS {
        return;
    }
    let (handle, context, device, wanted) =
        unsafe { (**call.pphCommandList, *call.phContext, *call.phDevice, **call.pdesc) };
    let is_mutable = unsafe { api::extensions(wanted.pNext) }.any(|extension| extension.stype == MUTABLE_LIST_DESC);
    let must_stay_whole = is_mutable || wanted.flags & CLONEABLE_FLAG != 0;
    let place = Place { context, device, ordinal: wanted.commandQueueGroupOrdinal };
    let (launches, event_uses) = Default::default();
    LISTS.add(handle, List { place, flags: wanted.flags, must_stay_whole, tail: handle, launches, event_uses });
}

/// For a command that is about to be appended. It goes to the last piece of an ordinary list, so `handle` is changed to
/// that. On an immediate list it waits for any recording.
pub(super) fn route(handle: &mut Handle, uses: &[EventUse]) -> Option<Pending> {
    let tail = LISTS.with(*handle, |list| {
        list.event_uses.extend_from_slice(uses);
        list.tail
    });
    if let Some(tail) = tail {
        *handle = tail;
        return None;
    }
    let passing = Pending::passing(Vec::new());
    events::note(uses);
    Some(passing)
}

/// Notes a launch that is about to be appended, and that cannot be recorded for this reason.
pub(super) fn add_unrecordable(list: Handle, noted: Noted, reason: &str) {
    LISTS.with(list, |list| list.push_launch(noted, Err(reason.to_owned())));
}

/// Notes a launch that is about to be appended, and changes `handle` to the piece that it has to go to.
pub(super) unsafe fn add_launch(
    handle: &mut Handle,
    noted: Noted,
    snapshot: Result<Snapshot, String>,
    its_events: &CommandEvents,
) -> Option<Pending> {
    let own = *handle;
    LISTS.with(own, |list| {
        let cut = snapshot.and_then(|snapshot| unsafe { list.cut(snapshot, &its_events.waits) });
        *handle = cut.as_ref().map_or(list.tail, |cut| cut.alone);
        if let Ok(cut) = &cut {
            list.tail = cut.rest;
        }
        // SAFETY: these are the arguments of the call that appends the launch.
        let (waits, signal) = unsafe { (events::waits_for(&its_events.waits), its_events.signal()) };
        list.event_uses.extend(waits);
        list.push_launch(noted, cut);
        list.event_uses.push(signal);
        Pending::Noted(own)
    })
}

/// Takes in what the driver has said to the last launch of [`add_launch`].
pub(super) fn confirm_launch(list: Handle, result: ze_result_t) {
    LISTS.with(list, |list| {
        let Some(last) = list.launches.last_mut() else { return };
        last.noted.is_refused = result != ZE_RESULT_SUCCESS;
        if let Ok(cut) = &last.cut {
            barrier(cut.alone);
        }
    });
}

/// A list may be in order, and its pieces are not.
fn barrier(piece: Handle) {
    unsafe { api::zeCommandListAppendBarrier(piece, NULL, 0, null()) };
}

impl List {
    fn push_launch(&mut self, noted: Noted, cut: Result<Cut, String>) {
        self.launches.push(Listed { noted, event_uses: std::mem::take(&mut self.event_uses), cut });
    }

    unsafe fn cut(&self, snapshot: Snapshot, waits: &Waits) -> Result<Cut, String> {
        if self.must_stay_whole {
            return Err("it is in a command list that can be changed or cloned".to_owned());
        }
        let (alone, rest) = (self.new_piece()?, self.new_piece()?);
        unsafe { waits.append_to(self.tail) };
        barrier(self.tail);
        Ok(Cut { snapshot: Arc::new(snapshot), alone, rest })
    }

    fn new_piece(&self) -> Result<Handle, String> {
        let Place { context, device, ordinal } = self.place;
        let stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC;
        let wanted =
            ze_command_list_desc_t { stype, pNext: null(), commandQueueGroupOrdinal: ordinal, flags: self.flags };
        made(|to| unsafe { api::zeCommandListCreate(context, device, &wanted, to) })
    }

    /// Without the program's own.
    fn pieces(&self) -> impl Iterator<Item = Handle> {
        self.launches.iter().flat_map(|launch| &launch.cut).flat_map(|cut| [cut.alone, cut.rest])
    }
}

unsafe extern "C" fn close(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    LISTS.with(unsafe { *call.object }, |list| {
        for piece in list.pieces() {
            unsafe { api::zeCommandListClose(piece) };
        }
    });
}

unsafe extern "C" fn reset(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    discard_pieces(unsafe { *call.object });
}

unsafe extern "C" fn destroy(call: &About, _: ze_result_t, _: *mut c_void, _: &mut *mut c_void) {
    let handle = unsafe { *call.object };
    discard_pieces(handle);
    LISTS.release(handle);
    QUEUES.release(handle);
    super::graphs::end(handle);
}

fn discard_pieces(handle: Handle) {
    LISTS.with(handle, |list| {
        for piece in list.pieces() {
            unsafe { api::zeCommandListDestroy(piece) };
        }
        list.launches.clear();
        list.event_uses.clear();
        list.tail = handle;
    });
}

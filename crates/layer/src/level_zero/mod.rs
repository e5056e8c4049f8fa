//! The Level Zero side of the layer: a tracer in the loader's tracing layer, which calls it before and after each call.
//!
//! The tracing layer makes the program's call itself, and does not trace the calls that a callback makes.

mod api;
mod attach;
mod commands;
mod constants;
mod events;
mod extensions;
mod graphs;
mod kernels;
mod launch;
mod lists;
mod memory;
mod modules;
mod queues;
mod reader;
mod recording;
mod snapshot;
mod submit;
mod tracer;
mod virtual_memory;

use crate::capture_lock::CaptureLock;

static CAPTURE_LOCK: CaptureLock = CaptureLock::new();

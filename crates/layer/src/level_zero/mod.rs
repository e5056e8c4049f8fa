//! The Level Zero side of the layer: a tracer in the loader's tracing layer, which calls it before and after each call.
//!
//! A callback gets a pointer to each of the call's arguments, and may change them. Those are as valid as the driver
//! needs them to be, which is what makes the `unsafe` blocks in this folder sound, unless they say more. Calls that a
//! callback makes itself are not traced.

mod api;
mod attach;
mod commands;
mod constants;
mod events;
mod extensions;
mod graphs;
mod held;
mod kernels;
mod launch;
mod lists;
mod memory;
mod modules;
mod pending;
mod queues;
mod reader;
mod submit;
mod virtual_memory;

use attach::Tracer;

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

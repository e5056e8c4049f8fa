//! What the layer and imgtool say to each other. Nothing in it is particular to a driver.
//!
//! Each [`Request`] has a connection of its own, so threads and processes never wait for each other's.

#![cfg(unix)]

mod codec;

pub use codec::{Wire, send};

use codec::{wire_enum, wire_struct};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// The environment variable that names the folder with the socket and the counters.
pub const FOLDER_VARIABLE: &str = "IMGTOOL_RECORDER";
/// A file of 64-bit launch counts, which all processes map. So a launch that is not kept costs no message.
pub const COUNTERS_FILE: &str = "counters";
pub const COUNTERS: usize = 1 << 20;
/// The environment variable that names a file for an [`Entry`] about every launch.
pub const JOURNAL_VARIABLE: &str = "IMGTOOL_JOURNAL";
/// The environment variable that turns on Level Zero's tracing layer.
pub const TRACING_VARIABLE: &str = "ZE_ENABLE_TRACING_LAYER";
/// Contents are sent in pieces of this size, but for the last.
pub const PIECE: u64 = 1 << 20;
/// The cause of failure of an [`Order::Read`] for a global that the driver does not have, as when no kernel uses it.
pub const NO_SUCH_GLOBAL: &str = "the driver has no variable of that name";

/// The socket in an open folder. The folder's own path may be longer than that of a socket can be.
pub fn socket_path(folder: &File) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()))
}

wire_enum! {
    /// The first message of a connection, which is the layer's.
    Request {
        /// The layer has begun to follow a driver in a process.
        Present { process: u64, driver: Driver },
        /// The reply is an `Option<Wanted>`.
        IsWanted { process: u64, kernel: String },
        /// A launch that was wanted, and cannot be recorded.
        Missed { kernel: String, reason: String },
        /// A launch that is wanted, and held. [`Order`]s follow, until imgtool closes the connection.
        Held { launch: Launch, freed: Vec<Freed> },
        /// Likewise for a launch that has only its code yet. The last order has its kernel's parameters.
        Parameters { launch: Launch },
    }
}

wire_enum! {
    /// The interfaces that the layer can follow.
    Driver {
        OpenCl,
        LevelZero,
    }
}

wire_enum! {
    /// What a kernel takes.
    Parameter {
        Value { size: u64 },
        Local,
    }
}

wire_struct! {
    /// Which launches of a kernel are to be kept.
    Wanted {
        /// A position in the [`COUNTERS_FILE`].
        counter: u64,
        skip: u64,
        count: u64,
        /// How long the device is waited for, in milliseconds.
        timeout: u64,
    }
}

wire_struct! {
    /// A launch as the driver is about to get it. Sizes have x first.
    Launch {
        process: u64,
        kernel: String,
        device: String,
        global: Vec<u64>,
        local: Option<Vec<u64>>,
        offset: Option<Vec<u64>>,
        /// The size that the driver has compiled the kernel for, if it tells.
        sub_group_size: Option<u64>,
        /// Whether all work-groups must run at once, as a barrier of the whole range needs.
        cooperative: bool,
        modules: Vec<Module>,
        link_options: String,
        arguments: Vec<Argument>,
        /// All that the kernel could reach, whether it does or not.
        allocations: Vec<Allocation>,
    }
}

wire_struct! {
    /// One of the pieces of code that a program was linked from.
    Module {
        /// The same for each launch of this code in a process, so that it is read once.
        identity: u64,
        size: u64,
        compile_options: String,
        constants: Vec<Constant>,
    }
}

wire_struct! {
    /// A specialization constant that was set.
    Constant {
        id: u64,
        value: Vec<u8>,
    }
}

wire_enum! {
    /// What a parameter was set to.
    Argument {
        Bytes { bytes: Vec<u8> },
        Local { size: u64 },
        Address { address: u64 },
        /// A value, an address or local memory, as the kernel's parameter decides. Without bytes, the first two are 0.
        Untyped { size: u64, bytes: Option<Vec<u8>> },
        /// A place in one of [`Launch::allocations`] that has no address.
        Buffer { allocation: u64, offset: u64 },
        /// Something that cannot be recorded, such as "an image".
        Other { what: String },
    }
}

wire_struct! {
    /// Memory that the driver has handed out.
    Allocation {
        memory: Memory,
        /// For a buffer, a number that tells it from others.
        address: u64,
        size: u64,
        /// How many bytes on each side the layer has kept free of any other object.
        margin: u64,
    }
}

wire_struct! {
    /// Memory that the driver had handed out, and the program has freed.
    Freed {
        address: u64,
        size: u64,
    }
}

wire_enum! {
    /// The kinds of allocation.
    Memory {
        Device,
        Shared,
        Host,
        Buffer,
    }
}

wire_enum! {
    /// What imgtool has the layer do with a held launch.
    Order {
        /// The reply is an `Option<String>` for each [`PIECE`]: a cause of failure, which ends it, or else the bytes follow.
        Read { source: Source, size: u64 },
        Launch,
        /// Waits for the kernel. The reply is an [`Ending`].
        Wait { milliseconds: u64 },
        /// The answer to [`Request::Parameters`].
        Parameters { parameters: Vec<Parameter> },
    }
}

wire_enum! {
    /// Something that has contents.
    Source {
        /// A position in [`Launch::modules`].
        Module { number: u64 },
        /// A position in [`Launch::allocations`].
        Allocation { number: u64 },
        /// A variable of the program.
        Global { name: String },
    }
}

wire_enum! {
    /// What came of a launch.
    Ending {
        Finished,
        Failed { cause: String },
        /// It is still running.
        Overdue,
    }
}

wire_enum! {
    /// A part of the journal.
    Entry {
        /// Comes before the first launch with this id.
        Kernel { id: u64, name: String },
        Launch { id: u64, global: Vec<u64>, local: Option<Vec<u64>> },
    }
}

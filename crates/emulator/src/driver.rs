//! The state of the emulated GPU in one process, and the way into it.

use crate::allocations::Allocations;
use crate::handles::Table;
use crate::host::guards::Guards;
use crate::host::stack::Stack;
use crate::in_flight::InFlight;
use crate::log::Log;
use crate::modules::{Kernel, Module};
use crate::streams::Streams;
use crate::virtual_memory::PhysicalMemory;
use imgtool_device::emulator::{FOLDER_VARIABLE, SETTINGS_FILE, Settings};
use imgtool_interpreter::GlobalMemory;
use imgtool_level_zero_sys as ze;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

pub(crate) enum Error {
    /// A real driver would return this too.
    Code(ze::ze_result_t),
    /// Says what is not emulated. The report names it.
    NotEmulated(String),
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

pub(crate) const INVALID_ARGUMENT: Error = Error::Code(ze::ZE_RESULT_ERROR_INVALID_ARGUMENT);

pub(crate) struct Driver {
    /// The folder of imgtool's files.
    pub folder: PathBuf,
    pub settings: Settings,
    pub log: Log,
    pub memory: GlobalMemory,
    pub allocations: Allocations,
    pub physical_memory: Table<PhysicalMemory>,
    pub guards: Guards,
    pub modules: Table<Module>,
    pub build_logs: Table<String>,
    pub kernels: Table<Kernel>,
    pub streams: Streams,
    pub in_flight: InFlight,
    /// The process that has started the driver. One that it forks does not own its allocations.
    process: u32,
    /// The process that has made the first launch. A process that it forks lacks the interpreter's threads.
    pub launching_process: Option<u32>,
}

/// `None` if the program does not run under `emulate`.
static DRIVER: LazyLock<Option<Mutex<Driver>>> = LazyLock::new(|| Driver::start().map(Mutex::new));

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

impl Driver {
    fn start() -> Option<Driver> {
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?);
        let settings: Settings = serde_json::from_slice(&std::fs::read(folder.join(SETTINGS_FILE)).ok()?).ok()?;
        Some(Driver {
            log: Log::open(&folder, settings.suppressions.clone()).ok()?,
            folder,
            settings,
            memory: GlobalMemory::default(),
            allocations: Allocations::default(),
            physical_memory: Table::default(),
            guards: Guards::default(),
            modules: Table::default(),
            build_logs: Table::default(),
            kernels: Table::default(),
            streams: Streams::default(),
            in_flight: InFlight::default(),
            process: std::process::id(),
            launching_process: None,
        })
    }
}

/// Whether this thread is in a call of the driver.
pub(crate) fn is_inside() -> bool {
    IS_INSIDE.get()
}

/// Makes the checks that wait for the end of the process, unless the driver is unused or another thread is in it.
pub(crate) fn at_exit() {
    if let Some(Ok(mut driver)) = LazyLock::get(&DRIVER).and_then(Option::as_ref).map(Mutex::try_lock)
        && driver.settings.reports_leaks
        && driver.process == std::process::id()
    {
        driver.report_leaks();
    }
}

/// Carries out one call. Only one thread does at a time, and a panic only fails the call.
pub(crate) fn enter(call: impl FnOnce(&mut Driver) -> Result) -> ze::ze_result_t {
    let Some(driver) = DRIVER.as_ref().filter(|_| !is_inside()) else { return ze::ZE_RESULT_ERROR_UNINITIALIZED };
    let mut driver = driver.lock().unwrap_or_else(PoisonError::into_inner);
    IS_INSIDE.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(|| call(&mut driver))).unwrap_or_else(|cause| {
        let text = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        Err(Error::NotEmulated(format!("a call that hit a bug in imgtool: {}", text.unwrap_or_default())))
    });
    IS_INSIDE.set(false);
    Stack::end_call();
    match result {
        Ok(()) => ze::ZE_RESULT_SUCCESS,
        Err(Error::Code(code)) => code,
        Err(Error::NotEmulated(what)) => {
            driver.log.refuse(what);
            ze::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        }
    }
}

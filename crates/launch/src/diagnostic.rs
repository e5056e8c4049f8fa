//! The warnings of a run and the causes of its failure, and the one place where they are put into words.
//!
//! A driver writes its own failure messages, since they quote its error codes and its logs.

use crate::compare::Difference;
use imgtool_analysis::runtime::device::Backend;
use imgtool_device::element::Element;
use imgtool_images::model::format::Format;
use imgtool_images::model::signature::Param;
use std::fmt;
use std::time::Duration;

/// Something that a run tells the user. It converts into its id, which is the name of the variant in kebab case.
#[derive(Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Diagnostic {
    // Warnings about the code and the device.
    /// A warning of the runtime's choice of image, in the words that `select` has for it.
    ImageChoice(String),
    Translated,
    SubGroupSizeIgnored,
    BareImage,

    // Warnings about the inputs.
    RangeMayOverflowInt,
    ScratchSizeAssumed(u64),
    ScratchUseUnknown,
    Reinterpreted(TypeMismatch),
    RecordingGap(String),
    UnnamedConstants,
    ParametersReordered,
    ParameterNotRecorded {
        position: usize,
        param: Box<Param>,
    },
    PointeeChanged {
        position: usize,
        param: Box<Param>,
        recorded: Box<Param>,
    },

    // Warnings about the results and the times.
    Outliers {
        subject: String,
        difference: Difference,
    },
    /// The message of a failure that is not the run's status: it follows from a finding, or an edit may intend it.
    SecondaryFailure(String),
    NotRepeatable {
        buffer: String,
    },
    NoDeviceTimer,
    NoBaseline {
        name: String,
        cause: String,
    },

    // Causes of a failure before the launch.
    CannotLoad {
        backend: Backend,
        image: String,
    },
    CannotBuildEdit {
        path: String,
        format: Format,
        device: String,
    },
    NeedsShadowMemory {
        image: String,
        sanitizer: String,
    },
    WorkerNotStarted(String),
    StartTimeout(Duration),
    BuildTimeout(Duration),
    DiedStarting(WorkerExit),
    DiedBuilding(WorkerExit),
    AllocationFailed {
        buffer: String,
        cause: String,
    },
    GlobalUnreachable {
        symbol: String,
        cause: String,
    },

    // Causes of a failure of the launch.
    KernelTimeout(Duration),
    DiedRunning(WorkerExit),
    WrotePastEnd {
        buffer: String,
        offset: usize,
        size: usize,
    },
    WroteBeforeStart {
        buffer: String,
        distance: usize,
    },

    // Causes of an inconclusive run, besides a `Doubt`.
    NotLaunched,
    RecordingUnfinished(String),
    NoRecordedMemory,
    NoValues {
        subject: String,
    },
    ToleranceTooLoose {
        subject: String,
        wrong_result: &'static str,
        has_outliers: bool,
    },

    // Remarks that are added to a cause.
    InventedArguments,
    SubGroupSizeVaries,
    InRepeat(usize),
    InLastRepeat,
    PossibleCause(Doubt),
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Diagnostic::*;
        match self {
            ImageChoice(message) | SecondaryFailure(message) => f.write_str(message),
            Translated => f.write_str(
                "the kernel was translated for wgpu, so floats may differ slightly and its time is not that of native \
                 code",
            ),
            SubGroupSizeIgnored => {
                f.write_str("this driver chooses its own sub-groups; --sub-group-size is for ref and wgpu")
            }
            BareImage => f.write_str(
                "a bare image lacks the properties for device globals, imports and constants; try the file that it \
                 came from",
            ),

            RangeMayOverflowInt => f.write_str(
                "the range does not fit an int, which the kernel assumes unless it was compiled with \
                 -fno-sycl-id-queries-fit-in-int",
            ),
            ScratchSizeAssumed(size) => write!(
                f,
                "the size of the scratch memory is not in the file; {size} bytes were assumed, and --scratch sets it"
            ),
            ScratchUseUnknown => f.write_str(
                "a cubin does not show whether it uses scratch memory; if it does, give its size with --scratch",
            ),
            Reinterpreted(mismatch) => write!(f, "{mismatch}; the bits are passed as they are"),
            RecordingGap(gap) => Doubt::Gap(gap.clone()).fmt(f),
            UnnamedConstants => f.write_str("the recorded constants have no names, so they are set by their ids"),
            ParametersReordered => f.write_str(
                "the parameters are in another order than in the recording, and have no names, so those of one type \
                 are taken to have kept theirs; -g gives them names",
            ),
            ParameterNotRecorded { position, param } => write!(
                f,
                "parameter {position} ({param}) was not recorded, since the recorded build does not use it; it is 0 \
                 here"
            ),
            PointeeChanged { position, param, recorded } => {
                write!(f, "parameter {position} ({param}) is {recorded} in the recording")
            }

            Outliers { subject, difference } => write!(f, "{subject} has outliers: {difference}"),
            NotRepeatable { buffer } => {
                write!(f, "from equal inputs, the last launch left buffer {buffer} unlike the first did")
            }
            NoDeviceTimer => f.write_str(
                "the device has no timer of its own, so the times are the host's, with the cost of launching",
            ),
            NoBaseline { name, cause } => write!(f, "there is no time of {name} to compare with: {cause}"),

            CannotLoad { backend, image } => write!(f, "{} cannot load {image}", backend.title()),
            CannotBuildEdit { path, format, device } => write!(f, "{path} is {format}, which {device} cannot build"),
            NeedsShadowMemory { image, sanitizer } => {
                write!(f, "{image} is built with {sanitizer}, which needs the SYCL runtime's shadow memory")
            }
            WorkerNotStarted(cause) => write!(f, "cannot start a process to launch in: {cause}"),
            StartTimeout(limit) => {
                write!(f, "the driver had not started after {} s; --build-timeout sets that bound", limit.as_secs_f64())
            }
            BuildTimeout(limit) => write!(
                f,
                "the build had not ended after {} s, and was stopped; --build-timeout sets that bound",
                limit.as_secs_f64()
            ),
            DiedStarting(exit) => write!(f, "the driver {exit} as it started"),
            DiedBuilding(exit) => write!(f, "the driver {exit} during the build"),
            AllocationFailed { buffer, cause } => write!(f, "buffer {buffer}: {cause}"),
            GlobalUnreachable { symbol, cause } => write!(f, "cannot reach the device global {symbol}: {cause}"),

            KernelTimeout(limit) => write!(f, "it was still running after {} s, and was stopped", limit.as_secs_f64()),
            DiedRunning(exit) => write!(f, "it {exit}"),
            WrotePastEnd { buffer, offset, size } => {
                write!(f, "the kernel wrote past the end of buffer {buffer}: at byte {offset}, and it has {size}")
            }
            WroteBeforeStart { buffer, distance } => {
                write!(f, "the kernel wrote {distance} bytes before the start of buffer {buffer}")
            }

            NotLaunched => f.write_str("the kernel was not launched"),
            RecordingUnfinished(cause) => {
                write!(f, "the kernel ran, but the recorded launch did not finish, so nothing was compared: {cause}")
            }
            NoRecordedMemory => {
                f.write_str("the kernel ran, but the recording has no memory that it uses, so nothing was compared")
            }
            NoValues { subject } => write!(f, "{subject} has no values to compare"),
            ToleranceTooLoose { subject, wrong_result, has_outliers } => {
                let flags = if *has_outliers { "--atol, --rtol or --outliers" } else { "--atol or --rtol" };
                write!(f, "{subject} passes, but so would {wrong_result}; lower {flags}")
            }

            InventedArguments => f.write_str("the arguments were invented, and may not suit the kernel"),
            SubGroupSizeVaries => {
                f.write_str("the kernel uses sub-groups, whose size differs by device and is set by --sub-group-size")
            }
            InRepeat(number) => write!(f, "that was in repeat {number}"),
            InLastRepeat => f.write_str("that was in the last repeat"),
            PossibleCause(doubt) => write!(f, "the cause may be that {doubt}"),
        }
    }
}

/// How the worker process has ended.
#[derive(Clone)]
pub enum WorkerExit {
    InvalidAccess,
    Aborted,
    Other(std::process::ExitStatus),
    /// Waiting for it failed, with this error.
    Lost(String),
}

impl fmt::Display for WorkerExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            WorkerExit::InvalidAccess => f.write_str("crashed with an invalid memory access"),
            WorkerExit::Aborted => f.write_str("aborted"),
            WorkerExit::Other(status) => write!(f, "ended with {status}"),
            WorkerExit::Lost(cause) => write!(f, "was lost: {cause}"),
        }
    }
}

/// An argument whose numbers have another type than the kernel will read them as.
#[derive(Clone)]
pub enum TypeMismatch {
    Buffer {
        position: usize,
        given: Element,
        param_type: String,
    },
    /// A member of a struct. An element of `None` stands for a pointer.
    Member {
        name: String,
        given: Option<Element>,
        offset: u64,
        param_type: String,
        declared: Option<Element>,
    },
}

impl fmt::Display for TypeMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TypeMismatch::Buffer { position, given, param_type } => {
                write!(f, "argument {position} holds {given}, but its parameter is {param_type}")
            }
            TypeMismatch::Member { name, given, offset, param_type, declared } => {
                let [given, declared] =
                    [given, declared].map(|element| element.map_or("a pointer".to_owned(), |it| it.to_string()));
                write!(f, "member {name} is {given}, but at byte {offset} its parameter {param_type} has {declared}")
            }
        }
    }
}

/// Something that a run could not observe, or could not reproduce from the recorded program.
#[derive(Debug, Clone)]
pub enum Doubt {
    /// The driver accepts commands, and carries none out.
    NothingRan,
    /// The kernel can fail an assert, and the variable that would tell cannot be read.
    AssertUnread,
    /// The first device has this global, and the driver of this one gives no access to it.
    GlobalUnread(String),
    /// The recording lacks this, and nothing shows whether the kernel needs it.
    Gap(String),
    /// The kernel has crashed, and was given a pointer to memory that the recording lacks.
    MissingMemory(String),
    /// The kernel uses sub-groups, and the program may have relied on another size.
    SubGroupSize { recorded: Option<u32>, here: Option<u32> },
    /// The kernel uses sub-groups, and the rows of its work-group are no multiple of this size.
    SubGroupRows(u32),
    /// The results differ only in bytes that the recorded code has set, and the launched code leaves undefined.
    NewlyUndefined,
    /// The results differ only in the fourth components of vectors, and the reference device could not say whether
    /// those are undefined.
    FourthLanes,
}

impl Doubt {
    /// Whether a run can be wrong although nothing has shown it.
    pub(crate) fn prevents_a_pass(&self) -> bool {
        matches!(self, Doubt::NothingRan | Doubt::AssertUnread | Doubt::GlobalUnread(_) | Doubt::Gap(_))
    }

    /// Whether a correct kernel can fail because of it.
    pub(crate) fn may_cause_a_failure(&self) -> bool {
        !matches!(self, Doubt::NothingRan | Doubt::AssertUnread | Doubt::GlobalUnread(_))
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Doubt::NothingRan => f.write_str("the driver accepts commands and runs none"),
            Doubt::AssertUnread => {
                f.write_str("the kernel can fail an assert, and the driver gives no access to the record of that")
            }
            Doubt::GlobalUnread(name) => {
                write!(f, "the driver gives no access to the global {name}, so it was not compared")
            }
            Doubt::Gap(gap) => write!(f, "the recording is not whole: {gap}"),
            Doubt::MissingMemory(gap) => write!(f, "{gap}; `--device ref` shows whether the kernel follows it"),
            Doubt::SubGroupSize { recorded: None, .. } => f.write_str(
                "the kernel uses sub-groups, and the recording does not hold their size; record it again, or give \
                 the size to ref or wgpu with --sub-group-size",
            ),
            Doubt::SubGroupSize { recorded: Some(recorded), here } => {
                write!(f, "the program had sub-groups of {recorded}, and this device ")?;
                match here {
                    Some(here) => write!(f, "gives the kernel {here}"),
                    None => f.write_str("does not promise that size"),
                }
            }
            Doubt::SubGroupRows(size) => write!(
                f,
                "the rows of a work-group are no multiple of {size} work items, and devices differ in whether a \
                 sub-group goes on in the next row"
            ),
            Doubt::FourthLanes => f.write_str(
                "these are the padding of vectors of three; `--device ref` could not run the launch to tell",
            ),
            Doubt::NewlyUndefined => {
                f.write_str("this code leaves those bytes undefined, which is harmless if they are padding")
            }
        }
    }
}

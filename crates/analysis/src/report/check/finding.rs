//! The diagnostics that checks return, and the findings that they become.

use crate::runtime::device::Device;
use crate::runtime::select::ImageRef;
use imgtool_base::names;
use imgtool_base::prose::grouped;
use imgtool_images::model::{Arch, Format, Offload, Target, Vendor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// How many kernels a finding names.
const EXAMPLES: usize = 3;

/// The severity of a finding, from the lowest to the highest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Allowed,
    /// The baseline had it too.
    Old,
    Warning,
    Error,
}

/// One problem in one file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: Id,
    pub severity: Severity,
    pub path: String,
    /// The first of the affected kernels.
    pub kernel: Option<String>,
    /// What is wrong, and what will happen at run time.
    pub message: String,
    pub fix: String,
    /// The number of affected kernels.
    pub count: usize,
    /// The demangled names of a few affected kernels.
    pub examples: Vec<String>,
    /// The mangled names of all affected kernels.
    pub kernels: Vec<String>,
    /// The ids of the devices on which it happens, if it depends on the device.
    pub devices: Vec<String>,
    /// What tells it apart from other findings with its id. Unlike the message, this is equal between releases.
    pub cause: String,
    /// For a budget, what each of `kernels` uses. A finding without kernels may have one number of bytes.
    pub amounts: Vec<u64>,
}

/// What a check has found. Its rule adds the id and the severity.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Diagnostic<'a> {
    pub text: DiagnosticText<'a>,
    pub kernels: Vec<Cow<'a, str>>,
}

/// A diagnostic without its kernels. Diagnostics with equal texts are merged.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DiagnosticText<'a> {
    pub path: &'a str,
    pub message: Message,
    pub fix: Message,
    /// Whether to append where the kernels use fp64. That is done after merging, when all the kernels are known.
    pub locates_fp64: bool,
    /// See [`Finding::cause`]. It is the message, unless that has details that change between releases.
    pub cause: String,
    /// How much of something each kernel uses. The key [`WHOLE_FILE`] is for a diagnostic without kernels.
    pub amounts: BTreeMap<&'a str, u64>,
    /// Whether the baseline had it too.
    pub is_old: bool,
}

/// Stands for the kernel of a diagnostic that has none.
pub(super) const WHOLE_FILE: &str = "";

impl<'a> Diagnostic<'a> {
    /// A diagnostic about a file as a whole. `message` says what is wrong, and what will happen at run time.
    pub(super) fn new(path: &'a str, message: impl Into<Message>, fix: impl Into<Message>) -> Diagnostic<'a> {
        let (message, fix) = (message.into(), fix.into());
        let cause = message.without_devices();
        let text =
            DiagnosticText { path, message, fix, locates_fp64: false, cause, amounts: BTreeMap::new(), is_old: false };
        Diagnostic { text, kernels: Vec::new() }
    }

    /// A diagnostic about all the kernels of an image.
    pub(super) fn in_image(at: ImageRef<'a>, message: impl Into<Message>, fix: impl Into<Message>) -> Diagnostic<'a> {
        Diagnostic::new(&at.file.path, message, fix).about(&at.image.kernels)
    }

    /// Sets the mangled names of the affected kernels, which may repeat.
    pub(super) fn about(self, kernels: impl IntoIterator<Item = impl Into<Cow<'a, str>>>) -> Diagnostic<'a> {
        Diagnostic { text: self.text, kernels: kernels.into_iter().map(Into::into).collect() }
    }

    /// Sets the affected kernels, and how much each uses. The finding names the worst.
    pub(super) fn about_amounts(mut self, amounts: BTreeMap<&'a str, u64>) -> Diagnostic<'a> {
        self.kernels = amounts.keys().copied().map(Cow::from).collect();
        self.text.amounts = amounts;
        self
    }

    /// Sets the number of bytes that a diagnostic without kernels is about.
    pub(super) fn of_bytes(mut self, bytes: u64) -> Diagnostic<'a> {
        self.text.amounts = BTreeMap::from([(WHOLE_FILE, bytes)]);
        self
    }

    /// Sets the cause, for a message that has details that change between releases.
    pub(super) fn because(mut self, cause: impl Into<String>) -> Diagnostic<'a> {
        self.text.cause = cause.into();
        self
    }
}

/// Text that may name the devices that a diagnostic applies to. Those are known only after equal diagnostics from
/// all devices have been merged.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Message {
    before: String,
    devices: Option<DeviceNames>,
    after: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DeviceNames {
    Ids,
    /// As the compiler of this programming model names its targets.
    CompilerTargets(Offload),
}

impl Message {
    /// Text with the ids of the devices between `before` and `after`.
    pub(super) fn with_devices(before: impl Into<String>, after: impl Into<String>) -> Message {
        Message { before: before.into(), devices: Some(DeviceNames::Ids), after: after.into() }
    }

    /// Text with the compiler's names for the devices between `before` and `after`.
    pub(super) fn with_targets(offload: Offload, before: &str, after: &str) -> Message {
        Message { before: before.into(), devices: Some(DeviceNames::CompilerTargets(offload)), after: after.into() }
    }

    pub(super) fn push_str(&mut self, text: &str) {
        self.after.push_str(text);
    }

    pub(super) fn without_devices(&self) -> String {
        let devices = if self.devices.is_some() { "the device" } else { "" };
        format!("{}{devices}{}", self.before, self.after)
    }

    fn render(self, devices: &[&Device]) -> String {
        let names = match self.devices {
            Some(DeviceNames::Ids) => Vec::from_iter(devices.iter().map(|device| device.id_with_features())).join(", "),
            Some(DeviceNames::CompilerTargets(offload)) => {
                let targets: Vec<String> = devices.iter().map(|device| compiler_target(device, offload)).collect();
                targets.join(if offload == Offload::Sycl { "," } else { " " })
            }
            None => String::new(),
        };
        self.before + &names + &self.after
    }
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Message {
        Message { before: text.into(), devices: None, after: String::new() }
    }
}

/// The flag with which `nvcc` or `hipcc` builds for the device, or its name in `-fsycl-targets`.
fn compiler_target(device: &Device, offload: Offload) -> String {
    match (offload, device.arch()) {
        (Offload::Cuda, Some(arch)) => {
            return format!("-gencode arch={},code={arch}", Format::Ptx.code_name(arch.name()));
        }
        (Offload::Hip, Some(arch)) => return format!("--offload-arch={arch}"),
        _ => {}
    }
    match &device.arch {
        Some(name) if Arch::verbatim(name).vendor() == Vendor::Cpu => Target::Spir64X86_64.to_string(),
        Some(name) => name.clone(),
        None => "its target".to_owned(),
    }
}

impl Finding {
    pub(super) fn new(id: Id, severity: Severity, diagnostic: Diagnostic, devices: &[&Device]) -> Finding {
        // Range wrappers come last, since a user has not written them.
        let kernels: BTreeSet<(bool, &str)> =
            diagnostic.kernels.iter().map(|name| (names::is_wrapper(name), name.as_ref())).collect();
        let amount_of = |kernel| diagnostic.text.amounts.get(kernel).copied();
        let mut message = diagnostic.text.message.render(devices);
        if let Some((most, worst)) = kernels.iter().filter_map(|&(_, name)| Some((amount_of(name)?, name))).max() {
            message += &format!("; the worst is `-k {}`, with {}", names::id(worst), grouped(most));
        }
        let measured = kernels.iter().map(|&(_, name)| name).chain([WHOLE_FILE]);
        Finding {
            id,
            severity,
            path: diagnostic.text.path.to_owned(),
            kernel: kernels.first().map(|&(_, name)| name.to_owned()),
            message,
            fix: diagnostic.text.fix.render(devices),
            count: kernels.len(),
            examples: kernels.iter().take(EXAMPLES).map(|(_, name)| names::demangle(name)).collect(),
            kernels: kernels.iter().map(|&(_, name)| name.to_owned()).collect(),
            devices: devices.iter().map(|device| device.id.clone()).collect(),
            cause: diagnostic.text.cause,
            amounts: measured.filter_map(amount_of).collect(),
        }
    }
}

/// The name of a finding. Findings of one severity are shown in this order.
// A doc comment on a variant would become part of `--help`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    VariantArray,
    IntoStaticStr,
    EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Id {
    DeviceCodeNotLinked,
    RuntimeMismatch,
    UndefinedSymbol,
    EsimdFlagMissing,
    CannotRun,
    WrongArchSelected,
    LimitExceeded,
    DriverTooOld,
    CodeRemoved,
    NotAot,
    SyclbinNoUsableImage,
    SyclbinMislabelled,
    SizeBudget,
    SpillBudget,
    RegisterBudget,
    StackBudget,
    KernelNameClash,
    CannotTell,
    JitFallback,
    BuiltForFewerGpus,
    FewKernels,
    UnresolvedImport,
    UnresolvedLibrary,
    KernelMissingForTarget,
    TargetDropped,
    MixedRuntimes,
    Skipped,
    NoDeviceCode,
    NotJudged,
    Instrumented,
    DuplicateImages,
}

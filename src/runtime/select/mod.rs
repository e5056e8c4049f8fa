//! The image that the SYCL runtime picks for a kernel, as a pure function of images and a device.
//!
//! It follows the runtime even where that chooses badly, and then says what would have fitted.
//! docs/selection.md states the rules and their sources.

mod dependencies;
mod fit;
mod host;
mod lookup;
mod registry;
pub mod rivals;
mod syclbin;

pub use registry::{Ref, Registry};
pub use syclbin::Rules;

use crate::model::file::State;
use crate::model::image::{Offload, Origin};
use crate::runtime::device::{Backend, Device, Kind};
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Ask for a kernel bundle in this state, instead of launching the kernel plainly.
    pub state: Option<State>,
    /// Whether a specialization constant is set, which rules out an image with built-in defaults.
    pub sets_constants: bool,
    pub rules: Rules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Selected,
    /// It could serve, but another is preferred.
    Outranked,
    WrongTarget,
    WrongState,
    /// The device lacks something that it requires, or that it imports.
    Unsupported,
    /// The runtime never sees it.
    Ignored,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["selected", "outranked", "wrong target", "wrong state", "unsupported", "ignored"][self as usize]
    }
}

pub struct Candidate<'a> {
    pub at: Ref<'a>,
    pub verdict: Verdict,
    pub reason: String,
}

/// Why the selected image will not load, although the runtime takes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Misfit {
    Architecture(String),
    Mislabelled(String),
}

#[derive(Default)]
pub struct Choice<'a> {
    /// Every image that holds the kernel, in registration order.
    pub candidates: Vec<Candidate<'a>>,
    pub dependencies: Vec<Ref<'a>>,
    /// Why the selected image was taken, or why none was.
    pub reason: String,
    /// Requirements that the device's description can neither confirm nor deny.
    pub unknown: Vec<String>,
    pub misfit: Option<Misfit>,
    /// An image that would have served the device better than the runtime's choice.
    pub better: Option<Ref<'a>>,
    /// What [`rivals::warning`] has to say, for a caller that wants to pay for it.
    pub clash: Option<String>,
}

impl<'a> Choice<'a> {
    pub fn selected(&self) -> Option<Ref<'a>> {
        self.with(Verdict::Selected).next().map(|candidate| candidate.at)
    }

    /// The selected image, then those that are linked with it.
    pub fn images(&self) -> impl Iterator<Item = Ref<'a>> {
        self.selected().into_iter().chain(self.dependencies.iter().copied())
    }

    pub fn with(&self, verdict: Verdict) -> impl DoubleEndedIterator<Item = &Candidate<'a>> {
        self.candidates.iter().filter(move |candidate| candidate.verdict == verdict)
    }

    /// What a user should know although an image was selected, or beside the reason that none was.
    pub fn warnings(&self) -> Vec<String> {
        let misfit = self.misfit.iter().map(|(Misfit::Architecture(why) | Misfit::Mislabelled(why))| why.clone());
        let better = self
            .better
            .map(|better| format!("{} would have fitted{}", better, if self.is_workable() { " better" } else { "" }));
        misfit
            .chain(better)
            .chain(self.clash.clone())
            .chain(self.unknown.iter().map(|what| format!("it is unknown whether the device supports {what}")))
            .collect()
    }

    /// Whether the kernel will start, as far as is known.
    pub fn is_workable(&self) -> bool {
        self.selected().is_some() && self.misfit.is_none()
    }

    /// The candidates that no rule has excluded yet.
    fn remaining(&self) -> impl DoubleEndedIterator<Item = Ref<'a>> {
        self.with(Verdict::Outranked).map(|candidate| candidate.at)
    }

    /// Gives `verdict` to each remaining candidate that `objection` has a reason against.
    fn exclude(&mut self, verdict: Verdict, objection: impl Fn(Ref<'a>) -> Option<String>) {
        for candidate in self.candidates.iter_mut().filter(|candidate| candidate.verdict == Verdict::Outranked) {
            if let Some(reason) = objection(candidate.at) {
                (candidate.verdict, candidate.reason) = (verdict, reason);
            }
        }
    }

    /// Selects `winner`. `loses` says why each other remaining candidate does not win.
    fn award(&mut self, winner: Ref<'a>, reason: String, loses: impl Fn(Ref<'a>) -> String) {
        self.exclude(Verdict::Selected, |at| (at == winner).then(|| reason.clone()));
        self.exclude(Verdict::Outranked, |at| Some(loses(at)));
        self.reason = reason;
    }

    /// Takes the selection back. The runtime tries no other image after that.
    fn revoke(&mut self, cause: String) {
        for candidate in self.candidates.iter_mut().filter(|candidate| candidate.verdict == Verdict::Selected) {
            self.reason = format!("the runtime takes {} and tries no other, but {cause}", candidate.at);
            (candidate.verdict, candidate.reason) = (Verdict::Unsupported, cause.clone());
        }
    }
}

pub fn select<'a>(registry: &Registry<'a>, kernel: &str, device: &Device, options: Options) -> Choice<'a> {
    let mut choice = open(registry, kernel);
    choice.exclude(Verdict::Ignored, |at| match (at.image.metadata.origin, at.image.offload) {
        (Origin::Unlinked, _) => Some("it is not linked yet; link the object with -fsycl".to_owned()),
        (_, other) if other != Offload::Sycl && at.file.container != "image" => {
            Some(format!("it is {} code, not SYCL", other.name()))
        }
        _ => None,
    });
    // A program's own images and a SYCLBIN never compete, so the kind that comes first is taken.
    let is_syclbin = |at: Ref| at.file.syclbin.is_some();
    let wants_syclbin = choice.remaining().next().is_some_and(is_syclbin);
    choice.exclude(Verdict::Ignored, |at| {
        (is_syclbin(at) != wants_syclbin).then(|| "a SYCLBIN and a program are loaded apart".to_owned())
    });
    if wants_syclbin {
        syclbin::choose(&mut choice, device, options);
    } else if options.state.is_some() || options.sets_constants || registry.takes_kernel_handler(kernel) == Some(true) {
        host::for_bundle(&mut choice, device, options);
    } else {
        host::for_launch(&mut choice, device);
    }
    finish(choice, registry, device)
}

/// The choice when a user has named the image: nothing is ruled out, but its dependencies are found.
pub fn force<'a>(registry: &Registry<'a>, kernel: &str, image: Ref<'a>, device: &Device) -> Choice<'a> {
    let mut choice = open(registry, kernel);
    choice.award(image, "it was asked for by its index".to_owned(), |_| "another was asked for".to_owned());
    finish(choice, registry, device)
}

fn open<'a>(registry: &Registry<'a>, kernel: &str) -> Choice<'a> {
    let candidates =
        registry.holders(kernel).iter().map(|&at| Candidate { at, verdict: Verdict::Outranked, reason: String::new() });
    Choice { candidates: candidates.collect(), ..Choice::default() }
}

fn finish<'a>(mut choice: Choice<'a>, registry: &Registry<'a>, device: &Device) -> Choice<'a> {
    if let Some(selected) = choice.selected() {
        choice.unknown = fit::requirements(selected.image, device).unwrap_or_default();
        choice.misfit = fit::misfit(selected, device);
        match dependencies::collect(registry, selected, device, &mut choice.unknown) {
            Ok(dependencies) => choice.dependencies = dependencies,
            Err(cause) => choice.revoke(cause),
        }
    }
    if choice.reason.is_empty() {
        let mut reasons: Vec<String> = choice.candidates.iter().map(|candidate| candidate.reason.clone()).collect();
        crate::format::payload::keep_first_of_each(&mut reasons);
        reasons.truncate(4);
        choice.reason = format!("no image of the kernel suits {}: {}", device.id, reasons.join("; "));
    }
    let taken = choice.selected().filter(|_| choice.misfit.is_none()).map(|at| fit::closeness(at.image, device));
    let rivals = choice
        .remaining()
        .filter(|at| fit::misfit(*at, device).is_none() && fit::requirements(at.image, device).is_ok());
    let best = rivals.max_by_key(|at| fit::closeness(at.image, device));
    // SPIR-V taken over native code for a bundle is by design, so only a closer SM counts.
    choice.better = best.filter(|best| {
        taken.is_none_or(|taken| device.backend == Backend::Cuda && fit::closeness(best.image, device) > taken)
    });
    choice
}

/// The device that `sycl::queue{}` takes: GPUs before CPUs, and above all one that any image suits.
pub fn default_device<'d>(devices: impl IntoIterator<Item = &'d Device>, registry: &Registry) -> Option<&'d Device> {
    let score = |device: &Device| {
        let base = [500, 300, 75][device.kind as usize];
        let bonus =
            1000 * u32::from(registry.has_image_for(device)) + 50 * u32::from(device.backend == Backend::LevelZero);
        (base + bonus, bonus)
    };
    devices.into_iter().min_by_key(|device| std::cmp::Reverse(score(device)))
}

/// Whether no device that is listed later could outscore this one.
pub fn is_unbeatable(device: &Device, registry: &Registry) -> bool {
    device.kind == Kind::Gpu && registry.has_image_for(device)
}

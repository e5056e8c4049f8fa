//! The syntax of `ONEAPI_DEVICE_SELECTOR`: `[!]backend:device[,device…]`, joined by `;`.

use super::{Backend, Device, DeviceKind};
use imgtool_base::{Error, ErrorKind, Result, bail};
use imgtool_images::model::Arch;
use std::fmt;
use std::str::FromStr;

pub const SELECTOR_VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

/// A backend that the runtime accepts in a selector, but for which imgtool never lists a device.
const OFFLOAD: &str = "offload";

/// A filter on devices. The default lets every device pass.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    /// The selector as it was typed.
    text: String,
    accepts: Vec<Term>,
    /// The terms that start with `!`.
    discards: Vec<Term>,
}

/// One `backend:device`. A list of devices makes a term of each.
#[derive(Debug, Clone)]
struct Term {
    backends: Vec<Backend>,
    device: Pattern,
}

/// The part of a term after the colon.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Pattern {
    Any,
    Kind(DeviceKind),
    Index(usize),
    /// Sub-devices are valid syntax, but none is ever listed.
    SubDevice,
}

impl Selector {
    /// The selector in `ONEAPI_DEVICE_SELECTOR`, or the default if that is not set.
    pub fn from_environment() -> Result<Selector> {
        match std::env::var(SELECTOR_VARIABLE) {
            Ok(text) => Selector::from_str(&text).map_err(|error| error.within(SELECTOR_VARIABLE)),
            Err(_) => Ok(Selector::default()),
        }
    }

    pub fn matches(&self, device: &Device) -> bool {
        let fits = |term: &Term| term.backends.contains(&device.backend) && term.device.matches(device);
        let is_accepted = self.accepts_unnamed(device.backend) || self.accepts.iter().any(fits);
        is_accepted && !self.discards.iter().any(fits)
    }

    /// Whether a device of this backend could match, and so whether its driver is worth starting.
    pub fn may_match(&self, backend: Backend) -> bool {
        let fits_some = |term: &Term| term.backends.contains(&backend) && term.device.may_match(backend);
        let fits_all = |term: &Term| term.backends.contains(&backend) && term.device == Pattern::Any;
        let is_accepted = self.accepts_unnamed(backend) || self.accepts.iter().any(fits_some);
        is_accepted && !self.discards.iter().any(fits_all)
    }

    /// Without an accepting term, every device passes except the reference device, which must be named.
    fn accepts_unnamed(&self, backend: Backend) -> bool {
        self.accepts.is_empty() && backend != Backend::Reference
    }

    /// Whether this backend is asked for by name.
    pub fn names(&self, backend: Backend) -> bool {
        self.accepts.iter().any(|term| term.backends == [backend])
    }
}

impl Pattern {
    fn matches(self, device: &Device) -> bool {
        match self {
            Pattern::Any => true,
            Pattern::Kind(kind) => kind == device.kind,
            Pattern::Index(index) => index == device.index,
            Pattern::SubDevice => false,
        }
    }

    fn may_match(self, backend: Backend) -> bool {
        let has_only_gpus = matches!(backend, Backend::Cuda | Backend::LevelZero | Backend::Hip);
        match self {
            Pattern::Kind(DeviceKind::Cpu | DeviceKind::Accelerator) => !has_only_gpus,
            _ => true,
        }
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Selector> {
        let mut selector = Selector { text: text.to_owned(), ..Selector::default() };
        let lower = text.to_lowercase();
        for term in lower.strip_suffix(';').unwrap_or(&lower).split(';') {
            if let Some(discarded) = term.strip_prefix('!') {
                selector.discards.extend(parse_terms(discarded)?);
            } else if selector.discards.is_empty() {
                selector.accepts.extend(parse_terms(term)?);
            } else {
                bail!(Usage, "terms that start with `!` must come last");
            }
        }
        Ok(selector)
    }
}

/// Reads `backend:device[,device…]`.
fn parse_terms(text: &str) -> Result<Vec<Term>> {
    if text == Backend::Reference.name() {
        return Ok(vec![Term { backends: vec![Backend::Reference], device: Pattern::Any }]);
    }
    let Some((backend, devices)) = text.split_once(':') else {
        return Err(missing_colon(text));
    };
    let backends = parse_backends(backend)?;
    let mut terms = Vec::new();
    for device in devices.split(',') {
        terms.push(Term { backends: backends.clone(), device: parse_pattern(device)? });
    }
    Ok(terms)
}

/// The error for a term that is one word, with a guess at what was meant.
fn missing_colon(term: &str) -> Error {
    let example = match term {
        "cpu" | "gpu" => format!("*:{term}"),
        "vulkan" => "wgpu:*".to_owned(),
        _ if parse_backends(term).is_ok() => format!("{term}:*"),
        _ if Arch::from_user_name(term).is_some() => {
            return Error::new(ErrorKind::Usage, format_args!("`{term}` is an architecture, which --for takes"));
        }
        _ => "cuda:0".to_owned(),
    };
    let quotes = if example.contains('*') { ", in quotes" } else { "" };
    Error::new(ErrorKind::Usage, format_args!("`{term}` is not BACKEND:DEVICE; try `{example}`{quotes}"))
}

fn parse_backends(name: &str) -> Result<Vec<Backend>> {
    if name == "*" {
        return Ok(Backend::ALL.into_iter().filter(|&backend| backend != Backend::Reference).collect());
    }
    if name == OFFLOAD {
        return Ok(Vec::new());
    }
    match Backend::named(name) {
        Some(backend) => Ok(vec![backend]),
        None => {
            let known = Backend::ALL.map(Backend::name).join(", ");
            bail!(Usage, "`{name}` is not a backend; those are {known} and *")
        }
    }
}

fn parse_pattern(device: &str) -> Result<Pattern> {
    if let Ok(index) = device.parse() {
        return Ok(Pattern::Index(index));
    }
    if device.contains('.') && device.split('.').all(|level| parse_pattern(level).is_ok()) {
        return Ok(Pattern::SubDevice);
    }
    match device {
        "*" => Ok(Pattern::Any),
        "cpu" => Ok(Pattern::Kind(DeviceKind::Cpu)),
        "gpu" => Ok(Pattern::Kind(DeviceKind::Gpu)),
        "fpga" => Ok(Pattern::Kind(DeviceKind::Accelerator)),
        _ => bail!(Usage, "`{device}` is not a device; use a number, cpu, gpu, fpga or *"),
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.text.is_empty() { "*:*" } else { &self.text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_pick_what_the_runtime_picks() {
        let devices = [
            Device::nvidia(0, 90, String::new()),
            Device::new(Backend::OpenCl, 0, DeviceKind::Cpu, String::new()),
            Device::new(Backend::OpenCl, 1, DeviceKind::Gpu, String::new()),
        ];
        for (text, expected) in [
            ("*:gpu", "cuda:0 opencl:1"),
            ("OpenCL:CPU;", "opencl:0"),
            ("opencl:0,1", "opencl:0 opencl:1"),
            ("!cuda:*", "opencl:0 opencl:1"),
            ("*:*;!*:cpu", "cuda:0 opencl:1"),
            ("opencl:0.0", ""),
        ] {
            let selector: Selector = text.parse().unwrap();
            let picked: Vec<_> =
                devices.iter().filter(|device| selector.matches(device)).map(|device| &device.id[..]).collect();
            assert_eq!(picked.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn what_the_runtime_rejects_is_rejected() {
        for text in ["", "cuda", "cuda:0:1", "cuda:", "metal:0", "opencl:acc", "!cuda:*;opencl:*", "opencl: cpu"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_cpu_selector_does_not_start_cuda() {
        let selector: Selector = "*:cpu".parse().unwrap();
        assert!(selector.may_match(Backend::OpenCl) && !selector.may_match(Backend::Cuda));
    }
}

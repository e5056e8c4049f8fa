//! The syntax of `ONEAPI_DEVICE_SELECTOR`: `[!]backend:device[,device…]`, joined by `;`.

use super::{Backend, Device, Kind};
use crate::bail;
use crate::base::error::{Error, Result};
use std::fmt;
use std::str::FromStr;

const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

#[derive(Debug, Clone, Default)]
pub struct Selector {
    text: String,
    terms: Vec<Term>,
}

#[derive(Debug, Clone)]
struct Term {
    discards: bool,
    backends: Vec<Backend>,
    device: Pattern,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Pattern {
    Any,
    Kind(Kind),
    Index(usize),
    /// Sub-devices are valid syntax, but none is ever listed.
    SubDevice,
}

impl Selector {
    /// What the environment asks for; every device if it does not say.
    pub fn from_environment() -> Result<Selector> {
        std::env::var(VARIABLE)
            .map_or(Ok(Selector::default()), |text| text.parse().map_err(|error: Error| error.within(VARIABLE)))
    }

    pub fn matches(&self, device: &Device) -> bool {
        self.admits(device.backend, |term| match term.device {
            Pattern::Any => true,
            Pattern::Kind(kind) => kind == device.kind,
            Pattern::Index(index) => index == device.index,
            Pattern::SubDevice => false,
        })
    }

    /// Whether a device of this backend could match, and so whether its driver is worth starting.
    pub fn may_match(&self, backend: Backend) -> bool {
        let has_only_gpus = !matches!(backend, Backend::OpenCl | Backend::NativeCpu | Backend::Wgpu);
        self.admits(backend, |term| match term.device {
            _ if term.discards => term.device == Pattern::Any,
            Pattern::Kind(kind) => kind == Kind::Gpu || !has_only_gpus,
            _ => true,
        })
    }

    /// Whether this backend is asked for by name.
    pub fn names(&self, backend: Backend) -> bool {
        self.terms.iter().any(|term| !term.discards && term.backends == [backend])
    }

    fn admits(&self, backend: Backend, fits: impl Fn(&Term) -> bool) -> bool {
        let any = |discards| {
            self.terms.iter().any(|term| term.discards == discards && term.backends.contains(&backend) && fits(term))
        };
        (any(false) || self.terms.iter().all(|term| term.discards)) && !any(true)
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Selector> {
        let mut terms: Vec<Term> = Vec::new();
        let lower = text.to_lowercase();
        for term in lower.strip_suffix(';').unwrap_or(&lower).split(';') {
            let (discards, term) = term.strip_prefix('!').map_or((false, term), |term| (true, term));
            if !discards && terms.last().is_some_and(|last| last.discards) {
                bail!(Usage, "terms that start with `!` must come last");
            }
            let Some((backend, devices)) = term.split_once(':') else {
                let example = match term {
                    "cpu" | "gpu" => format!("*:{term}"),
                    "vulkan" => "wgpu:*".to_owned(),
                    _ if backends(term).is_ok() => format!("{term}:*"),
                    _ if crate::model::arch::typed(term).is_some() => {
                        bail!(Usage, "`{term}` is an architecture, which --for takes")
                    }
                    _ => "cuda:0".to_owned(),
                };
                let quotes = if example.contains('*') { ", in quotes" } else { "" };
                bail!(Usage, "`{term}` is not BACKEND:DEVICE; try `{example}`{quotes}");
            };
            for device in devices.split(',') {
                terms.push(Term { discards, backends: backends(backend)?, device: pattern(device)? });
            }
        }
        Ok(Selector { text: text.to_owned(), terms })
    }
}

fn backends(name: &str) -> Result<Vec<Backend>> {
    let named: Vec<_> = Backend::ALL.into_iter().filter(|backend| name == "*" || name == backend.name()).collect();
    if named.is_empty() && name != "offload" {
        bail!(Usage, "`{name}` is not a backend; those are {} and *", Backend::ALL.map(Backend::name).join(", "));
    }
    Ok(named)
}

fn pattern(device: &str) -> Result<Pattern> {
    Ok(match (device, device.parse(), device.split_once('.')) {
        ("*", ..) => Pattern::Any,
        ("cpu", ..) => Pattern::Kind(Kind::Cpu),
        ("gpu", ..) => Pattern::Kind(Kind::Gpu),
        ("fpga", ..) => Pattern::Kind(Kind::Accelerator),
        (_, Ok(index), _) => Pattern::Index(index),
        (.., Some(_)) if device.split('.').all(|level| pattern(level).is_ok()) => Pattern::SubDevice,
        _ => bail!(Usage, "`{device}` is not a device; use a number, cpu, gpu, fpga or *"),
    })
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
            Device::new(Backend::OpenCl, 0, Kind::Cpu, String::new()),
            Device::new(Backend::OpenCl, 1, Kind::Gpu, String::new()),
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

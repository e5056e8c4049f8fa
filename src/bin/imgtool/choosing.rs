//! What the commands that make the runtime's choice share: their flags, and finding the one kernel.

use imgtool::device::{self, Device, Selector};
use imgtool::error::{LINE_BREAK, Result};
use imgtool::filter::{Filter, Kernels};
use imgtool::image::State;
use imgtool::launch::Machine;
use imgtool::names::{self, counted};
use imgtool::select::{self, Ref, Registry, Rules};
use imgtool::{Error, Scan};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Ask for a kernel bundle in this state; a SYCLBIN must be in it
    #[arg(long, value_enum)]
    state: Option<State>,
    /// Which release's rule picks native code from a SYCLBIN
    #[arg(long, value_enum, default_value_t, value_name = "RULES")]
    syclbin_rules: Rules,
}

impl Selection {
    pub fn options(&self, sets_constants: bool) -> select::Options {
        select::Options { state: self.state, sets_constants, rules: self.syclbin_rules }
    }
}

#[derive(clap::Args)]
pub struct Target {
    /// A device that is present, in the syntax of ONEAPI_DEVICE_SELECTOR: cuda:0, opencl:cpu
    #[arg(short, long, value_name = "SELECTOR")]
    pub device: Option<Selector>,
    /// A device that is not: sm_90, intel_gpu_pvc, opencl:acm_g10, gfx90a, x86_64, or a file from `devices --json`
    #[arg(long = "for", value_name = "NAME", conflicts_with = "device")]
    pub described: Option<String>,
}

impl Target {
    pub fn is_given(&self) -> bool {
        self.device.is_some() || self.described.is_some()
    }

    /// The outer error is the user's mistake, and the inner one a machine without the device.
    pub fn resolve(&self, registry: &Registry) -> Result<Result<Device>> {
        let Some(name) = &self.described else {
            let selector = self.device.clone().map_or_else(Selector::from_environment, Ok)?;
            let advice = |error| {
                Error::new(format_args!(
                    "{error}{LINE_BREAK}--for describes a device that is not here, as in --for sm_90"
                ))
            };
            return Ok(Machine::default().pick(&selector, registry, None).map_err(advice));
        };
        let devices = device::describe(name)?;
        Ok(select::default_device(&devices, registry).cloned().ok_or_else(|| Error::new("no device is described")))
    }
}

/// The images that pass the filter, and those without kernels, which others may depend on.
pub fn registry<'a>(scan: &'a Scan, filter: &Filter) -> Registry<'a> {
    let all = scan.images().map(|(file, image)| Ref { file, image });
    Registry::of(all.filter(|at| at.image.damage.is_none() && (filter.admits(at.image) || at.image.kernels.is_empty())))
}

pub fn kernels<'a>(registry: &Registry<'a>) -> Kernels<'a> {
    Kernels::new(registry.images().iter().flat_map(|at| &at.image.kernels))
}

/// The kernel that `--kernel` names. The outer error is an ambiguous name, and the inner one a
/// name that nothing has.
pub fn one_kernel<'a>(scan: &Scan, registry: &Registry<'a>, filter: &Filter) -> Result<Result<&'a str>> {
    let all = kernels(registry);
    let found = match &filter.kernels[..] {
        _ if all.all().is_empty() && scan.images().any(|(_, image)| !image.kernels.is_empty()) => {
            Err(imgtool::filter::nothing_matches(scan))
        }
        [] if all.all().is_empty() => Err(Error::new("there are no kernels")),
        [] => all.candidates(""),
        [typed] => all.candidates(typed).map_err(|error| scan.explain_missing(typed).unwrap_or(error)),
        _ => imgtool::bail!("name one kernel, not {}", filter.kernels.len()),
    };
    let several = match found.as_deref() {
        Ok([only]) => return Ok(Ok(only)),
        Ok(several) => several,
        Err(error) => return Ok(Err(error.clone())),
    };
    let mut lines = vec![match filter.kernels.first() {
        Some(typed) => format!("`{typed}` matches {}; name one of them with -k:", counted(several.len(), "kernel")),
        None => format!("there are {}; name one of them with -k:", counted(several.len(), "kernel")),
    }];
    lines.extend(several.iter().take(20).map(|name| names::demangle(name)));
    lines.extend(
        (several.len() > 20).then(|| format!("and {} more, which `imgtool list --kernels` shows", several.len() - 20)),
    );
    Err(Error::new(lines.join(LINE_BREAK)))
}

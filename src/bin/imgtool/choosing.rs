//! What the commands that make the runtime's choice share: their flags.

use crate::values::one_of;
use imgtool::Error;
use imgtool::internal::base::error::{ErrorKind, LINE_BREAK, Result};
use imgtool::internal::launch::Machine;
use imgtool::internal::model::file::State;
use imgtool::internal::runtime::device::{Device, Selector};
use imgtool::internal::runtime::select::{Registry, Rules};
use imgtool::internal::runtime::{device, select};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Ask for a kernel bundle in this state; a SYCLBIN must be in it
    #[arg(long, value_parser = one_of::<State>())]
    state: Option<State>,
    /// Which release's rule picks native code from a SYCLBIN
    #[arg(long, value_parser = one_of::<Rules>(), default_value = "pr20197", value_name = "RULES")]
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
                Error::new(
                    ErrorKind::Usage,
                    format_args!("{error}{LINE_BREAK}--for describes a device that is not here, as in --for sm_90"),
                )
            };
            return Ok(Machine::default().pick(&selector, registry, None).map_err(advice));
        };
        let devices = device::describe(name)?;
        Ok(select::default_device(&devices, registry)
            .cloned()
            .ok_or_else(|| Error::new(ErrorKind::Usage, "no device is described")))
    }
}

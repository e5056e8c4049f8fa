//! `imgtool devices`

use crate::table::Table;
use crate::ui::{DIM, Exit, Outcome, Ui};
use imgtool::internal::launch::Machine;
use imgtool::internal::report::listing::SCHEMA;
use imgtool::internal::runtime::device;
use imgtool::internal::runtime::device::{Inventory, Selector};

/// Show the devices that `run` can use here
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool devices
  imgtool devices --json > ci.json     Save them, for `--for ci.json` elsewhere
  imgtool devices --for pvc            What is known about a device that is not here

Exit status:
  0  There is a usable device
  1  There is none
  2  Bad usage")]
pub struct Opts {
    /// Only the devices that match, in the syntax of ONEAPI_DEVICE_SELECTOR
    #[arg(short, long, value_name = "SELECTOR")]
    device: Option<Selector>,
    /// Show a built-in or saved description instead
    #[arg(long = "for", value_name = "NAME", conflicts_with = "device")]
    described: Option<String>,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let inventory = match opts.described {
        Some(name) => Inventory { schema: SCHEMA, devices: device::describe(&name)?, missing: Vec::new() },
        None => Machine::default().inventory(&opts.device.map_or_else(Selector::from_environment, Ok)?),
    };
    if ui.json {
        ui.print_json(&inventory)?;
    } else if inventory.devices.is_empty() {
        ui.note(
            ["no usable device".to_owned()]
                .iter()
                .chain(&inventory.missing)
                .cloned()
                .collect::<Vec<_>>()
                .join(imgtool::internal::base::error::LINE_BREAK),
        );
    } else {
        let mut table = Table::new(&["DEVICE", "TYPE", "ARCH", "SUB-GROUPS", "HAS", "NAME"]);
        for device in &inventory.devices {
            let sizes = device
                .sub_group_sizes
                .as_ref()
                .map(|sizes| sizes.iter().map(u32::to_string).collect::<Vec<_>>().join(","));
            let has = ["fp16", "fp64", "atomic64"].into_iter().filter_map(|name| match device.aspects.get(name) {
                Some(is_present) => is_present.then(|| name.to_owned()),
                None => Some(format!("{name}?")),
            });
            let known = |fact: Option<String>| fact.unwrap_or_else(|| "unknown".to_owned());
            let cells = [
                device.id.clone(),
                device.kind.name().to_owned(),
                known(device.image_arch()),
                known(sizes),
                has.collect::<Vec<_>>().join(" "),
            ];
            table.row(cells, &device.name);
        }
        table.print(ui)?;
        inventory.missing.iter().try_for_each(|missing| ui.paragraph(DIM, "not available: ", missing))?;
    }
    Ok((!inventory.devices.is_empty()).into())
}

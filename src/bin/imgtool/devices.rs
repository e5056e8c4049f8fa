//! `imgtool devices`

use crate::ui::table::Column::Left;
use crate::ui::table::Table;
use crate::ui::{CommandResult, DIM, Exit, Ui};
use imgtool_analysis::report::listing::SCHEMA;
use imgtool_analysis::runtime::device::{self, Device, Inventory, SELECTOR_VARIABLE, Selector};
use imgtool_base::{LINE_BREAK, Result};
use imgtool_launch::Machine;

/// The aspects that most often keep an image from a device. JSON has them all.
const SHOWN_ASPECTS: [&str; 3] = ["fp16", "fp64", "atomic64"];
const UNKNOWN: &str = "unknown";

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
pub(crate) struct Opts {
    /// Only the devices that match, in the syntax of ONEAPI_DEVICE_SELECTOR
    #[arg(short, long, value_name = "SELECTOR")]
    device: Option<Selector>,
    /// Show a built-in or saved description instead
    #[arg(long = "for", value_name = "NAME", conflicts_with = "device")]
    described: Option<String>,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let is_filtered =
        opts.device.is_none() && opts.described.is_none() && std::env::var_os(SELECTOR_VARIABLE).is_some();
    let inventory = take_inventory(opts)?;
    if ui.json {
        ui.print_json(&inventory)?;
    } else if inventory.devices.is_empty() {
        let mut lines = vec!["no usable device"];
        lines.extend(inventory.missing.iter().map(String::as_str));
        ui.note(lines.join(LINE_BREAK));
    } else {
        print(&inventory, ui)?;
        if is_filtered {
            ui.paragraph(DIM, "", format_args!("{SELECTOR_VARIABLE} is set, and may hide others"))?;
        }
    }
    Ok(Exit::from(!inventory.devices.is_empty()))
}

fn take_inventory(opts: Opts) -> Result<Inventory> {
    if let Some(name) = opts.described {
        return Ok(Inventory { schema: SCHEMA, devices: device::describe(&name)?, missing: Vec::new() });
    }
    let selector = opts.device.map_or_else(Selector::from_environment, Ok)?;
    Ok(Machine::default().inventory(&selector))
}

fn print(inventory: &Inventory, ui: &mut Ui) -> CommandResult {
    let mut table = Table::new(&[Left("DEVICE"), Left("TYPE"), Left("ARCH"), Left("SUB-GROUPS"), Left("HAS")], "NAME");
    for device in &inventory.devices {
        let mut arch = device.arch().map_or_else(|| UNKNOWN.to_owned(), String::from);
        if let Some(version) = &device.ip_version {
            arch += &format!(" ({version})");
        }
        let cells = [device.id.clone(), device.kind.name().to_owned(), arch, sub_group_sizes(device), aspects(device)];
        table.row(cells, &device.name);
    }
    table.print(ui)?;
    for missing in &inventory.missing {
        ui.paragraph(DIM, "not available: ", missing)?;
    }
    Ok(())
}

fn sub_group_sizes(device: &Device) -> String {
    let Some(sizes) = &device.sub_group_sizes else { return UNKNOWN.to_owned() };
    let sizes: Vec<String> = sizes.iter().map(u32::to_string).collect();
    sizes.join(",")
}

/// The aspects that a device has. An aspect that it may have gets a question mark.
fn aspects(device: &Device) -> String {
    let mut words = Vec::new();
    for name in SHOWN_ASPECTS {
        match device.aspects.get(name) {
            Some(true) => words.push(name.to_owned()),
            Some(false) => {}
            None => words.push(format!("{name}?")),
        }
    }
    words.join(" ")
}

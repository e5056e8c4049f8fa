//! `imgtool trace`

use crate::table::{Last, Table};
use crate::ui::{BOLD, DIM, Exit, Outcome, Ui, YELLOW, with_progress};
use clap::ValueHint;
use imgtool::Scan;
use imgtool::internal::base::names::demangle;
use imgtool::internal::base::prose::{bytes, counted, grouped, some_of};
use imgtool::internal::report::extract::{Guard, MANIFEST, Names, Naming, Options};
use imgtool::internal::report::listing::SCHEMA;
use imgtool::internal::watch::trace;
use imgtool::internal::watch::trace::Usage;
use serde_json::json;
use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;

/// Run a program, and report the images that it really used
#[derive(clap::Args)]
#[command(after_help = "\
With --json, the command's standard output goes to standard error.

Examples:
  imgtool trace -- ./app --size 100
  imgtool trace -o used -- python train.py     Extract just those images

Exit status:
  That of the command, or 128 plus the signal that ended it
  2  Bad usage, a command that cannot be started, or a failed write")]
pub struct Opts {
    /// Extract the used images to this folder, with a manifest
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Replace files that exist in that folder
    #[arg(short, long, requires = "output")]
    force: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    // The command may run for hours, so a folder that is in use is refused first.
    if let Some(folder) = &opts.output {
        Guard::new(&[], opts.force).batch(folder, &[MANIFEST])?;
    }
    for setting in trace::overridden_settings() {
        ui.note(setting);
    }
    let recording = trace::record(&opts.command, if ui.json { std::io::stderr().into() } else { Stdio::inherit() })?;
    let mut scan = with_progress("reading", |progress| Scan::with_progress(&recording.files, progress));
    scan.errors
        .iter()
        .take(10)
        .for_each(|problem| ui.note(imgtool::internal::base::prose::printable(&problem.to_string())));
    let usage = trace::attribute(&recording, &scan);
    let status = recording.status.code().unwrap_or_else(|| 128 + recording.status.signal().unwrap_or(0));
    if !recording.log.has_calls {
        ui.note("the command made no traced call: it did not start a SYCL runtime of 2025.0 or later, or changed the environment that imgtool gave it, as by setting SYCL_UR_TRACE");
    }
    let is_in_a_file = |kernel: &String| scan.images().any(|(_, image)| image.kernels.contains(kernel));
    if usage.unmatched.iter().any(|program| program.kernels.keys().any(is_in_a_file)) {
        ui.note(
            "kernels of loaded files ran from code that is none of their images, so the report lacks them; \
             the command may set SYCL_CACHE_PERSISTENT or SYCL_USE_KERNEL_SPV itself",
        );
    }
    if let Some(signal) = recording.status.signal() {
        ui.note(format_args!("the command was ended by signal {signal}; this is what it used until then"));
    }
    if ui.json { print_json(&usage, &scan, status, ui) } else { print(&usage, &scan, ui) }?;

    if let Some(folder) = &opts.output {
        let keys: HashSet<_> = usage.used.iter().map(|used| used.at.key()).collect();
        let names = Names::new(&scan, Naming::Descriptive);
        scan.retain(|file, image| keys.contains(&(file, image.index)));
        crate::extract::write(&scan, &names, folder, Options { force: opts.force, ..Options::default() }, ui)?;
        ui.note(format_args!("wrote {} to {}", counted(keys.len(), "image"), folder.display()));
    }
    Ok(Exit::Passed(status as u8))
}

fn print(usage: &Usage, scan: &Scan, ui: &mut Ui) -> Outcome {
    let mut table = Table::new(&["FILE", ">#", "TARGET", ">SIZE", ">LAUNCHES", "KERNEL"]);
    for used in &usage.used {
        let (file, image) = (used.at.file, used.at.image);
        let name = imgtool::internal::base::prose::elide(file.name(), ui.width.map_or(usize::MAX, |width| width / 4))
            .into_owned();
        let mut cells = [name, image.index.to_string(), image.label(), bytes(image.size)];
        if used.kernels.is_empty() {
            table.row(cells.clone(), Last { name: String::new(), suffix: "  (built or linked only)".to_owned() });
        }
        for (kernel, launches) in &used.kernels {
            table.row(std::mem::take(&mut cells).into_iter().chain([grouped(*launches)]), demangle(kernel));
        }
    }
    if !usage.used.is_empty() {
        table.print(ui)?;
    }
    for used in usage.used.iter().filter(|used| !used.lookalikes.is_empty()) {
        let others: Vec<_> = used.lookalikes.iter().map(ToString::to_string).collect();
        ui.paragraph(
            YELLOW,
            "ambiguous: ",
            format_args!("{} has the size and kernels of {}", used.at, some_of(&others, 2)),
        )?;
    }
    if !usage.unmatched.is_empty() {
        let count = counted(usage.unmatched.len(), "image");
        ui.paragraph(
            DIM,
            "also built: ",
            format_args!("{count} from no loaded file, such as a SYCLBIN or the runtime's own library"),
        )?;
    }
    let size = bytes(usage.used.iter().map(|used| used.at.image.size).sum());
    let (total, total_size) =
        (counted(scan.images().count(), "image"), bytes(scan.images().map(|(_, image)| image.size).sum()));
    ui.styled(BOLD, format_args!("used {} of {total} ({size} of {total_size})", grouped(usage.used.len() as u64)))
}

fn print_json(usage: &Usage, scan: &Scan, status: i32, ui: &mut Ui) -> Outcome {
    let kernel = |name: &str, launches: &u64| json!({"name": name, "demangled": demangle(name), "launches": launches});
    let used = usage.used.iter().map(|used| {
        let mut image = json!(used.at);
        image["size"] = json!(used.at.image.size);
        image["kernels"] = used.kernels.iter().map(|(name, launches)| kernel(name, launches)).collect();
        image["ambiguous_with"] = json!(used.lookalikes);
        image
    });
    let unmatched = usage.unmatched.iter().map(|program| {
        json!({"size": program.size, "kernels": program.kernels.iter().map(|(name, launches)| kernel(name, launches)).collect::<Vec<_>>()})
    });
    let files = scan
        .files
        .iter()
        .filter(|file| !file.images.is_empty())
        .map(|file| json!({"path": file.path, "images": file.images.len()}));
    ui.print_json(&json!({
        "schema": SCHEMA,
        "exit_status": status,
        "total": scan.images().count(),
        "used": used.collect::<Vec<_>>(),
        "unmatched": unmatched.collect::<Vec<_>>(),
        "files": files.collect::<Vec<_>>(),
    }))
}

//! `imgtool check`

use crate::args::{Filters, Paths};
use crate::choosing::Selection;
use crate::ui::{BOLD, DIM, Exit, GREEN, Outcome, RED, Ui, YELLOW, with_progress};
use crate::values::one_of;
use imgtool::internal::base::error::Result;
use imgtool::internal::base::prose::counted;
use imgtool::internal::launch::Machine;
use imgtool::internal::report::check;
use imgtool::internal::report::check::{Finding, Id, Options, Severity};
use imgtool::internal::report::listing::SCHEMA;
use imgtool::internal::runtime::device;
use imgtool::internal::runtime::device::Selector;
use imgtool::internal::runtime::select::Registry;

/// Find what will break at run time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool check dist/*.whl
  imgtool check app --for sm_80,dg2            Also on these devices
  imgtool check lib.so --deny kernel-name-clash --max-size 50MB

Exit status:
  0  No finding is an error
  1  One is
  2  Bad usage, or unreadable or damaged input")]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// Also check the runtime's choice for these architectures, or a file from `devices --json`
    #[arg(long = "for", value_name = "NAME", value_delimiter = ',')]
    described: Vec<String>,
    /// Also check it for a device that is present
    #[arg(short, long, value_name = "SELECTOR")]
    device: Vec<Selector>,
    /// Make this finding an error
    #[arg(long, value_parser = one_of::<Id>(), value_name = "ID", value_delimiter = ',')]
    deny: Vec<Id>,
    /// Let this finding pass
    #[arg(long, value_parser = one_of::<Id>(), value_name = "ID", value_delimiter = ',', hide_possible_values = true)]
    allow: Vec<Id>,
    /// The most that all images together may take as stored, such as 50MB
    #[arg(long, value_name = "SIZE", value_parser = imgtool::internal::report::size::parse)]
    max_size: Option<u64>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let mut devices = opts.described.iter().map(|name| device::describe(name)).collect::<Result<Vec<_>>>()?.concat();
    let mut scan = opts.paths.scan(ui);
    // A mistyped filter must not pass for a clean bill of health.
    opts.filters.filter().apply(&mut scan)?;
    for selector in &opts.device {
        devices.push(Machine::default().pick(selector, &Registry::new(&scan), None)?);
    }
    let options = Options {
        devices,
        selection: opts.selection.options(false),
        max_size: opts.max_size,
        denied: opts.deny,
        allowed: opts.allow,
        is_filtered: !opts.filters.filter().is_empty(),
    };
    let mut findings = with_progress("checking", |_| check::check(&scan, &options));
    let has_device_code = scan.images().next().is_some() || !findings.is_empty();
    let allowed = findings.split_off(findings.partition_point(|finding| finding.severity > Severity::Allowed));
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    if ui.json {
        ui.print_json(
            &serde_json::json!({"schema": SCHEMA, "findings": findings, "allowed": allowed, "errors": scan.errors}),
        )?;
    } else if has_device_code {
        findings.iter().try_for_each(|finding| print(finding, ui))?;
        let allowed = if allowed.is_empty() { String::new() } else { format!(", {} allowed", allowed.len()) };
        let tally = format!("{}, {}{allowed}", counted(errors, "error"), counted(findings.len() - errors, "warning"));
        let unread = if scan.errors.is_empty() { "" } else { "; some input could not be read" };
        ui.styled(
            if errors > 0 || !scan.errors.is_empty() { RED } else { GREEN },
            format_args!("{tally} in {}{unread}", counted(scan.images().count(), "image")),
        )?;
    }
    Ok((errors == 0).into())
}

fn print(finding: &Finding, ui: &mut Ui) -> Outcome {
    let (style, severity) = if finding.severity == Severity::Error { (RED, "error") } else { (YELLOW, "warning") };
    let id: &str = finding.id.into();
    let label = format!("{severity}[{id}]");
    ui.painted(format!("{} {}", ui.paint(style, &label), ui.paint(BOLD, ui.fit_path(&finding.path, label.len() + 1))))?;
    ui.paragraph(DIM, "  ", &finding.message)?;
    if finding.count > 0 {
        let some = if finding.count > finding.examples.len() { ", such as" } else { "" };
        ui.styled(DIM, format_args!("  {}{some}:", counted(finding.count, "kernel")))?;
    }
    finding.examples.iter().try_for_each(|name| ui.line(format_args!("    {}", ui.fit(name, 4))))?;
    ui.paragraph(DIM, "  fix: ", &finding.fix)?;
    ui.line("")
}

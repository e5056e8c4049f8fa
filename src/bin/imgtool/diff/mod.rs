//! `imgtool diff`

mod markdown;
mod outline;
mod rows;
mod text;

use crate::args::Filters;
use crate::ui::{Exit, Outcome, Ui, with_progress};
use clap::{ValueEnum, ValueHint};
use imgtool::Problem;
use imgtool::internal::base::error::Result;
use imgtool::internal::input::filter::{Filter, Kernels};
use imgtool::internal::report::diff;
use imgtool::internal::report::diff::{Diff, Options, Patch, Rename, Side};
use outline::{Limit, Outline};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Show how the device code of two builds differs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool diff old/lib.so new/lib.so
  imgtool diff baseline.json dist/ --format markdown    Against a saved `list --json`
  imgtool diff old.so new.so -k Gemm --code             What changed in one kernel
  imgtool diff old/ new.whl --rename dpctl=dpnp

Exit status:
  0  The device code is the same
  1  It differs
  2  Bad usage, or unreadable or damaged input")]
pub struct Opts {
    /// Anything that `list` reads, or a saved `list --json`, `dump --json` or manifest
    #[arg(value_hint = ValueHint::AnyPath)]
    old: PathBuf,
    /// The same, for the later build
    #[arg(value_hint = ValueHint::AnyPath)]
    new: PathBuf,
    /// Compare bytes, and ignore nothing but offsets
    #[arg(long)]
    strict: bool,
    /// Match kernels as if this name, such as a namespace, had been replaced in OLD
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<Rename>,
    /// Show a unified diff of the SPIR-V or PTX of each changed kernel that --kernel matches
    #[arg(long, requires = "kernel")]
    code: bool,
    /// `markdown` suits a comment on a pull request
    #[arg(long, value_enum, default_value = "text")]
    format: Style,
    /// Show this many rows of each kind; 0 for all [default: what fits on a screen]
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

/// The forms of the report for people.
#[derive(Clone, Copy, ValueEnum)]
enum Style {
    Text,
    #[value(alias = "md")]
    Markdown,
}

/// What `--json` prints.
#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    diff: &'a Diff,
    code: &'a [Patch],
    errors: Vec<&'a Problem>,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let filter = opts.filters.filter();
    let keep = if opts.code { diff::Keep::Code } else { diff::Keep::Hashes };
    // One side after the other, so that the largest files of both are not in memory at once.
    let read = |path| with_progress("reading", |progress| Side::read(path, &filter, keep, progress));
    let old = read(&opts.old)?;
    let new = read(&opts.new)?;
    report_on_side(&old, &opts.old, &filter, ui);
    report_on_side(&new, &opts.new, &filter, ui);
    // A side that could not be read at all would look like the loss of every kernel.
    if is_unreadable(&old) || is_unreadable(&new) {
        return Ok(Exit::Trouble);
    }
    if !filter.is_empty() && !has_images(&old) && !has_images(&new) {
        return Ok(ui.fail("the filters leave nothing to compare; `imgtool list` shows what there is"));
    }

    let named = named_kernels(&filter, &old, &new)?;
    let is_wanted = |name: &str| named.is_empty() || named.contains(name);
    let options = Options { strict: opts.strict, renames: opts.rename };
    let diff = diff::diff(&old.listing, &new.listing, &options, &is_wanted);
    let patches = if opts.code { diff::patches(&diff, &old, &new)? } else { Vec::new() };

    if ui.json {
        let errors = old.listing.errors.iter().chain(&new.listing.errors).collect();
        ui.print_json(&Json { diff: &diff, code: &patches, errors })?;
    } else {
        let outline = Outline::new(&diff, Limit::from_flag(opts.top));
        match opts.format {
            Style::Text => text::print(&outline, &patches, ui)?,
            Style::Markdown => markdown::print(&outline, &patches, ui)?,
        }
    }
    // The process is about to end, which frees large listings sooner than dropping them does.
    std::mem::forget((old, new));
    Ok(Exit::from(diff.identical))
}

/// Says what is damaged in a side, or that it is empty.
fn report_on_side(side: &Side, path: &Path, filter: &Filter, ui: &mut Ui) {
    ui.report(&side.listing.errors);
    if !has_images(side) && side.listing.errors.is_empty() {
        let which = if filter.is_empty() { "" } else { " that pass the filters" };
        ui.note(format_args!("{} has no device images{which}", path.display()));
    }
}

fn has_images(side: &Side) -> bool {
    side.listing.files.iter().any(|file| !file.images.is_empty())
}

fn is_unreadable(side: &Side) -> bool {
    side.listing.files.is_empty() && !side.listing.errors.is_empty()
}

/// The kernels of either side that `--kernel` matches; none without that flag.
fn named_kernels<'a>(filter: &Filter, old: &'a Side, new: &'a Side) -> Result<HashSet<&'a str>> {
    let mut named = HashSet::new();
    if filter.kernels.is_empty() {
        return Ok(named);
    }
    let all = Kernels::new(old.kernel_names().chain(new.kernel_names()));
    for typed in &filter.kernels {
        named.extend(all.matching(typed)?);
    }
    Ok(named)
}

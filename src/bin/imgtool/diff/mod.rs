//! `imgtool diff`

mod outline;
mod render;

use crate::args::Filters;
use crate::ui::{Exit, Outcome, Ui, with_progress};
use clap::{ValueEnum, ValueHint};
use imgtool::internal::base::error::Result;
use imgtool::internal::input::filter::Kernels;
use imgtool::internal::report::diff;
use imgtool::internal::report::diff::{Diff, Options, Patch, Rename, Side};
use std::collections::HashSet;
use std::path::PathBuf;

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

#[derive(Clone, Copy, ValueEnum)]
enum Style {
    Text,
    #[value(alias = "md")]
    Markdown,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let filter = opts.filters.filter();
    let (old, new) = with_progress("reading", |progress| {
        rayon::join(|| Side::read(&opts.old, &filter, progress), || Side::read(&opts.new, &filter, progress))
    });
    let (old, new) = (old?, new?);
    for (side, path) in [(&old, &opts.old), (&new, &opts.new)] {
        ui.report(&side.listing.errors);
        if side.listing.files.iter().all(|file| file.images.is_empty()) && side.listing.errors.is_empty() {
            ui.note(format_args!(
                "{} has no device images{}",
                path.display(),
                if filter.is_empty() { "" } else { " that pass the filters" }
            ));
        }
    }
    // A side that could not be read at all would look like the loss of every kernel.
    if [&old, &new].iter().any(|side| side.listing.files.is_empty() && !side.listing.errors.is_empty()) {
        return Ok(Exit::Trouble);
    }
    if !filter.is_empty()
        && [&old, &new].iter().all(|side| side.listing.files.iter().all(|file| file.images.is_empty()))
    {
        return Ok(ui.fail("the filters leave nothing to compare; `imgtool list` shows what there is"));
    }
    let all = Kernels::new(old.kernel_names().chain(new.kernel_names()).filter(|_| !filter.kernels.is_empty()));
    let wanted: HashSet<&str> = filter
        .kernels
        .iter()
        .map(|typed| all.matching(typed))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    let options = Options { strict: opts.strict, renames: opts.rename };
    let diff = diff::diff(&old.listing, &new.listing, &options, &|name| wanted.is_empty() || wanted.contains(name));
    let patches = if opts.code { diff::patches(&diff, &old, &new)? } else { Vec::new() };

    if ui.json {
        #[derive(serde::Serialize)]
        struct WithCode<'a> {
            #[serde(flatten)]
            diff: &'a Diff,
            code: &'a [Patch],
            errors: Vec<&'a imgtool::Problem>,
        }
        let errors = old.listing.errors.iter().chain(&new.listing.errors).collect();
        ui.print_json(&WithCode { diff: &diff, code: &patches, errors })?;
    } else {
        let outline = outline::of(&diff, opts.top.map(|top| if top == 0 { usize::MAX } else { top }));
        match opts.format {
            Style::Text => render::text(&outline, &patches, ui)?,
            Style::Markdown => render::markdown(&outline, &patches, ui)?,
        }
    }
    let exit = diff.identical.into();
    std::mem::forget((old, new));
    Ok(exit)
}

//! `imgtool diff`

mod growth;
mod markdown;
mod outline;
mod rows;
mod text;

pub(crate) use rows::change_in_bytes;

use crate::args::Filters;
use crate::svg;
use crate::ui::{CommandResult, Exit, Ui, with_progress};
use clap::ValueHint;
use imgtool::{Problem, Skipped};
use imgtool_analysis::report::diff::{
    self, Diff, DiffFile, DiffInput, DiffOptions, DiffScope, GateRule, Patch, Rename, RuleVerdict,
};
use imgtool_base::Result;
use imgtool_base::names;
use imgtool_base::prose::{counted, printable};
use imgtool_images::input::filter::{Filter, Kernels};
use outline::{Outline, status_word};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Show how the device code of two builds differs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool diff old/lib.so new/lib.so
  imgtool diff baseline.json dist/ --format markdown    Against a saved `list --baseline`
  imgtool diff old.whl new.whl --fail-on lost-arch,growth=5%
  imgtool diff old.whl new.whl --format svg > growth.svg
  imgtool diff old.so new.so -k Gemm --code             What changed in one kernel
  imgtool diff old/ new.whl --rename dpctl=dpnp

Exit status:
  0  The device code is the same, or with --fail-on, every rule is kept
  1  It differs, or with --fail-on, a rule is broken
  2  Bad usage, unreadable or damaged input, nothing to compare, or a rule that cannot be judged")]
pub(crate) struct Opts {
    /// Anything that `list` reads, or a saved `list --baseline`, `list --json`, `dump --json` or manifest
    #[arg(value_hint = ValueHint::AnyPath)]
    old: PathBuf,
    /// The same, for the later build
    #[arg(value_hint = ValueHint::AnyPath)]
    new: PathBuf,
    /// Exit 1 only for these: added, removed, changed, lost-arch, requirements, spills, growth=5%, growth=10MB
    ///
    /// Only SYCL code states requirements. `requirements=if-stated` is left out for other code, where `requirements`
    /// exits 2.
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<GateRule>,
    /// Give an answer although files that might hold device code were not read
    #[arg(long)]
    allow_skipped: bool,
    /// Compare bytes, and ignore nothing but offsets
    #[arg(long)]
    strict: bool,
    /// Match kernels as if this name, such as a namespace, had been replaced in OLD
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<Rename>,
    /// Show a unified diff of the SPIR-V or PTX of each changed kernel that --kernel matches
    #[arg(long, requires = "kernel")]
    code: bool,
    /// `markdown` suits a comment on a pull request, and `svg` draws what grew and shrank
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show this many rows of each kind; 0 for all [default: what fits on a screen]
    #[arg(short = 'n', long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Svg,
}

/// The output of `diff`.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub(crate) struct DiffJson<'a> {
    #[serde(flatten)]
    diff: &'a Diff,
    /// A verdict for each rule of `--fail-on`.
    gate: &'a [RuleVerdict],
    code: &'a [Patch],
    errors: Vec<&'a Problem>,
    skipped: Vec<&'a Skipped>,
}

pub(crate) fn run(opts: Opts, ui: &mut Ui) -> CommandResult<Exit> {
    let filter = opts.filters.filter();
    let (old, new) = with_progress("reading", |_| (DiffFile::open(&opts.old), DiffFile::open(&opts.new)));
    // A saved side has one hash for all the parts of an image, and so does --strict.
    let scope =
        if old.is_saved() || new.is_saved() || opts.strict { DiffScope::WholeImage } else { DiffScope::WantedParts };
    // One side after the other, so that the largest files of both are not in memory at once.
    let read = |file| with_progress("reading", |progress| DiffInput::read(file, &filter, scope, progress));
    let mut old = read(old)?;
    let mut new = read(new)?;
    let unsaved = DiffInput::drop_unregistered_if_unsaved(&mut old, &mut new);
    report_on_side(&old, &opts.old, &filter, ui);
    report_on_side(&new, &opts.new, &filter, ui);
    let skipped: Vec<&Skipped> = old.listing.skipped.iter().chain(&new.listing.skipped).collect();
    let errors: Vec<&Problem> = old.listing.errors.iter().chain(&new.listing.errors).collect();
    // A side that could not be read at all would look like the loss of every kernel.
    if is_unreadable(&old) || is_unreadable(&new) {
        if ui.json {
            let diff = Diff::unknown("a side could not be read");
            ui.print_json(&DiffJson {
                diff: &diff,
                gate: &diff::judge(&opts.fail_on, &diff),
                code: &[],
                errors,
                skipped,
            })?;
        }
        return Ok(Exit::Error);
    }
    if scope == DiffScope::WholeImage && (old.has_other_archs(&filter) || new.has_other_archs(&filter)) {
        ui.note("with a saved side or --strict, an image is compared whole, with its code for other architectures");
    }
    if !filter.is_empty() && !has_images(&old) && !has_images(&new) {
        return Ok(ui.fail("the filters leave nothing to compare; `imgtool list` shows what there is"));
    }
    if opts.strict && (old.listing.is_baseline || new.listing.is_baseline) {
        return Ok(ui.fail("a baseline has no hashes of whole images for --strict; save `list --json`"));
    }

    let kernels = named_kernels(&filter, &old, &new)?;
    let options =
        DiffOptions { strict: opts.strict, renames: opts.rename.clone(), kernels, allows_skipped: opts.allow_skipped };
    let mut diff = with_progress("comparing", |_| diff::diff(&old.listing, &new.listing, &options));
    if unsaved > 0 {
        let images = counted(unsaved, "image");
        diff.not_compared.push(format!("{images} of unregistered SPIR-V, which a saved side omits; write a baseline"));
    }
    let gate = diff::judge(&opts.fail_on, &diff);
    let mut patches = Vec::new();
    if opts.code {
        patches = with_progress("comparing code", |progress| diff::patches(&diff, &old, &new, progress))?;
    }

    if ui.json {
        ui.print_json(&DiffJson { diff: &diff, gate: &gate, code: &patches, errors, skipped })?;
    } else {
        let outline = Outline::new(&diff, &new.listing, &gate, opts.top);
        match opts.format {
            Format::Text => text::print(&outline, &patches, ui)?,
            Format::Svg => ui.code(&svg::of_growth(&diff::growth_tree(&old.listing, &new.listing, &options)))?,
            Format::Markdown => {
                markdown::print(&outline, &patches, ui)?;
                markdown::print_unread(&errors, &skipped, ui)?;
            }
        }
    }
    // These forms go to a file, and the log of the job should say why it failed too.
    if ui.json || opts.format != Format::Text {
        for verdict in gate.iter().filter(|verdict| !verdict.status.is_passed()) {
            ui.note(printable(&format!("{} {}: {}", status_word(verdict.status), verdict.rule, verdict.reason)));
        }
        if let Some(unknown) = diff.unknown.filter(|_| gate.is_empty()) {
            ui.note(unknown);
        }
        for words in &diff.not_compared {
            ui.note(format_args!("not compared: {words}"));
        }
    }
    // The process is about to end, which frees large listings sooner than dropping them does.
    std::mem::forget((old, new));
    Ok(Exit::from(gate.iter().map(|verdict| verdict.status).max().unwrap_or(diff.status)))
}

/// Says what is damaged in a side, or that it is empty.
fn report_on_side(side: &DiffInput, path: &Path, filter: &Filter, ui: &mut Ui) {
    ui.report(&side.listing.errors);
    ui.note_skipped(&side.listing.skipped);
    if !has_images(side) && side.listing.errors.is_empty() {
        let which = if filter.is_empty() { "" } else { " that pass the filters" };
        ui.note(format_args!("{} has no device images{which}", path.display()));
    }
}

fn has_images(side: &DiffInput) -> bool {
    side.listing.files.iter().any(|file| !file.images.is_empty())
}

fn is_unreadable(side: &DiffInput) -> bool {
    side.listing.files.is_empty() && !side.listing.errors.is_empty()
}

/// The kernels of either side that `--kernel` matches; none without that flag.
fn named_kernels(filter: &Filter, old: &DiffInput, new: &DiffInput) -> Result<HashSet<String>> {
    let mut named = HashSet::new();
    if filter.kernels.is_empty() {
        return Ok(named);
    }
    let all = Kernels::new(old.kernel_names().chain(new.kernel_names()));
    for typed in &filter.kernels {
        for name in all.matching(typed)? {
            // An id or a mangled name is that of one build, and the stable name finds the kernel in the other.
            named.extend([name.to_owned(), names::stable(name).into_owned()]);
        }
    }
    Ok(named)
}

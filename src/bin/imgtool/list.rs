//! `imgtool list`

use crate::args::{Filters, Paths, Wanted};
use crate::table::{Last, Table, common_prefix};
use crate::ui::{BOLD, DIM, Exit, Outcome, Ui, YELLOW, with_progress};
use imgtool::internal::base::prose::{bytes, counted, grouped};
use imgtool::internal::base::{names, prose};
use imgtool::internal::model::format::Esimd;
use imgtool::internal::model::image::Origin;
use imgtool::internal::model::target::target_label;
use imgtool::internal::report::listing::{Detail, Listing};
use imgtool::internal::report::split;
use imgtool::internal::report::totals::Totals;
use imgtool::{File, Image, Offload, Scan};
use rayon::prelude::*;
use std::collections::HashSet;

/// Up to this many lines, the images are shown without being asked for.
const SMALL: usize = 32;

/// Show what device code is in each file
#[derive(clap::Args)]
#[command(
    visible_alias = "ls",
    after_help = "\
Examples:
  imgtool list app                     A summary by target; a small file shows its images too
  imgtool list dpnp.whl                Every library in a wheel, without unpacking it
  imgtool list lib.so --images --esimd One row for each ESIMD image
  imgtool list lib.so --kernels -k gemm

Exit status:
  0  Images were found
  1  There are none, or none that passes the filters
  2  Bad usage, or unreadable or damaged input"
)]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// Show a row for each image
    #[arg(long)]
    images: bool,
    /// Show a row for each kernel of each image
    #[arg(long)]
    kernels: bool,
    /// Show names as they are in the file
    #[arg(long)]
    mangled: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let mut scan = opts.paths.scan(ui);
    let wanted = opts.filters.apply(&mut scan, ui);
    let files: Vec<&File> = scan.files.iter().filter(|file| !file.images.is_empty()).collect();
    let rows =
        Rows { scan: &scan, wanted: &wanted, mangled: opts.mangled, places: Places::new(&files, ui), width: ui.width };
    if ui.json {
        let listing = with_progress("hashing", |progress| Listing::new(&scan, Detail::default(), progress));
        ui.report(&listing.errors[scan.errors.len()..]);
        ui.print_json(&listing)?;
    } else if !files.is_empty() {
        match files[..] {
            [file] if ui.width.is_some() || !(opts.images || opts.kernels) => heading(file, ui)?,
            _ if !rows.places.prefix.is_empty() => ui.styled(BOLD, rows.places.prefix)?,
            _ => {}
        }
        if opts.kernels {
            rows.kernels().print(ui)?;
        } else if opts.images {
            rows.images(false).print(ui)?;
        } else {
            overview(&files, &rows, opts.filters.filter().is_empty(), ui)?;
        }
    }
    Ok((!files.is_empty()).into())
}

pub fn heading(file: &File, ui: &mut Ui) -> Outcome {
    let kind = match &file.syclbin {
        Some(syclbin) => format!(
            "SYCLBIN v{}, {} state, {}",
            syclbin.version,
            syclbin.state.name(),
            counted(syclbin.modules, "abstract module")
        ),
        None => file.container.to_owned(),
    };
    let facts = format!("{kind}, {}", bytes(file.size));
    let path = ui.fit_path(&file.path, facts.len() + 2);
    ui.painted(format!("{}  {}", ui.paint(BOLD, path), ui.paint(DIM, facts)))
}

fn overview(files: &[&File], rows: &Rows, is_unfiltered: bool, ui: &mut Ui) -> Outcome {
    let mut table = Table::new(&["FILE", "TARGET", ">IMAGES", ">KERNELS", ">STORED", ">SIZE", ">ESIMD", "REQUIRES"]);
    let mut add = |style, place: String, label: String, totals: &Totals| {
        let esimd = match (totals.esimd, totals.mixed) {
            (0, 0) => String::new(),
            (esimd, 0) => grouped(esimd as u64),
            (0, mixed) => format!("{mixed} mixed"),
            (esimd, mixed) => format!("{esimd}, {mixed} mixed"),
        };
        let stored = if totals.stored_size == totals.size { String::new() } else { bytes(totals.stored_size) };
        let aspects: Vec<_> = totals.aspects.iter().map(|aspect| aspect.trim_start_matches("ext_intel_")).collect();
        let [images, kernels] = [totals.images, totals.kernels].map(|count| grouped(count as u64));
        table.styled_row(style, [place, label, images, kernels, stored, bytes(totals.size), esimd], aspects.join(" "));
    };
    let (mut all, mut count) = (Totals::default(), 0);
    let (by_file, splits) = rayon::join(
        || files.par_iter().map(|file| Totals::by_target(file)).collect::<Vec<_>>(),
        || if let ([file], true) = (files, is_unfiltered) { split::of(file) } else { Vec::new() },
    );
    for (file, by_target) in files.iter().zip(by_file) {
        for ((offload, target), totals) in by_target {
            add(Default::default(), rows.places.of(file), label(offload, target, &totals.archs), &totals);
            all.absorb(&totals);
            count += 1;
        }
    }
    if count > 1 {
        let (place, label) =
            if files.len() > 1 { (counted(files.len(), "file"), "") } else { (String::new(), "total") };
        add(BOLD, place, label.to_owned(), &all);
    }
    table.print(ui)?;

    let shown = |image: &Image| image.kernels.iter().filter(|name| rows.wanted.contains(name)).count().max(1);
    let is_small = all.images <= SMALL && rows.scan.images().map(|(_, image)| shown(image)).sum::<usize>() <= SMALL;
    if all.images <= SMALL {
        ui.line("")?;
        rows.images(is_small).print(ui)?;
    }
    let mut notes: Vec<_> = split::describe(&splits).into_iter().map(|words| (DIM, "split: ", words)).collect();
    let count = |has: fn(&Image) -> bool| {
        files.par_iter().flat_map(|file| file.images.par_iter().with_min_len(1024)).filter(|image| has(image)).count()
    };
    let warnings = [
        (count(|image| image.esimd_conflict().is_some()), "whose ESIMD property and code disagree"),
        (count(|image| image.metadata.origin == Origin::Unlinked), "not linked yet, and so not split either"),
        (count(|image| image.damage.is_some()), "damaged"),
    ];
    let warnings = warnings.into_iter().filter(|(count, _)| *count > 0);
    notes.extend(warnings.map(|(count, what)| (YELLOW, "note: ", format!("{} {what}", counted(count, "image")))));
    if !notes.is_empty() {
        ui.line("")?;
    }
    notes.into_iter().try_for_each(|(style, lead, words)| ui.paragraph(style, lead, words))
}

pub fn label(offload: Offload, target: &str, archs: &[String]) -> String {
    let label = target_label(target, archs);
    if offload == Offload::Sycl { label } else { format!("{}: {label}", offload.name()) }
}

/// The FILE column: absent for one file, and on a terminal without what all paths share.
struct Places<'a> {
    is_needed: bool,
    prefix: &'a str,
    room: usize,
}

impl<'a> Places<'a> {
    fn new(files: &[&'a File], ui: &Ui) -> Self {
        let prefix = if ui.width.is_some() { common_prefix(files.iter().map(|file| file.path.as_str())) } else { "" };
        Places {
            is_needed: files.len() > 1,
            prefix,
            room: ui.width.map_or(usize::MAX, |width| (width * 2 / 3).saturating_sub(28).max(16)),
        }
    }

    fn of(&self, file: &File) -> String {
        let path = if self.is_needed { &file.path[self.prefix.len()..] } else { "" };
        if path.chars().count() <= self.room {
            path.to_owned()
        } else {
            prose::elide(file.name(), self.room).into_owned()
        }
    }
}

struct Rows<'a> {
    scan: &'a Scan,
    wanted: &'a Wanted,
    mangled: bool,
    places: Places<'a>,
    width: Option<usize>,
}

impl Rows<'_> {
    /// An image's kernels. With `fold`, a range wrapper shares the row of its kernel.
    fn names(&self, image: &Image, fold: bool) -> Vec<Last> {
        let shown = image.named_kernels().filter(|(name, _)| self.wanted.contains(name));
        if self.mangled {
            return shown.map(|(name, _)| name.into()).collect();
        }
        let all: Vec<&String> = shown.map(|(_, demangled)| demangled).collect();
        let present: HashSet<&str> = all.iter().map(|name| name.as_str()).collect();
        let wrapped: HashSet<&str> = all.iter().filter_map(|name| names::wrapped(name)).filter(|_| fold).collect();
        let last = |name: &str, suffix: &str| Some(Last { name: name.to_owned(), suffix: suffix.to_owned() });
        let rows = all.iter().filter_map(|name| match names::wrapped(name) {
            Some(kernel) if fold && present.contains(kernel) => None,
            Some(kernel) => last(kernel, names::WRAPPER_SUFFIX),
            None if wrapped.contains(name.as_str()) => last(name, names::WITH_WRAPPER_SUFFIX),
            None => last(name, ""),
        });
        rows.collect()
    }

    fn start(&self, file: &File, image: &Image) -> Vec<String> {
        vec![self.places.of(file), image.index.to_string(), label(image.offload, &image.target, &image.archs)]
    }

    fn kernels(&self) -> Table {
        let mut table = Table::new(&["FILE", ">#", "TARGET", "KERNEL"]);
        for (file, image) in self.scan.images() {
            self.names(image, false).into_iter().for_each(|name| table.row(self.start(file, image), name));
        }
        table
    }

    /// A row for each image; with `spread`, a further line for each of its kernels.
    fn images(&self, spread: bool) -> Table {
        let mut table = Table::new(&["FILE", ">#", "TARGET", "FORMAT", ">SIZE", "NOTES", "KERNELS"]);
        let all_notes: Vec<String> = self.scan.images().map(|(_, image)| notes(image).join(", ")).collect();
        // A column would take its widest note's room from every name.
        let are_notes_inline = self.width.is_some_and(|width| all_notes.iter().any(|notes| notes.len() > width / 6));
        for ((file, image), mut notes) in self.scan.images().zip(all_notes) {
            let format = image
                .compression
                .map_or(image.format.to_string(), |method| format!("{}+{}", image.format, method.name()));
            let mut names = self.names(image, true).into_iter();
            let mut first = names.next().unwrap_or_else(|| Last { name: purpose(image), suffix: String::new() });
            if !spread && names.len() > 0 {
                first.suffix = format!(" and {} more", names.len());
            }
            if are_notes_inline && !notes.is_empty() {
                first.suffix += &format!(" [{}]", std::mem::take(&mut notes));
            }
            let cells = self.start(file, image).into_iter().chain([format, bytes(image.size), notes]);
            table.row(cells, first);
            names.filter(|_| spread).for_each(|name| table.row([], name));
        }
        table
    }
}

/// What sets an image apart, in a few words each.
pub fn notes(image: &Image) -> Vec<String> {
    let mut notes = Vec::new();
    match image.metadata.origin {
        Origin::Syclbin { module, native } => {
            notes.push(format!("module {module} {}", if native { "native" } else { "IR" }))
        }
        Origin::Unlinked => notes.push("unlinked".to_owned()),
        _ => {}
    }
    let flags = [
        (image.damage.is_some(), "damaged"),
        (image.esimd() != Esimd::Scalar, image.esimd().name()),
        (image.esimd_conflict().is_some(), "flag disagrees"),
        (image.metadata.properties.is_default_constants_twin(), "default constants"),
    ];
    notes.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, words)| words.to_owned()));
    notes.extend(image.metadata.properties.sanitizer());
    notes.extend(split::requirements(image));
    notes
}

fn purpose(image: &Image) -> String {
    match (image.metadata.properties.bfloat16_library(), image.contents.other_entries.len()) {
        (Some(_), _) => "(bfloat16 library)".to_owned(),
        (None, 0) => "(none)".to_owned(),
        (None, functions) => format!("({})", counted(functions, "device function")),
    }
}

//! `imgtool dump`

mod wgsl;

use crate::args::{Filters, Paths, Wanted};
use crate::list;
use crate::ui::{BOLD, DIM, Exit, Outcome, RED, Ui, YELLOW, with_progress};
use imgtool::internal::base::prose::{counted, grouped};
use imgtool::internal::model::format::Esimd;
use imgtool::internal::model::properties::describe::describe;
use imgtool::internal::model::signature::Signature;
use imgtool::internal::report::listing::{Detail, ImageEntry, Listing};
use imgtool::internal::report::{coverage, split};
use imgtool::{Image, Problem};

/// Show everything about each image: properties decoded, and kernel signatures
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  imgtool dump app -k VecAdd           The images that hold one kernel
  imgtool dump lib.so -i 12 --code     One image, with its SPIR-V assembly or PTX
  imgtool dump kernels.syclbin --json

Exit status:
  0  Images were found
  1  There are none, or none that passes the filters, or --wgsl refused a kernel
  2  Bad usage, or unreadable or damaged input")]
pub struct Opts {
    #[command(flatten)]
    paths: Paths,
    /// Add each image's SPIR-V assembly or PTX
    #[arg(long)]
    code: bool,
    /// Print only each spir64 kernel as the WGSL that `run --device wgpu:*` would make of it
    #[arg(long, conflicts_with = "code")]
    wgsl: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(opts: Opts, ui: &mut Ui) -> Outcome<Exit> {
    let mut scan = opts.paths.scan(ui);
    let wanted = opts.filters.apply(&mut scan, ui);
    if opts.wgsl {
        return wgsl::wgsl(&scan, &wanted, ui);
    }
    let detail = Detail { properties: true, code: opts.code };
    if ui.json {
        let listing = with_progress("reading", |progress| Listing::new(&scan, detail, progress));
        ui.report(&listing.errors[scan.errors.len()..]);
        ui.print_json(&listing)?;
        return Ok(scan.images().next().is_some().into());
    }
    for (number, file) in scan.files.iter().filter(|file| !file.images.is_empty()).enumerate() {
        if number > 0 {
            ui.line("")?;
        }
        list::heading(file, ui)?;
        if let Some(runtime) = file.runtime() {
            ui.paragraph(DIM, "runtime: ", runtime)?;
        }
        if opts.filters.filter().is_empty() {
            split::describe(&split::of(file)).iter().try_for_each(|words| ui.paragraph(DIM, "split: ", words))?;
        }
        for image in &file.images {
            let (entry, outcome) = ImageEntry::new(image, detail, |_, _| Ok(()));
            if let (Err(error), None) = (outcome, &image.damage) {
                ui.report(&[Problem::new(&file.path, Some(image.index), &error)]);
            }
            facts(image, &entry, ui)?;
            kernels(&entry, &wanted, ui)?;
            properties(image, ui)?;
            match entry.code {
                Some(code) => {
                    ui.line("")?;
                    // Output takes every write.
                    code.write(&mut |lines| _ = ui.block("", lines));
                }
                None if opts.code => {
                    ui.styled(DIM, format_args!("  no code: this {} holds neither SPIR-V nor PTX", image.format))?
                }
                None => {}
            }
        }
    }
    Ok(scan.images().next().is_some().into())
}

fn facts(image: &Image, entry: &ImageEntry, ui: &mut Ui) -> Outcome {
    ui.line("")?;
    ui.styled(
        BOLD,
        format_args!("image {}: {}", image.index, list::label(image.offload, &image.target, &image.archs)),
    )?;
    let sizes = |size, stored, compression: Option<imgtool::Compression>| {
        let packed = compression.map(|method| format!(" ({} as {})", grouped(stored), method.name()));
        format!("{} bytes{}", grouped(size), packed.unwrap_or_default())
    };
    let payload = format!(
        "{}, {} at offset {:#x}",
        image.format,
        sizes(image.size, entry.stored_size, image.compression),
        image.offset
    );
    let mut fields = vec![("payload", payload), ("sha256", entry.sha256.clone().unwrap_or_default())];
    fields.extend(entry.parts.iter().map(|part| {
        (
            "part",
            format!(
                "{} {}, {}",
                part.format,
                part.arch.as_deref().unwrap_or("generic"),
                sizes(part.size, part.stored_size, part.compression)
            ),
        )
    }));
    let by_property = if entry.esimd_property { "set" } else { "absent" };
    let by_code = image.contents.esimd_code.map_or("unknown", Esimd::name);
    fields.extend([
        ("kind", format!("{} (isEsimdImage {by_property}, code {by_code})", image.esimd().name())),
        ("notes", list::notes(image).join(", ")),
        ("options", image.metadata.compile_options.clone()),
        ("linking", image.metadata.link_options.clone()),
    ]);
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        ui.paragraph(DIM, &format!("  {name:9}"), value)?;
    }
    image.esimd_conflict().map_or(Ok(()), |conflict| ui.paragraph(YELLOW, "  warning  ", conflict))?;
    image.damage.as_ref().map_or(Ok(()), |damage| ui.paragraph(RED, "  damaged  ", damage))
}

fn kernels(entry: &ImageEntry, wanted: &Wanted, ui: &mut Ui) -> Outcome {
    let shown: Vec<_> = entry.kernels.iter().filter(|kernel| wanted.contains(&kernel.name)).collect();
    if !shown.is_empty() {
        let total = counted(entry.kernels.len(), "kernel");
        ui.styled(
            BOLD,
            if shown.len() < entry.kernels.len() {
                format!("  {} of {total}", shown.len())
            } else {
                format!("  {total}")
            },
        )?;
    }
    for kernel in shown {
        let name =
            kernel.wraps.as_ref().map_or(kernel.demangled.clone(), |wrapped| format!("range wrapper of {wrapped}"));
        let signature = kernel.params.clone().map_or(String::new(), |params| Signature::from(params).to_string());
        ui.paragraph(Default::default(), "    ", format_args!("{name} {signature}"))?;
        if kernel.name != kernel.demangled {
            ui.styled(DIM, format_args!("      {}", kernel.name))?;
        }
    }
    if !entry.functions.is_empty() {
        ui.styled(BOLD, "  entries that are not kernels")?;
    }
    entry.functions.iter().try_for_each(|function| ui.line(format_args!("    {}", function.demangled)))
}

fn properties(image: &Image, ui: &mut Ui) -> Outcome {
    let functions = coverage::function_names(image).unwrap_or_default();
    for (set, properties) in describe(&image.metadata.properties, &functions) {
        ui.painted(format!(
            "  {}{}",
            ui.paint(BOLD, set),
            ui.paint(DIM, if properties.is_empty() { " (empty)" } else { "" })
        ))?;
        for property in properties {
            let label = ui.fit(&property.label, 6 + property.words.chars().count().min(40));
            match property.words.as_str() {
                "" => ui.line(format_args!("    {label}"))?,
                words => ui.line(format_args!("    {label}: {words}"))?,
            }
        }
    }
    Ok(())
}

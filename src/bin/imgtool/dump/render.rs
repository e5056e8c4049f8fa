//! The sections that `dump` prints for one image.

use crate::args::KernelSet;
use crate::list::describe::{image_label, notes};
use crate::ui::{BOLD, CommandResult, DIM, PLAIN, RED, Ui, YELLOW, shell_quoted, text_width};
use anstyle::Style;
use imgtool::{Compression, Image};
use imgtool_analysis::report::coverage;
use imgtool_analysis::report::listing::{ImageEntry, KernelEntry};
use imgtool_analysis::runtime::select::ImageRef;
use imgtool_base::names::ShortNames;
use imgtool_base::prose::{counted, grouped};
use imgtool_images::model::properties::describe::{DescribedProperty, describe};
use imgtool_images::model::{Arch, ArchOrder, Esimd, Resources, Signature};
use imgtool_launch::usage::{Parameter, Usage, Usages};
use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

const INDENT: &str = "    ";
const COLON: &str = ": ";
/// The most columns that a property's value may use before its label is shortened.
const MAX_VALUE_ROOM: usize = 40;

/// Prints the title of an image, and the facts about the whole image from its container and payload.
pub(super) fn facts(image: &Image, entry: &ImageEntry, ui: &mut Ui) -> CommandResult {
    ui.hanging(BOLD, "", format_args!("image {}: {}", image.index, image_label(image)))?;

    let size = sizes(image.size, entry.stored_size, image.compression);
    fact(DIM, "payload", &format!("{}, {size} at offset {:#x}", image.format, image.offset), ui)?;
    fact(DIM, "sha256", entry.sha256.as_deref().unwrap_or_default(), ui)?;
    let mut parts = Vec::from_iter(&entry.parts);
    parts.sort_by_cached_key(|part| part.arch.as_ref().map(|arch| ArchOrder::of(&part.format.code_name(arch))));
    for part in parts {
        let arch = part.arch.as_deref().unwrap_or("generic");
        let size = sizes(part.size, part.stored_size, part.compression);
        fact(DIM, "part", &format!("{} {arch}, {size}", part.format), ui)?;
    }
    if let others @ 1.. = hidden_parts(image, entry) {
        fact(DIM, "omitted", &format!("{} for other architectures", counted(others, "part")), ui)?;
    }

    if let Some(spirv) = &entry.attrs.spirv {
        fact(DIM, "spirv", &format!("{}, with capabilities {}", spirv.version, spirv.capabilities.join(", ")), ui)?;
        fact(DIM, "extends", &spirv.extensions.join(", "), ui)?;
    }

    let by_property = if entry.attrs.esimd_property { "set" } else { "absent" };
    let by_code = image.contents.esimd_code.map_or("unknown", Esimd::name);
    fact(DIM, "kind", &format!("{} (isEsimdImage {by_property}, code {by_code})", image.esimd().name()), ui)?;
    fact(DIM, "notes", &notes(image), ui)?;
    fact(DIM, "options", &image.metadata.compile_options, ui)?;
    fact(DIM, "linking", &image.metadata.link_options, ui)?;
    if let Some(conflict) = image.esimd_conflict() {
        fact(YELLOW, "warning", conflict, ui)?;
    }
    if let Some(damage) = &image.damage {
        fact(RED, "damaged", &damage.to_string(), ui)?;
    }
    Ok(())
}

/// How many parts `--arch` has left out.
fn hidden_parts(image: &Image, entry: &ImageEntry) -> usize {
    if entry.parts.is_empty() { 0 } else { image.contents.parts.all.len().saturating_sub(entry.parts.len()) }
}

/// Prints a labelled value, unless it is empty.
fn fact(style: Style, label: &str, value: &str, ui: &mut Ui) -> CommandResult {
    if value.is_empty() {
        return Ok(());
    }
    ui.paragraph(style, &format!("  {label:9}"), value)
}

/// `1,024 bytes`, or `1,024 bytes (300 as zstd)`.
fn sizes(size: u64, stored_size: u64, compression: Option<Compression>) -> String {
    match compression {
        Some(method) => format!("{} bytes ({} as {})", grouped(size), grouped(stored_size), method.name()),
        None => format!("{} bytes", grouped(size)),
    }
}

/// Prints the wanted kernels with their signatures, their costs and how to launch them.
pub(super) fn kernels<'a>(
    at: ImageRef<'a>,
    entry: &ImageEntry,
    wanted: &KernelSet,
    usages: &Mutex<Usages<'_, 'a>>,
    ui: &mut Ui,
) -> CommandResult {
    let shown: Vec<_> = entry.kernels.iter().filter(|kernel| wanted.contains(&kernel.name)).collect();
    if shown.is_empty() {
        return Ok(());
    }
    let total = counted(at.image.kernels.len(), "kernel");
    if shown.len() < at.image.kernels.len() {
        ui.styled(BOLD, format_args!("  {} of {total}", shown.len()))?;
    } else {
        ui.styled(BOLD, format_args!("  {total}"))?;
    }
    let mut usages = usages.lock().unwrap_or_else(PoisonError::into_inner);
    for kernel in shown {
        ui.paragraph(PLAIN, "    ", declaration(kernel))?;
        if kernel.name != kernel.demangled {
            ui.styled(DIM, format_args!("      {}", kernel.name))?;
        }
        let math = if kernel.fast_math == Some(true) { ", fast math" } else { "" };
        ui.styled(DIM, format_args!("      id {}{math}", kernel.id))?;
        let mut by_arch = kernel.resources.clone();
        Resources::sort_for_reading(&mut by_arch);
        for resources in by_arch {
            let label = match &resources.arch {
                Some(arch) => Arch::verbatim(arch).short().to_owned(),
                None => "declared".to_owned(),
            };
            ui.paragraph(DIM, &format!("      {label}: "), resources.in_words())?;
        }
        if let Some(usage) = usages.of(at, &kernel.name) {
            print_usage(&usage, &at.file.path, &kernel.id, ui)?;
        }
    }
    usages.finish_image(at);
    Ok(())
}

/// A kernel's name, and its parameters if they are known.
fn declaration(kernel: &KernelEntry) -> String {
    let name = match &kernel.wraps {
        Some(wrapped) => format!("range wrapper of {wrapped}"),
        None => kernel.demangled.clone(),
    };
    match &kernel.params {
        Some(params) => format!("{name} {}", Signature::from(params.clone())),
        None => name,
    }
}

/// Prints the entries that are not kernels.
pub(super) fn functions(entry: &ImageEntry, ui: &mut Ui) -> CommandResult {
    if !entry.functions.is_empty() {
        ui.styled(BOLD, "  entries that are not kernels")?;
    }
    for function in &entry.functions {
        ui.hanging(PLAIN, INDENT, &function.demangled)?;
    }
    Ok(())
}

/// Prints the SPIR-V assembly or PTX, or that there is none.
pub(super) fn code(image: &Image, entry: &ImageEntry, ui: &mut Ui) -> CommandResult {
    let Some(code) = &entry.code else {
        let (format, which) =
            (image.format, if hidden_parts(image, entry) > 0 { " for that architecture" } else { "" });
        return ui.styled(DIM, format_args!("  no code: this {format} holds neither SPIR-V nor PTX{which}"));
    };
    ui.blank_line()?;
    code.write(&mut |lines| {
        // Writing cannot fail here: standard output stores its first error, and reports it at exit.
        let _ = ui.block("", lines);
    });
    Ok(())
}

/// Prints a kernel's parameters in a numbered list, and a `run` line to start from.
///
/// Each number is the index of the parameter's `-a` in the `run` line. `--expect` and `--save` take that index.
fn print_usage(usage: &Usage, path: &str, kernel_id: &str, ui: &mut Ui) -> CommandResult {
    let mut first = 0;
    for parameter in &usage.parameters {
        let last = first + parameter.arguments.len() - 1;
        let number = if first == last { first.to_string() } else { format!("{first}-{last}") };
        ui.paragraph(DIM, &format!("      {number:>5}  "), describe_parameter(parameter))?;
        first = last + 1;
    }
    let Some(flags) = &usage.flags else { return Ok(()) };

    // A path that starts with `-` would be parsed as a flag.
    let folder = if path.starts_with('-') && path != "-" { "./" } else { "" };
    let mut line = format!("imgtool run {} -k {kernel_id}", shell_quoted(&format!("{folder}{path}")));
    for flag in flags {
        line.extend([" ", &shell_quoted(flag)]);
    }
    for argument in usage.parameters.iter().flat_map(|parameter| &parameter.arguments) {
        line.extend([" -a ", &shell_quoted(argument)]);
    }
    ui.line(format_args!("      {line}"))
}

/// Such as `f32* out`, `n (removed)` or `accessor<f32, 1> in (removed: access range, memory range)`.
fn describe_parameter(parameter: &Parameter) -> String {
    let mut words: Vec<String> = parameter.type_name.iter().chain(&parameter.name).cloned().collect();
    if parameter.type_name.is_none() {
        words.push("(removed)".to_owned());
    } else if !parameter.removed_parts.is_empty() {
        words.push(format!("(removed: {})", parameter.removed_parts.join(", ")));
    }
    words.join(" ")
}

/// Prints each property set decoded, without the entries of unwanted kernels.
pub(super) fn properties(image: &Image, wanted: &KernelSet, ui: &mut Ui) -> CommandResult {
    let (shown, hidden): (HashSet<&str>, HashSet<&str>) =
        image.kernels.iter().map(String::as_str).partition(|kernel| wanted.contains(kernel));
    let short = ui.short_kernels(shown.iter().copied(), INDENT.len() + COLON.len() + MAX_VALUE_ROOM);

    let functions = coverage::function_names(image).unwrap_or_default();
    for (set, mut properties) in describe(&image.metadata.properties, &functions) {
        let all = properties.len();
        properties.retain(|property| !hidden.contains(property.subject()));
        let remark = match all - properties.len() {
            0 if all == 0 => " (empty)".to_owned(),
            0 => String::new(),
            others => format!(" (without {} of other kernels)", grouped(others as u64)),
        };
        ui.painted(format!("  {}{}", ui.paint(BOLD, set), ui.paint(DIM, remark)))?;

        for property in properties {
            let value = &property.words;
            let label = if shown.contains(property.subject()) {
                kernel_label(&property, &short)
            } else {
                ui.short_name(&property.label, INDENT.len() + COLON.len() + text_width(value).min(MAX_VALUE_ROOM))
            };
            let colon = if value.is_empty() { "" } else { COLON };
            ui.hanging(PLAIN, INDENT, format_args!("{label}{colon}{value}"))?;
        }
    }
    Ok(())
}

fn kernel_label(property: &DescribedProperty, short: &ShortNames) -> String {
    let kernel = short.get(property.subject());
    match property.attribute() {
        Some(attribute) => format!("{kernel} {attribute}"),
        None => kernel.to_owned(),
    }
}

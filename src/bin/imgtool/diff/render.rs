//! An outline as text or as Markdown.

use super::outline::Outline;
use crate::table::{Last, Table};
use crate::ui::{BOLD, DIM, GREEN, Outcome, RED, Ui};
use imgtool::internal::base::names::demangle;
use imgtool::internal::base::prose::{grouped, printable};
use imgtool::internal::base::{names, prose};
use imgtool::internal::report::diff::Patch;

/// A comment has limited room, and template names have none.
const MARKDOWN_WIDTH: usize = 200;
const MARKDOWN_PATCH_LINES: usize = 300;

fn no_patch(patch: &Patch) -> String {
    let why = if patch.diff.is_some() { "has the same SPIR-V or PTX" } else { "has neither SPIR-V nor PTX to show" };
    format!("{} for {} {why}", demangle(&patch.name), patch.target)
}

pub fn text(outline: &Outline, patches: &[Patch], ui: &mut Ui) -> Outcome {
    ui.styled(if outline.is_identical { GREEN } else { BOLD }, &outline.headline)?;
    let mut table = Table::new(&["TARGET", ">IMAGES", ">KERNELS", ">STORED", ">SIZE", ""]);
    let is_compressed = outline.targets.iter().any(|[.., stored, plain]| stored != plain);
    outline
        .targets
        .iter()
        .for_each(|cells| table.row(cells.iter().take(4 + usize::from(is_compressed)).cloned(), Last::default()));
    table.print(ui)?;
    for section in &outline.sections {
        let (shown, all) = (section.rows.len(), grouped((section.rows.len() + section.hidden) as u64));
        let more = if section.hidden > 0 { format!(" ({shown} of {all}; -n 0 shows all)") } else { String::new() };
        ui.painted(ui.paint(if section.is_dangerous { RED } else { BOLD }, &section.title) + &ui.paint(DIM, more))?;
        for (name, remark) in &section.rows {
            if let Some(width) = ui.width.filter(|width| remark.chars().count() > width / 2) {
                ui.line(format_args!("  {}", ui.fit(name, 2)))?;
                ui.paragraph(DIM, "      ", prose::elide(remark, 3 * width))?;
                continue;
            }
            let name = ui.fit(name, remark.chars().count() + 4);
            ui.painted(format!("  {}  {}", printable(&name), ui.paint(DIM, remark)).trim_end())?;
        }
    }
    if !outline.ignored.is_empty() {
        ui.paragraph(DIM, "Ignored: ", &outline.ignored)?;
    }
    for patch in patches {
        ui.line("")?;
        let Some(diff) = patch.diff.as_ref().filter(|diff| !diff.is_empty()) else {
            ui.line(no_patch(patch))?;
            continue;
        };
        for line in diff.lines() {
            let style = [('+', GREEN), ('-', RED), ('@', DIM)].into_iter().find(|(sign, _)| line.starts_with(*sign));
            ui.styled(style.map_or(Default::default(), |(_, style)| style), line.replace('\t', " "))?;
        }
    }
    Ok(())
}

/// Text from a file as a code span, inside which Markdown interprets nothing but a table's bars.
fn span(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("`{}`", printable(text).replace('`', "ˋ").replace('|', "∣"))
    }
}

pub fn markdown(outline: &Outline, patches: &[Patch], ui: &mut Ui) -> Outcome {
    ui.painted(format_args!(
        "### {}\n\n| Target | Images | Kernels | Stored | Size |\n|---|--:|--:|--:|--:|",
        outline.headline
    ))?;
    outline
        .targets
        .iter()
        .try_for_each(|[target, rest @ ..]| ui.painted(format_args!("| {} | {} |", span(target), rest.join(" | "))))?;
    for section in &outline.sections {
        ui.painted(format_args!("\n**{}{}**\n", if section.is_dangerous { "⚠ " } else { "" }, section.title))?;
        for (name, remark) in &section.rows {
            let [name, remark] =
                [names::shorten(name, MARKDOWN_WIDTH), prose::elide(remark, MARKDOWN_WIDTH)].map(|text| span(&text));
            ui.painted(format!("- {name} {remark}").trim_end())?;
        }
        if section.hidden > 0 {
            ui.painted(format_args!("- and {} more", grouped(section.hidden as u64)))?;
        }
    }
    for patch in patches {
        let Some(diff) = patch.diff.as_ref().filter(|diff| !diff.is_empty()) else {
            ui.painted(format_args!("\n{}", span(&no_patch(patch))))?;
            continue;
        };
        ui.painted("\n```diff")?;
        diff.lines()
            .take(MARKDOWN_PATCH_LINES)
            .try_for_each(|line| ui.line(line.replace('`', "ˋ").replace('\t', " ")))?;
        ui.painted(if diff.lines().count() > MARKDOWN_PATCH_LINES { "…\n```" } else { "```" })?;
    }
    if outline.ignored.is_empty() { Ok(()) } else { ui.painted(format_args!("\nIgnored: {}.", outline.ignored)) }
}

//! An outline for a terminal or a log.

use super::outline::{Outline, Section, TargetRow, patch_text};
use super::rows::Row;
use crate::ui::table::Column::{Left, Right};
use crate::ui::table::{Last, Table};
use crate::ui::{BOLD, DIM, GREEN, Outcome, PLAIN, RED, Ui, columns};
use imgtool::internal::base::prose::{elide, grouped, printable};
use imgtool::internal::report::diff::Patch;

const INDENT: &str = "  ";
const GAP: &str = "  ";
/// About how many lines a remark may fill on a terminal.
const REMARK_LINES: usize = 3;

pub fn print(outline: &Outline, patches: &[Patch], ui: &mut Ui) -> Outcome {
    ui.styled(if outline.is_identical { GREEN } else { BOLD }, &outline.headline)?;
    print_targets(&outline.targets, ui)?;
    for section in &outline.sections {
        print_section(section, ui)?;
    }
    if !outline.ignored.is_empty() {
        ui.paragraph(DIM, "Ignored: ", &outline.ignored)?;
    }
    for patch in patches {
        ui.blank_line()?;
        match patch_text(patch) {
            Ok(diff) => print_diff(diff, ui)?,
            Err(why_not) => ui.line(why_not)?,
        }
    }
    Ok(())
}

fn print_targets(targets: &[TargetRow], ui: &mut Ui) -> Outcome {
    let is_compressed = targets.iter().any(|row| row.stored_size != row.size);
    let mut table =
        Table::new(&[Left("TARGET"), Right("IMAGES"), Right("KERNELS"), Right("STORED"), Right("SIZE")], "");
    for row in targets {
        let mut cells = vec![row.target.clone(), row.images.clone(), row.kernels.clone(), row.stored_size.clone()];
        if is_compressed {
            cells.push(row.size.clone());
        }
        table.row(cells, Last::default());
    }
    table.print(ui)
}

fn print_section(section: &Section, ui: &mut Ui) -> Outcome {
    let title = ui.paint(if section.is_dangerous { RED } else { BOLD }, section.title);
    let more = if section.hidden() > 0 {
        format!(" ({} of {}; -n 0 shows all)", section.rows.len(), grouped(section.total as u64))
    } else {
        String::new()
    };
    ui.painted(title + &ui.paint(DIM, more))?;
    for row in &section.rows {
        print_row(row, ui)?;
    }
    Ok(())
}

/// A remark goes beside its name, or below it if it would take half of the terminal.
fn print_row(row: &Row, ui: &mut Ui) -> Outcome {
    let Row { name, remark } = row;
    if let Some(width) = ui.width
        && columns(remark) > width / 2
    {
        ui.line(format_args!("{INDENT}{}", ui.fit(name, INDENT.len())))?;
        return ui.paragraph(DIM, "      ", elide(remark, REMARK_LINES * width));
    }
    let name = ui.fit(name, INDENT.len() + GAP.len() + columns(remark));
    ui.painted(format!("{INDENT}{}{GAP}{}", printable(&name), ui.paint(DIM, remark)).trim_end())
}

fn print_diff(diff: &str, ui: &mut Ui) -> Outcome {
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('@') => DIM,
            _ => PLAIN,
        };
        ui.styled(style, line.replace('\t', " "))?;
    }
    Ok(())
}

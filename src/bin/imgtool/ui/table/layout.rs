//! Fits a table into a line. Where that is too short, cells move to lines of their own, and none is dropped.

use super::{Column, LastCell, NOT_STATED, Overflow, Row, Table};
use crate::ui::{Ui, text_width};
use comfy_table::{CellAlignment, ColumnConstraint, Width, presets};
use imgtool_base::prose::{elide, printable};
use rayon::prelude::*;
use textwrap::core::display_width;

/// The spaces between columns.
const GAP: u16 = 2;
/// A long table is laid out in pieces of this many rows, in parallel.
const ROWS_PER_GRID: usize = 256;
/// Every row is padded to the widest cell, so one huge cell would make them all huge.
const MAX_CELL: usize = 4096;
/// In fewer columns than these, prose is hard to read.
const MIN_PROSE: usize = 30;
/// With less room than this share of the line, and than this many columns, a name loses too much.
const NAME_PERCENT: usize = 38;
const ENOUGH_FOR_NAME: usize = 48;
/// The room that is kept for a remark such as ` and 151 more`.
const SHORT_REMARK: usize = 13;
/// The indent of rows under their title, and of a cell under its row.
pub(super) const INDENT: usize = 2;

/// Where the parts of each row go.
pub(super) struct Layout {
    /// Whether the cells of the [`Column::Group`] are titles above their rows.
    pub has_titles: bool,
    /// Whether the last cell is below its row, and not beside it.
    pub is_last_below: bool,
    /// The columns that are shown side by side, each with its width.
    columns: Vec<(usize, usize)>,
}

impl Layout {
    pub(super) fn choose(table: &Table, ui: &Ui) -> Layout {
        let mut layout = Layout { has_titles: false, is_last_below: false, columns: used_columns(table) };
        // Whole names are for scripts, which need each row on one line.
        if ui.full_names && table.overflow == Overflow::Shorten {
            return layout;
        }
        let line = ui.available_width(0, 0);
        let last = table.rows.iter().map(|row| least_room(table, &row.last, line)).max().unwrap_or(0);
        if let [(first, width), _, ..] = layout.columns[..]
            && matches!(table.columns[first], Column::Group(_))
        {
            let (with_group, without) = (layout.width(), layout.width() - width + INDENT);
            let makes_room = with_group + last > line && without + last <= line;
            if makes_room || with_group > line {
                layout.has_titles = true;
                layout.columns.remove(0);
            }
        }
        layout.is_last_below = last > 0 && layout.width() + last > line;
        layout
    }

    /// Where a column of the table starts in the line.
    pub(super) fn start_of(&self, column: usize) -> usize {
        let before = self.columns.iter().filter(|&&(earlier, _)| earlier < column);
        let indent = if self.has_titles { INDENT } else { 0 };
        indent + before.map(|(_, width)| width).sum::<usize>()
    }

    /// The width of the grid, with the gap after it.
    pub(super) fn width(&self) -> usize {
        self.start_of(usize::MAX)
    }

    /// Where the last cells start. Prose that is below its row stays clear of the figures, if it can.
    pub(super) fn start_of_last(&self, overflow: Overflow, ui: &Ui) -> usize {
        if !self.is_last_below {
            return self.width();
        }
        let under_grid = self.columns.last().map_or(0, |&(column, _)| self.start_of(column)) + INDENT;
        let is_clear = overflow == Overflow::Wrap && ui.available_width(under_grid, 0) >= MIN_PROSE;
        if is_clear { under_grid } else { self.start_of(0) + 2 * INDENT }
    }

    /// The aligned cells of each row. The last stays out of the grid, which would pad every row to its longest name.
    pub(super) fn grid_lines(&self, table: &Table, rows: &[&Row]) -> Vec<String> {
        // A character can be two columns wide, which the grid allows for.
        let width_of = |column| rows.iter().map(|row| display_width(&cell_text(row, column))).max().unwrap_or(0);
        let widths: Vec<usize> = self.columns.par_iter().map(|&(column, _)| width_of(column)).collect();
        rows.par_chunks(ROWS_PER_GRID).flat_map_iter(|rows| self.lines_of_grid(table, rows, &widths)).collect()
    }

    fn lines_of_grid(&self, table: &Table, rows: &[&Row], widths: &[usize]) -> Vec<String> {
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING);
        for row in rows {
            grid.add_row(self.columns.iter().map(|&(column, _)| cell_text(row, column)).collect::<Vec<_>>());
        }
        for ((in_grid, &(column, _)), &width) in grid.column_iter_mut().zip(&self.columns).zip(widths) {
            in_grid.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(width as u16 + GAP)));
            in_grid.set_padding((0, GAP));
            if let Column::Right(_) = table.columns[column] {
                in_grid.set_cell_alignment(CellAlignment::Right);
            }
        }
        let indent = " ".repeat(self.start_of(0));
        let mut lines: Vec<String> = grid.lines().map(|line| format!("{indent}{line}")).collect();
        // A grid without columns may have no lines.
        lines.resize(rows.len(), String::new());
        lines
    }
}

/// The room that a last cell needs in order to stay beside its row.
fn least_room(table: &Table, cell: &LastCell, line: usize) -> usize {
    let enough = match table.overflow {
        Overflow::Wrap => MIN_PROSE,
        Overflow::Shorten => (line.saturating_mul(NAME_PERCENT) / 100).min(ENOUGH_FOR_NAME),
    };
    match cell.wanted_width() {
        0 => 0,
        wanted => wanted.max(table.last_heading.len()).min(enough) + text_width(&cell.suffix).min(SHORT_REMARK),
    }
}

/// The columns that are not empty, each with its width and gap.
fn used_columns(table: &Table) -> Vec<(usize, usize)> {
    let mut used = Vec::new();
    for (number, column) in table.columns.iter().enumerate() {
        if table.rows.iter().any(|row| !matches!(row.cell(number), "" | NOT_STATED)) {
            let widths = table.rows.iter().map(|row| text_width(&printable(row.cell(number))).min(MAX_CELL));
            used.push((number, widths.fold(column.heading().len(), usize::max) + usize::from(GAP)));
        }
    }
    used
}

fn cell_text(row: &Row, column: usize) -> String {
    elide(&printable(row.cell(column)), MAX_CELL).into_owned()
}

//! Tables whose last column takes the room that the others leave.

use crate::ui::{DIM, Outcome, Ui};
use anstyle::Style;
use comfy_table::{CellAlignment, presets};
use imgtool::internal::base::prose;
use imgtool::internal::base::prose::printable;

const GAP: u16 = 2;

/// The last cell of a row. On a terminal, `name` is shortened until the row fits.
#[derive(Default)]
pub struct Last {
    pub name: String,
    pub suffix: String,
}

impl<T: Into<String>> From<T> for Last {
    fn from(name: T) -> Last {
        Last { name: name.into(), suffix: String::new() }
    }
}

pub struct Table {
    /// A heading that starts with `>` makes its column right-aligned.
    headings: Vec<&'static str>,
    rows: Vec<(Style, Vec<String>, Last)>,
    wraps: bool,
}

impl Table {
    pub fn new(headings: &[&'static str]) -> Table {
        Table { headings: headings.to_vec(), rows: Vec::new(), wraps: false }
    }

    /// Makes the last column prose, which is wrapped instead of shortened.
    pub fn wrapping(self) -> Table {
        Table { wraps: true, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>, last: impl Into<Last>) {
        self.styled_row(Style::new(), cells, last);
    }

    pub fn styled_row(&mut self, style: Style, cells: impl IntoIterator<Item = String>, last: impl Into<Last>) {
        self.rows.push((style, cells.into_iter().collect(), last.into()));
    }

    /// Prints the table without the columns that are empty.
    pub fn print(mut self, ui: &mut Ui) -> Outcome {
        let last_heading = self.headings.pop().filter(|_| self.rows.iter().any(|row| !row.2.name.is_empty()));
        let is_used =
            |&column: &usize| self.rows.iter().any(|row| row.1.get(column).is_some_and(|cell| !cell.is_empty()));
        let columns: Vec<usize> = (0..self.headings.len()).filter(is_used).collect();
        let headings = self.headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
        self.rows.insert(0, (DIM, headings, last_heading.unwrap_or_default().into()));

        // The last column stays out of the grid, which would pad every row to its longest name.
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING);
        for (_, cells, _) in &self.rows {
            let cell = |&column: &usize| {
                prose::elide(&printable(cells.get(column).map_or("", String::as_str)), 4096).into_owned()
            };
            grid.add_row(columns.iter().map(cell).collect::<Vec<_>>());
        }
        for (column, &source) in grid.column_iter_mut().zip(&columns) {
            column.set_padding((0, GAP));
            if self.headings[source].starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        for (start, (style, _, last)) in grid.lines().chain(std::iter::repeat(String::new())).zip(&self.rows) {
            if self.wraps {
                ui.painted(ui.paint(*style, &start) + &ui.wrap(&last.name, start.chars().count()))?;
                continue;
            }
            let name = ui.fit(&last.name, start.chars().count() + last.suffix.chars().count());
            let room = ui.width.map(|width| width.saturating_sub(start.chars().count() + name.chars().count()));
            let suffix = prose::elide(&last.suffix, room.map_or(usize::MAX, |room| room.max(12)));
            let line = ui.paint(*style, format!("{start}{name}").trim_end());
            ui.painted(if last.suffix.is_empty() { line } else { line + &ui.paint(DIM, suffix) })?;
        }
        Ok(())
    }
}

/// The folder or archive that all `paths` are in, with its separator; empty if there is only one.
pub fn common_prefix<'a>(paths: impl IntoIterator<Item = &'a str>) -> &'a str {
    let mut paths = paths.into_iter();
    let first = paths.next().unwrap_or_default();
    let shared =
        paths.map(|path| first.bytes().zip(path.bytes()).take_while(|(a, b)| a == b).count()).min().unwrap_or(0);
    &first[..first.as_bytes()[..shared].iter().rposition(|byte| b"/!".contains(byte)).map_or(0, |at| at + 1)]
}

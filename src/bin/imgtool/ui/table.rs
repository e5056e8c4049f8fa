//! Tables whose last column takes the room that the others leave.

use super::{DIM, Outcome, PLAIN, Ui, columns};
use anstyle::Style;
use comfy_table::{CellAlignment, presets};
use imgtool::internal::base::prose::{elide, printable};

/// The spaces between columns.
const GAP: u16 = 2;
/// Every row is padded to the widest cell, so one huge cell would make them all huge.
const MAX_CELL: usize = 4096;
/// A suffix keeps this much room, even past the end of the line.
const MIN_SUFFIX: usize = 12;

/// The heading of a column, by the side that its cells are aligned to.
#[derive(Clone, Copy)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

impl Column {
    fn heading(self) -> &'static str {
        match self {
            Column::Left(heading) | Column::Right(heading) => heading,
        }
    }
}

/// The last cell of a row. On a terminal, `name` is shortened until the row fits.
#[derive(Default)]
pub struct Last {
    pub name: String,
    /// A remark after the name, which is dimmed.
    pub suffix: String,
}

impl Last {
    pub fn new(name: &str, suffix: &str) -> Last {
        Last { name: name.to_owned(), suffix: suffix.to_owned() }
    }
}

impl<T: Into<String>> From<T> for Last {
    fn from(name: T) -> Last {
        Last { name: name.into(), suffix: String::new() }
    }
}

/// What becomes of a last cell that is too long for the terminal.
#[derive(Clone, Copy)]
enum Overflow {
    Shorten,
    Wrap,
}

/// One line of a table.
struct Row {
    style: Style,
    /// May be fewer than the columns.
    cells: Vec<String>,
    last: Last,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// Prints the row, given its `cells` as the grid laid them out.
    fn print_shortened(&self, cells: &str, ui: &mut Ui) -> Outcome {
        let Last { name, suffix } = &self.last;
        let name = ui.fit(name, columns(cells) + columns(suffix));
        let mut line = ui.paint(self.style, format!("{cells}{name}").trim_end());
        if !suffix.is_empty() {
            let room = ui.room(columns(cells) + columns(&name), MIN_SUFFIX);
            line += &ui.paint(DIM, elide(suffix, room));
        }
        ui.painted(line)
    }

    fn print_wrapped(&self, cells: &str, ui: &mut Ui) -> Outcome {
        let prose = ui.wrap(&self.last.name, columns(cells));
        ui.painted(ui.paint(self.style, cells) + &prose)
    }
}

/// A grid of aligned columns, and a last column of any width.
pub struct Table {
    columns: Vec<Column>,
    last_heading: &'static str,
    overflow: Overflow,
    rows: Vec<Row>,
}

impl Table {
    pub fn new(columns: &[Column], last_heading: &'static str) -> Table {
        Table { columns: columns.to_vec(), last_heading, overflow: Overflow::Shorten, rows: Vec::new() }
    }

    /// Makes the last column prose, which is wrapped instead of shortened.
    pub fn wrapping(self) -> Table {
        Table { overflow: Overflow::Wrap, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>, last: impl Into<Last>) {
        self.styled_row(PLAIN, cells, last);
    }

    pub fn styled_row(&mut self, style: Style, cells: impl IntoIterator<Item = String>, last: impl Into<Last>) {
        self.rows.push(Row { style, cells: cells.into_iter().collect(), last: last.into() });
    }

    /// Prints the table without the columns that are empty.
    pub fn print(mut self, ui: &mut Ui) -> Outcome {
        let used = self.used_columns();
        self.rows.insert(0, self.headings());
        let grid = self.grid(&used);
        let mut lines = grid.lines();
        for row in &self.rows {
            // A grid without columns may have no lines.
            let cells = lines.next().unwrap_or_default();
            match self.overflow {
                Overflow::Shorten => row.print_shortened(&cells, ui)?,
                Overflow::Wrap => row.print_wrapped(&cells, ui)?,
            }
        }
        Ok(())
    }

    fn used_columns(&self) -> Vec<usize> {
        let is_used = |column: usize| self.rows.iter().any(|row| !row.cell(column).is_empty());
        (0..self.columns.len()).filter(|&column| is_used(column)).collect()
    }

    fn headings(&self) -> Row {
        let is_last_used = self.rows.iter().any(|row| !row.last.name.is_empty());
        Row {
            style: DIM,
            cells: self.columns.iter().map(|column| column.heading().to_owned()).collect(),
            last: Last::from(if is_last_used { self.last_heading } else { "" }),
        }
    }

    /// Lays out the `used` columns. The last stays out of the grid, which would pad every row to its longest name.
    fn grid(&self, used: &[usize]) -> comfy_table::Table {
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING);
        for row in &self.rows {
            let cells = used.iter().map(|&column| elide(&printable(row.cell(column)), MAX_CELL).into_owned());
            grid.add_row(cells.collect::<Vec<_>>());
        }
        for (in_grid, &column) in grid.column_iter_mut().zip(used) {
            in_grid.set_padding((0, GAP));
            if let Column::Right(_) = self.columns[column] {
                in_grid.set_cell_alignment(CellAlignment::Right);
            }
        }
        grid
    }
}

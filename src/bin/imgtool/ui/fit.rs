//! Fitting text to the terminal's width. In a pipe, all of it is left whole.

use super::Ui;
use imgtool::internal::base::names;
use imgtool::internal::base::prose::{elide, printable};
use imgtool::internal::model::file::file_name;
use std::io;
use std::io::IsTerminal;
use terminal_size::{Width, terminal_size_of};
use textwrap::WordSplitter;

/// For a terminal that does not tell its width.
const DEFAULT_WIDTH: usize = 80;

// With less room than these, an overlong line reads better than what would fit.
const MIN_WIDTH: usize = 40;
const MIN_PROSE: usize = 20;
const MIN_NAME: usize = 16;
const MIN_PATH: usize = 24;

/// The width of standard output, if that is a terminal.
pub fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let width = match terminal_size_of(io::stdout()) {
        Some((Width(width), _)) => usize::from(width),
        None => width_from_environment().unwrap_or(DEFAULT_WIDTH),
    };
    Some(width.max(MIN_WIDTH))
}

fn width_from_environment() -> Option<usize> {
    std::env::var("COLUMNS").ok()?.parse().ok()
}

/// The room that text takes, counted as the library counts when it shortens a name.
pub fn columns(text: &str) -> usize {
    text.chars().count()
}

impl Ui {
    /// What is left of a line beside `used` columns, but no less than `least`.
    pub fn room(&self, used: usize, least: usize) -> usize {
        match self.width {
            Some(width) => width.saturating_sub(used).max(least),
            None => usize::MAX,
        }
    }

    /// The room for a name that shares its row with a longer text.
    pub fn quarter_width(&self) -> usize {
        self.width.map_or(usize::MAX, |width| width / 4)
    }

    /// Prose made safe to print, and broken into lines that start at column `indent`.
    pub fn wrap(&self, text: &str, indent: usize) -> String {
        let text = printable(text);
        if !self.is_terminal() {
            return text.into_owned();
        }
        // Names, paths and flags stay in one piece, so that they can be copied.
        let options = textwrap::Options::new(self.room(indent, MIN_PROSE))
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::wrap(&text, options).join(&format!("\n{:indent$}", ""))
    }

    /// A demangled name, shortened to leave `used` columns.
    pub fn fit(&self, name: &str, used: usize) -> String {
        names::shorten(name, self.room(used, MIN_NAME)).into_owned()
    }

    /// A path, without its folders if there is no room for them beside `used` columns.
    pub fn fit_path(&self, path: &str, used: usize) -> String {
        let room = self.room(used, MIN_PATH);
        if columns(path) <= room {
            return path.to_owned();
        }
        let name = file_name(path);
        if let Some((archive, _)) = path.split_once('!') {
            let in_archive = format!("{}!…/{name}", file_name(archive));
            if columns(&in_archive) <= room {
                return in_archive;
            }
        }
        let in_folder = format!("…/{name}");
        if columns(&in_folder) <= room { in_folder } else { elide(name, room).into_owned() }
    }
}

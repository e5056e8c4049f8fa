//! Fitting text to the width of the terminal, or to that of a log.

use super::Ui;
use imgtool_base::names::{self, ShortNames};
use imgtool_base::prose::{elide, printable};
use imgtool_images::model::file_name;
use std::borrow::Cow;
use std::io::{self, IsTerminal};
use terminal_size::{Width, terminal_size_of};
use textwrap::WordSplitter;

/// For a terminal that does not report its width.
const DEFAULT_WIDTH: usize = 80;
/// A pipe is often the log of a CI job, which people read too.
pub(super) const PIPE_WIDTH: usize = 100;
/// Longer lines are hard to follow, however wide the terminal is.
const MAX_WIDTH: usize = 200;

// These are the least useful widths. Below them, an overlong line reads better than a shortened one.
const MIN_WIDTH: usize = 40;
const MIN_PROSE: usize = 20;
const MIN_NAME: usize = 24;
const MIN_PATH: usize = 24;
const MIN_LABEL: usize = 24;

/// The width of standard output, if that is a terminal.
pub(super) fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let width = match terminal_size_of(io::stdout()) {
        Some((Width(width), _)) => usize::from(width),
        None => width_from_environment().unwrap_or(DEFAULT_WIDTH),
    };
    Some(width.clamp(MIN_WIDTH, MAX_WIDTH))
}

fn width_from_environment() -> Option<usize> {
    std::env::var("COLUMNS").ok()?.parse().ok()
}

/// The width of text in characters, which is also how the library measures a name that it shortens.
pub(crate) fn text_width(text: &str) -> usize {
    text.chars().count()
}

/// Breaks a list after its commas, into lines of `room` columns.
fn comma_lines(list: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut width = 0;
    for item in list.split_inclusive(',') {
        width += text_width(item);
        match lines.last_mut() {
            Some(line) if width <= room => *line += item,
            _ => {
                lines.push(item.to_owned());
                width = text_width(item);
            }
        }
    }
    lines
}

impl Ui {
    /// Lets piped lines run longer, for output that is a log with one line for each buffer or launch.
    pub(crate) fn allow_long_lines(&mut self) {
        self.pipe_width = MAX_WIDTH;
    }

    /// The columns that remain in a line after `used`, but at least `least`.
    pub(crate) fn available_width(&self, used: usize, least: usize) -> usize {
        match self.width {
            Some(width) => width.saturating_sub(used).max(least),
            None if self.full_names => usize::MAX,
            None => self.pipe_width.saturating_sub(used).max(least),
        }
    }

    /// The width for short names: `wanted`, unless full names were asked for.
    pub(crate) fn name_width(&self, wanted: usize) -> usize {
        if self.full_names { names::UNLIMITED } else { wanted }
    }

    /// The room for a name beside `used` columns. A wide terminal is filled, and a pipe is not.
    pub(super) fn name_room(&self, used: usize) -> usize {
        let room = self.available_width(used, MIN_NAME);
        self.name_width(if self.is_terminal() { room } else { room.min(names::READABLE) })
    }

    /// Short names for kernels that are shown together, each beside `used` columns.
    pub(crate) fn short_kernels<'a>(&self, mangled: impl IntoIterator<Item = &'a str>, used: usize) -> ShortNames<'a> {
        ShortNames::of_kernels(mangled, self.name_room(used))
    }

    /// The short name of a kernel that is shown alone.
    pub(crate) fn kernel(&self, mangled: &str, used: usize) -> String {
        self.short_kernels([mangled], used).get(mangled).to_owned()
    }

    /// A target with as many of its architectures as leave room for the rest of a row: `nvptx64 sm_70,sm_80 +5`.
    pub(crate) fn short_label(&self, label: &str) -> String {
        let lines = comma_lines(label, self.name_width((self.available_width(0, 0) / 3).max(MIN_LABEL)));
        let hidden: usize = lines.iter().skip(1).map(|line| line.split_terminator(',').count()).sum();
        if hidden == 0 { label.to_owned() } else { format!("{} +{hidden}", lines[0].trim_end_matches(',')) }
    }

    /// The room for a name that shares its row with a longer text.
    pub(crate) fn quarter_width(&self) -> usize {
        self.name_width(self.available_width(0, 0) / 4)
    }

    /// Prose made safe to print, and broken into lines that start at column `indent`.
    pub(crate) fn wrap(&self, text: &str, indent: usize) -> String {
        let mut lines = self.wrapped_lines(text, indent);
        if lines.len() == 1 { lines.remove(0) } else { lines.join(&format!("\n{:indent$}", "")) }
    }

    /// The lines of [`Ui::wrap`], without their indent.
    pub(super) fn wrapped_lines(&self, text: &str, indent: usize) -> Vec<String> {
        let text = printable(text);
        let room = self.available_width(indent, MIN_PROSE);
        if text.len() <= room {
            return vec![text.into_owned()];
        }
        // Names, paths and flags stay whole, so that they can be copied. Only an overlong list breaks, at commas.
        let longest = self.name_width(room);
        let with_breaks = |word| {
            if str::len(word) <= longest { Cow::from(word) } else { comma_lines(word, longest).join(" ").into() }
        };
        let words: Vec<Cow<str>> = text.split(' ').map(with_breaks).collect();
        let options = textwrap::Options::new(room).break_words(false).word_splitter(WordSplitter::NoHyphenation);
        textwrap::wrap(&words.join(" "), options).into_iter().map(String::from).collect()
    }

    /// A demangled name, shortened to leave `used` columns.
    pub(crate) fn short_name(&self, name: &str, used: usize) -> String {
        names::shorten(name, self.name_room(used))
    }

    /// A path, without its folders if there is no room for them beside `used` columns.
    pub(crate) fn fit_path(&self, path: &str, used: usize) -> String {
        let room = self.available_width(used, MIN_PATH);
        if text_width(path) <= room {
            return path.to_owned();
        }
        let name = file_name(path);
        if let Some((archive, member)) = path.split_once('!') {
            let archive = file_name(archive);
            let shorter = [format!("{archive}!{member}"), format!("{archive}!…/{name}"), format!("…!{member}")];
            if let Some(fitting) = shorter.into_iter().find(|path| text_width(path) <= room) {
                return fitting;
            }
        }
        let in_folder = format!("…/{name}");
        if text_width(&in_folder) <= room { in_folder } else { elide(name, room).into_owned() }
    }
}

//! The terminal: output, diagnostics, colour, progress and exit codes.
//!
//! Names and paths come from untrusted files, so all text is made printable on its way
//! out. [`Ui::painted`] alone trusts its caller.

mod exit;
mod fit;
pub(crate) mod markdown;
mod output;
pub(crate) mod paths;
mod progress;
mod style;
pub(crate) mod table;

pub(crate) use exit::{CommandResult, Exit, Failure};
pub(crate) use fit::text_width;
pub(crate) use imgtool_base::sys::names::shell_quoted;
pub(crate) use progress::with_progress;
pub(crate) use style::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};

use anstyle::Style;
use imgtool::{Problem, Skipped};
use imgtool_base::LINE_BREAK;
use imgtool_base::prose::printable;
use output::{Output, TerminalSafe, escape_ci_commands};
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use style::Palette;

/// More errors than this in one file say nothing new. JSON has them all.
const ERRORS_PER_FILE: usize = 10;

/// The column at which the text of a [`Ui::field`] starts.
pub(crate) const FIELD_INDENT: usize = 10;

const HANGING_INDENT: usize = 2;

const BUFFER_SIZE: usize = 64 * 1024;

/// Standard output and standard error, and what is known about their reader.
pub(crate) struct Ui {
    /// Whether `--json` was given.
    pub json: bool,
    /// The terminal's width. `None` in a pipe.
    pub width: Option<usize>,
    /// Whether names are left whole. A pipe then has no width either.
    pub full_names: bool,
    pipe_width: usize,
    out: BufWriter<Output>,
    stdout_palette: Palette,
    stderr_palette: Palette,
    /// Whether bad input was reported, which decides the exit code.
    saw_damage: bool,
}

impl Ui {
    pub(crate) fn new(json: bool, color: clap::ColorChoice) -> Ui {
        Ui {
            json,
            width: fit::terminal_width(),
            full_names: false,
            pipe_width: fit::PIPE_WIDTH,
            out: BufWriter::with_capacity(BUFFER_SIZE, Output::default()),
            stdout_palette: Palette::choose(color, io::stdout()),
            stderr_palette: Palette::choose(color, io::stderr()),
            saw_damage: false,
        }
    }

    /// Returns what `print` prints, for [`Ui::verbatim`]. So several threads can each render a part of the output.
    pub(crate) fn render(&self, print: impl FnOnce(&mut Ui) -> CommandResult) -> CommandResult<Vec<u8>> {
        let mut ui = Ui { out: BufWriter::with_capacity(0, Output::in_memory()), ..*self };
        print(&mut ui)?;
        Ok(ui.out.get_mut().held.take().unwrap_or_default())
    }

    /// Makes text safe to print, and styles it.
    pub(crate) fn paint(&self, style: Style, text: impl Display) -> String {
        self.stdout_palette.paint(style, &printable(&text.to_string()))
    }

    /// Prints a line whose every piece is imgtool's own, or has been through [`Ui::paint`].
    pub(crate) fn painted(&mut self, text: impl Display) -> CommandResult {
        self.code_line(&text.to_string())
    }

    fn code_line(&mut self, line: &str) -> CommandResult {
        self.code(line)?;
        self.verbatim(b"\n")
    }

    /// Prints a line that may come from a file.
    pub(crate) fn line(&mut self, text: impl Display) -> CommandResult {
        self.code_line(&printable(&text.to_string()))
    }

    pub(crate) fn blank_line(&mut self) -> CommandResult {
        self.painted("")
    }

    /// Prints a line in one style.
    pub(crate) fn styled(&mut self, style: Style, text: impl Display) -> CommandResult {
        self.code_line(&self.paint(style, text))
    }

    /// Prints prose after a styled `lead`, wrapped under its own first word.
    pub(crate) fn paragraph(&mut self, style: Style, lead: &str, text: impl Display) -> CommandResult {
        let body = self.wrap(&text.to_string(), text_width(lead));
        let line = self.paint(style, lead) + &body;
        self.code_line(line.trim_end())
    }

    /// Prints prose in one style after `indent`. Its further lines are indented more, so that entries stand apart.
    pub(crate) fn hanging(&mut self, style: Style, indent: &str, text: impl Display) -> CommandResult {
        let text = text.to_string();
        if text_width(&text) <= self.available_width(indent.len(), 0) {
            return self.styled(style, format_args!("{indent}{text}"));
        }
        for line in format!("{indent}{}", self.wrap(&text, indent.len() + HANGING_INDENT)).lines() {
            self.styled(style, line)?;
        }
        Ok(())
    }

    /// Prints a paragraph whose label is padded, so that a run of them lines up.
    pub(crate) fn field(&mut self, style: Style, label: &str, text: impl Display) -> CommandResult {
        let lead = format!("{label:width$} ", width = FIELD_INDENT - 1);
        self.paragraph(style, &lead, text)
    }

    /// If only the first `shown` of `count` items were printed, says how many were left out.
    pub(crate) fn omitted(&mut self, count: usize, shown: usize, noun: &str) -> CommandResult {
        if count <= shown {
            return Ok(());
        }
        self.styled(DIM, format_args!("and {}, which --json lists", imgtool_base::prose::counted(count - shown, noun)))
    }

    /// Prints code or a log, keeping its lines and tabs.
    pub(crate) fn block(&mut self, indent: &str, text: &str) -> CommandResult {
        let mut safe = String::with_capacity(text.len());
        for line in text.lines() {
            safe += indent;
            for (position, piece) in line.split('\t').enumerate() {
                safe += if position == 0 { "" } else { "\t" };
                safe += &printable(piece);
            }
            safe.push('\n');
        }
        self.code(&safe)
    }

    /// Prints bytes that imgtool itself made, as they are.
    pub(crate) fn verbatim(&mut self, bytes: &[u8]) -> CommandResult {
        Ok(self.out.write_all(bytes)?)
    }

    /// Prints whole lines of code for another tool, changing only what a CI log would obey.
    pub(crate) fn code(&mut self, lines: &str) -> CommandResult {
        self.verbatim(escape_ci_commands(lines).as_bytes())
    }

    pub(crate) fn print_json(&mut self, value: &impl Serialize) -> CommandResult {
        self.out.flush()?;
        self.out.get_mut().start_json();
        let written = if self.is_terminal() {
            serde_json::to_writer_pretty(TerminalSafe(&mut self.out), value)
        } else {
            serde_json::to_writer_pretty(&mut self.out, value)
        };
        written.map_err(io::Error::from)?;
        self.blank_line()
    }

    /// Whether standard output is a terminal.
    pub(crate) fn is_terminal(&self) -> bool {
        self.width.is_some()
    }

    /// Flushes the output. Fails if any was lost, unless the reader had closed the pipe.
    pub(crate) fn finish(&mut self) -> CommandResult {
        self.out.flush()?;
        Ok(self.out.get_mut().outcome()?)
    }
}

/// Notes and errors, which go to standard error.
impl Ui {
    /// Prints a message that is not an error.
    pub(crate) fn note(&mut self, message: impl Display) {
        self.print_diagnostic(BOLD, "imgtool:", message);
    }

    /// Prints an error, and returns the exit that goes with it.
    pub(crate) fn fail(&mut self, message: impl Display) -> Exit {
        self.print_diagnostic(RED, "error:", message);
        Exit::Error
    }

    /// Like [`Ui::report`], for an error that names its file itself.
    pub(crate) fn report_error(&mut self, message: impl Display) {
        self.saw_damage = true;
        self.fail(message);
    }

    /// Reports bad input. The command goes on, and exits 2 in the end.
    pub(crate) fn report(&mut self, problems: &[Problem]) {
        for of_file in problems.chunk_by(|a, b| a.path == b.path) {
            self.saw_damage = true;
            for problem in of_file.iter().take(ERRORS_PER_FILE) {
                self.fail(printable(&problem.to_string()));
            }
            if of_file.len() > ERRORS_PER_FILE {
                let path = printable(&of_file[0].path);
                let more = of_file.len() - ERRORS_PER_FILE;
                self.fail(format_args!("{path}: and {more} more; --json lists them all"));
            }
        }
    }

    /// Summarises the skipped files in one line, if there are any.
    pub(crate) fn note_skipped(&mut self, skipped: &[Skipped]) {
        if let Some(summary) = Skipped::summary(skipped.iter()) {
            self.note(printable(&summary));
        }
    }

    fn print_diagnostic(&mut self, style: Style, label: &str, message: impl Display) {
        // Where both streams go to one place, this keeps their lines in order.
        let _ = self.out.flush();
        let label = self.stderr_palette.paint(style, label);
        let message = message.to_string();
        let lines: Vec<_> = message.split(LINE_BREAK).map(printable).collect();
        let text = format!("{label} {}", lines.join(LINE_BREAK));
        // If standard error is closed, there is nowhere left to say so.
        progress::without_bar(|| _ = writeln!(io::stderr(), "{}", escape_ci_commands(&text)));
    }
}

//! The terminal: output, diagnostics, colour, progress and exit codes.

use crate::output::{Output, TerminalSafe};
use anstyle::{AnsiColor, Style};
use imgtool::internal::base::prose::printable;
use imgtool::internal::base::{names, prose};
use imgtool::internal::input::scan::{Problem, Progress};
use imgtool::internal::model::file::file_name;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;
use std::fmt::Display;
use std::io;
use std::io::{BufWriter, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// More errors than this in one file say nothing new. JSON has them all.
const ERRORS_PER_FILE: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Yes,
    No,
    Trouble,
    /// The status of a traced command.
    Passed(u8),
}

impl From<bool> for Exit {
    fn from(is_yes: bool) -> Exit {
        if is_yes { Exit::Yes } else { Exit::No }
    }
}

pub enum Failure {
    Output(io::Error),
    Other(imgtool::Error),
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Failure {
        Failure::Output(cause)
    }
}

impl From<imgtool::Error> for Failure {
    fn from(error: imgtool::Error) -> Failure {
        Failure::Other(error)
    }
}

pub struct Ui {
    pub json: bool,
    pub color: bool,
    /// `None` in a pipe, where nothing is shortened.
    pub width: Option<usize>,
    pub out: BufWriter<Output>,
    color_stderr: bool,
    saw_damage: bool,
}

impl Ui {
    pub fn new(json: bool, color: clap::ColorChoice) -> Ui {
        let wants = |detected| match color {
            clap::ColorChoice::Auto => detected != anstream::ColorChoice::Never,
            chosen => chosen == clap::ColorChoice::Always,
        };
        let columns = || {
            let size = rustix::termios::tcgetwinsize(io::stdout()).ok();
            let measured = size.map(|size| usize::from(size.ws_col)).filter(|&columns| columns > 0);
            measured.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok()).unwrap_or(80).max(40)
        };
        Ui {
            json,
            color: wants(anstream::AutoStream::choice(&io::stdout())),
            color_stderr: wants(anstream::AutoStream::choice(&io::stderr())),
            width: io::stdout().is_terminal().then(columns),
            out: BufWriter::with_capacity(1 << 16, Output::default()),
            saw_damage: false,
        }
    }

    /// Makes text safe to print, and styles it.
    pub fn paint(&self, style: Style, text: impl Display) -> String {
        paint(self.color, style, &printable(&text.to_string()))
    }

    /// Prints text that may come from a file.
    pub fn line(&mut self, text: impl Display) -> Outcome {
        self.painted(printable(&text.to_string()))
    }

    /// Prints text whose every piece has been through [`Ui::paint`].
    pub fn painted(&mut self, text: impl Display) -> Outcome {
        Ok(writeln!(self.out, "{text}")?)
    }

    pub fn styled(&mut self, style: Style, text: impl Display) -> Outcome {
        self.painted(self.paint(style, text))
    }

    /// Prints prose after `lead`, wrapped under its own first word.
    pub fn paragraph(&mut self, style: Style, lead: &str, text: impl Display) -> Outcome {
        let body = self.wrap(&text.to_string(), lead.chars().count());
        self.painted(format!("{}{body}", self.paint(style, lead)).trim_end())
    }

    /// Prose made safe to print, and on a terminal broken into lines that start at column `indent`.
    pub fn wrap(&self, text: &str, indent: usize) -> String {
        let text = printable(text);
        let Some(width) = self.width else { return text.into_owned() };
        let room = width.saturating_sub(indent).max(20);
        let mut lines = vec![String::new()];
        for word in text.split(' ') {
            match lines.last_mut() {
                Some(line) if line.is_empty() => *line += word,
                Some(line) if line.chars().count() + word.chars().count() < room => *line += &format!(" {word}"),
                _ => lines.push(word.to_owned()),
            }
        }
        lines.join(&format!("\n{:indent$}", ""))
    }

    /// Prints code or a log, keeping its lines and tabs.
    pub fn block(&mut self, indent: &str, text: &str) -> Outcome {
        text.lines().try_for_each(|line| {
            let pieces: Vec<_> = line.split('\t').map(printable).collect();
            self.painted(format_args!("{indent}{}", pieces.join("\t")))
        })
    }

    /// A demangled name, shortened on a terminal to leave `used` columns.
    pub fn fit(&self, name: &str, used: usize) -> String {
        names::shorten(name, self.width.map_or(usize::MAX, |width| width.saturating_sub(used).max(16))).into_owned()
    }

    /// A path, without its folders on a terminal that has no room for them beside `used` columns.
    pub fn fit_path(&self, path: &str, used: usize) -> String {
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(used).max(24));
        let (name, outer) = (file_name(path), path.split_once('!').map(|(outer, _)| file_name(outer)));
        let forms = [Some(path.to_owned()), outer.map(|outer| format!("{outer}!…/{name}")), Some(format!("…/{name}"))];
        let fitting = forms.into_iter().flatten().find(|form| form.chars().count() <= room);
        fitting.unwrap_or_else(|| prose::elide(name, room).into_owned())
    }

    pub fn print_json(&mut self, value: &impl Serialize) -> Outcome {
        let written = match self.width {
            None => serde_json::to_writer_pretty(&mut self.out, value),
            Some(_) => serde_json::to_writer_pretty(TerminalSafe(&mut self.out), value),
        };
        written.map_err(io::Error::from)?;
        self.painted("")
    }

    /// Writes what is left, and fails if any output was lost other than to a reader that left.
    pub fn finish(&mut self) -> Outcome {
        self.out.flush()?;
        Ok(self.out.get_mut().outcome()?)
    }

    fn diagnose(&mut self, style: Style, label: &str, message: impl Display) {
        let _ = self.out.flush();
        let message = message.to_string();
        let lines: Vec<_> = message.split(imgtool::internal::base::error::LINE_BREAK).map(printable).collect();
        let _ = writeln!(io::stderr(), "{} {}", paint(self.color_stderr, style, label), lines.join("\n  "));
    }

    pub fn note(&mut self, message: impl Display) {
        self.diagnose(BOLD, "imgtool:", message);
    }

    pub fn fail(&mut self, message: impl Display) -> Exit {
        self.diagnose(RED, "error:", message);
        Exit::Trouble
    }

    /// Reports bad input. The command goes on, and exits 2 in the end.
    pub fn report(&mut self, problems: &[Problem]) {
        for of_file in problems.chunk_by(|a, b| a.path == b.path) {
            self.saw_damage = true;
            for problem in of_file.iter().take(ERRORS_PER_FILE) {
                self.fail(printable(&problem.to_string()));
            }
            if let Some(more @ 1..) = of_file.len().checked_sub(ERRORS_PER_FILE) {
                self.fail(format_args!("{}: and {more} more; --json lists them all", printable(&of_file[0].path)));
            }
        }
    }

    pub fn exit_code(&self, exit: Exit) -> ExitCode {
        ExitCode::from(match exit {
            Exit::Passed(status) => status,
            _ if self.saw_damage => 2,
            Exit::Yes => 0,
            Exit::No => 1,
            Exit::Trouble => 2,
        })
    }
}

fn paint(color: bool, style: Style, text: &str) -> String {
    if color { format!("{style}{text}{style:#}") } else { text.to_owned() }
}

struct Bar(ProgressBar);

impl Progress for Bar {
    fn expect(&self, units: u64) {
        self.0.inc_length(units);
    }

    fn advance(&self, units: u64) {
        self.0.inc(units);
    }
}

/// Does `work`, with a bar on standard error if that is a terminal and a second has passed.
pub fn with_progress<T>(doing: &'static str, work: impl FnOnce(&dyn Progress) -> T) -> T {
    if !io::stderr().is_terminal() {
        return work(&());
    }
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_message(doing);
    let bar = &Bar(bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())));
    let (done, wait) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if wait.recv_timeout(Duration::from_secs(1)) == Err(mpsc::RecvTimeoutError::Timeout) {
                bar.0.set_draw_target(ProgressDrawTarget::stderr());
                bar.0.enable_steady_tick(Duration::from_millis(100));
                let _ = wait.recv();
                bar.0.finish_and_clear();
            }
        });
        let _done = done;
        work(bar)
    })
}

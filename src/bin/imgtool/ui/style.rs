//! The styles of text, and whether a stream gets them.

use anstream::AutoStream;
use anstream::stream::RawStream;
use anstyle::{AnsiColor, Style};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Whether a stream is written in colour.
#[derive(Clone, Copy)]
pub(super) enum Palette {
    Color,
    Monochrome,
}

impl Palette {
    /// Follows `--color`, and where that is `auto`, the stream and the environment.
    pub(super) fn choose(flag: clap::ColorChoice, stream: impl RawStream) -> Palette {
        // Making the stream also tells a Windows console to obey escape codes, and finds out whether it can.
        let has_color = match flag {
            clap::ColorChoice::Always => AutoStream::always(stream).current_choice() != anstream::ColorChoice::Never,
            clap::ColorChoice::Never => false,
            clap::ColorChoice::Auto => AutoStream::auto(stream).current_choice() == anstream::ColorChoice::AlwaysAnsi,
        };
        if has_color { Palette::Color } else { Palette::Monochrome }
    }

    pub(super) fn paint(self, style: Style, text: &str) -> String {
        match self {
            Palette::Color => format!("{style}{text}{style:#}"),
            Palette::Monochrome => text.to_owned(),
        }
    }
}

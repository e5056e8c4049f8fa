//! Standard output. A failure to write it must change neither a verdict nor the files that a command writes.

use imgtool_base::prose;
use std::borrow::Cow;
use std::io::{self, Write};

/// Accepts every write. After one fails, the rest is dropped, and the command runs to its end.
#[derive(Default)]
pub(super) struct Output {
    failure: Option<io::Error>,
    is_json: bool,
    last_byte: Option<u8>,
    /// If set, the output goes here instead.
    pub held: Option<Vec<u8>>,
}

impl Output {
    pub(super) fn in_memory() -> Output {
        Output { held: Some(Vec::new()), ..Output::default() }
    }

    /// All that follows is JSON.
    pub(super) fn start_json(&mut self) {
        self.is_json = true;
    }

    /// Escapes the second `#` of a pair. The JSON value stays the same, and a CI job no longer sees a command in it.
    fn write_json(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut start = 0;
        for at in memchr::memchr_iter(b'#', bytes) {
            if bytes[..at].last().copied().or(self.last_byte) == Some(b'#') {
                io::stdout().write_all(&bytes[start..at])?;
                io::stdout().write_all(br"\u0023")?;
                start = at + 1;
            }
        }
        self.last_byte = bytes.last().copied().or(self.last_byte);
        io::stdout().write_all(&bytes[start..])
    }

    /// The first write error. A reader that closes the pipe early, as `head` does, is not an error.
    pub(super) fn outcome(&mut self) -> io::Result<()> {
        match self.failure.take() {
            Some(failure) if failure.kind() != io::ErrorKind::BrokenPipe => Err(failure),
            _ => Ok(()),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(held) = &mut self.held {
            held.extend_from_slice(bytes);
        } else if self.failure.is_none() {
            self.failure = if self.is_json { self.write_json(bytes) } else { io::stdout().write_all(bytes) }.err();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.failure.is_none() {
            self.failure = io::stdout().flush().err();
        }
        Ok(())
    }
}

/// For JSON, which allows the C1 controls unescaped although some terminals obey them.
pub(super) struct TerminalSafe<W>(pub W);

impl<W: Write> Write for TerminalSafe<W> {
    /// The serializer writes whole characters.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for c in String::from_utf8_lossy(bytes).chars() {
            if c != '\n' && prose::is_terminal_control(c) {
                write!(self.0, "\\u{:04x}", u32::from(c))?;
            } else {
                write!(self.0, "{c}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Puts a backslash in each CI command, so that text from a file cannot control the job whose log it is printed to.
///
/// GitHub obeys a line that starts with `::`, and `##[…]` anywhere in a line. Azure has `##vso[…]`, and TeamCity
/// `##teamcity[…]`. Call this on whole lines and after wrapping, since wrapping starts new lines.
pub(super) fn escape_ci_commands(lines: &str) -> Cow<'_, str> {
    let starts_command = |line: &str| line.trim_start().starts_with("::");
    let has_command_line = lines.contains("::") && lines.split('\n').any(starts_command);
    if !has_command_line && !lines.contains("##") {
        return lines.into();
    }
    let mut safe = String::with_capacity(lines.len());
    for line in lines.split_inclusive('\n') {
        let (indent, mut rest) = line.split_at(line.len() - line.trim_start().len());
        safe += indent;
        if starts_command(rest) {
            safe.push('\\');
        }
        while let Some(at) = rest.find("##") {
            let is_command = rest[at + 2..].trim_start_matches(|c: char| c.is_ascii_alphabetic()).starts_with('[');
            safe += &rest[..=at];
            if is_command {
                safe.push('\\');
            }
            rest = &rest[at + 1..];
        }
        safe += rest;
    }
    safe.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_are_changed() {
        let plain = "### Kernels: a::b\n  x ::y ## [z]\n";
        assert_eq!(escape_ci_commands(plain), plain);
        assert_eq!(escape_ci_commands("a\n  ::error::b\n::x"), "a\n  \\::error::b\n\\::x");
        assert_eq!(escape_ci_commands("x###[error]y##vso[task]"), "x##\\#[error]y#\\#vso[task]");
    }
}

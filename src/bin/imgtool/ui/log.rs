//! Keeping text from files from being taken for commands by the CI job whose log it lands in.
//!
//! GitHub obeys a line that starts with `::`, and `##[…]` anywhere in a line. Azure has `##vso[…]`, and TeamCity
//! `##teamcity[…]`.

use std::borrow::Cow;

/// Whole lines, with a backslash in each command. This has to come after wrapping, which makes new starts of lines.
pub(super) fn without_commands(lines: &str) -> Cow<'_, str> {
    let starts_command = |line: &str| line.trim_start().starts_with("::");
    if !lines.contains("##") && !lines.split('\n').any(starts_command) {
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
        assert_eq!(without_commands(plain), plain);
        assert_eq!(without_commands("a\n  ::error::b\n::x"), "a\n  \\::error::b\n\\::x");
        assert_eq!(without_commands("x###[error]y##vso[task]"), "x##\\#[error]y#\\#vso[task]");
    }
}

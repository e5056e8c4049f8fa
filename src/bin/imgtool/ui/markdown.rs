//! Escaping text from a file, so that Markdown shows it as it is.

use imgtool_base::prose::printable;

// A backslash escapes nothing inside code, so characters that would end the span or its table cell become lookalikes.
const SAFE_BACKTICK: &str = "ˋ";
const SAFE_BAR: &str = "∣";

/// Escapes running text.
pub(crate) fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        if "\\`*[]<>|&!".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Makes a code span, inside which Markdown interprets nothing but a table's bars.
pub(crate) fn span(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("`{}`", printable(text).replace('`', SAFE_BACKTICK).replace('|', SAFE_BAR))
}

/// Escapes a line of a fenced code block.
pub(crate) fn code_line(line: &str) -> String {
    line.replace('`', SAFE_BACKTICK).replace('\t', " ")
}

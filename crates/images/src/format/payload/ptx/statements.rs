//! Splits PTX into its top-level statements. Compilers write one statement to a line, so no lexer is needed.

use imgtool_base::{Result, View, bail, text, until_nul};
use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memrchr};
use std::borrow::Cow;
use std::ops::Range;

/// The directives that only carry debug information.
const DEBUG_DIRECTIVES: [&str; 4] = [".loc\t", ".loc ", ".file\t", ".file "];
/// The directives that end with their line, and not with a semicolon.
const HEADER_DIRECTIVES: [&str; 3] = [".version", ".target", ".address_size"];
/// The other statements that declare no name.
const NAMELESS_DIRECTIVES: [&str; 2] = [".section", ".pragma"];
/// `.entry` is within this many words of a kernel's start, after its linkage.
const ENTRY_WITHIN: usize = 4;

/// One top-level statement: a function with its body, a variable, or a directive.
pub struct Statement<'a> {
    pub text: &'a str,
    /// The name that it declares.
    pub name: Option<&'a str>,
    /// Whether it defines a kernel. A declaration without a body does not.
    pub is_kernel: bool,
    /// The text before a function's body or a variable's value.
    pub(super) head: &'a str,
}

impl<'a> Statement<'a> {
    fn parse(text: &'a str) -> Self {
        let (head, rest) = text.split_at(text.find(['{', '=', ';']).unwrap_or(text.len()));
        let is_kernel = rest.starts_with('{') && words(head).take(ENTRY_WITHIN).any(|word| word == ".entry");
        Statement { text, name: declared_name(head), is_kernel, head }
    }

    /// The part that may have names. Most of some libraries is tables of numbers, which have none.
    pub(super) fn without_numbers(&self) -> &'a str {
        // A block is tested without a branch, so that this is vectorised.
        let has_letter = |block: &[u8]| {
            block.iter().fold(false, |any, byte| any | byte.is_ascii_alphabetic() | matches!(byte, b'_' | b'$' | b'%'))
        };
        if self.text.as_bytes()[self.head.len()..].chunks(256).any(has_letter) { self.text } else { self.head }
    }

    pub(super) fn kernel_name(&self) -> Option<&'a str> {
        if self.is_kernel { self.name } else { None }
    }
}

/// The text as the compiler wrote it, without the NULs that pad it.
pub fn source(payload: View<'_>) -> Cow<'_, str> {
    text(until_nul(payload.bytes))
}

/// The input for [`statements`]: the text without comments, indentation, blank lines or debug directives.
pub fn code(payload: View) -> String {
    let source = source(payload);
    let mut code = String::with_capacity(source.len());
    for line in lines(&source).filter_map(code_of_line) {
        code.push_str(line);
        code.push('\n');
    }
    code
}

/// Like [`code`], but of a body it keeps only the lines with braces. That is enough to find the statements and their
/// heads, and is several times as fast.
pub(super) fn outline(payload: View) -> String {
    let source = source(payload);
    let (mut rest, mut outline, mut depth) = (&source[..], String::new(), 0);
    while !rest.is_empty() {
        if depth > 0 {
            let brace = memchr2(b'{', b'}', rest.as_bytes()).unwrap_or(rest.len());
            rest = &rest[memrchr(b'\n', &rest.as_bytes()[..brace]).map_or(0, |end| end + 1)..];
        }
        let line;
        (line, rest) = rest.split_at(memchr(b'\n', rest.as_bytes()).map_or(rest.len(), |end| end + 1));
        let Some(line) = code_of_line(line) else { continue };
        depth = depth_after(line, depth);
        outline.push_str(line);
        outline.push('\n');
    }
    outline
}

/// Each line with its end. A table of constants is one line of many megabytes, on which `str::lines` is slow.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end]).filter(|line| !line.is_empty())
}

/// What [`code`] keeps of a line, if anything.
pub(super) fn code_of_line(line: &str) -> Option<&str> {
    let comment = memchr_iter(b'/', line.as_bytes()).find(|&at| line[at..].starts_with("//"));
    let line = line[..comment.unwrap_or(line.len())].trim();
    (!line.is_empty() && !starts_with_any(line, &DEBUG_DIRECTIVES)).then_some(line)
}

/// The top-level statements of what [`code`] returned.
pub fn statements(code: &str) -> Result<Vec<Statement<'_>>> {
    let mut statements = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut depth = 0;
    for line in lines(code) {
        let is_header = start == end && starts_with_any(line, &HEADER_DIRECTIVES);
        end += line.len();
        depth = depth_after(line, depth);
        if depth == 0 && (is_header || line.trim_end().ends_with([';', '}'])) {
            statements.push(Statement::parse(&code[start..end]));
            start = end;
        }
    }
    if start != end {
        bail!(Damaged, "the PTX ends in the middle of a declaration");
    }
    Ok(statements)
}

/// How many braces are open after `line`, if `depth` were before it.
fn depth_after(line: &str, mut depth: usize) -> usize {
    let bytes = line.as_bytes();
    for at in memchr2_iter(b'{', b'}', bytes) {
        depth = if bytes[at] == b'{' { depth + 1 } else { depth.saturating_sub(1) };
    }
    depth
}

/// The first word that is neither a directive nor a number.
fn declared_name(head: &str) -> Option<&str> {
    if starts_with_any(head, &HEADER_DIRECTIVES) || starts_with_any(head, &NAMELESS_DIRECTIVES) {
        return None;
    }
    let mut words = words(after_result(head).unwrap_or(head));
    words.find(|word| can_be_name(word))
}

fn can_be_name(word: &str) -> bool {
    !word.starts_with(|c: char| c == '.' || c.is_ascii_digit())
}

/// What follows a function's return parameter, which comes before its name; `None` if there is none.
fn after_result(head: &str) -> Option<&str> {
    let (_, rest) = head.split_once(".func")?;
    let (_, rest) = rest.trim_start().strip_prefix('(')?.split_once(')')?;
    Some(rest)
}

/// Whether a character can be part of a name, a register, a number or a directive.
pub(crate) const fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

/// [`is_word_char`] of each byte, since a library can have a gigabyte of PTX.
const IS_WORD_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = is_word_char(byte as u8 as char);
        byte += 1;
    }
    table
};

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    word_ranges(text).map(|range| &text[range])
}

pub(crate) fn word_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    let is_word = |byte: &u8| IS_WORD_BYTE[usize::from(*byte)];
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(is_word)?;
        end = start + bytes[start..].iter().take_while(|byte| is_word(byte)).count();
        Some(start..end)
    })
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const PIECES: [&str; 10] = [".entry k", ".version 8.0", ".loc ", "//", "{", "}", ";", "=", "\n", "\n"];

    fn heads(code: &str) -> Option<Vec<(&str, bool)>> {
        Some(statements(code).ok()?.iter().map(|statement| (statement.head, statement.is_kernel)).collect())
    }

    proptest! {
        #[test]
        fn an_outline_has_the_statements_of_the_code(pieces in prop::collection::vec(prop::sample::select(&PIECES), 0..24)) {
            let source = pieces.concat();
            let (code, outline) = (code(View::new(source.as_bytes())), outline(View::new(source.as_bytes())));
            prop_assert_eq!(heads(&outline), heads(&code));
        }
    }
}

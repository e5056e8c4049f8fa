//! PTX text, read as far as its top-level declarations.

mod usage;

pub use usage::Usage;

use super::Summary;
use crate::base::error::Result;
use crate::base::view::{View, text, until_nul};
use crate::model::signature::{Param, ParamKind, Signature, Signatures};
use std::borrow::Cow;

/// Whether the first statement is `.version`, as PTX demands.
pub fn looks_like(bytes: &[u8]) -> bool {
    let head = text(&bytes[..bytes.len().min(4096)]);
    let mut lines = head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines.next().is_some_and(|line| line.starts_with(".version ")) && head.contains(".target ")
}

pub fn source(payload: View<'_>) -> Cow<'_, str> {
    text(until_nul(payload.bytes))
}

/// One top-level statement: a function with its body, a variable, or a directive.
pub struct Item<'a> {
    pub text: &'a str,
    /// The name that it declares.
    pub name: Option<&'a str>,
    pub is_kernel: bool,
    /// The text before a function's body.
    head: &'a str,
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

/// The code without comments, or the directives that only carry debug information.
pub fn code_lines(source: &str) -> impl Iterator<Item = &str> {
    let lines = source.lines().map(|line| line.split("//").next().unwrap_or("").trim());
    lines.filter(|line| {
        !line.is_empty() && ![".loc\t", ".loc ", ".file\t", ".file "].iter().any(|debug| line.starts_with(debug))
    })
}

/// The text with one statement or brace to a line, as [`items`] wants it.
pub fn code(payload: View) -> String {
    code_lines(&source(payload)).flat_map(|line| [line, "\n"]).collect()
}

pub fn items(code: &str) -> Result<Vec<Item<'_>>> {
    let mut items = Vec::new();
    let (mut start, mut end, mut depth) = (0, 0, 0usize);
    for line in code.split_inclusive('\n') {
        let is_first = start == end;
        end += line.len();
        depth = line.bytes().fold(depth, |depth, byte| match byte {
            b'{' => depth + 1,
            b'}' => depth.saturating_sub(1),
            _ => depth,
        });
        let is_header = is_first && [".version", ".target", ".address_size"].iter().any(|word| line.starts_with(word));
        if depth == 0 && (is_header || line.trim_end().ends_with([';', '}'])) {
            items.push(item(&code[start..end]));
            start = end;
        }
    }
    if start != end {
        crate::bail!(Damaged, "the PTX ends in the middle of a declaration");
    }
    Ok(items)
}

fn item(text: &str) -> Item<'_> {
    let head = text.split(['{', '=', ';']).next().unwrap_or(text);
    let words = |text| str::split(text, |c| !is_word_char(c)).filter(|word: &&str| !word.is_empty());
    // A function's name follows its return parameter, if it has one.
    let after_result = head.split_once(".func").map(|(_, rest)| rest.trim_start()).filter(|rest| rest.starts_with('('));
    let named = after_result.and_then(|rest| rest.split_once(')')).map_or(head, |(_, rest)| rest);
    let is_directive =
        [".version", ".target", ".address_size", ".section", ".pragma"].iter().any(|word| head.starts_with(word));
    let name =
        words(named).find(|word| !word.starts_with(|c: char| c == '.' || c.is_ascii_digit())).filter(|_| !is_directive);
    let is_kernel = words(head).take(4).any(|word| word == ".entry") && text[head.len()..].starts_with('{');
    Item { text, name, is_kernel, head }
}

pub fn summary(payload: View) -> Result<Summary> {
    let code = code(payload);
    let items = items(&code).map_err(|error| error.or_at(payload.offset + payload.len()))?;
    let target = items.iter().find_map(|item| item.text.strip_prefix(".target"));
    let archs =
        target.and_then(|target| target.split(',').next()).map(|arch| arch.trim().to_owned()).into_iter().collect();
    let kernels = items.iter().filter(|item| item.is_kernel).filter_map(|item| item.name).map(str::to_owned).collect();
    Ok(Summary { archs, kernels: Some(kernels), ..Summary::default() })
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let code = code(payload);
    let kernels = items(&code)?.into_iter().filter(|item| item.is_kernel);
    Ok(kernels.filter_map(|kernel| Some((kernel.name?.to_owned(), signature(kernel.head)))).collect())
}

fn signature(head: &str) -> Signature {
    let (list, directives) = head.split_once('(').and_then(|(_, rest)| rest.split_once(')')).unwrap_or(("", head));
    let params = list.split(',').filter(|declaration| declaration.contains(".param")).map(param).collect();
    let group_size = directives.split_once(".reqntid").map(|(_, sizes)| {
        let mut sizes = sizes.lines().next().unwrap_or("").split(',').map(|size| size.trim().parse().unwrap_or(1));
        [(); 3].map(|()| sizes.next().unwrap_or(1))
    });
    Signature { params, group_size }
}

fn param(declaration: &str) -> Param {
    let scalar = declaration.split_whitespace().find_map(|word| {
        let (class, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
        Some((class, bits.parse::<u8>().ok()?))
    });
    let (class, size) = scalar.map_or(("", 0), |(class, bits)| (class, u64::from(bits / 8)));
    let length = declaration.split_once('[').and_then(|(_, rest)| rest.split(']').next()?.parse::<u32>().ok());
    match (length, class) {
        (Some(length), _) => Param::untyped(ParamKind::Struct, size * u64::from(length)),
        _ if declaration.contains(".shared") => Param::untyped(ParamKind::Local, size),
        _ if declaration.contains(".ptr") => Param::untyped(ParamKind::Pointer, size),
        (_, "f") => Param::untyped(ParamKind::Float, size),
        (_, "u" | "s") => Param::untyped(ParamKind::Int, size),
        (_, "b") => Param::untyped(ParamKind::Struct, size),
        _ => Param::untyped(ParamKind::Opaque, 8),
    }
}

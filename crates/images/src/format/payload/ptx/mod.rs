//! PTX text, read as far as its top-level declarations.

mod declarations;
mod graph;
mod locations;
mod statements;
mod usage;

pub use declarations::{resources, signatures};
pub(crate) use graph::{References, hashed_call_graph};
pub use locations::source_lines;
pub use statements::{Statement, code, source, statements, words};
pub(crate) use statements::{is_word_char, word_ranges};
pub use usage::Usage;

use super::PayloadSummary;
use crate::model::Version;
use imgtool_base::{Result, View, text, until_nul};

/// The bytes within which the first directives are expected.
const HEAD: usize = 4096;

/// Whether the first statement is `.version`, as PTX requires, and a `.target` follows.
pub(crate) fn looks_like(bytes: &[u8]) -> bool {
    let head = text(&bytes[..bytes.len().min(HEAD)]);
    let first = head.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("//"));
    first.is_some_and(|line| line.starts_with(".version ")) && head.contains(".target ")
}

pub fn summary(payload: View) -> Result<PayloadSummary> {
    // A driver reads up to the first zero, and so would miss what follows.
    let end = until_nul(payload.bytes).len();
    if payload.bytes[end..].iter().any(|&byte| byte != 0) {
        return Err(payload.error(end as u64, "the PTX has a zero in the middle of its text"));
    }
    let outline = statements::outline(payload);
    let statements = statements(&outline).map_err(|error| error.or_at(payload.offset + payload.len()))?;
    let kernels = statements.iter().filter_map(Statement::kernel_name).map(str::to_owned).collect();
    let version = statements.iter().find_map(|statement| Version::parse(statement.text.strip_prefix(".version")?));
    Ok(PayloadSummary {
        archs: target_values(&statements).take(1).map(str::to_owned).collect(),
        version,
        has_debug_information: target_values(&statements).any(|value| value == "debug"),
        kernels: Some(kernels),
        ..PayloadSummary::default()
    })
}

/// The values of `.target`: the architecture, and then options such as `debug`.
fn target_values<'s>(statements: &'s [Statement]) -> impl Iterator<Item = &'s str> {
    let values = statements.iter().find_map(|statement| statement.text.strip_prefix(".target"));
    values.into_iter().flat_map(|values| values.split(',')).map(str::trim)
}

//! Kernels as text that is fit to be compared: only what each reaches, with stable names.

use super::ptx;
use crate::base::error::Result;
use crate::base::view::View;
use crate::format::payload::ptx::{code, items};
use crate::format::payload::read_leaves;
use crate::model::format::Format;
use crate::spirv::kernel_text;
use foldhash::{HashMap, HashSet};

/// The text of each of `names` that the payload has as SPIR-V or PTX, from the first leaf that has it.
pub fn kernels(payload: View, names: &HashSet<&str>) -> Result<HashMap<String, String>> {
    let mut texts = HashMap::default();
    read_leaves(payload, |leaf| {
        let is_missing = |name: &str| names.contains(name) && !texts.contains_key(name);
        let found = match &leaf.new_spirv {
            Some(module) => kernel_text::of_each(module, is_missing)?,
            None if leaf.format == Format::Ptx => of_ptx(leaf.data, is_missing)?,
            None => return Ok(()),
        };
        texts.extend(found);
        Ok(())
    })?;
    Ok(texts)
}

fn of_ptx(leaf: View, wanted: impl Fn(&str) -> bool) -> Result<HashMap<String, String>> {
    let code = code(leaf);
    let items = items(&code)?;
    let mut graph = ptx::graph(&items);
    graph.roots.retain(|(name, _)| wanted(name));
    let mut texts = HashMap::default();
    graph.walk(leaf.len(), |root| {
        let mut text = String::new();
        for &node in root.nodes {
            text += &ptx::normalised(&items[node], |word| word == root.name, |word| stable_name(word, root.name));
        }
        texts.entry(root.name.to_owned()).or_insert(text);
    })?;
    Ok(texts)
}

fn stable_name(word: &str, kernel: &str) -> String {
    // A label's first number is the place of its function in the module.
    match word.strip_prefix("$L__BB").and_then(|rest| rest.split_once('_')) {
        Some((_, block)) => format!("$L_{block}"),
        None => word.replace(kernel, "kernel"),
    }
}

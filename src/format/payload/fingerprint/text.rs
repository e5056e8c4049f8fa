//! One kernel's code as text that is fit to be compared: only what it reaches, with stable names.

use super::graph::Graph;
use super::{ptx, spirv};
use crate::base::error::Result;
use crate::base::view::View;
use crate::format::payload::{embedded_spirv, leaves};
use crate::model::format::Format;
use crate::spirv::{Printer, instructions};
use foldhash::HashMap;
use rspirv::spirv::Op;
use std::fmt::Write;

/// How long a type or constant may be to stand in for its id.
const INLINE: usize = 80;

/// `None` if the payload has the kernel neither as SPIR-V nor as PTX.
pub fn kernel(payload: View, name: &str) -> Result<Option<String>> {
    let mut text = None;
    leaves(payload, &mut |format, _, leaf| {
        match embedded_spirv(format, leaf)? {
            _ if text.is_some() => {}
            Some(module) => text = of_spirv(module, name)?,
            None if format == Format::Ptx => text = of_ptx(leaf, name)?,
            None => {}
        }
        Ok(())
    })?;
    Ok(text)
}

fn reached(mut graph: Graph, name: &str, size: u64) -> Result<Option<Vec<usize>>> {
    graph.roots.retain(|(root, _)| root == name);
    let mut nodes = None;
    graph.walk(size, |_, _, order| nodes = nodes.take().or(Some(order.to_vec())))?;
    Ok(nodes)
}

fn of_ptx(leaf: View, name: &str) -> Result<Option<String>> {
    let code = crate::format::payload::ptx::code(leaf);
    let items = crate::format::payload::ptx::items(&code)?;
    let Some(nodes) = reached(ptx::graph(&items), name, leaf.len())? else { return Ok(None) };
    // A label's first number is the place of its function in the module.
    let stable = |word: &str| match word.strip_prefix("$L__BB").and_then(|rest| rest.split_once('_')) {
        Some((_, block)) => format!("$L_{block}"),
        None => word.replace(name, "kernel"),
    };
    Ok(Some(nodes.into_iter().map(|node| ptx::normalised(&items[node], |word| word == name, stable)).collect()))
}

fn of_spirv(module: View, name: &str) -> Result<Option<String>> {
    let (graph, node_ids) = spirv::Reader::read(module)?.into_graph();
    let Some(nodes) = reached(graph, name, module.len())? else { return Ok(None) };
    let places: HashMap<u32, usize> = nodes.iter().map(|&node| node_ids[node]).zip(0..).collect();
    let mut spellings: HashMap<u32, String> = places.iter().map(|(&id, place)| (id, format!("@{place}"))).collect();
    let (mut texts, mut notes) = (vec![String::new(); nodes.len()], HashMap::<u32, String>::default());
    let (mut reader, mut printer) = (spirv::Reader::read(module)?, Printer::default());
    let (mut function, mut locals) = (None, 0);
    for instruction in instructions(module)? {
        let instruction = instruction?;
        printer.observe(instruction);
        if instruction.is(Op::Function) {
            (function, locals) = (Some(instruction.word(1)), 0);
        }
        if reader.is_debug(instruction) || function.is_some_and(|id| !places.contains_key(&id)) {
            continue;
        }
        let (result, line) = printer.line(instruction, &mut |id| {
            if function.is_none() {
                return spellings.get(&id).cloned().unwrap_or_default();
            }
            spellings.entry(id).or_insert_with(|| (locals += 1, format!("%{locals}")).1).clone()
        });
        let defined = result.as_ref().and_then(|_| crate::spirv::grammar::result(instruction));
        let note = defined.and_then(|id| notes.get(&id)).map_or("", String::as_str);
        match (function.or(defined).and_then(|id| places.get(&id)), defined) {
            (Some(&place), _) => {
                _ = writeln!(texts[place], "{}{line}{note}", result.map_or(String::new(), |result| result + " = "))
            }
            (None, Some(id)) => {
                let words = line.trim_start_matches("Op").trim_start_matches("Type").trim_start_matches("Constant ");
                let hash = || format!("{:.INLINE$}… #{:08x}", words, super::Hash::of_bytes(words.as_bytes()).0 as u32);
                spellings.insert(id, format!("({})", if words.len() <= INLINE { words.to_owned() } else { hash() }));
            }
            (None, None)
                if (instruction.is(Op::Decorate) || instruction.is(Op::ExecutionMode))
                    && !line.ends_with(" Export")
                    && !line.ends_with("ODR") =>
            {
                let words = line.splitn(3, ' ').nth(2).unwrap_or_default();
                _ = write!(notes.entry(instruction.word(0)).or_default(), " ; {words}");
            }
            (None, None) => {}
        }
    }
    Ok(Some(texts.join("\n")))
}

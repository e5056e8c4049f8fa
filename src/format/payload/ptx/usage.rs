//! What a kernel's instructions show about its parameters and its shared memory, which its declaration does not.

use super::{Item, is_word_char};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;

/// DPC++ adds local parameters, which are offsets, to an array that it names after the kernel and this.
const LOCAL_BASE: &str = "_shared_mem";

#[derive(Debug, Default)]
pub struct Usage {
    /// Whether it uses dynamic shared memory other than through its local parameters.
    pub uses_scratch: bool,
    /// The positions of the integers that stand for local memory.
    pub local_params: BTreeSet<usize>,
    /// The position of each parameter that holds a global address, and the offset of that within it.
    pub pointers: BTreeSet<(usize, u64)>,
}

/// Where a register's value comes from.
#[derive(Clone, Copy)]
enum Source {
    Param { position: usize, offset: u64 },
    LocalBase,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty())
}

impl Usage {
    /// `None` if the kernel is not among `items`.
    pub fn of(items: &[Item], kernel: &str) -> Option<Usage> {
        let by_name: HashMap<&str, &Item> = items.iter().filter_map(|item| Some((item.name?, item))).collect();
        let entry = by_name.get(kernel).filter(|item| item.is_kernel)?;
        let local_base = format!("{kernel}{LOCAL_BASE}");
        let is_scratch = |item: &&Item| item.text.starts_with(".extern .shared") && item.name != Some(&local_base);
        let mut usage = Usage { uses_scratch: reached(entry, &by_name).iter().any(is_scratch), ..Usage::default() };
        usage.follow_params(entry.text, kernel, &local_base);
        Some(usage)
    }

    fn follow_params(&mut self, body: &str, kernel: &str, local_base: &str) {
        let param_prefix = format!("{kernel}_param_");
        let mut sources: HashMap<&str, Source> = HashMap::default();
        for line in body.lines() {
            let words: Vec<&str> = words(line).collect();
            let [instruction, result, ref operands @ ..] = words[..] else { continue };
            let source_of = |operand: &&str| match operand.strip_prefix(&param_prefix) {
                Some(position) => Some(Source::Param { position: position.parse().ok()?, offset: 0 }),
                None if *operand == local_base => Some(Source::LocalBase),
                None => sources.get(operand).copied(),
            };
            let inputs: Vec<Source> = operands.iter().filter_map(source_of).collect();
            let source = match (instruction.split('.').next(), &inputs[..]) {
                (Some("ld"), &[Source::Param { position, .. }]) if instruction.starts_with("ld.param") => {
                    let offset = operands.get(1).and_then(|offset| offset.parse().ok()).unwrap_or(0);
                    Some(Source::Param { position, offset })
                }
                (Some("cvta"), &[Source::Param { position, offset }]) if instruction.starts_with("cvta.to.global") => {
                    self.pointers.insert((position, offset));
                    None
                }
                (
                    Some("add"),
                    &[Source::LocalBase, Source::Param { position, .. }]
                    | &[Source::Param { position, .. }, Source::LocalBase],
                ) => {
                    self.local_params.insert(position);
                    None
                }
                (Some("mov" | "cvt"), &[copied]) => Some(copied),
                _ => None,
            };
            if let Some(source) = source {
                sources.insert(result, source);
            }
        }
    }
}

/// A kernel, and the functions and variables that it mentions, directly or not.
fn reached<'i, 'a>(kernel: &'i Item<'a>, by_name: &HashMap<&str, &'i Item<'a>>) -> Vec<&'i Item<'a>> {
    let mut reached = vec![kernel];
    let mut seen: HashSet<&str> = kernel.name.into_iter().collect();
    let mut next = 0;
    while let Some(item) = reached.get(next).copied() {
        for word in words(item.text) {
            if let Some(mentioned) = by_name.get(word)
                && seen.insert(word)
            {
                reached.push(mentioned);
            }
        }
        next += 1;
    }
    reached
}

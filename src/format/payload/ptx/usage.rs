//! What a kernel's instructions show about its parameters and its shared memory, which its declaration does not.

use super::items::{Item, words};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;

/// DPC++ adds local parameters, which are offsets, to an array that it names after the kernel and this.
const LOCAL_BASE: &str = "_shared_mem";

/// How one kernel uses what it is given.
#[derive(Debug, Default)]
pub struct Usage {
    /// Whether it uses dynamic shared memory other than through its local parameters.
    pub uses_scratch: bool,
    /// The positions of the integers that stand for local memory.
    pub local_params: BTreeSet<usize>,
    /// The position of each parameter that holds a global address, and the offset of that within it.
    pub pointers: BTreeSet<(usize, u64)>,
}

impl Usage {
    /// `None` if the kernel is not among `items`.
    pub fn of(items: &[Item], kernel: &str) -> Option<Usage> {
        let by_name: HashMap<&str, &Item> = items.iter().filter_map(|item| Some((item.name?, item))).collect();
        let entry = by_name.get(kernel).filter(|item| item.is_kernel)?;
        let local_base = format!("{kernel}{LOCAL_BASE}");
        let is_scratch = |item: &Item| item.text.starts_with(".extern .shared") && item.name != Some(&local_base);
        let uses_scratch = reached(entry, &by_name).into_iter().any(is_scratch);

        let mut flow = Flow {
            param_prefix: format!("{kernel}_param_"),
            local_base,
            registers: HashMap::default(),
            usage: Usage { uses_scratch, ..Usage::default() },
        };
        for line in entry.text.lines() {
            flow.step(line);
        }
        Some(flow.usage)
    }
}

/// Where a register's value comes from.
#[derive(Clone, Copy)]
enum Source {
    Param { position: usize, offset: u64 },
    LocalBase,
}

/// Follows parameters through a kernel's registers, in the order of the text and blind to branches.
struct Flow<'a> {
    /// A parameter's name is this and then its position.
    param_prefix: String,
    local_base: String,
    registers: HashMap<&'a str, Source>,
    usage: Usage,
}

impl<'a> Flow<'a> {
    fn step(&mut self, line: &'a str) {
        let words: Vec<&str> = words(line).collect();
        let [instruction, result, ref operands @ ..] = words[..] else { return };
        let inputs: Vec<Source> = operands.iter().filter_map(|operand| self.source_of(operand)).collect();
        let operation = instruction.split('.').next().unwrap_or_default();
        match (operation, &inputs[..]) {
            ("ld", &[Source::Param { position, .. }]) if instruction.starts_with("ld.param") => {
                // The address is `[name]` or `[name+offset]`.
                let offset = operands.get(1).and_then(|offset| offset.parse().ok()).unwrap_or(0);
                self.registers.insert(result, Source::Param { position, offset });
            }
            ("mov" | "cvt", &[copied]) => {
                self.registers.insert(result, copied);
            }
            ("cvta", &[Source::Param { position, offset }]) if instruction.starts_with("cvta.to.global") => {
                self.usage.pointers.insert((position, offset));
            }
            ("add", &[Source::LocalBase, Source::Param { position, .. }])
            | ("add", &[Source::Param { position, .. }, Source::LocalBase]) => {
                self.usage.local_params.insert(position);
            }
            _ => {}
        }
    }

    fn source_of(&self, operand: &str) -> Option<Source> {
        if let Some(position) = operand.strip_prefix(&self.param_prefix) {
            Some(Source::Param { position: position.parse().ok()?, offset: 0 })
        } else if operand == self.local_base {
            Some(Source::LocalBase)
        } else {
            self.registers.get(operand).copied()
        }
    }
}

/// A kernel, and the functions and variables that it mentions, directly or not.
fn reached<'i, 'a>(kernel: &'i Item<'a>, by_name: &HashMap<&str, &'i Item<'a>>) -> Vec<&'i Item<'a>> {
    let mut reached = vec![kernel];
    let mut seen: HashSet<&str> = kernel.name.into_iter().collect();
    let mut next = 0;
    while let Some(&item) = reached.get(next) {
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

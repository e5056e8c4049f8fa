//! Disassembles a kernel for a diff: only the code that it reaches, with names that are stable across builds.
//!
//! Functions and variables are `@n`, in the order in which the kernel reaches them. A function's own
//! values are `%n`. Types and constants are written inline where they are used.

use super::call_graph::CallGraph;
use super::text::{Line, Printer, unknown_opcode};
use super::words::RawInstruction;
use super::{Id, Location, Module, fingerprint, grammar};
use foldhash::{HashMap, HashSet};
use imgtool_base::Result;
use imgtool_base::code::{self, Definition, GLOBAL, KernelCode, Source, numbered};
use imgtool_base::hash::Hash;
use rspirv::spirv::Op;

/// The longest text of a type or constant that is inlined in full.
const MAX_INLINE: usize = 80;
/// The prefix of a function-local value.
const LOCAL: &str = "%";

/// The code of each kernel or exported function that satisfies `is_wanted`, by name.
pub fn of_each(module: &Module, is_wanted: impl Fn(&str) -> bool) -> Result<HashMap<String, KernelCode>> {
    let CallGraph { mut graph, ids: node_ids } = fingerprint::hashed_call_graph(module)?;
    graph.roots.retain(|(name, _)| is_wanted(name));
    let mut kernels = KernelPrinter::new(module, &node_ids.iter().copied().collect());
    let mut texts = HashMap::default();
    graph.walk(module.size(), |root| {
        let reached: Vec<Id> = root.nodes.iter().map(|&node| node_ids[node]).collect();
        texts.entry(root.name.to_owned()).or_insert_with(|| kernels.code(&reached));
    })?;
    Ok(texts)
}

/// Disassembles kernels, and keeps the text that all the kernels of a module share.
struct KernelPrinter<'m, 'a> {
    module: &'m Module<'a>,
    printer: Printer<'m, 'a>,
    /// The inline text of each type and constant.
    values: HashMap<Id, String>,
    /// The decorations of each id, as a comment.
    decorations: HashMap<Id, String>,
}

impl<'m, 'a> KernelPrinter<'m, 'a> {
    fn new(module: &'m Module<'a>, nodes: &HashSet<Id>) -> Self {
        let printer = Printer::new(module);
        let mut kernels =
            KernelPrinter { module, printer, values: HashMap::default(), decorations: HashMap::default() };
        for raw in module.declarations().filter(|raw| !module.is_debug(*raw)) {
            kernels.declare(raw, nodes);
        }
        kernels
    }

    /// Records the text of a type, a constant or a decoration.
    fn declare(&mut self, raw: RawInstruction, nodes: &HashSet<Id>) {
        let line = self.printer.line(raw, &mut |id| self.values.get(&id).map(Into::into).unwrap_or_default());
        match (raw.op(), grammar::result(raw)) {
            (_, Some(id)) if !nodes.contains(&id) => {
                let value = inline(&(line.text + self.decorations_of(id)));
                self.values.insert(id, value);
            }
            (Some(Op::Decorate | Op::DecorateString | Op::MemberDecorate | Op::ExecutionMode), _) => {
                self.add_decoration(raw.id(0), &line.text);
            }
            (Some(Op::GroupDecorate), _) => {
                let shared = abridge(self.decorations_of(raw.id(0)));
                for id in raw.ids(1) {
                    *self.decorations.entry(id).or_default() += &shared;
                }
            }
            _ => {}
        }
    }

    fn add_decoration(&mut self, target: Id, line: &str) {
        // Exports are omitted, since they depend only on how the device link split the code.
        if line.ends_with(" Export") || line.ends_with("ODR") {
            return;
        }
        let after_target = line.splitn(3, ' ').nth(2).unwrap_or_default();
        *self.decorations.entry(target).or_default() += &format!(" ; {after_target}");
    }

    fn decorations_of(&self, id: Id) -> &str {
        self.decorations.get(&id).map_or("", String::as_str)
    }

    fn code(&mut self, reached: &[Id]) -> KernelCode {
        let module = self.module;
        let global_numbers: HashMap<Id, usize> = reached.iter().copied().zip(0..).collect();
        let mut definitions = Vec::new();
        for &id in reached {
            let instructions: Vec<RawInstruction> = match module.functions.get(&id) {
                Some(span) => module.instructions_in(span).collect(),
                None => Vec::from_iter(module.definition(id)),
            };
            let name = module.name(id).unwrap_or_default().into_owned();
            definitions.push(Definition { name, lines: self.lines(&instructions, &global_numbers) });
        }
        definitions
    }

    fn lines(&mut self, instructions: &[RawInstruction], global_numbers: &HashMap<Id, usize>) -> Vec<code::Line> {
        let mut names = IdNames { global_numbers, values: &self.values, locals: HashMap::default() };
        let mut tracker = SourceTracker::default();
        let mut lines = Vec::new();
        let mut unknown = Vec::new();
        for &raw in instructions {
            tracker.location.update(self.module, raw);
            if self.module.is_debug(raw) {
                continue;
            }
            if raw.op().is_none() {
                unknown.push((lines.len(), raw));
            }
            let Line { result, text } = self.printer.line(raw, &mut |id| names.name_of(id).into());
            let result = result.map(|result| result + " = ").unwrap_or_default();
            let decorations = grammar::result(raw).map_or("", |id| self.decorations_of(id));
            lines
                .push(code::Line { text: format!("{result}{text}{decorations}"), source: tracker.source(self.module) });
        }
        for (at, raw) in unknown {
            lines[at].text = names.unknown_instruction(raw);
        }
        lines
    }
}

/// Tracks the source location while a function's instructions are read.
#[derive(Default)]
struct SourceTracker {
    location: Location,
    /// The last location that was resolved, and the result. Consecutive instructions usually share a location.
    resolved: (Location, Option<Source>),
}

impl SourceTracker {
    /// The innermost line outside the system headers, or else the innermost line.
    fn source(&mut self, module: &Module) -> Option<Source> {
        if self.resolved.0 != self.location {
            let frames = module.frames(self.location);
            let frame = frames.iter().find(|frame| !code::is_system_header(&frame.file)).or(frames.first());
            self.resolved = (self.location, frame.and_then(|frame| Source::new(&frame.file, frame.line)));
        }
        self.resolved.1.clone()
    }
}

/// Names the ids within one definition.
struct IdNames<'n> {
    global_numbers: &'n HashMap<Id, usize>,
    values: &'n HashMap<Id, String>,
    locals: HashMap<Id, usize>,
}

impl IdNames<'_> {
    fn name_of(&mut self, id: Id) -> String {
        if let Some(number) = self.global_numbers.get(&id) {
            return numbered(GLOBAL, *number);
        }
        if let Some(value) = self.values.get(&id) {
            return value.clone();
        }
        let next = self.locals.len() + 1;
        let number = self.locals.entry(id).or_insert(next);
        numbered(LOCAL, *number)
    }

    /// Formats an instruction that is not in the grammar, so any word may be an id. A word that matches a local value
    /// is shown as that value, since renumbering would otherwise separate it from its definition or its use.
    fn unknown_instruction(&self, raw: RawInstruction) -> String {
        let mut text = unknown_opcode(raw);
        for id in raw.ids(0) {
            text += &match self.locals.get(&id) {
                Some(&number) => format!(" {}", numbered(LOCAL, number)),
                None => format!(" !{id}"),
            };
        }
        text
    }
}

/// The inline text of a type or a constant.
fn inline(definition: &str) -> String {
    let words = definition.trim_start_matches("Op").trim_start_matches("Type").trim_start_matches("Constant ");
    format!("({})", abridge(words))
}

/// Shortens text that is repeated at each use. Long text becomes a prefix and a hash.
fn abridge(words: &str) -> String {
    if words.len() <= MAX_INLINE {
        return words.to_owned();
    }
    let hash = Hash::of_bytes(words.as_bytes()).0 as u32;
    format!("{words:.MAX_INLINE$}… #{hash:08x}")
}

//! A kernel's code as text that is fit to be compared: only what it reaches, with stable names.
//!
//! Functions and variables are `@n`, in the order in which the kernel reaches them. A function's own
//! values are `%n`. Types and constants are spelled out where they are used.

use super::text::{Line, Printer};
use super::words::Raw;
use super::{Id, Module, fingerprint, grammar};
use crate::base::error::Result;
use crate::base::hash::Hash;
use foldhash::{HashMap, HashSet};
use rspirv::spirv::Op;

/// How long a type or constant may be to stand in for its id.
const INLINE: usize = 80;

/// The text of each kernel or exported function that is `wanted`, by its name.
pub fn of_each(module: &Module, wanted: impl Fn(&str) -> bool) -> Result<HashMap<String, String>> {
    let (mut graph, node_ids) = fingerprint::graph_with_ids(module)?;
    graph.roots.retain(|(name, _)| wanted(name));
    let mut speller = Speller::new(module, &node_ids.iter().copied().collect());
    let mut texts = HashMap::default();
    graph.walk(module.size(), |root| {
        let reached: Vec<Id> = root.nodes.iter().map(|&node| node_ids[node]).collect();
        texts.entry(root.name.to_owned()).or_insert_with(|| speller.text(&reached));
    })?;
    Ok(texts)
}

/// What is the same for every kernel of a module.
struct Speller<'m, 'a> {
    module: &'m Module<'a>,
    printer: Printer<'m, 'a>,
    /// Of types and constants.
    values: HashMap<Id, String>,
    /// The decorations of each id, as a comment.
    notes: HashMap<Id, String>,
}

impl<'m, 'a> Speller<'m, 'a> {
    fn new(module: &'m Module<'a>, nodes: &HashSet<Id>) -> Self {
        let printer = Printer::new(module);
        let mut speller = Speller { module, printer, values: HashMap::default(), notes: HashMap::default() };
        let declarations = module.instructions().take_while(|raw| !raw.is(Op::Function));
        for raw in declarations.filter(|raw| !module.is_debug(*raw)) {
            let line = speller.printer.line(raw, &mut |id| speller.values.get(&id).cloned().unwrap_or_default());
            match grammar::result(raw) {
                Some(id) if !nodes.contains(&id) => {
                    speller.values.insert(id, inline(&line.text));
                }
                None if raw.is(Op::Decorate) || raw.is(Op::ExecutionMode) => speller.note(raw.id(0), &line.text),
                _ => {}
            }
        }
        speller
    }

    fn note(&mut self, target: Id, line: &str) {
        // What is exported follows from how the module was split.
        if line.ends_with(" Export") || line.ends_with("ODR") {
            return;
        }
        let after_target = line.splitn(3, ' ').nth(2).unwrap_or_default();
        *self.notes.entry(target).or_default() += &format!(" ; {after_target}");
    }

    fn text(&mut self, reached: &[Id]) -> String {
        let module = self.module;
        let places: HashMap<Id, usize> = reached.iter().copied().zip(0..).collect();
        let mut definitions = Vec::new();
        for id in reached {
            definitions.push(match module.functions.get(id) {
                Some(span) => self.definition(module.between(span), &places),
                None => self.definition(module.definition(*id).into_iter(), &places),
            });
        }
        definitions.join("\n")
    }

    fn definition(&mut self, instructions: impl Iterator<Item = Raw<'m>>, places: &HashMap<Id, usize>) -> String {
        let mut names = Names { places, values: &self.values, locals: HashMap::default() };
        let mut lines = String::new();
        for raw in instructions.filter(|raw| !self.module.is_debug(*raw)) {
            let Line { result, text } = self.printer.line(raw, &mut |id| names.spell(id));
            let result = result.map_or(String::new(), |result| result + " = ");
            let note = grammar::result(raw).and_then(|id| self.notes.get(&id)).map_or("", String::as_str);
            lines += &format!("{result}{text}{note}\n");
        }
        lines
    }
}

/// The spelling of each id within one definition.
struct Names<'n> {
    places: &'n HashMap<Id, usize>,
    values: &'n HashMap<Id, String>,
    locals: HashMap<Id, usize>,
}

impl Names<'_> {
    fn spell(&mut self, id: Id) -> String {
        if let Some(place) = self.places.get(&id) {
            return format!("@{place}");
        }
        if let Some(value) = self.values.get(&id) {
            return value.clone();
        }
        let next = self.locals.len() + 1;
        let number = self.locals.entry(id).or_insert(next);
        format!("%{number}")
    }
}

/// What stands for a type or a constant: its definition, or the start of that and a hash.
fn inline(definition: &str) -> String {
    let words = definition.trim_start_matches("Op").trim_start_matches("Type").trim_start_matches("Constant ");
    if words.len() <= INLINE {
        return format!("({words})");
    }
    let hash = Hash::of_bytes(words.as_bytes()).0 as u32;
    format!("({words:.INLINE$}… #{hash:08x})")
}

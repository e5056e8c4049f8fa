//! Control flow: from a graph of blocks to WGSL's structured statements.
//!
//! Blocks are laid out in reverse post-order, each under `if pc == n`, inside a real `loop` for each
//! natural loop. Work items therefore meet again after every block, which barriers need. One big
//! `loop { switch pc }` would pass validation too, and give wrong results.

use super::module::{Block, Function, Id, Inst};
use super::{Lowered, Lowering, refuse};
use foldhash::{HashMap, HashSet};
use rspirv::spirv::Op;

const MAX_LOOP_DEPTH: usize = 24;
const MAX_CALL_DEPTH: usize = 64;
/// The value of `pc` after a return.
const DONE: &str = "0xffffffffu";

/// The reachable blocks, numbered in reverse post-order.
struct Flow<'f, 'a> {
    blocks: Vec<&'f Block<'a>>,
    numbers: HashMap<Id, usize>,
    /// The blocks of each natural loop, by its header.
    loops: HashMap<usize, HashSet<usize>>,
}

impl<'a> Lowering<'_, 'a> {
    /// The value and the label of each case of a switch.
    fn cases(&mut self, switch: Inst) -> Lowered<Vec<(u64, Id)>> {
        let words = if self.scalar_of(switch.id(0))?.bits() == 64 { 2 } else { 1 };
        let value =
            |at: usize| u64::from(switch.word(at)) | if words == 2 { u64::from(switch.word(at + 1)) << 32 } else { 0 };
        Ok((2..switch.len()).step_by(words + 1).map(|at| (value(at), switch.id(at + words))).collect())
    }

    fn successors(&mut self, block: &Block) -> Lowered<Vec<Id>> {
        let Some(&last) = block.body.last() else { return refuse("an empty block") };
        Ok(match last.op()? {
            Op::Branch => vec![last.id(0)],
            Op::BranchConditional => vec![last.id(1), last.id(2)],
            Op::Switch => self.cases(last)?.into_iter().map(|(_, label)| label).chain([last.id(1)]).collect(),
            _ => Vec::new(),
        })
    }

    fn flow<'f>(&mut self, function: &'f Function<'a>) -> Lowered<Flow<'f, 'a>> {
        let by_label: HashMap<Id, &Block> = function.blocks.iter().map(|block| (block.label, block)).collect();
        let (mut blocks, mut seen) = (Vec::new(), HashSet::from_iter([function.blocks[0].label]));
        let mut stack = vec![(&function.blocks[0], self.successors(&function.blocks[0])?)];
        while let Some((block, pending)) = stack.last_mut() {
            match pending.pop().map(|label| by_label.get(&label)) {
                Some(Some(next)) if seen.insert(next.label) => stack.push((next, self.successors(next)?)),
                Some(Some(_)) => {}
                Some(None) => return refuse("a branch to a missing block"),
                None => blocks.push((*block, stack.pop()).0),
            }
        }
        blocks.reverse();
        let numbers: HashMap<Id, usize> = blocks.iter().map(|block| block.label).zip(0..).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            self.successors(block)?.into_iter().for_each(|to| predecessors[numbers[&to]].push(from));
        }
        let mut loops = HashMap::default();
        for (header, sources) in
            predecessors.iter().enumerate().filter(|(header, sources)| sources.iter().any(|from| from >= header))
        {
            let mut pending: Vec<usize> = sources.iter().copied().filter(|&from| from >= header).collect();
            let mut body = HashSet::from_iter([header]);
            while let Some(block) = pending.pop() {
                self.spend(1)?;
                if block < header {
                    return refuse("irreducible control flow");
                }
                pending.extend(predecessors[block].iter().filter(|_| !body.contains(&block)));
                body.insert(block);
            }
            loops.insert(header, body);
        }
        Ok(Flow { blocks, numbers, loops })
    }

    /// Lowers a function on its first call. Returns its name, and whether the whole work-group has to
    /// call it together. Its last parameter then says whether a work item takes part.
    pub(super) fn function(&mut self, id: Id) -> Lowered<(String, bool)> {
        let name = format!("function_{id}");
        if self.callers.contains(&id) || self.callers.len() > MAX_CALL_DEPTH {
            return refuse("recursion");
        }
        if let Some(&is_collective) = self.lowered.get(&id) {
            return Ok((name, is_collective));
        }
        let function = self.module.function(id)?;
        self.callers.push(id);
        let outer = (std::mem::take(&mut self.body), std::mem::take(&mut self.variables));
        let (outer_block, meetings) = (self.block, self.meetings);
        let mut params = Vec::new();
        self.emit("if pc == 0u {");
        for param in &function.params {
            let names = (0..).map(|lane| format!("p{}_{lane}", param.id(1)));
            let typed: Vec<_> = names.zip(self.scalars(param.id(0))?).collect();
            params.extend(typed.iter().map(|(name, scalar)| format!("{name}: {}", scalar.wgsl())));
            let values = self.own_copy(*param, typed.into_iter().map(|(name, _)| name).collect())?;
            self.assign(*param, values)?;
        }
        self.emit("}");
        let flow = self.flow(function)?;
        self.region(&flow, &(0..flow.blocks.len()).collect::<Vec<_>>(), None, 0)?;
        // A driver that ends a loop early leaves `pc` inside it.
        self.emit(format_args!("if pc != {DONE} {{ fail(LOOP_CUT_SHORT); }}"));
        let (body, variables) =
            (std::mem::replace(&mut self.body, outer.0), std::mem::replace(&mut self.variables, outer.1));
        let is_collective = self.meetings > meetings;
        params.extend(is_collective.then(|| "is_here: bool".to_owned()));
        let start = if is_collective { format!("select({DONE}, 0u, is_here)") } else { "0u".to_owned() };
        self.functions +=
            &format!("fn {name}({}) {{\n    var pc = {start};\n{variables}{body}}}\n\n", params.join(", "));
        self.callers.pop();
        self.block = outer_block;
        self.lowered.insert(id, is_collective);
        Ok((name, is_collective))
    }

    /// Emits `members`, which are all of a function, or all of the loop that starts at `header`.
    fn region(&mut self, flow: &Flow<'_, 'a>, members: &[usize], header: Option<usize>, depth: usize) -> Lowered<()> {
        let mut emitted = HashSet::default();
        for &number in members {
            match flow.loops.get(&number).filter(|_| Some(number) != header) {
                _ if emitted.contains(&number) => {}
                Some(_) if depth >= MAX_LOOP_DEPTH => return refuse("loops nested too deeply"),
                Some(body) => {
                    let inner: Vec<usize> = members.iter().copied().filter(|member| body.contains(member)).collect();
                    self.spend(members.len() as u64 / 16)?;
                    let (before, meetings) = (std::mem::take(&mut self.body), self.meetings);
                    self.region(flow, &inner, Some(number), depth + 1)?;
                    let turn = std::mem::replace(&mut self.body, before);
                    let who = if self.meetings > meetings { "anyone" } else { "" };
                    self.emit(format_args!("loop {{ if !{who}(pc == {number}u) {{ break; }}\n{turn}    }}"));
                    emitted.extend(inner);
                }
                None => {
                    self.block = number;
                    self.emit(format_args!("if {} {{", self.is_here()));
                    flow.blocks[number]
                        .body
                        .iter()
                        .try_for_each(|inst| self.statement(flow, flow.blocks[number].label, *inst))?;
                    self.emit("}");
                }
            }
        }
        Ok(())
    }

    fn statement(&mut self, flow: &Flow<'_, 'a>, block: Id, inst: Inst<'a>) -> Lowered<()> {
        let arms: Vec<(String, Id)> = match inst.op()? {
            Op::Branch => return self.jump(flow, block, inst.id(0)),
            Op::BranchConditional => vec![(self.single(inst.id(0))?, inst.id(1)), ("true".to_owned(), inst.id(2))],
            Op::Switch => {
                let (selector, scalar) = (self.single(inst.id(0))?, self.scalar_of(inst.id(0))?);
                let cases = self
                    .cases(inst)?
                    .into_iter()
                    .map(|(value, label)| (format!("{selector} == {}", scalar.literal(value)), label));
                cases.chain([("true".to_owned(), inst.id(1))]).collect()
            }
            op @ (Op::Return | Op::ReturnValue | Op::Unreachable) => {
                let values = if op == Op::ReturnValue { self.typed(inst.id(0))? } else { Vec::new() };
                let function = self.callers.last().copied().unwrap_or(0);
                for (lane, (value, scalar)) in values.into_iter().enumerate() {
                    self.results.insert(format!("var<private> r{function}_{lane}: {};\n", scalar.wgsl()));
                    self.emit(format_args!("r{function}_{lane} = {value};"));
                }
                self.emit(format_args!(
                    "{}pc = {DONE};",
                    if op == Op::Unreachable { "fail(UNREACHABLE); " } else { "" }
                ));
                return Ok(());
            }
            Op::Phi => return self.declare(inst).map(drop),
            Op::FunctionCall => return self.call(inst),
            _ => return self.instruction(inst),
        };
        // The arms are tested one after another, since a long `else if` chain nests too deeply.
        self.emit("var taken = false;");
        for (condition, target) in arms {
            self.emit(format_args!("if !taken && ({condition}) {{ taken = true;"));
            self.jump(flow, block, target)?;
            self.emit("}");
        }
        Ok(())
    }

    /// Sets the target's phis all at once, since one may read another.
    fn jump(&mut self, flow: &Flow<'_, 'a>, from: Id, to: Id) -> Lowered<()> {
        let Some(&number) = flow.numbers.get(&to) else { return refuse("a branch to a missing block") };
        let mut assignments = Vec::new();
        for phi in flow.blocks[number].body.iter().filter(|inst| inst.is(Op::Phi)) {
            let Some(at) = (2..phi.len()).step_by(2).find(|&at| phi.id(at + 1) == from) else {
                return refuse("a phi that lacks an edge");
            };
            for (name, value) in self.names(phi.id(1))?.into_iter().zip(self.values(phi.id(at))?) {
                assignments.push(format!("{name} = {};", self.temporary(value)));
            }
        }
        self.spend(flow.blocks[number].body.len() as u64 / 16)?;
        self.emit(format_args!("{} pc = {number}u;", assignments.join(" ")));
        Ok(())
    }

    /// Does what the device library would. The first work item to fail fills the record in.
    fn report_assert(&mut self, call: Inst) -> Lowered<()> {
        use crate::model::assert_record::{EXPRESSION, FILE, FUNCTION, LINE};
        let record = self.assert_record;
        let field = |start: usize| format!("k64({}lu)", record + start as u64);
        self.emit(format_args!("if fetch_add({}, 1u) == 0u {{", field(0)));
        for (at, place) in [(3, EXPRESSION), (4, FILE), (6, FUNCTION)] {
            let text = self.single(call.id(at))?;
            self.emit(format_args!("copy_text({}, {text}, {}u);", field(place.start), place.len() - 1));
        }
        let line = self.single(call.id(5))?;
        self.emit(format_args!("store_global({}, 4u, {line}); }}", field(LINE.start)));
        Ok(())
    }

    fn call(&mut self, inst: Inst<'a>) -> Lowered<()> {
        if self.module.is_assert_reporter(inst.id(2)) {
            return self.report_assert(inst);
        }
        let callee = self.module.resolve(inst.id(2))?;
        let (name, is_collective) = self.function(callee)?;
        let mut arguments = inst.ids(3).map(|id| self.values(id)).collect::<Lowered<Vec<_>>>()?.concat();
        arguments.extend(is_collective.then(|| self.is_here()));
        let call = format!("{name}({});", arguments.join(", "));
        if is_collective {
            self.together(call)
        } else {
            self.emit(call)
        }
        let scalars = self.scalars(inst.id(0))?;
        self.results.extend(
            scalars
                .iter()
                .enumerate()
                .map(|(lane, scalar)| format!("var<private> r{callee}_{lane}: {};\n", scalar.wgsl())),
        );
        self.assign(inst, (0..scalars.len()).map(|lane| format!("r{callee}_{lane}")).collect())
    }
}

//! Lowers one kernel to a complete shader.

use super::body::{self, Callee};
use super::entry::EntryPoint;
use super::space::{LOCAL, LOCAL_SPACING, MODULE_DATA, PRIVATE, lay_out_arena};
use super::statics::{ModuleData, Statics};
use super::wgsl::{Printer, library};
use super::{KernelFailure, Source};
use foldhash::HashMap;
use imgtool_scalar::{Lowered, WorkBudget, refuse};
use imgtool_spirv::operation::{Group, GroupAction, Operation};
use imgtool_spirv::{CallTree, Module, Symbol};
use rspirv::spirv::Scope;
use std::ops::Range;
use strum::VariantArray;

/// The parameters of a launch that are compiled into the shader. Each array is in the order x, y, z.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub group: [u64; 3],
    pub offset: [u64; 3],
    pub dimensions: u64,
    /// The size of each local-memory parameter.
    pub local_sizes: Vec<u64>,
    /// The size of each buffer. Their allocations follow [`ARGUMENTS`](crate::ARGUMENTS).
    pub buffer_sizes: Vec<u64>,
    /// The value of a word of memory that the kernel has not set.
    pub uninit_pattern: u32,
    /// The lanes in a sub-group, from 1 to 64, for a kernel that requires no size.
    pub sub_group_size: Option<u32>,
}

impl Launch {
    /// A launch for a kernel that is not about to run. It has the required work-group size, or else 64 work items.
    pub fn typical(source: &Source, kernel: &str) -> Launch {
        let required = source.program.kernel(kernel).and_then(|kernel| source.annotations(kernel).group_size);
        let group = required.unwrap_or([64, 1, 1]).map(|size| size.clamp(1, 1 << 16).into());
        Launch { group, dimensions: 3, ..Launch::default() }
    }

    /// The number of work items in one work-group.
    pub(super) fn items(&self) -> u64 {
        self.group.iter().product()
    }
}

/// A lowered kernel, and what is needed to launch it.
pub struct Shader {
    pub wgsl: String,
    /// The offset of each parameter in the allocation of the arguments.
    pub offsets: Vec<u64>,
    /// The range in the arena of each allocation, starting with [`MODULE_DATA`].
    pub allocations: Vec<Range<usize>>,
    /// What follows the last allocation, from the next whole word on: where each one is, unless the code has that.
    pub allocation_table: Vec<u8>,
    pub data: ModuleData,
    /// The local memory in bytes, including what the lowering itself uses.
    pub local_size: u64,
    pub uses_f64: bool,
}

/// The state that the functions of one kernel share while they are lowered.
pub(super) struct KernelContext<'c> {
    pub launch: &'c Launch,
    /// The lanes in a sub-group.
    pub sub_group: u64,
    pub statics: Statics<'c>,
    /// The functions that are already lowered.
    pub callees: HashMap<Symbol, Callee>,
    /// Whether work items exchange values.
    pub uses_exchange_buffer: bool,
}

/// Lays out only the device globals, which a launcher needs before it knows the kernel.
pub fn module_data(source: &Source) -> Lowered<ModuleData> {
    Ok(Statics::new(source, &WorkBudget::default(), 0)?.data)
}

pub fn lower(source: &Source, kernel: &str, launch: &Launch) -> Lowered<Shader> {
    let kernel = source.entry_point(kernel, &body::OPTIONS)?;
    let call_tree = source.program.call_tree(kernel)?;
    if call_tree.is_recursive {
        return refuse("recursion");
    }
    let work = WorkBudget::default();
    let mut context = KernelContext {
        launch,
        sub_group: sub_group_size(source, kernel, &call_tree, launch)?,
        statics: Statics::new(source, &work, launch.uninit_pattern)?,
        callees: HashMap::default(),
        uses_exchange_buffer: false,
    };

    let mut printer = Printer::default();
    for (symbol, function) in &call_tree.functions {
        printer.function(&body::lower(&mut context, *symbol, function)?);
    }
    let callee = Callee::of(&context, kernel)?;
    let entry = EntryPoint::new(&mut context, kernel, callee)?;
    entry.print(launch, &mut printer);
    assemble(context, &printer, entry.offsets)
}

/// The size that the kernel requires or the user chose. Otherwise it is 32, so that results equal CUDA's, or 1 if the
/// kernel exchanges no values within a sub-group.
fn sub_group_size(source: &Source, kernel: Symbol, call_tree: &CallTree, launch: &Launch) -> Lowered<u64> {
    match source.annotations(kernel).sub_group_size.or(launch.sub_group_size) {
        Some(required @ 1..=64) => return Ok(required.into()),
        Some(required) => return refuse(format_args!("sub-groups of {required}")),
        None => {}
    }
    for (symbol, function) in &call_tree.functions {
        let module = source.program.module_of(*symbol);
        if function.instructions().any(|instruction| exchanges_in_sub_group(module, &instruction.operation)) {
            return Ok(32);
        }
    }
    Ok(1)
}

fn exchanges_in_sub_group(module: &Module, operation: &Operation) -> bool {
    match *operation {
        Operation::Group(Group { action: GroupAction::BlockRead { .. } | GroupAction::BlockWrite { .. }, .. }) => false,
        Operation::Group(Group { scope, .. }) => {
            scope.is_none_or(|scope| module.integer(scope) == Some(Scope::Subgroup as u64))
        }
        _ => false,
    }
}

/// Puts the constants, the state, the library and the tables in front of the printed code.
fn assemble(context: KernelContext, code: &Printer, offsets: Vec<u64>) -> Lowered<Shader> {
    let KernelContext { launch, sub_group, statics: Statics { reserved, data, .. }, uses_exchange_buffer, .. } =
        context;
    reserved.check()?;
    let fixed_sizes = [reserved.data_size, offsets.last().copied().unwrap_or(0)];
    let allocations = lay_out_arena(fixed_sizes.into_iter().chain(launch.buffer_sizes.iter().copied()))?;
    let library = library::needed_by(&code.called);
    let uses_f64 = code.uses_f64 || library.contains("f64");

    let local_words = reserved.local_size().div_ceil(4) + 1;
    let slots = if uses_exchange_buffer { launch.items() } else { 1 };
    let groups = if sub_group > 1 { launch.items().div_ceil(sub_group) } else { 1 };
    let sizes = [
        ("LOCAL", LOCAL),
        ("PRIVATE", PRIVATE),
        ("ITEMS", launch.items()),
        ("SLOTS", slots),
        ("TEAMS", groups),
        ("UNSET", launch.uninit_pattern.into()),
        ("LOCAL_SIZE", reserved.local_size()),
        ("LOCAL_WORDS", local_words),
        ("LOCAL_SPACING", LOCAL_SPACING),
        ("PRIVATE_SIZE", reserved.private_size),
    ];
    let failures = KernelFailure::VARIANTS.iter().map(|&failure| (failure.into(), failure as u64));

    let mut wgsl = String::from(if uses_f64 { "enable wgpu_f64;\n\n" } else { "" });
    for (name, value) in failures.chain(sizes) {
        wgsl += &format!("const {name} = {value}u;\n");
    }
    wgsl += &format!("\n{}\n{library}", library::STATE);
    let mut allocation_table = Vec::new();
    if allocations.len() <= MAX_ALLOCATIONS_IN_CODE {
        wgsl += &table("allocation", MODULE_DATA, &allocations);
    } else {
        wgsl += &table_in_arena(&allocations, &mut allocation_table);
    }
    wgsl += &table("local_array", 0, &reserved.local_arrays);
    wgsl += &code.text;

    let allocations = allocations.into_iter().map(|range| range.start as usize..range.end as usize).collect();
    // The sizes of the three arrays in state.wgsl.
    let local_size = 4 * local_words + 12 * slots + 8 * groups;
    Ok(Shader { wgsl, offsets, allocations, allocation_table, data, local_size, uses_f64 })
}

/// Each access tests all the allocations that are named in the code, which is fastest while they are few.
const MAX_ALLOCATIONS_IN_CODE: usize = 64;

/// Like [`table`], for a function that looks the allocations up in `bytes`. An empty entry stands for any other number.
fn table_in_arena(allocations: &[Range<u64>], bytes: &mut Vec<u8>) -> String {
    for Range { start, end } in allocations.iter().chain([&(0..0)]) {
        bytes.extend([*start, end - start].map(|number| (number as u32).to_le_bytes()).as_flattened());
    }
    let (first_word, count) = (allocations.last().map_or(0, |last| last.end.div_ceil(4)), allocations.len());
    format!(
        "fn allocation(number: u32) -> vec2u {{\n    let at = {first_word}u + 2u * min(number - {MODULE_DATA}u, {count}u);\n    \
         return vec2u(atomicLoad(&arena[at]), atomicLoad(&arena[at + 1u]));\n}}\n\n"
    )
}

/// Generates a function that returns the start and size of each of `ranges`, which are numbered from `first`.
fn table(name: &str, first: u32, ranges: &[Range<u64>]) -> String {
    let mut text = format!("fn {name}(number: u32) -> vec2u {{\n    var place = vec2u();\n");
    for (number, Range { start, end }) in (first..).zip(ranges) {
        text += &format!("    place = select(place, vec2u({start}u, {}u), number == {number}u);\n", end - start);
    }
    text + "    return place;\n}\n\n"
}

//! Lowering a SYCL kernel's SPIR-V to WGSL, so that it runs on any GPU.
//!
//! The purpose is to check results, not to time them. What cannot be lowered exactly is refused by
//! name, and what goes wrong only at run time sets an error word. docs/lowering.md has the design.

mod arithmetic;
mod atomics;
mod collectives;
mod constants;
mod control;
mod entry;
mod library;
mod math;
mod memory;
mod module;
mod sync;
mod types;

pub use module::Module;

use crate::model::assert_record;
use bytes::Bytes;
use foldhash::HashMap;
use memory::{LOCAL_SPACING, Space};
use module::{Id, Inst};
use rspirv::spirv::{Decoration, ExecutionMode, Op};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::rc::Rc;
use types::{Scalar, Shape, Type, Types};

/// The allocations that every launch has. 0 is null, and 1 and 2 are local and private memory.
pub const MODULE_DATA: u32 = 3;
pub const ARGUMENTS: u32 = 4;

const MAX_PRIVATE: u64 = 64 << 10;
/// Bounds the work for one kernel, in scalars and instructions. The largest real one needs a fiftieth.
const MAX_WORK: u64 = 2_000_000;

/// What a shader can report in the first word of the arena, from 1 on: its name in WGSL, whether it
/// is the kernel's fault, and its meaning.
pub const ERRORS: [(&str, bool, &str); 8] = [
    ("OUT_OF_BOUNDS", true, "the kernel made an access outside every buffer"),
    ("MISALIGNED", true, "the kernel made an access that is not aligned as it declares"),
    (
        "LOOP_CUT_SHORT",
        true,
        "a loop did not end before the driver cut it short, as lavapipe does after 65,535 iterations",
    ),
    ("UNREACHABLE", true, "the kernel reached code that it marks as unreachable"),
    ("OUT_OF_STEP", false, "a barrier that a work item skips, to wait at a later one"),
    ("WIDE_FENCE", false, "fences or ordered atomics that reach beyond the work-group, in a range of several groups"),
    ("HUGE_ANGLE", false, "a trigonometric function of an angle above 1e6"),
    ("HUGE_VECTOR", false, "normalizing a vector of infinite length"),
];

/// The feature that keeps a kernel from being lowered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal(pub String);

pub type Lowered<T> = Result<T, Refusal>;

fn refuse<T>(feature: impl Display) -> Lowered<T> {
    Err(Refusal(feature.to_string()))
}

impl From<crate::Error> for Refusal {
    fn from(error: crate::Error) -> Refusal {
        Refusal(format!("damaged SPIR-V ({error})"))
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the translation to WGSL does not support {}", self.0)
    }
}

/// What is folded into the shader. Sizes have x first.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub group: [u64; 3],
    pub offset: [u64; 3],
    pub dimensions: u64,
    /// The size of each local-memory parameter.
    pub local_sizes: Vec<u64>,
    pub constants: Vec<(u32, Bytes)>,
    /// The size of each allocation after [`ARGUMENTS`].
    pub buffer_sizes: Vec<u64>,
    /// What a word reads as before the kernel has set it.
    pub unset: u32,
}

impl Launch {
    /// For a kernel that is not about to run: its required work-group, else 64 items.
    pub fn typical(module: &Module, kernel: &str) -> Launch {
        let required = module
            .kernels
            .get(kernel)
            .and_then(|&id| module.annotations(id, Op::ExecutionMode, ExecutionMode::LocalSize as u32).next());
        let group = required.map_or([64, 1, 1], |sizes| [2, 3, 4].map(|at| sizes.word(at)));
        Launch { group: group.map(|size| size.clamp(1, 1 << 16).into()), dimensions: 3, ..Launch::default() }
    }

    fn items(&self) -> u64 {
        self.group.iter().product()
    }
}

pub struct Shader {
    pub wgsl: String,
    /// Where each parameter goes in the allocation [`ARGUMENTS`].
    pub offsets: Vec<u64>,
    /// Where in the arena each allocation from [`MODULE_DATA`] on is.
    pub allocations: Vec<std::ops::Range<usize>>,
    pub data: ModuleData,
    pub local_size: u64,
    pub uses_f64: bool,
}

/// The initial contents of the allocation [`MODULE_DATA`].
#[derive(Default)]
pub struct ModuleData {
    pub bytes: Vec<u8>,
    /// Where each device global is. They come first, and so are in the same place for every kernel.
    pub globals: Vec<(String, std::ops::Range<usize>)>,
}

struct Lowering<'m, 'a> {
    module: &'m Module<'a>,
    launch: &'m Launch,
    sub_group: u64,
    types: Types,
    work: u64,
    /// The bytes of module data, local memory and private memory that are taken.
    sizes: [u64; 3],
    /// Where each array is in local memory.
    locals: Vec<std::ops::Range<u64>>,
    data: Vec<u8>,
    addresses: HashMap<Id, u64>,
    builtins: Vec<(u32, u64, Rc<Type>)>,
    assert_record: u64,
    uses_board: bool,
    /// How many statements the whole work-group passes together, so far.
    meetings: u64,
    callers: Vec<Id>,
    /// Whether each function that is done has such a statement.
    lowered: HashMap<Id, bool>,
    temporaries: u32,
    /// The declarations of the variables through which functions return.
    results: BTreeSet<String>,
    functions: String,
    /// Of the function that is being lowered.
    variables: String,
    body: String,
    block: usize,
}

/// The device globals alone, which a launcher needs before it knows the kernel.
pub fn module_data(module: &Module, constants: &[(u32, Bytes)]) -> Lowered<ModuleData> {
    let launch = Launch { constants: constants.to_vec(), ..Launch::default() };
    let mut lowering = Lowering::new(module, &launch);
    Ok(ModuleData { globals: lowering.place_globals()?, bytes: lowering.data })
}

pub fn lower(module: &Module, kernel: &str, launch: &Launch) -> Lowered<Shader> {
    let Some(&id) = module.kernels.get(kernel) else { return refuse("a kernel that the module lacks") };
    if module.decoration(id, Decoration::VectorComputeFunctionINTEL).is_some() {
        return refuse("ESIMD");
    }
    let mut lowering = Lowering::new(module, launch);
    lowering.sub_group = collectives::sub_group_size(module, id)?;
    let globals = lowering.place_globals()?;
    let (entry, offsets) = lowering.entry(id)?;
    let [_, local_size, private_size] = lowering.sizes;
    if private_size > MAX_PRIVATE {
        return refuse(format_args!("more than {MAX_PRIVATE} bytes of private memory"));
    }
    if local_size >= LOCAL_SPACING || lowering.locals.len() as u64 * LOCAL_SPACING > u32::MAX.into() {
        return refuse(format_args!("{local_size} bytes of local memory in {} arrays", lowering.locals.len()));
    }
    let sizes = [lowering.data.len() as u64, offsets.last().copied().unwrap_or(0)];
    let allocations = memory::lay_out_arena(sizes.iter().chain(&launch.buffer_sizes))?;
    let tables =
        memory::table("allocation", MODULE_DATA, &allocations) + &memory::table("local_array", 0, &lowering.locals);
    let code = lowering.results.into_iter().chain([tables, lowering.functions, entry]).collect::<String>();
    let library = library::needed_by(&code);
    let uses_f64 = code.contains("f64") || library.contains("f64");
    let (local_words, slots) = (local_size.div_ceil(4) + 1, if lowering.uses_board { launch.items() } else { 1 });
    let teams = if lowering.sub_group > 1 { launch.items().div_ceil(lowering.sub_group) } else { 1 };
    let sizes = [
        ("ITEMS", launch.items()),
        ("SLOTS", slots),
        ("TEAMS", teams),
        ("UNSET", launch.unset.into()),
        ("LOCAL_SIZE", local_size),
        ("LOCAL_WORDS", local_words),
        ("LOCAL_SPACING", LOCAL_SPACING),
        ("PRIVATE_SIZE", private_size),
    ];
    let constants = ERRORS.iter().map(|(name, ..)| *name).zip(1..).chain(sizes);
    let constants: String = constants.map(|(name, value)| format!("const {name} = {value}u;\n")).collect();
    let enable = if uses_f64 { "enable wgpu_f64;\n\n" } else { "" };
    let wgsl = format!("{enable}{constants}\n{}\n{library}{code}", include_str!("state.wgsl"));
    Ok(Shader {
        wgsl,
        offsets,
        allocations: allocations.into_iter().map(|place| place.start as usize..place.end as usize).collect(),
        data: ModuleData { bytes: lowering.data, globals },
        local_size: 4 * local_words + 12 * slots + 8 * teams,
        uses_f64,
    })
}

impl<'m, 'a> Lowering<'m, 'a> {
    fn new(module: &'m Module<'a>, launch: &'m Launch) -> Self {
        Lowering {
            module,
            launch,
            sub_group: 1,
            types: Types::default(),
            work: 0,
            sizes: [0; 3],
            locals: Vec::new(),
            data: Vec::new(),
            addresses: HashMap::default(),
            builtins: Vec::new(),
            assert_record: 0,
            uses_board: false,
            meetings: 0,
            block: 0,
            callers: Vec::new(),
            lowered: HashMap::default(),
            temporaries: 0,
            results: BTreeSet::new(),
            functions: String::new(),
            variables: String::new(),
            body: String::new(),
        }
    }

    fn place_globals(&mut self) -> Lowered<Vec<(String, std::ops::Range<usize>)>> {
        let mut globals: Vec<(String, std::ops::Range<usize>)> = Vec::new();
        let mut addresses: HashMap<&str, u64> = HashMap::default();
        for (name, id) in &self.module.host_variables {
            // Linked images each define the globals of their program, and must share them.
            self.addresses.extend(addresses.get(name.as_str()).map(|address| (*id, *address)));
            let address = self.variable(*id, 0)?;
            if addresses.insert(name, address).is_none() && address >> 32 == u64::from(MODULE_DATA) {
                let start = address as u32 as usize;
                globals.push((name.clone(), start..start + self.pointee(*id)?.size as usize));
            }
        }
        if self.module.imports_assert {
            self.assert_record = addresses.get(assert_record::SYMBOL).copied().unwrap_or_else(|| {
                let address = self.reserve(Space::Global, assert_record::SIZE as u64, 8);
                let start = address as u32 as usize;
                globals.push((assert_record::SYMBOL.to_owned(), start..start + assert_record::SIZE));
                address
            });
        }
        self.data.resize(self.sizes[Space::Global as usize] as usize, 0);
        Ok(globals)
    }

    fn spend(&mut self, work: u64) -> Lowered<()> {
        self.work += work;
        if self.work > MAX_WORK { refuse("a kernel of this size") } else { Ok(()) }
    }

    fn emit(&mut self, statement: impl Display) {
        let _ = writeln!(self.body, "    {statement}");
    }

    fn ty(&mut self, id: Id) -> Lowered<Rc<Type>> {
        self.types.get(self.module, id)
    }

    fn type_of(&mut self, value: Id) -> Lowered<Rc<Type>> {
        self.ty(self.module.definition(value)?.id(0))
    }

    fn pointee(&mut self, pointer: Id) -> Lowered<Rc<Type>> {
        match self.type_of(pointer)?.shape {
            Shape::Pointer(_, pointee) => self.ty(pointee),
            _ => refuse("an address that is no pointer"),
        }
    }

    fn scalars(&mut self, type_id: Id) -> Lowered<Vec<Scalar>> {
        let scalars = self.ty(type_id)?.scalars()?;
        self.spend(1 + scalars.len() as u64)?;
        Ok(scalars.into_iter().map(|(_, scalar)| scalar).collect())
    }

    fn scalar_of(&mut self, value: Id) -> Lowered<Scalar> {
        self.scalars(self.module.definition(value)?.id(0))?
            .first()
            .copied()
            .map_or_else(|| refuse("an empty value"), Ok)
    }

    /// Whether `id` is a constant, or the address of a module-level variable.
    fn is_constant(&self, id: Id) -> Lowered<bool> {
        let inst = self.module.definition(id)?;
        let op = inst.op()?;
        Ok(op.is_constant()
            || op == Op::Undef
            || op == Op::Variable && inst.word(2) != rspirv::spirv::StorageClass::Function as u32)
    }

    /// The value of an integer, if it is a constant.
    fn known(&mut self, id: Id) -> Lowered<Option<u64>> {
        self.is_constant(id)?.then(|| self.number(id, 0)).transpose()
    }

    /// The variables that hold a computed value.
    fn names(&mut self, id: Id) -> Lowered<Vec<String>> {
        Ok((0..self.scalars(self.module.definition(id)?.id(0))?.len()).map(|lane| format!("v{id}_{lane}")).collect())
    }

    /// An expression for each scalar of a value.
    fn values(&mut self, id: Id) -> Lowered<Vec<String>> {
        if !self.is_constant(id)? {
            return self.names(id);
        }
        let (scalars, bytes) = (self.type_of(id)?.scalars()?, self.constant_bytes(id, 0)?);
        self.spend(scalars.len() as u64)?;
        Ok(scalars
            .into_iter()
            .map(|(offset, scalar)| {
                scalar.literal(crate::base::view::little_endian(&bytes[offset as usize..][..scalar.size() as usize]))
            })
            .collect())
    }

    fn typed(&mut self, id: Id) -> Lowered<Vec<(String, Scalar)>> {
        Ok(self.values(id)?.into_iter().zip(self.scalars(self.module.definition(id)?.id(0))?).collect())
    }

    fn single(&mut self, id: Id) -> Lowered<String> {
        <[String; 1]>::try_from(self.values(id)?)
            .map_or_else(|_| refuse("a vector where a scalar is usual"), |[only]| Ok(only))
    }

    fn temporary(&mut self, value: String) -> String {
        self.temporaries += 1;
        let name = format!("t{}", self.temporaries);
        self.emit(format_args!("let {name} = {value};"));
        name
    }

    fn temporary_variable(&mut self, scalar: Scalar) -> String {
        self.temporaries += 1;
        let _ = writeln!(self.variables, "    var t{}: {};", self.temporaries, scalar.wgsl());
        format!("t{}", self.temporaries)
    }

    /// Declares the variables for an instruction's result at the top of its function.
    fn declare(&mut self, inst: Inst) -> Lowered<Vec<String>> {
        let names = self.names(inst.id(1))?;
        for (name, scalar) in names.iter().zip(self.scalars(inst.id(0))?) {
            let _ = writeln!(self.variables, "    var {name}: {};", scalar.wgsl());
        }
        Ok(names)
    }

    fn assign(&mut self, inst: Inst, values: Vec<String>) -> Lowered<()> {
        let names = self.declare(inst)?;
        if names.len() != values.len() {
            return refuse(format_args!("this form of Op{:?}", inst.op()?));
        }
        names.iter().zip(values).for_each(|(name, value)| self.emit(format_args!("{name} = {value};")));
        Ok(())
    }

    /// Anything but control flow.
    fn instruction(&mut self, inst: Inst<'a>) -> Lowered<()> {
        let op = inst.op()?;
        self.spend(1)?;
        let values = match op {
            // Hints, which cannot change a result.
            Op::Nop | Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL | Op::AssumeTrueKHR => return Ok(()),
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => return Ok(()),
            // Like a constant, it is made where it is used.
            Op::Undef => return Ok(()),
            Op::ExtInst => self.extended(inst)?,
            _ if self.synchronise(op, inst)? => return Ok(()),
            _ => match self.memory(op, inst)? {
                Some(values) => values,
                None => self.collective(op, inst)?.map_or_else(|| self.arithmetic(op, inst), Ok)?,
            },
        };
        if values.is_empty() { Ok(()) } else { self.assign(inst, values) }
    }
}

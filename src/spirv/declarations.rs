//! What a SPIR-V module declares: entry points, types with their C layout, and parameters.

use super::{DRAFT_HOST_ACCESS, Instruction, instructions};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::limits::Budget;
use crate::base::view::View;
use crate::model::signature::{Field, Param, ParamKind, Signature, Signatures};
use compact_str::{CompactString, format_compact};
use foldhash::{HashMap, HashSet, HashSetExt};
use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, MemoryModel, Op, StorageClass};
use smallvec::SmallVec;
use std::borrow::Cow;

/// Type names are for people; past this length they stop being read.
const NAME_LENGTH: usize = 200;
const MAX_POINTERS: usize = 256;
/// Room for the names, constants or types of a module with one kernel.
const TYPICAL: usize = 112;

#[derive(Clone)]
struct Type {
    kind: ParamKind,
    size: u64,
    align: u64,
    name: CompactString,
    pointer_offsets: SmallVec<[u64; 2]>,
    fields: Vec<Field>,
    pointee: Option<u32>,
    /// Of a pointer to private memory, which is how a struct is passed by value.
    private_pointee: Option<u32>,
}

impl Type {
    fn scalar(kind: ParamKind, size: u64, name: CompactString) -> Type {
        let pointer_offsets = (kind == ParamKind::Pointer).then_some(0).into_iter().collect();
        let is_field = matches!(kind, ParamKind::Int | ParamKind::Float | ParamKind::Pointer);
        let fields = is_field.then_some(Field { offset: 0, size, kind }).into_iter().collect();
        Type { kind, size, align: size.max(1), name, pointer_offsets, fields, pointee: None, private_pointee: None }
    }
}

#[derive(Default)]
pub struct Declarations<'a> {
    entry_points: Vec<(u32, Cow<'a, str>)>,
    /// Each `OpName`, in the order of their ids.
    names: Vec<Instruction<'a>>,
    types: HashMap<u32, Type>,
    constants: HashMap<u32, u64>,
    /// Of a Vulkan shader: the descriptor set and binding of each resource.
    resources: HashMap<u32, [u32; 2]>,
    is_vulkan: bool,
    packed: HashSet<u32>,
    by_value: HashSet<u32>,
    group_sizes: HashMap<u32, [u64; 3]>,
    /// The type and id of each parameter, by function.
    params: HashMap<u32, Vec<(u32, u32)>>,
    /// Variables that the host can reach, with the name that it knows them by.
    host_variables: Vec<(u32, Cow<'a, str>)>,
}

impl<'a> Declarations<'a> {
    pub fn parse(module: View<'a>) -> Result<Self> {
        let mut all = Declarations { names: Vec::with_capacity(TYPICAL), ..Declarations::default() };
        all.constants.reserve(TYPICAL);
        let (mut function, mut types) = (0, Vec::with_capacity(TYPICAL));
        for instruction in instructions(module)? {
            let instruction = instruction?;
            let (first, second) = (instruction.word(0), instruction.word(1));
            if function != 0 && !instruction.is(Op::Function) && !instruction.is(Op::FunctionParameter) {
                continue;
            }
            match instruction.op() {
                Some(Op::Function) => function = second,
                Some(Op::FunctionParameter) => all.params.entry(function).or_default().push((first, second)),
                Some(Op::MemoryModel) => all.is_vulkan = second != MemoryModel::OpenCL as u32,
                Some(Op::EntryPoint) => all.entry_points.push((second, instruction.string(2))),
                Some(Op::ExecutionMode) if second == ExecutionMode::LocalSize as u32 => {
                    all.group_sizes.insert(first, [2, 3, 4].map(|index| instruction.word(index).into()));
                }
                Some(Op::Name) => all.names.push(instruction),
                Some(Op::Constant) => drop(all.constants.insert(second, instruction.word(2).into())),
                Some(Op::Decorate) => all.decorate(instruction),
                Some(op) if op.is_type() => types.push((op, instruction)),
                _ => {}
            }
        }
        all.names.sort_by_key(|name| name.word(0));
        // Most types are in no signature. A type comes after its members, so one pass back finds those that are.
        let params = all
            .entry_points
            .iter()
            .map(|(id, _)| *id)
            .collect::<HashSet<_>>()
            .into_iter()
            .filter_map(|id| all.params.get(&id));
        let mut needed = HashSet::with_capacity(TYPICAL);
        needed.extend(params.flatten().map(|(type_id, _)| *type_id));
        for (_, declaration) in types.iter().rev() {
            if needed.contains(&declaration.word(0)) {
                needed.extend(declaration.words(1));
            }
        }
        all.types.reserve(needed.len().min(types.len()));
        for (op, declaration) in types.into_iter().filter(|(_, declaration)| needed.contains(&declaration.word(0))) {
            all.types.extend(all.declared_type(op, declaration).map(|declared| (declaration.word(0), declared)));
        }
        Ok(all)
    }

    fn decorate(&mut self, instruction: Instruction<'a>) {
        let (target, decoration) = (instruction.word(0), instruction.word(1));
        let is = |known: Decoration| decoration == known as u32;
        if is(Decoration::DescriptorSet) || is(Decoration::Binding) {
            self.resources.entry(target).or_default()[usize::from(is(Decoration::Binding))] = instruction.word(2);
        } else if is(Decoration::CPacked) {
            self.packed.insert(target);
        } else if is(Decoration::FuncParamAttr) && instruction.word(2) == FunctionParameterAttribute::ByVal as u32 {
            self.by_value.insert(target);
        } else if is(Decoration::HostAccessINTEL) || decoration == DRAFT_HOST_ACCESS {
            self.host_variables.push((target, instruction.string(3)));
        }
    }

    fn name(&self, id: u32) -> Option<Cow<'a, str>> {
        Some(self.names[self.names.binary_search_by_key(&id, |name| name.word(0)).ok()?].string(1))
    }

    fn type_of(&self, id: u32) -> Cow<'_, Type> {
        let opaque = || Cow::Owned(Type::scalar(ParamKind::Opaque, 8, "opaque".into()));
        self.types.get(&id).map_or_else(opaque, Cow::Borrowed)
    }

    fn declared_type(&self, op: Op, instruction: Instruction) -> Option<Type> {
        let operand = instruction.word(1);
        let mut declared = match op {
            Op::TypeVoid => Type::scalar(ParamKind::Opaque, 0, "void".into()),
            Op::TypeBool => Type::scalar(ParamKind::Int, 1, "bool".into()),
            Op::TypeInt => Type::scalar(ParamKind::Int, operand.div_ceil(8).into(), format_compact!("i{operand}")),
            Op::TypeFloat => Type::scalar(ParamKind::Float, operand.div_ceil(8).into(), format_compact!("f{operand}")),
            Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => self.pointer(operand, None),
            Op::TypePointer => self.pointer(operand, Some(instruction.word(2))),
            Op::TypeVector => {
                let (lane, lanes) = (self.type_of(operand), u64::from(instruction.word(2).min(1 << 16)));
                let size = lane.size.min(8) * lanes.next_power_of_two();
                Type {
                    fields: Field::repeat(&lane.fields, lane.size, lanes),
                    ..Type::scalar(ParamKind::Struct, size, format_compact!("{}x{lanes}", lane.name))
                }
            }
            Op::TypeArray => {
                let (element, count) =
                    (self.type_of(operand), self.constants.get(&instruction.word(2)).copied().unwrap_or(0));
                let starts = (0..count.min(MAX_POINTERS as u64)).map(|index| index * element.size);
                let pointers =
                    starts.flat_map(|start| element.pointer_offsets.iter().map(move |offset| start + offset));
                Type {
                    align: element.align,
                    fields: Field::repeat(&element.fields, element.size, count),
                    pointer_offsets: pointers.take(MAX_POINTERS).collect(),
                    ..Type::scalar(
                        ParamKind::Struct,
                        element.size.saturating_mul(count),
                        format_compact!("{}[{count}]", element.name),
                    )
                }
            }
            Op::TypeStruct => self.structure(instruction),
            _ => return None,
        };
        declared.size = declared.size.min(u32::MAX.into());
        if declared.name.len() > NAME_LENGTH {
            declared.name = format_compact!("bytes[{}]", declared.size);
        }
        Some(declared)
    }

    fn pointer(&self, class: u32, pointee: Option<u32>) -> Type {
        let pointed = pointee.map(|pointee| self.type_of(pointee));
        let name = pointed.as_ref().map_or("void", |pointed| &pointed.name);
        match StorageClass::from_u32(class) {
            Some(StorageClass::Workgroup) => Type::scalar(ParamKind::Local, 8, format_compact!("local {name}*")),
            class => Type {
                pointee,
                private_pointee: pointee.filter(|_| class == Some(StorageClass::Function)),
                ..Type::scalar(ParamKind::Pointer, 8, format_compact!("{name}*"))
            },
        }
    }

    fn structure(&self, instruction: Instruction) -> Type {
        let is_packed = self.packed.contains(&instruction.word(0));
        let mut whole = Type::scalar(ParamKind::Struct, 0, CompactString::default());
        let mut names = Vec::new();
        for member in instruction.words(1).map(|member| self.type_of(member)) {
            let align = if is_packed { 1 } else { member.align };
            let start = whole.size.next_multiple_of(align);
            let room = MAX_POINTERS - whole.pointer_offsets.len();
            whole.pointer_offsets.extend(member.pointer_offsets.iter().take(room).map(|offset| start + offset));
            Field::append(&mut whole.fields, &member.fields, start);
            whole.size = start + member.size;
            whole.align = whole.align.max(align);
            names.push(member.name.clone());
        }
        whole.size = whole.size.next_multiple_of(whole.align);
        if self.name(instruction.word(0)).is_some_and(|name| name.starts_with("union.")) {
            whole.fields.clear();
        }
        // A class that only wraps another adds braces and no information.
        whole.name = match &names[..] {
            [only] if only.starts_with('{') && only.ends_with('}') => only.clone(),
            _ => format_compact!("{{{}}}", names.join(", ")),
        };
        whole
    }

    fn param(&self, type_id: u32, id: u32) -> Param {
        let declared = self.type_of(type_id);
        let pointee =
            declared.private_pointee.filter(|_| self.by_value.contains(&id)).map(|pointee| self.type_of(pointee));
        let mut param = match pointee {
            Some(pointee) => Param {
                pointer_offsets: pointee.pointer_offsets.to_vec(),
                ..Param::new(ParamKind::Struct, pointee.size, pointee.name.as_str().into())
            },
            None => Param::new(declared.kind, declared.size, declared.name.as_str().into()),
        };
        param.fields = declared.pointee.map_or(declared.clone(), |pointee| self.type_of(pointee)).fields.clone();
        if declared.kind == ParamKind::Pointer && declared.pointee.is_none() {
            param.fields.clear();
        }
        param.name = self.name(id).map(|name| {
            let name = name.strip_prefix("_arg_").unwrap_or(&name);
            name[..name.floor_char_boundary(NAME_LENGTH)].to_owned()
        });
        param
    }

    /// Each variable that the host can reach: the host's name for it, then its own.
    pub fn host_variables(&self) -> impl Iterator<Item = (&str, Cow<'a, str>)> {
        self.host_variables.iter().filter_map(|(id, key)| Some((key.as_ref(), self.name(*id)?)))
    }

    /// The set and binding of each resource of a Vulkan shader, in order; `None` for a kernel.
    pub fn bindings(&self) -> Option<Vec<[u32; 2]>> {
        let sorted: std::collections::BTreeSet<_> = self.resources.values().copied().collect();
        self.is_vulkan.then(|| sorted.into_iter().take(64).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'a, str>> {
        self.names.iter().map(|name| name.string(1))
    }
}

pub fn signatures(module: View) -> Result<Signatures> {
    let all = Declarations::parse(module)?;
    let budget = Budget::references(module.len());
    let buffers = vec![Param::untyped(ParamKind::Pointer, 8); all.bindings().map_or(0, |bindings| bindings.len())];
    let signature = |(id, name): &(u32, Cow<str>)| {
        let params = all.params.get(id).map_or(&[][..], Vec::as_slice);
        if params.len() > limits::PARAMS {
            return Err(module.error(0, format_args!("a kernel has more than {} parameters", limits::PARAMS)));
        }
        budget.spend(12 * params.len() as u64)?;
        let params =
            params.iter().map(|&(type_id, id)| all.param(type_id, id)).chain(buffers.iter().cloned()).collect();
        Ok((name.to_string(), Signature { params, group_size: all.group_sizes.get(id).copied() }))
    };
    all.entry_points.iter().map(signature).collect()
}

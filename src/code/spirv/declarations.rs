//! What a SPIR-V module declares: entry points, types with their C layout, and parameters.

use super::{DRAFT_HOST_ACCESS, Instruction, instructions};
use crate::code::{Param, ParamKind, Signature, Signatures};
use crate::error::Result;
use crate::limits::{self, Budget};
use crate::view::View;
use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, MemoryModel, Op, StorageClass};
use std::borrow::Cow;

/// Type names are for people; past this length they stop being read.
const NAME_LENGTH: usize = 200;
const MAX_POINTERS: usize = 256;

#[derive(Clone)]
struct Type {
    kind: ParamKind,
    size: u64,
    align: u64,
    name: String,
    pointer_offsets: Vec<u64>,
    /// Of a pointer to private memory, which is how a struct is passed by value.
    private_pointee: Option<u32>,
}

impl Type {
    fn scalar(kind: ParamKind, size: u64, name: String) -> Type {
        let pointer_offsets = if kind == ParamKind::Pointer { vec![0] } else { Vec::new() };
        Type { kind, size, align: size.max(1), name, pointer_offsets, private_pointee: None }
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
        let mut all = Declarations::default();
        let (mut function, mut types) = (0, Vec::new());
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
        let mut needed: HashSet<u32> = params.flatten().map(|(type_id, _)| *type_id).collect();
        for (_, declaration) in types.iter().rev() {
            if needed.contains(&declaration.word(0)) {
                needed.extend(declaration.words(1));
            }
        }
        for (op, declaration) in types.into_iter().filter(|(_, declaration)| needed.contains(&declaration.word(0))) {
            all.types.extend(all.declared_type(op, declaration).map(|declared| (declaration.word(0), declared)));
        }
        Ok(all)
    }

    fn decorate(&mut self, instruction: Instruction<'a>) {
        let (target, decoration) = (instruction.word(0), instruction.word(1));
        match Decoration::from_u32(decoration) {
            Some(Decoration::DescriptorSet) => self.resources.entry(target).or_default()[0] = instruction.word(2),
            Some(Decoration::Binding) => self.resources.entry(target).or_default()[1] = instruction.word(2),
            Some(Decoration::CPacked) => drop(self.packed.insert(target)),
            Some(Decoration::FuncParamAttr) if instruction.word(2) == FunctionParameterAttribute::ByVal as u32 => {
                self.by_value.insert(target);
            }
            _ if decoration == DRAFT_HOST_ACCESS || decoration == Decoration::HostAccessINTEL as u32 => {
                self.host_variables.push((target, instruction.string(3)));
            }
            _ => {}
        }
    }

    fn name(&self, id: u32) -> Option<Cow<'a, str>> {
        Some(self.names[self.names.binary_search_by_key(&id, |name| name.word(0)).ok()?].string(1))
    }

    fn type_of(&self, id: u32) -> Cow<'_, Type> {
        let opaque = || Cow::Owned(Type::scalar(ParamKind::Opaque, 8, "opaque".to_owned()));
        self.types.get(&id).map_or_else(opaque, Cow::Borrowed)
    }

    fn declared_type(&self, op: Op, instruction: Instruction) -> Option<Type> {
        let operand = instruction.word(1);
        let mut declared = match op {
            Op::TypeVoid => Type::scalar(ParamKind::Opaque, 0, "void".to_owned()),
            Op::TypeBool => Type::scalar(ParamKind::Int, 1, "bool".to_owned()),
            Op::TypeInt => Type::scalar(ParamKind::Int, operand.div_ceil(8).into(), format!("i{operand}")),
            Op::TypeFloat => Type::scalar(ParamKind::Float, operand.div_ceil(8).into(), format!("f{operand}")),
            Op::TypeForwardPointer | Op::TypeUntypedPointerKHR => self.pointer(operand, None),
            Op::TypePointer => self.pointer(operand, Some(instruction.word(2))),
            Op::TypeVector => {
                let (lane, lanes) = (self.type_of(operand), u64::from(instruction.word(2).min(1 << 16)));
                let size = lane.size.min(8) * lanes.next_power_of_two();
                Type::scalar(ParamKind::Struct, size, format!("{}x{lanes}", lane.name))
            }
            Op::TypeArray => {
                let (element, count) =
                    (self.type_of(operand), self.constants.get(&instruction.word(2)).copied().unwrap_or(0));
                let starts = (0..count.min(MAX_POINTERS as u64)).map(|index| index * element.size);
                let pointers =
                    starts.flat_map(|start| element.pointer_offsets.iter().map(move |offset| start + offset));
                Type {
                    align: element.align,
                    pointer_offsets: pointers.take(MAX_POINTERS).collect(),
                    ..Type::scalar(
                        ParamKind::Struct,
                        element.size.saturating_mul(count),
                        format!("{}[{count}]", element.name),
                    )
                }
            }
            Op::TypeStruct => self.structure(instruction),
            _ => return None,
        };
        declared.size = declared.size.min(u32::MAX.into());
        if declared.name.len() > NAME_LENGTH {
            declared.name = format!("bytes[{}]", declared.size);
        }
        Some(declared)
    }

    fn pointer(&self, class: u32, pointee: Option<u32>) -> Type {
        let name = pointee.map_or("void".to_owned(), |pointee| self.type_of(pointee).name.clone());
        match StorageClass::from_u32(class) {
            Some(StorageClass::Workgroup) => Type::scalar(ParamKind::Local, 8, format!("local {name}*")),
            class => Type {
                private_pointee: pointee.filter(|_| class == Some(StorageClass::Function)),
                ..Type::scalar(ParamKind::Pointer, 8, format!("{name}*"))
            },
        }
    }

    fn structure(&self, instruction: Instruction) -> Type {
        let is_packed = self.packed.contains(&instruction.word(0));
        let mut whole = Type::scalar(ParamKind::Struct, 0, String::new());
        let mut names = Vec::new();
        for member in instruction.words(1).map(|member| self.type_of(member)) {
            let align = if is_packed { 1 } else { member.align };
            let start = whole.size.next_multiple_of(align);
            let room = MAX_POINTERS - whole.pointer_offsets.len();
            whole.pointer_offsets.extend(member.pointer_offsets.iter().take(room).map(|offset| start + offset));
            whole.size = start + member.size;
            whole.align = whole.align.max(align);
            names.push(member.name.clone());
        }
        whole.size = whole.size.next_multiple_of(whole.align);
        // A class that only wraps another adds braces and no information.
        whole.name = match &names[..] {
            [only] if only.starts_with('{') && only.ends_with('}') => only.clone(),
            _ => format!("{{{}}}", names.join(", ")),
        };
        whole
    }

    fn param(&self, type_id: u32, id: u32) -> Param {
        let declared = self.type_of(type_id);
        let pointee =
            declared.private_pointee.filter(|_| self.by_value.contains(&id)).map(|pointee| self.type_of(pointee));
        let mut param = match pointee {
            Some(pointee) => Param {
                pointer_offsets: pointee.pointer_offsets.clone(),
                ..Param::new(ParamKind::Struct, pointee.size, pointee.name.clone())
            },
            None => Param::new(declared.kind, declared.size, declared.name.clone()),
        };
        param.name =
            self.name(id).map(|name| name.strip_prefix("_arg_").unwrap_or(&name).chars().take(NAME_LENGTH).collect());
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

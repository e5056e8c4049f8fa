//! The kernels of a SPIR-V payload, and their parameters with type names and layouts.

use super::PayloadSummary;
use crate::model::{Esimd, Field, Param, ParamKind, ScalarType, Signature, Signatures};
use compact_str::{CompactString, format_compact};
use foldhash::HashMap;
use imgtool_base::limits::{self, Budget};
use imgtool_base::{Error, ErrorKind, Result, View};
use imgtool_spirv::{Id, Member, Module, Shape, Type, TypeId, TypedId, head};
use rspirv::spirv::StorageClass;
use smallvec::SmallVec;

/// Names are only displayed, so longer ones are cut.
const MAX_NAME_LENGTH: usize = 200;
const MAX_POINTERS: usize = 256;
/// The size of a parameter's instruction in the module.
const PARAM_BYTES: u64 = 12;

/// Whether a parameter gets its [`Field`]s.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Members {
    Listed,
    #[default]
    Skipped,
}

pub(super) fn summary(module: View) -> Result<PayloadSummary> {
    let head = head::read(module)?;
    let esimd = if !head.has_esimd {
        Some(Esimd::Scalar)
    } else if head.kernels.is_empty() {
        // A library of ESIMD functions could be for either kind of kernel.
        None
    } else if head.esimd_kernels == head.kernels.len() {
        Some(Esimd::Esimd)
    } else {
        Some(Esimd::Mixed)
    };
    Ok(PayloadSummary {
        kernels: Some(head.kernels),
        esimd,
        is_debug_spirv: head.has_debug_information,
        ..PayloadSummary::default()
    })
}

pub(super) fn signatures(module: &Module, members: Members) -> Result<Signatures> {
    let mut types = TypeDescriber { module, members, described: HashMap::default() };
    // Any number of entry points may name one function.
    let budget = Budget::references(module.size());
    // The parameters of a Vulkan shader are its buffers.
    let buffers = module.bindings().map_or(0, |bindings| bindings.len());

    let mut debug_names = module.debug_parameters();
    let mut signatures = Signatures::default();
    for kernel in module.kernels() {
        let mut params = Vec::new();
        for declared in module.params(kernel.function) {
            if params.len() == limits::PARAMS {
                let message = format!("a kernel has more than {} parameters", limits::PARAMS);
                return Err(Error::new(ErrorKind::Limit, message).or_at(module.view().offset));
            }
            let param = types.param(declared);
            budget.spend(PARAM_BYTES + param.fields.len() as u64)?;
            params.push(param);
        }
        params.extend(std::iter::repeat_with(|| Param::untyped(ParamKind::Pointer, 8)).take(buffers));
        let group_size = module.annotations(kernel.function).group_size.map(|sizes| sizes.map(u64::from));
        let mut source_names = Vec::new();
        for name in debug_names.remove(&kernel.name).unwrap_or_default() {
            let name = module.string(name).unwrap_or_default();
            budget.spend(name.len() as u64)?;
            source_names.push(display_name(&name));
        }
        signatures.insert(kernel.name.into_owned(), Signature { params, group_size, source_names });
    }
    Ok(signatures)
}

/// The parameters of one function.
pub fn params(module: &Module, function: Id) -> Vec<Param> {
    let mut types = TypeDescriber { module, members: Members::Skipped, described: HashMap::default() };
    module.params(function).map(|declared| types.param(declared)).collect()
}

/// Removes the prefix that DPC++ adds to a kernel's captured variables, and truncates the name.
fn display_name(name: &str) -> String {
    let name = name.strip_prefix("_arg_").unwrap_or(name);
    name[..name.floor_char_boundary(MAX_NAME_LENGTH)].to_owned()
}

/// What a signature records about one type.
#[derive(Default)]
struct TypeDescription {
    name: CompactString,
    pointer_offsets: SmallVec<[u64; 2]>,
    fields: Vec<Field>,
}

/// Describes types on demand, since most of a module's types are in no signature.
struct TypeDescriber<'m, 'a> {
    module: &'m Module<'a>,
    members: Members,
    described: HashMap<TypeId, TypeDescription>,
}

impl TypeDescriber<'_, '_> {
    fn param(&mut self, declared: TypedId) -> Param {
        let module = self.module;
        self.describe_with_parts(declared.ty);
        let ty = &module[declared.ty];
        let own = &self.described[&declared.ty];
        let mut param = Param::new(kind_of(&ty.shape), ty.layout.size, own.name.as_str().into());
        match ty.shape {
            Shape::Pointer { class: Some(StorageClass::Workgroup), .. } | Shape::Pointer { pointee: None, .. } => {}
            Shape::Pointer { class, pointee: Some(pointee) } => {
                let target = &self.described[&pointee];
                if class == Some(StorageClass::Function) && module.annotations(declared.id).is_by_value {
                    param = Param::new(ParamKind::Struct, module[pointee].layout.size, target.name.as_str().into());
                    param.pointer_offsets = target.pointer_offsets.to_vec();
                }
                param.fields = target.fields.clone();
            }
            _ => param.fields = own.fields.clone(),
        }
        if self.members == Members::Listed {
            let pointee = ty.pointee().filter(|_| param.kind != ParamKind::Struct);
            param.pointee_name = pointee.map(|pointee| self.described[&pointee].name.as_str().into());
            param.scalar = scalar_type(&module[pointee.unwrap_or(declared.ty)].shape);
        }
        param.name = module.name(declared.id).map(|name| display_name(&name));
        param
    }

    /// Describes a type and all that it refers to. Types can nest to any depth, so this does not recurse.
    fn describe_with_parts(&mut self, root: TypeId) {
        let mut pending: SmallVec<[TypeId; 16]> = SmallVec::from_slice(&[root]);
        let mut new: SmallVec<[TypeId; 16]> = SmallVec::new();
        while let Some(ty) = pending.pop() {
            if self.described.contains_key(&ty) {
                continue;
            }
            self.described.insert(ty, TypeDescription::default());
            new.push(ty);
            match &self.module[ty].shape {
                Shape::Pointer { pointee, .. } => pending.extend(*pointee),
                Shape::Vector { component: part, .. } | Shape::Array { element: part, .. } => pending.push(*part),
                Shape::Struct(members) => pending.extend(members.iter().map(|member| member.ty)),
                _ => {}
            }
        }
        // Sorting puts each type after the types that it refers to.
        new.sort_unstable();
        for ty in new {
            self.described.insert(ty, self.describe(ty));
        }
    }

    /// Describes a type from the descriptions of its members.
    ///
    /// [`Module::flatten`] would visit a member once for each path to it, and so would have to refuse some types.
    /// A listing must describe them all.
    fn describe(&self, id: TypeId) -> TypeDescription {
        let ty = &self.module[id];
        let mut whole = TypeDescription { name: self.name(id), ..TypeDescription::default() };
        let kind = kind_of(&ty.shape);
        if kind == ParamKind::Pointer {
            whole.pointer_offsets.push(0);
        }
        if self.members == Members::Listed && matches!(kind, ParamKind::Int | ParamKind::Float | ParamKind::Pointer) {
            whole.fields.push(Field { offset: 0, size: ty.layout.size, kind });
        }
        // The elements of an array are all alike, so the first ones either fill both lists or add nothing.
        let max_members = match ty.shape {
            Shape::Vector { component: element, .. } | Shape::Array { element, .. } => {
                let TypeDescription { pointer_offsets, fields, .. } = &self.described[&element];
                if pointer_offsets.is_empty() && fields.is_empty() { 0 } else { MAX_POINTERS }
            }
            _ => usize::MAX,
        };
        for Member { ty, offset: start } in self.module.members(id).take(max_members) {
            let member = &self.described[&ty];
            let remaining = MAX_POINTERS - whole.pointer_offsets.len();
            whole.pointer_offsets.extend(member.pointer_offsets.iter().take(remaining).map(|offset| start + offset));
            Field::append(&mut whole.fields, &member.fields, start);
        }
        if matches!(ty.shape, Shape::Vector { .. }) {
            whole.pointer_offsets.clear();
        }
        if !whole.fields.is_empty() && self.is_untyped_storage(ty) {
            whole.fields.clear();
        }
        whole
    }

    /// Whether a type is a union or an array of bytes, either of which may hold anything.
    fn is_untyped_storage(&self, ty: &Type) -> bool {
        let is_bytes = matches!(ty.shape, Shape::Vector { component: element, .. } | Shape::Array { element, .. }
            if self.module[element].layout.size <= 1);
        is_bytes || self.module.name(ty.id).is_some_and(|name| name.starts_with("union."))
    }

    fn name(&self, id: TypeId) -> CompactString {
        let name_of = |part: TypeId| self.described[&part].name.as_str();
        let name = match self.module[id].shape {
            Shape::Void => "void".into(),
            Shape::Bool => "bool".into(),
            Shape::Opaque(_) => "opaque".into(),
            Shape::Int { bits } => format_compact!("i{bits}"),
            Shape::Float { bits: 16, is_ieee: false } => "bf16".into(),
            Shape::Float { bits, .. } => format_compact!("f{bits}"),
            Shape::Pointer { class, pointee } => {
                let space = if class == Some(StorageClass::Workgroup) { "local " } else { "" };
                format_compact!("{space}{}*", pointee.map_or("void", name_of))
            }
            Shape::Vector { component, length } => format_compact!("{}x{length}", name_of(component)),
            Shape::Array { element, length } => format_compact!("{}[{}]", name_of(element), length.unwrap_or(0)),
            Shape::Struct(ref members) => match Vec::from_iter(members.iter().map(|member| name_of(member.ty)))[..] {
                // A class that only wraps another adds braces and no information.
                [only] if only.starts_with('{') && only.ends_with('}') => only.into(),
                ref names => format_compact!("{{{}}}", names.join(", ")),
            },
        };
        if name.len() > MAX_NAME_LENGTH { format_compact!("bytes[{}]", self.module[id].layout.size) } else { name }
    }
}

fn scalar_type(shape: &Shape) -> Option<ScalarType> {
    match *shape {
        Shape::Bool => Some(ScalarType::Bool),
        Shape::Int { bits } => Some(ScalarType::Int { bits: bits.into() }),
        Shape::Float { bits: 16, is_ieee: false } => Some(ScalarType::BFloat16),
        Shape::Float { bits, .. } => Some(ScalarType::Float { bits: bits.into() }),
        _ => None,
    }
}

fn kind_of(shape: &Shape) -> ParamKind {
    match shape {
        Shape::Bool | Shape::Int { .. } | Shape::Float { is_ieee: false, .. } => ParamKind::Int,
        Shape::Float { .. } => ParamKind::Float,
        Shape::Pointer { class: Some(StorageClass::Workgroup), .. } => ParamKind::Local,
        Shape::Pointer { .. } => ParamKind::Pointer,
        Shape::Vector { .. } | Shape::Array { .. } | Shape::Struct(_) => ParamKind::Struct,
        Shape::Void | Shape::Opaque(_) => ParamKind::Opaque,
    }
}

//! A kernel's parameters, in terms that every payload format can give.

use serde::{Deserialize, Serialize};
use std::fmt;

/// Signatures by mangled kernel name.
pub type Signatures = foldhash::HashMap<String, Signature>;

/// What a kernel takes, after the compiler has removed the parameters that it does not use.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signature {
    pub params: Vec<Param>,
    /// The work-group size that the code itself demands, x first.
    pub group_size: Option<[u64; 3]>,
    /// What debug information calls the parameters in the source, removed ones included.
    pub source_names: Vec<String>,
}

impl Signature {
    /// Gives the parameters without a name that of the source. `removed` are the positions there, in order,
    /// of those that are gone.
    pub fn name_params(&mut self, removed: &[usize]) {
        // With more names than parameters, some were removed without a record of which.
        if self.source_names.len() > self.params.len() + removed.len() {
            self.source_names.clear();
        }
        let kept =
            self.source_names.iter().enumerate().filter(|(position, _)| removed.binary_search(position).is_err());
        for (param, (_, name)) in self.params.iter_mut().zip(kept) {
            if param.name.is_none() && !name.is_empty() {
                param.name = Some(name.clone());
            }
        }
    }
}

/// How a parameter is passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParamKind {
    /// A pointer to global or constant memory.
    Pointer,
    /// A pointer to local memory.
    Local,
    Int,
    Float,
    /// Bytes passed by value: a struct, or anything in a format that records only sizes.
    Struct,
    /// An image, a sampler or another handle.
    Opaque,
}

/// One parameter of a kernel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub kind: ParamKind,
    /// In bytes.
    pub size: u64,
    /// Its type, as precisely as the format allows: `f32*`, `i32`, `{i8, f64, i8*}`, `bytes[24]`.
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where a struct is known to hold pointers to global memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointer_offsets: Vec<u64>,
    /// The scalars of a struct, or of what a pointer points to, as far as they are known.
    #[serde(skip)]
    pub fields: Vec<Field>,
}

/// One scalar or pointer within a larger type. Unions and arrays of bytes may hold anything, and so have none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub offset: u64,
    pub size: u64,
    pub kind: ParamKind,
}

impl Field {
    /// No more than this many of a type are kept.
    const LIMIT: usize = 256;

    /// Adds the fields of a member that starts at `start`.
    pub fn append(whole: &mut Vec<Field>, member: &[Field], start: u64) {
        let room = Field::LIMIT - whole.len();
        for field in member.iter().take(room) {
            whole.push(Field { offset: start.saturating_add(field.offset), ..*field });
        }
    }

    /// The fields of an array or vector.
    pub fn repeat(element: &[Field], element_size: u64, length: u64) -> Vec<Field> {
        let mut whole = Vec::new();
        let is_of_bytes = element_size <= 1;
        if is_of_bytes || element.is_empty() {
            return whole;
        }
        for index in 0..length.min(Field::LIMIT as u64) {
            Field::append(&mut whole, element, index.saturating_mul(element_size));
        }
        whole
    }
}

impl Param {
    /// A parameter with no name, of whose insides nothing is known.
    pub fn new(kind: ParamKind, size: u64, type_name: String) -> Self {
        Param { kind, size, type_name, name: None, pointer_offsets: Vec::new(), fields: Vec::new() }
    }

    /// A parameter of which only the kind and size are known.
    pub fn untyped(kind: ParamKind, size: u64) -> Self {
        let bits = size.saturating_mul(8);
        let type_name = match kind {
            ParamKind::Pointer => "void*".to_owned(),
            ParamKind::Local => "local void*".to_owned(),
            ParamKind::Int => format!("i{bits}"),
            ParamKind::Float => format!("f{bits}"),
            ParamKind::Struct => format!("bytes[{size}]"),
            ParamKind::Opaque => "opaque".to_owned(),
        };
        Param::new(kind, size, type_name)
    }
}

impl From<Vec<Param>> for Signature {
    fn from(params: Vec<Param>) -> Self {
        Signature { params, ..Signature::default() }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.type_name)?;
        if let Some(name) = &self.name {
            write!(f, " {name}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<String> = self.params.iter().map(Param::to_string).collect();
        write!(f, "({})", params.join(", "))
    }
}

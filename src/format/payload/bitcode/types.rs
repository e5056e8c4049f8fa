//! The types and parameter attributes of a bitcode module, as far as signatures need them.

use super::stream::Record;
use crate::base::limits;
use crate::model::signature::{Field, Param, ParamKind};
use std::collections::HashMap;

#[derive(Default)]
pub struct Types {
    types: Vec<Type>,
    /// Attribute groups that pass a parameter by value: the parameter's number from 1, and its type.
    by_value: HashMap<u64, (u64, u64)>,
    attribute_lists: Vec<Vec<u64>>,
    is_next_a_union: bool,
}

struct Type {
    kind: ParamKind,
    size: u64,
    align: u64,
    fields: Vec<Field>,
    /// Of a function type.
    params: Vec<u64>,
    is_or_returns_void: bool,
}

const LOCAL_ADDRESS_SPACE: u64 = 3;
const ATTRIBUTE_BY_VALUE: u64 = 3;
const ATTRIBUTE_BY_REFERENCE: u64 = 69;

impl Types {
    fn layout(&self, id: u64) -> (u64, u64) {
        self.types.get(id as usize).map_or((0, 1), |ty| (ty.size, ty.align))
    }

    fn fields(&self, id: u64) -> &[Field] {
        self.types.get(id as usize).map_or(&[], |ty| &ty.fields)
    }

    pub fn add_type(&mut self, record: Record) {
        let field = |index: usize| record.fields.get(index).copied().unwrap_or(0);
        let scalar = |kind, size| (kind, size, size);
        let pointer =
            |space| scalar(if space == LOCAL_ADDRESS_SPACE { ParamKind::Local } else { ParamKind::Pointer }, 8);
        let mut fields = Vec::new();
        let (kind, size, align) = match record.code {
            // The count of types.
            1 => return,
            // The name of the next struct.
            19 => {
                self.is_next_a_union = record.fields.starts_with(&b"union.".map(u64::from));
                return;
            }
            3 => scalar(ParamKind::Float, 4),
            4 => scalar(ParamKind::Float, 8),
            10 | 23 => scalar(ParamKind::Float, 2),
            7 => scalar(ParamKind::Int, field(0).div_ceil(8).clamp(1, 1 << 20).next_power_of_two()),
            8 => pointer(field(1)),
            25 => pointer(field(0)),
            11 => {
                let (size, align) = self.layout(field(1));
                fields = Field::repeat(self.fields(field(1)), size, field(0));
                (ParamKind::Struct, size.saturating_mul(field(0)), align)
            }
            12 => {
                let size = self.layout(field(1)).0.saturating_mul(field(0));
                scalar(ParamKind::Struct, size.clamp(1, 1 << 20).next_power_of_two())
            }
            18 | 20 => {
                let is_packed = field(0) != 0;
                let (mut size, mut align) = (0u64, 1);
                for &member in record.fields.iter().skip(1) {
                    let (member_size, natural) = self.layout(member);
                    let member_align = if is_packed { 1 } else { natural };
                    let start = size.next_multiple_of(member_align);
                    Field::append(&mut fields, self.fields(member), start);
                    size = start.saturating_add(member_size).min(u32::MAX.into());
                    align = align.max(member_align);
                }
                (ParamKind::Struct, size.next_multiple_of(align), align)
            }
            _ => scalar(ParamKind::Opaque, 8),
        };
        if matches!(kind, ParamKind::Int | ParamKind::Float | ParamKind::Pointer) {
            fields.push(Field { offset: 0, size, kind });
        }
        if std::mem::take(&mut self.is_next_a_union) {
            fields.clear();
        }
        let is_function = record.code == 21;
        let params = record.fields.iter().skip(2).take(if is_function { limits::PARAMS } else { 0 }).copied().collect();
        let is_or_returns_void = record.code == 2 || is_function && self.returns_void(field(1));
        self.types.push(Type { kind, size, align, fields, params, is_or_returns_void });
    }

    pub fn returns_void(&self, function_type: u64) -> bool {
        self.types.get(function_type as usize).is_some_and(|function| function.is_or_returns_void)
    }

    pub fn add_attribute_list(&mut self, mut record: Record) {
        record.fields.truncate(limits::PARAMS);
        self.attribute_lists.push(record.fields);
    }

    pub fn add_attribute_group(&mut self, record: Record) {
        let [group, param, ref attributes @ ..] = record.fields[..] else { return };
        let mut rest = attributes;
        let after_string = |fields: &[u64]| fields.iter().position(|&c| c == 0).map_or(fields.len(), |end| end + 1);
        loop {
            rest = match rest {
                [6, ATTRIBUTE_BY_VALUE | ATTRIBUTE_BY_REFERENCE, ty, ..] => {
                    self.by_value.insert(group, (param, *ty));
                    return;
                }
                [0 | 5, _, rest @ ..] | [1 | 6, _, _, rest @ ..] => rest,
                [3, rest @ ..] => &rest[after_string(rest)..],
                [4, rest @ ..] => {
                    let value = &rest[after_string(rest)..];
                    &value[after_string(value)..]
                }
                // Type attributes sort before the kinds that are not understood here.
                _ => return,
            };
        }
    }

    /// The parameters of a function with this type and this attribute list, which counts from 1.
    pub fn params(&self, function_type: u64, attributes: u64) -> Vec<Param> {
        let groups = attributes.checked_sub(1).and_then(|list| self.attribute_lists.get(list as usize));
        let by_value: HashMap<u64, u64> =
            groups.into_iter().flatten().filter_map(|group| self.by_value.get(group).copied()).collect();
        let params = self.types.get(function_type as usize).map_or(&[][..], |function| &function.params);
        let param = |(number, &id): (u64, &u64)| match (by_value.get(&number), self.types.get(id as usize)) {
            (Some(&pointee), _) => Param {
                fields: self.fields(pointee).to_vec(),
                ..Param::untyped(ParamKind::Struct, self.layout(pointee).0)
            },
            (None, Some(ty)) => Param::untyped(ty.kind, ty.size),
            (None, None) => Param::untyped(ParamKind::Opaque, 0),
        };
        (1..).zip(params).map(param).collect()
    }
}

//! Parameter attributes, as far as they say that a pointer stands for a struct passed by value.
//!
//! A function names a list, a list names groups, and a group has the attributes of one parameter.

use super::codes::{attribute, attribute_form as form};
use super::stream::{Block, BlockInfo};
use imgtool_base::error::Result;
use imgtool_base::limits;
use std::collections::HashMap;

/// The attributes of a module.
#[derive(Default)]
pub(super) struct Attributes {
    /// The ids of each list's groups.
    lists: Vec<Vec<u64>>,
    /// The groups that pass their parameter by value, by id.
    groups: HashMap<u64, ByValue>,
}

/// A parameter that is passed by value.
struct ByValue {
    /// Its number, from 1.
    param: u64,
    pointee: u64,
}

impl Attributes {
    pub(crate) fn read_lists(&mut self, mut block: Block, info: &mut BlockInfo) -> Result<()> {
        while let Some(mut record) = block.next_record(info)? {
            record.fields.truncate(limits::PARAMS);
            self.lists.push(record.fields);
        }
        Ok(())
    }

    pub(crate) fn read_groups(&mut self, mut block: Block, info: &mut BlockInfo) -> Result<()> {
        while let Some(record) = block.next_record(info)? {
            if let [id, param, ref attributes @ ..] = record.fields[..]
                && let Some(pointee) = by_value_type(attributes)
            {
                self.groups.insert(id, ByValue { param, pointee });
            }
        }
        Ok(())
    }

    /// The type of each parameter that a list passes by value. Lists and parameters count from 1, and list 0 is empty.
    pub(super) fn by_value(&self, list: u64) -> HashMap<u64, u64> {
        let Some(ids) = list.checked_sub(1).and_then(|index| self.lists.get(index as usize)) else {
            return HashMap::new();
        };
        let groups = ids.iter().filter_map(|id| self.groups.get(id));
        groups.map(|group| (group.param, group.pointee)).collect()
    }
}

/// The type in a `byval` or `byref` among the attributes of a group.
fn by_value_type(mut attributes: &[u64]) -> Option<u64> {
    loop {
        attributes = match attributes {
            [form::TYPE, attribute::BY_VALUE | attribute::BY_REFERENCE, pointee, ..] => return Some(*pointee),
            [form::FLAG | form::ABSENT_TYPE, _key, rest @ ..] => rest,
            [form::INTEGER | form::TYPE, _key, _value, rest @ ..] => rest,
            [form::STRING, rest @ ..] => after_string(rest),
            [form::STRING_WITH_VALUE, rest @ ..] => after_string(after_string(rest)),
            // Type attributes sort before the forms that are not understood here.
            _ => return None,
        };
    }
}

fn after_string(fields: &[u64]) -> &[u64] {
    match fields.iter().position(|&c| c == 0) {
        Some(end) => &fields[end + 1..],
        None => &[],
    }
}

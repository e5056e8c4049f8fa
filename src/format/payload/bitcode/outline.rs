//! A hash of each kernel's own instructions that does not depend on the rest of its module.
//!
//! It covers operations, constants and the flow of values. It leaves out types and the bodies of
//! callees, so equal outlines do not prove equal code.

use super::stream::{Block, BlockInfo, Entry, Record};
use super::{CONSTANTS_BLOCK, Module};
use crate::base::error::Result;
use crate::base::view::View;
use crate::format::payload::fingerprint::Hash;
use std::collections::HashMap;
use std::ops::Range;

const SET_TYPE: u64 = 1;
const INTEGER: u64 = 4;
const FLOAT: u64 = 6;
const CALL: u64 = 34;
const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
/// Records that are no instructions: the count of blocks, debug locations and operand bundles.
const ANNOTATIONS: [u64; 9] = [1, 33, 35, 55, 61, 62, 63, 64, 65];
/// Instructions without a result: return, branch, switch, unreachable, fence and the stores.
const VOID: [u64; 7] = [10, 11, 12, 15, 36, 44, 45];

/// Appends a hash for each value of a constants block.
pub fn read_constants(block: Block, info: &mut BlockInfo, values: &mut Vec<u64>) -> Result<()> {
    block.for_each_record(info, |record| {
        let mut hash = Hash(record.code);
        hash.add(record.fields.first().copied().filter(|_| matches!(record.code, INTEGER | FLOAT)).unwrap_or(0));
        values.extend((record.code != SET_TYPE).then_some(hash.0));
    })
}

/// The fields that are values, counted back from the instruction, and the one that picks its operation.
fn operands(record: &Record) -> (Range<usize>, Option<usize>) {
    match record.code {
        2 | 28 => (0..2, Some(2)),            // binary operation, comparison
        3 => (0..1, Some(2)),                 // cast
        6 | 27 | 44 | 45 => (0..2, None),     // extract element, insert value, store
        7 | 8 | 29 => (0..3, None),           // insert element, shuffle, select
        10 | 20 | 58 => (0..1, None),         // return, load, freeze
        11 => (2..3, Some(0)),                // branch
        26 | 56 => (0..1, Some(1)),           // extract value, negation
        43 => (2..record.fields.len(), None), // element pointer
        59 => (0..2, Some(2)),                // atomic update
        CALL => (function_type_at(record) + 1..record.fields.len(), None),
        _ => (0..0, None),
    }
}

fn function_type_at(call: &Record) -> usize {
    2 + usize::from(call.fields.get(1).is_some_and(|flags| flags & HAS_FAST_MATH_FLAGS != 0))
}

pub fn outlines(payload: View) -> Result<HashMap<String, Hash>> {
    let mut module = Module::parse(payload, true)?;
    let names = module.names()?;
    let mut bodies: Vec<_> = module.bodies.drain(..).map(Some).collect();
    let (mut values, mut outlines) = (std::mem::take(&mut module.values), HashMap::new());
    let globals = values.len();
    for (name, kernel) in names.into_iter().zip(&module.kernels) {
        let Some(mut body) = bodies.get_mut(kernel.definition).and_then(Option::take) else { continue };
        values.truncate(globals);
        values.extend(0..module.types.params(kernel.function_type, 0).len() as u64);
        let mut hash = Hash::default();
        while let Some(entry) = body.next(&mut module.info)? {
            match entry {
                Entry::Block(block) if block.id == CONSTANTS_BLOCK => {
                    read_constants(block, &mut module.info, &mut values)?
                }
                Entry::Record(record) if !ANNOTATIONS.contains(&record.code) => {
                    let (range, operation) = operands(&record);
                    let field = |at: usize| record.fields.get(at).copied();
                    hash.add(record.code);
                    // A forward reference is followed by a type, which shifts every later field.
                    let known: Vec<u64> = range
                        .clone()
                        .map_while(|at| values.get(values.len().checked_sub(field(at)? as usize)?).copied())
                        .collect();
                    known.iter().for_each(|value| hash.add(*value));
                    hash.add(operation.and_then(field).filter(|_| known.len() == range.len()).unwrap_or(0));
                    let is_void_call =
                        record.code == CALL && module.types.returns_void(field(function_type_at(&record)).unwrap_or(0));
                    values.extend((!VOID.contains(&record.code) && !is_void_call).then_some(hash.0));
                }
                _ => {}
            }
        }
        outlines.insert(name, hash);
    }
    Ok(outlines)
}

//! What a kernel reaches through the functions that it calls.

use super::grammar::{self, Operand};
use super::instructions;
use crate::base::error::Result;
use crate::base::view::View;
use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Decoration, Op};

/// The kernels that read a specialization constant.
pub fn constant_readers(module: View) -> Result<HashSet<String>> {
    let (mut kernels, mut pending) = (Vec::new(), Vec::new());
    // For each id, the functions and composite constants that mention it.
    let mut users: HashMap<u32, Vec<u32>> = HashMap::default();
    let mut function = 0;
    for instruction in instructions(module)? {
        let instruction = instruction?;
        let user = match instruction.op() {
            Some(Op::EntryPoint) => {
                kernels.push((instruction.word(1), instruction.string(2)));
                continue;
            }
            Some(Op::Decorate) if instruction.word(1) == Decoration::SpecId as u32 => {
                pending.push(instruction.word(0));
                continue;
            }
            Some(Op::Function) => {
                function = instruction.word(1);
                continue;
            }
            Some(Op::SpecConstantComposite | Op::SpecConstantOp) => instruction.word(1),
            _ if function != 0 => function,
            _ => continue,
        };
        grammar::operands(
            instruction,
            |_| false,
            |operand| {
                if let Operand::Id(id) = operand {
                    users.entry(id).or_default().push(user);
                }
            },
        );
    }
    let mut readers = HashSet::default();
    while let Some(id) = pending.pop() {
        readers.insert(id);
        pending.extend(users.remove(&id).into_iter().flatten());
    }
    Ok(kernels.into_iter().filter(|(id, _)| readers.contains(id)).map(|(_, name)| name.into_owned()).collect())
}

//! Whether code can wait for a value that something else writes.

use super::codes::function;
use super::module::{Detail, Module};
use imgtool_base::error::Result;
use imgtool_base::view::View;
use memchr::memmem;

const ATOMIC_LOAD: u64 = 41;
const COMPARE_EXCHANGE: u64 = 46;
/// Parts of the names of the built-in functions that do the same.
const BUILT_INS: [&str; 5] = ["atomic_load", "AtomicLoad", "cmpxchg", "compare_exchange", "AtomicCompareExchange"];

/// Whether any function has a volatile load, an atomic load or a compare-and-swap.
pub fn may_poll(payload: View) -> Result<bool> {
    let mut module = Module::parse(payload, Detail::Types)?;
    if BUILT_INS.iter().any(|name| memmem::find(module.strings.bytes, name.as_bytes()).is_some()) {
        return Ok(true);
    }
    for mut body in module.bodies {
        while let Some(instruction) = body.next_record(&mut module.info)? {
            let is_volatile_load = instruction.code == function::LOAD && instruction.fields.last() == Some(&1);
            if is_volatile_load || matches!(instruction.code, ATOMIC_LOAD | COMPARE_EXCHANGE) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

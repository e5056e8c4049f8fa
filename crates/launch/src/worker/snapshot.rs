//! A copy of the inputs of a launch as they lay on the device, from which it can be repeated.

use super::execute::Ready;
use imgtool_device::driver::{Attempt, ProgramId, Session, zeros};
use std::hash::{DefaultHasher, Hasher};

/// All that a kernel can change.
pub(crate) struct Snapshot {
    program: ProgramId,
    /// The address and contents of the plan's buffers, then of the device globals that have an allocation.
    allocations: Vec<(u64, Vec<u8>)>,
    /// The other device globals, each with its symbol.
    variables: Vec<(String, Vec<u8>)>,
}

impl Snapshot {
    pub(crate) fn take(session: &mut dyn Session, ready: &Ready) -> Attempt<Snapshot> {
        let mut snapshot = Snapshot { program: ready.program, allocations: Vec::new(), variables: Vec::new() };
        for (&address, (_, data)) in ready.buffer_addresses.iter().zip(&ready.plan.buffers) {
            snapshot.allocations.push((address, read(session, address, data.len())?));
        }
        for (global, &allocation) in ready.plan.globals.iter().zip(&ready.global_addresses) {
            if let Some(address) = allocation {
                snapshot.allocations.push((address, read(session, address, global.size)?));
                continue;
            }
            let mut value = zeros(global.size)?;
            // The driver may have dropped one that no kernel uses.
            if session.read_global(ready.program, &global.symbol, 0, &mut value).is_ok() {
                snapshot.variables.push((global.symbol.clone(), value));
            }
        }
        Ok(snapshot)
    }

    pub(crate) fn restore(&self, session: &mut dyn Session) -> Attempt {
        for (address, data) in &self.allocations {
            session.write(*address, data)?;
        }
        for (symbol, value) in &self.variables {
            session.write_global(self.program, symbol, value)?;
        }
        Ok(())
    }

    /// A hash of what each allocation holds now.
    pub(crate) fn hash_buffers(&self, session: &mut dyn Session) -> Attempt<Vec<u64>> {
        let mut hashes = Vec::new();
        for (address, data) in &self.allocations {
            let mut hasher = DefaultHasher::new();
            hasher.write(&read(session, *address, data.len())?);
            hashes.push(hasher.finish());
        }
        Ok(hashes)
    }
}

fn read(session: &mut dyn Session, address: u64, size: usize) -> Attempt<Vec<u8>> {
    let mut data = zeros(size)?;
    session.read(address, &mut data)?;
    Ok(data)
}

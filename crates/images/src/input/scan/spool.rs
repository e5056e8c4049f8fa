//! Where unpacked members are kept: in memory while there is room, and else in temporary files.

use super::load;
use bytes::Bytes;
use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::limits::MIB;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The most that the members in memory may add up to.
const IN_MEMORY: u64 = 160 * MIB;

pub(crate) const CANNOT_UNPACK: &str = "cannot unpack the member";

/// Counts the bytes of members that are in memory.
#[derive(Default, Clone)]
pub(super) struct Spool(Arc<AtomicU64>);

impl Spool {
    /// All of a member, which must have the size that it declares.
    pub(super) fn unpack(&self, mut member: impl Read, size: u64) -> Result<Bytes> {
        let Some(mut held) = self.try_hold(size) else {
            let data = load::spill(member, size, ErrorKind::Damaged).map_err(|error| error.within(CANNOT_UNPACK))?;
            if (data.len() as u64) < size {
                bail!(Damaged, "the member is cut short of the {size} bytes it declares");
            }
            return Ok(data);
        };
        member.read_exact(&mut held.data).context(ErrorKind::Damaged, CANNOT_UNPACK)?;
        // Only a read at the very end makes the zip reader check the CRC.
        let excess = member.read(&mut [0]).context(ErrorKind::Damaged, CANNOT_UNPACK)?;
        if excess > 0 {
            bail!(Damaged, "the member is longer than the {size} bytes it declares");
        }
        Ok(Bytes::from_owner(held))
    }

    fn try_hold(&self, size: u64) -> Option<SpooledMember> {
        let add = |held: u64| held.checked_add(size).filter(|&total| total <= IN_MEMORY);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        Some(SpooledMember { data: vec![0; size as usize], spool: self.clone() })
    }
}

/// A member in memory. Dropping it returns its bytes to the spool, which happens at once if it has no images.
struct SpooledMember {
    data: Vec<u8>,
    spool: Spool,
}

impl AsRef<[u8]> for SpooledMember {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for SpooledMember {
    fn drop(&mut self) {
        self.spool.0.fetch_sub(self.data.len() as u64, Ordering::Relaxed);
    }
}

//! Caps that keep the cost of any input linear in its size. docs/formats.md lists them for users.

use crate::bail;
use crate::base::error::Result;
use std::sync::atomic::{AtomicU64, Ordering};

pub const MIB: u64 = 1 << 20;

/// One decompressed image or part. The largest seen is 64.5 MB.
pub const IMAGE: u64 = 1024 * MIB;
/// One name or option string.
pub const STRING: usize = 1 << 20;
/// One demangled name. Substitutions can make it exponentially longer than the mangled one.
pub const DEMANGLED: usize = 1 << 18;
/// Archives within archives, and payloads within payloads.
pub const NESTING: usize = 8;
/// Types within types.
pub const TYPE_DEPTH: usize = 64;
/// The parameters of one kernel.
pub const PARAMS: usize = 4096;

/// An allowance of bytes, shared by the threads that read one input.
pub struct Budget {
    limit: u64,
    spent: AtomicU64,
    excess: &'static str,
}

impl Budget {
    /// For what the tables of `size` bytes point at. Tables that share their targets exceed it.
    pub fn references(size: u64) -> Self {
        Budget::new(size.saturating_mul(16).saturating_add(MIB), "its tables point at the same bytes over and over")
    }

    /// For what `size` bytes decompress to. `floor` leaves room for a small input full of zeros.
    pub fn expansion(size: u64, floor: u64) -> Self {
        Budget::new(size.saturating_mul(256).saturating_add(floor), "it decompresses to too much for its size")
    }

    fn new(limit: u64, excess: &'static str) -> Self {
        Budget { limit, spent: AtomicU64::new(0), excess }
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        // Clamped, so that no run of huge declared sizes can wrap the sum.
        let bytes = bytes.min(self.limit + 1);
        if self.is_spent() || self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes > self.limit {
            bail!(Limit, "{} (the limit is {} bytes)", self.excess, self.limit);
        }
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > self.limit
    }
}

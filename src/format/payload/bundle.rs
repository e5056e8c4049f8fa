//! Clang's binary offload bundle: a table of entries named `<offload>-<triple>[-<arch>]`.

use super::Part;
use crate::base::error::Result;
use crate::base::view::{View, text};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The name of a bundle entry, or of the section that stands for one in a fat object.
pub struct Id {
    pub offload: String,
    pub triple: String,
    pub arch: Option<String>,
}

impl Id {
    pub fn parse(id: &str) -> Id {
        let (offload, rest) = id.split_once('-').unwrap_or((id, ""));
        // The triple has three fields or four, so the architecture is known by its spelling.
        let arch_at = ["-gfx", "-sm_", "-intel_"].iter().find_map(|start| rest.find(start));
        let (triple, arch) = rest.split_at(arch_at.unwrap_or(rest.len()));
        Id {
            offload: offload.to_owned(),
            triple: triple.trim_end_matches('-').to_owned(),
            arch: arch.strip_prefix('-').map(str::to_owned),
        }
    }

    pub fn is_host(&self) -> bool {
        self.offload == "host"
    }
}

pub struct Bundle<'a> {
    pub entries: Vec<(Id, View<'a>)>,
    /// Where the last entry ends.
    pub len: u64,
}

impl<'a> Bundle<'a> {
    pub fn parse(data: View<'a>) -> Result<Self> {
        let count = data.u64(24)?;
        data.table(32, count, 24, "the bundle's table")?;
        let (mut at, mut len) = (32, 0);
        let mut entries = Vec::new();
        for _ in 0..count {
            let (offset, size) = (data.u64(at)?, data.u64(at + 8)?);
            let id = data.slice(at + 24, data.u64(at + 16)?, "a bundle entry's name")?;
            entries.push((Id::parse(&text(id.bytes)), data.slice(offset, size, "a bundle entry")?));
            at += 24 + id.len();
            len = len.max(offset + size);
        }
        Ok(Bundle { entries, len: len.max(at) })
    }

    pub fn device_entries(self) -> impl Iterator<Item = (Id, View<'a>)> {
        self.entries.into_iter().filter(|(id, data)| !id.is_host() && !data.is_empty())
    }
}

pub fn parts(payload: View) -> Result<Vec<Part>> {
    Ok(Bundle::parse(payload)?.device_entries().map(|(id, data)| Part::plain(id.arch, data)).collect())
}

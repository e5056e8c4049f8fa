//! A file that is a clang offload bundle, plain or compressed, as `-flto` and HIP make.

use super::{Container, Found, bare, sections};
use crate::base::compression::{CCOB_MAGIC, Packed};
use crate::base::error::Result;
use crate::base::view::View;
use crate::format::payload::bundle::{self, Bundle};
use crate::model::file::File;
use bytes::Bytes;

pub const CONTAINER: Container = Container { name: "bundle", magics: &[bundle::MAGIC, CCOB_MAGIC], read };

/// An entry counts for this fraction of its size, since the budget is that of the compressed file.
const COMPRESSION_ALLOWANCE: u64 = 64;

/// A bundle is an object of several images, unless it is itself one image for AMD GPUs.
fn read(data: View, file: &mut File, found: &mut Found) -> Result<()> {
    let plain = match Packed::sniff(data)? {
        Some(packed) => {
            found.expansion.spend(packed.size)?;
            Bytes::from(packed.unpack()?)
        }
        None => found.data.clone(),
    };
    let entries: Vec<_> = Bundle::parse(View::new(&plain))?.device_entries().collect();
    if !entries.is_empty() && entries.iter().all(|entry| entry.id.is_hip()) {
        bare::read(file, found);
        return Ok(());
    }
    found.data = plain.clone();
    for entry in entries {
        found.references.spend(entry.data.len() / COMPRESSION_ALLOWANCE)?;
        sections::add_unlinked(&entry.id, entry.data, found);
    }
    Ok(())
}

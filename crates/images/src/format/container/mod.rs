//! Containers: from the bytes of one file to its images.
//!
//! Each container that is a whole file has a module here and a variant of [`FileKind`]. Containers inside a section of
//! a host file are read in `sections`.

pub mod absence;
mod bare;
mod bundle;
mod collector;
mod descriptors;
mod labels;
pub mod offload_binary;
mod sections;
pub mod slots;
mod sniff;
pub mod syclbin;
pub(crate) mod unregistered;

pub use sections::wrapper;
pub use sniff::FileKind;

use crate::format::host::{self, Host};
use crate::model::{File, Image, Origin};
use bytes::Bytes;
use collector::{Collector, Inspector};
use imgtool_base::limits::Budget;
use imgtool_base::{Error, Result, View, limits, skip_padding};
use offload_binary::BinaryBytes;

/// Any file may decompress to this many bytes, however small it is.
const EXPANSION_FLOOR: u64 = 256 * limits::MIB;

/// How much of each payload is read with its file.
#[derive(Clone, Copy)]
pub enum ScanDepth {
    /// Of CUDA's fat binaries only the headers, which is many times faster.
    Headers,
    Kernels,
    /// Also the resources in cubins, for a caller that would otherwise decompress them again.
    Resources,
}

/// Reads as much of a file as possible. Also returns the errors that belong to no image.
pub fn read(kind: FileKind, path: String, data: Bytes, depth: ScanDepth) -> (File, Vec<Error>) {
    let inspector: Inspector = match depth {
        ScanDepth::Headers => Image::inspect_headers,
        ScanDepth::Kernels => Image::inspect,
        ScanDepth::Resources => Image::inspect_with_resources,
    };
    let view = View::new(&data);
    let size = view.len();
    let references = Budget::references(size);
    let expansion = Budget::expansion(size, EXPANSION_FLOOR);
    let mut collector = Collector::new(data.clone(), &references, &expansion, inspector);
    let mut file = File { path, container: kind.name(), size, data: data.clone(), ..File::default() };

    let outcome = match kind {
        FileKind::Host(kind) => read_host(kind, view, &mut file, &mut collector),
        FileKind::Bundle => bundle::read(view, &mut file, &mut collector),
        FileKind::OffloadBinary => read_offload_binaries(view, &mut file, &mut collector),
        FileKind::Syclbin => syclbin::read(view, None, &mut file, &mut collector),
        FileKind::Image => {
            bare::read(&mut file, &mut collector);
            Ok(())
        }
        FileKind::Archive | FileKind::Zip | FileKind::Foreign(_) => Ok(()),
    };
    collector.inspect_payloads();
    collector.errors.extend(outcome.err());
    file.images = collector.images;
    (file, collector.errors)
}

fn read_host(kind: host::HostKind, data: View, file: &mut File, collector: &mut Collector) -> Result<()> {
    let mut host = Host::parse(kind, data)?;
    collector.errors.append(&mut host.damage);
    file.needs = std::mem::take(&mut host.needs);
    descriptors::read(&host, collector);
    sections::read(&host, collector);
    // The slots have decompressed sizes, which are known only after the payloads are read.
    collector.inspect_payloads();
    slots::cross_check(&host, collector);
    Ok(())
}

/// Reads a file that starts with an offload binary. That may be the envelope of a SYCLBIN.
fn read_offload_binaries(data: View, file: &mut File, collector: &mut Collector) -> Result<()> {
    let first = BinaryBytes::at(data, collector)?;
    let binary = first.parse(collector)?;
    if binary.is_syclbin_envelope() {
        file.container = FileKind::Syclbin.name();
        collector.data = first.bytes.clone();
        return syclbin::read(first.view(), Some(&binary), file, collector);
    }
    first.add_images(&binary, Origin::Unlinked, collector);
    offload_binary::read(skip_padding(data.rest(first.stored_size)), Origin::Unlinked, collector)
}

//! Containers: from the bytes of one file to its images.
//!
//! A container that is a file of its own, and starts with a magic number, is one module here and
//! one line of `CONTAINERS`. One that lies in a section of a host file is an arm in `sections`.

pub mod absence;
mod bare;
mod bundle;
mod descriptors;
mod found;
mod labels;
mod offload_binary;
mod sections;
mod slots;
mod sniff;
mod syclbin;
pub(crate) mod unregistered;

pub use sniff::FileKind;

use crate::format::host::{self, Host};
use crate::model::file::File;
use bytes::Bytes;
use found::Found;
use imgtool_base::error::{Error, Result};
use imgtool_base::limits::{self, Budget};
use imgtool_base::view::View;

/// The containers that are files of their own.
const CONTAINERS: &[Container] = &[bundle::CONTAINER, offload_binary::CONTAINER, syclbin::CONTAINER];

/// What even the smallest file may decompress to.
const EXPANSION_FLOOR: u64 = 256 * limits::MIB;

/// A file format that holds images, and is known by its first bytes.
#[derive(Debug)]
pub struct Container {
    /// The value of [`File::container`] for such a file.
    name: &'static str,
    /// A file starts with one of these.
    magics: &'static [&'static [u8]],
    /// Adds the images of `data` to `found`. Those that were added before an error are kept.
    read: fn(data: View, file: &mut File, found: &mut Found) -> Result<()>,
}

impl PartialEq for Container {
    fn eq(&self, other: &Container) -> bool {
        self.name == other.name
    }
}

impl Eq for Container {}

/// Reads one file. Whatever is readable comes back, beside the damage that belongs to no image.
pub fn read(kind: FileKind, path: String, data: Bytes) -> (File, Vec<Error>) {
    let view = View::new(&data);
    let size = view.len();
    let references = Budget::references(size);
    let expansion = Budget::expansion(size, EXPANSION_FLOOR);
    let mut found = Found::new(data.clone(), &references, &expansion);
    let mut file = File { path, container: kind.name(), size, data: data.clone(), ..File::default() };

    let outcome = match kind {
        FileKind::Host(kind) => read_host(kind, view, &mut file, &mut found),
        FileKind::Container(container) => (container.read)(view, &mut file, &mut found),
        FileKind::Image => {
            bare::read(&mut file, &mut found);
            Ok(())
        }
        FileKind::Archive | FileKind::Zip | FileKind::Foreign(_) => Ok(()),
    };
    found.inspect_payloads();
    found.errors.extend(outcome.err());
    file.images = found.images;
    (file, found.errors)
}

fn read_host(kind: host::HostKind, data: View, file: &mut File, found: &mut Found) -> Result<()> {
    let mut host = Host::parse(kind, data)?;
    found.errors.append(&mut host.damage);
    file.needs = std::mem::take(&mut host.needs);
    descriptors::read(&host, found);
    sections::read(&host, found);
    // The slots hold plain sizes, which are known only from the payloads.
    found.inspect_payloads();
    slots::cross_check(&host, found);
    Ok(())
}

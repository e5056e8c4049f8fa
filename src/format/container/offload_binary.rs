//! LLVM's OffloadBinary: images with key-value strings. It holds the device code of new-driver
//! objects and of OpenMP, and is the envelope of SYCLBIN.

use super::Found;
use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::base::view::{View, skip_padding, text};
use crate::model::image::{Image, Metadata, Offload, Origin};
use crate::model::target::target_of_triple;
use std::borrow::Cow;

pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const FLAG_NO_IMAGE: u32 = 1;

pub struct OffloadBinary<'a> {
    pub version: u32,
    pub size: u64,
    pub entries: Vec<Entry<'a>>,
}

pub struct Entry<'a> {
    pub header: View<'a>,
    pub image_kind: u16,
    offload_kind: u16,
    strings: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub image: View<'a>,
}

impl Entry<'_> {
    pub fn string(&self, key: &str) -> Option<&str> {
        self.strings.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_ref())
    }
}

impl<'a> OffloadBinary<'a> {
    pub fn parse(data: View<'a>, budget: &Budget) -> Result<Self> {
        if !data.starts_with(MAGIC) {
            return Err(data.error(0, "an offload binary does not start with its magic number"));
        }
        let data = data.slice(0, data.u64(8)?.max(32), "the offload binary")?;
        let version = data.u32(4)?;
        let (count, string_size) = match version {
            1 => (1, 16),
            2 => (data.u64(24)?, 24),
            _ => return Err(data.error(4, format_args!("offload binary version {version} is not supported"))),
        };
        let string = |record: View| {
            let value = match version {
                1 => data.c_string(record.u64(8)?, "a value")?,
                _ => text(data.slice(record.u64(8)?, record.u64(16)?, "a value")?.bytes),
            };
            let key = data.c_string(record.u64(0)?, "a key")?;
            budget.spend(record.len() + (key.len() + value.len()) as u64)?;
            Ok((key, value))
        };
        let entry = |header: View<'a>| {
            let strings = data.table(header.u64(8)?, header.u64(16)?, string_size, "an entry's strings")?;
            let has_image = header.u32(4)? & FLAG_NO_IMAGE == 0 || version == 1;
            let image = if has_image {
                data.slice(header.u64(24)?, header.u64(32)?, "an entry's image")?
            } else {
                View::default()
            };
            budget.spend(image.len())?;
            let strings = strings.map(string).collect::<Result<_>>()?;
            Ok(Entry { header, image_kind: header.u16(0)?, offload_kind: header.u16(2)?, strings, image })
        };
        let entries =
            data.table(data.u64(16)?, count, 40, "the offload binary's entries")?.map(entry).collect::<Result<_>>()?;
        Ok(OffloadBinary { version, size: data.len(), entries })
    }
}

/// Reads offload binaries that lie one after another.
pub fn read(mut data: View, origin: Origin, found: &mut Found) -> Result<()> {
    while !data.is_empty() {
        let binary = OffloadBinary::parse(data, found.references)?;
        for entry in binary.entries.iter().filter(|entry| !entry.image.is_empty()) {
            let target = target_of_triple(entry.string("triple").unwrap_or_default()).to_owned();
            let offload = match entry.offload_kind {
                1 => Offload::OpenMp,
                2 => Offload::Cuda,
                3 => Offload::Hip,
                // 4 was SYCL before the kinds became flags, and is HIP since.
                4 if target == "amdgcn" => Offload::Hip,
                _ => Offload::Sycl,
            };
            let option = |key| entry.string(key).unwrap_or_default().to_owned();
            let (compile_options, link_options) = (option("compile-opts"), option("link-opts"));
            let archs = super::archs(entry.string("arch"));
            found.add(
                Image {
                    offload,
                    target,
                    archs,
                    metadata: Metadata { origin, compile_options, link_options, ..Metadata::default() },
                    ..Image::default()
                },
                entry.image,
            );
        }
        data = skip_padding(data.rest(binary.size));
    }
    Ok(())
}

//! Telling files apart by their first bytes. Names and extensions play no part.

use super::{offload_binary, syclbin};
use crate::base::compression::{CCOB_MAGIC, ZSTD_MAGIC};
use crate::base::view::{View, text};
use crate::format::host;
use crate::format::payload::intel;
use crate::model::format::Format;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Host(host::Kind),
    OffloadBinary,
    Syclbin,
    Bundle,
    Image,
    Archive,
    Zip,
    /// A host format that is recognised but not read, by its name.
    Foreign(&'static str),
}

impl Kind {
    /// As many bytes as [`Kind::sniff`] looks at.
    pub const HEAD: usize = 4096;

    pub fn sniff(data: &[u8]) -> Option<Kind> {
        let data = &data[..data.len().min(Kind::HEAD)];
        let view = View::new(data);
        Some(match (Format::sniff(data), data) {
            (Format::Elf, [_, _, _, _, 1, ..]) => Kind::Foreign("32-bit ELF"),
            (Format::Elf, [_, _, _, _, 2, 2, ..]) => Kind::Foreign("big-endian ELF"),
            (Format::Elf, _) => Kind::Host(host::Kind::Elf),
            (Format::Bundle, _) => Kind::Bundle,
            (Format::Archive, _) if !is_intel_archive(view) => Kind::Archive,
            (Format::Unknown, [b'M', b'Z', ..]) => pe(view)?,
            (Format::Unknown, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) => Kind::Zip,
            (Format::Unknown, [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 0..=20, ..]) => {
                Kind::Foreign("Mach-O")
            }
            (Format::Unknown, _) if data.starts_with(&object::archive::THIN_MAGIC) => Kind::Archive,
            (Format::Unknown, _) if data.starts_with(offload_binary::MAGIC) => Kind::OffloadBinary,
            (Format::Unknown, _) if data.starts_with(syclbin::MAGIC) => Kind::Syclbin,
            (Format::Unknown, _) if data.starts_with(CCOB_MAGIC) => Kind::Bundle,
            (Format::Unknown, _) if data.starts_with(ZSTD_MAGIC) => Kind::Image,
            (Format::Unknown, _) if is_coff(view) => Kind::Host(host::Kind::Coff),
            (Format::Unknown, _) => return None,
            _ => Kind::Image,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Kind::Host(kind) => kind.name(),
            Kind::OffloadBinary => "offload-binary",
            Kind::Syclbin => "syclbin",
            Kind::Bundle => "bundle",
            Kind::Image => "image",
            Kind::Archive => "archive",
            Kind::Zip => "zip",
            Kind::Foreign(_) => "unsupported",
        }
    }
}

/// An archive that ocloc made is one image, not a library.
fn is_intel_archive(data: View) -> bool {
    let first = text(data.rest(8).bytes.get(..16).unwrap_or_default());
    let first = first.split('/').next().unwrap_or_default();
    first == "pad_0" || !first.ends_with(".o") && intel::member_arch(first).is_some()
}

fn pe(data: View) -> Option<Kind> {
    let header = data.rest(data.size32(0x3c).ok()?);
    let is_32_bit = header.u16(24) == Ok(0x10b);
    let kind = if is_32_bit { Kind::Foreign("32-bit PE") } else { Kind::Host(host::Kind::Pe) };
    header.starts_with(b"PE\0\0").then_some(kind)
}

/// COFF has no magic number: only a machine, no optional header, and a section's name.
fn is_coff(data: View) -> bool {
    let is_plain = matches!(data.u16(0), Ok(0x8664 | 0xaa64))
        && data.u16(16) == Ok(0)
        && matches!(data.u8(20), Ok(b'.' | b'/' | b'_'));
    is_plain || matches!(object::FileKind::parse(data.bytes), Ok(object::FileKind::CoffBig))
}

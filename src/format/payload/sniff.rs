//! Telling payloads apart by their first bytes. The format field of an image record is no help:
//! compilers leave it at "unspecified".

use super::{bitcode, bundle, fatbin, intel, ptx};
use crate::base::view::View;
use crate::model::format::Format;
use crate::spirv;

impl Format {
    #[doc(hidden)]
    pub fn sniff(bytes: &[u8]) -> Format {
        let by_magic = [
            (spirv::MAGIC, Format::Spirv),
            (bitcode::MAGIC, Format::Bitcode),
            (bitcode::WRAPPER_MAGIC, Format::Bitcode),
            (fatbin::MAGIC, Format::Fatbin),
            (bundle::MAGIC, Format::Bundle),
            (&object::archive::MAGIC, Format::Archive),
        ];
        if let Some((_, format)) = by_magic.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return *format;
        }
        if !bytes.starts_with(b"\x7fELF") {
            return if ptx::looks_like(bytes) { Format::Ptx } else { Format::Unknown };
        }
        let header = View::new(bytes);
        match (header.u16(16).unwrap_or(0), header.u16(18).unwrap_or(0)) {
            (_, 190) => Format::Cubin,
            (_, 224) => Format::Hsaco,
            (_, 205) | (intel::ET_ZEBIN, _) => Format::Zebin,
            (intel::ET_OPENCL_EXECUTABLE, 62) => Format::IntelCpu,
            (0xff01..=intel::ET_OPENCL_EXECUTABLE, _) => Format::IntelLegacy,
            _ if intel::openmp_parts(header).is_ok_and(|parts| !parts.is_empty()) => Format::IntelOpenMp,
            _ => Format::Elf,
        }
    }
}

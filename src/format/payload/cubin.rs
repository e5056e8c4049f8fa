//! NVIDIA machine code: an ELF file with a section of attributes for each function.

use super::Summary;
use super::elf::{self, Elf};
use crate::base::error::Result;
use crate::base::view::View;
use crate::model::signature::{Param, ParamKind, Signature, Signatures};

/// The flag of a symbol that is a kernel.
const STO_CUDA_ENTRY: u8 = 0x10;
/// From this ABI version on, the SM number is in the second byte of the header's flags, and not the first.
const ABI_WITH_MOVED_SM: u8 = 8;
/// A function's attributes are in the section named this and then the function.
const ATTRIBUTE_SECTION: &str = ".nv.info.";

/// The fields of an attribute, and the formats and kinds that are read.
mod attribute {
    pub const FORMAT: u64 = 0;
    pub const KIND: u64 = 1;
    pub const VALUE_SIZE: u64 = 2;
    pub const VALUE: u64 = 4;

    /// The only format with bytes after the header.
    pub const EIFMT_SIZED: u8 = 4;
    pub const EIATTR_REQNTID: u8 = 0x10;
    pub const EIATTR_KPARAM_INFO: u8 = 0x17;
}

/// The fields of an `EIATTR_KPARAM_INFO`, and those of its last word.
mod param_info {
    pub const ORDINAL: u64 = 4;
    pub const BITS: u64 = 8;

    pub const SPACE_SHIFT: u32 = 8;
    pub const SPACE_MASK: u32 = 0xf;
    pub const SPACE_GLOBAL: u32 = 4;
    pub const SIZE_SHIFT: u32 = 18;
}

pub fn summary(payload: View) -> Result<Summary> {
    let elf = Elf::parse(payload)?;
    let mut kernels = Vec::new();
    for symbol in elf.symbols()? {
        if symbol.is_function && symbol.other & STO_CUDA_ENTRY != 0 {
            kernels.push(symbol.name.into_owned());
        }
    }
    let arch = format!("sm_{}", sm_number(payload)?);
    Ok(Summary { archs: vec![arch], kernels: Some(kernels), ..Summary::default() })
}

fn sm_number(header: View) -> Result<u8> {
    let flags = header.u32(elf::header::FLAGS)?.to_le_bytes();
    let is_moved = header.u8(elf::header::ABI_VERSION)? >= ABI_WITH_MOVED_SM;
    Ok(if is_moved { flags[1] } else { flags[0] })
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let mut signatures = Signatures::default();
    for section in Elf::parse(payload)?.sections {
        if let Some(kernel) = section.name.strip_prefix(ATTRIBUTE_SECTION) {
            signatures.insert(kernel.to_owned(), signature(section.data)?);
        }
    }
    Ok(signatures)
}

fn signature(mut attributes: View) -> Result<Signature> {
    let mut params = Vec::new();
    let mut group_size = None;
    while !attributes.is_empty() {
        let is_sized = attributes.u8(attribute::FORMAT)? == attribute::EIFMT_SIZED;
        let size = if is_sized { attributes.u16(attribute::VALUE_SIZE)?.into() } else { 0 };
        let value = attributes.slice(attribute::VALUE, size, "a kernel attribute")?;
        match attributes.u8(attribute::KIND)? {
            attribute::EIATTR_KPARAM_INFO => params.push(numbered_param(value)?),
            attribute::EIATTR_REQNTID => group_size = Some([value.size32(0)?, value.size32(4)?, value.size32(8)?]),
            _ => {}
        }
        attributes = attributes.rest(attribute::VALUE + size);
    }
    params.sort_by_key(|(ordinal, _)| *ordinal);
    Ok(Signature { params: params.into_iter().map(|(_, param)| param).collect(), group_size })
}

/// A parameter and its position.
fn numbered_param(info: View) -> Result<(u16, Param)> {
    let bits = info.u32(param_info::BITS)?;
    let space = (bits >> param_info::SPACE_SHIFT) & param_info::SPACE_MASK;
    let size = bits >> param_info::SIZE_SHIFT;
    let kind = if space == param_info::SPACE_GLOBAL { ParamKind::Pointer } else { ParamKind::Struct };
    Ok((info.u16(param_info::ORDINAL)?, Param::untyped(kind, size.into())))
}

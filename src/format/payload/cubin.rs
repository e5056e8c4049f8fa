//! NVIDIA machine code.

use super::Summary;
use super::elf::Elf;
use crate::base::error::Result;
use crate::base::view::View;
use crate::model::signature::{Param, ParamKind, Signature, Signatures};

const STO_CUDA_ENTRY: u8 = 0x10;
const EIFMT_SIZED: u8 = 4;
const EIATTR_REQNTID: u8 = 0x10;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const SPACE_GLOBAL: u32 = 4;

pub fn summary(payload: View) -> Result<Summary> {
    let elf = Elf::parse(payload)?;
    let (abi_version, flags) = (payload.u8(8)?, payload.u32(48)?);
    let sm = if abi_version >= 8 { flags >> 8 } else { flags } & 0xff;
    let kernels = elf.symbols()?.into_iter().filter(|symbol| symbol.is_function && symbol.other & STO_CUDA_ENTRY != 0);
    let kernels = Some(kernels.map(|symbol| symbol.name.into_owned()).collect());
    Ok(Summary { archs: vec![format!("sm_{sm}")], kernels, ..Summary::default() })
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let elf = Elf::parse(payload)?;
    let described =
        elf.sections.iter().filter_map(|section| Some((section.name.strip_prefix(".nv.info.")?, section.data)));
    described.map(|(kernel, attributes)| Ok((kernel.to_owned(), signature(attributes)?))).collect()
}

fn signature(mut attributes: View) -> Result<Signature> {
    let mut params = Vec::new();
    let mut group_size = None;
    while !attributes.is_empty() {
        let size = if attributes.u8(0)? == EIFMT_SIZED { attributes.u16(2)?.into() } else { 0 };
        let value = attributes.slice(4, size, "a kernel attribute")?;
        match attributes.u8(1)? {
            EIATTR_KPARAM_INFO => {
                let bits = value.u32(8)?;
                let kind = if bits >> 8 & 0xf == SPACE_GLOBAL { ParamKind::Pointer } else { ParamKind::Struct };
                params.push((value.u16(4)?, Param::untyped(kind, (bits >> 18).into())));
            }
            EIATTR_REQNTID => group_size = Some([value.size32(0)?, value.size32(4)?, value.size32(8)?]),
            _ => {}
        }
        attributes = attributes.rest(4 + size);
    }
    params.sort_by_key(|(ordinal, _)| *ordinal);
    Ok(Signature { params: params.into_iter().map(|(_, param)| param).collect(), group_size })
}

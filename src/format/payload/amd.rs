//! AMD code objects, which describe their kernels in MessagePack notes.

use super::elf::Elf;
use super::{Summary, elf};
use crate::base::error::Result;
use crate::base::view::View;
use crate::model::signature::{Param, ParamKind, Signature, Signatures};
use serde::Deserialize;

const NT_AMDGPU_METADATA: u32 = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    args: Vec<Argument>,
    #[serde(rename = ".reqd_workgroup_size")]
    group_size: Option<[u64; 3]>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".size")]
    size: u64,
    #[serde(rename = ".value_kind")]
    kind: String,
}

fn metadata(elf: &Elf) -> Result<Vec<Metadata>> {
    let notes = elf::notes(elf.section(".note").unwrap_or_default())?;
    let described = notes.iter().filter(|note| note.owner == "AMDGPU" && note.kind == NT_AMDGPU_METADATA);
    let parse = |data: View| {
        let mut reader = rmp_serde::Deserializer::from_read_ref(data.bytes);
        reader.set_max_depth(crate::base::limits::TYPE_DEPTH);
        Metadata::deserialize(&mut reader).map_err(|cause| data.error(0, format_args!("bad AMD metadata: {cause}")))
    };
    described.map(|note| parse(note.data)).collect()
}

pub fn summary(payload: View) -> Result<Summary> {
    let elf = Elf::parse(payload)?;
    let target = metadata(&elf)?.into_iter().find_map(|metadata| metadata.target);
    let archs = target.iter().filter_map(|target| Some(target[target.find("gfx")?..].to_owned())).collect();
    let symbols = elf.symbols()?;
    let kernels = symbols.iter().filter_map(|symbol| symbol.name.strip_suffix(".kd")).map(str::to_owned).collect();
    Ok(Summary { archs, kernels: Some(kernels), ..Summary::default() })
}

pub fn signatures(payload: View) -> Result<Signatures> {
    let kernels = metadata(&Elf::parse(payload)?)?.into_iter().flat_map(|metadata| metadata.kernels);
    let signature = |kernel: Kernel| {
        let visible = kernel.args.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        let params = visible.map(|argument| {
            let kind = match argument.kind.as_str() {
                "global_buffer" => ParamKind::Pointer,
                "dynamic_shared_pointer" => ParamKind::Local,
                "by_value" => ParamKind::Struct,
                _ => ParamKind::Opaque,
            };
            Param::untyped(kind, argument.size)
        });
        let signature = Signature { params: params.collect(), group_size: kernel.group_size };
        (kernel.name, signature)
    };
    Ok(kernels.map(signature).collect())
}

//! Intel's ahead-of-time formats: zebin, the legacy GPU binary, their archive, and CPU code.

use super::elf::Elf;
use super::{Part, Summary, bitcode, elf};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::view::{View, text, until_nul};
use crate::model::arch;
use crate::model::signature::{Param, ParamKind, Signature, Signatures};
use crate::spirv;
use object::read::archive::ArchiveFile;
use std::collections::BTreeMap;

pub const ET_OPENCL_EXECUTABLE: u16 = 0xff04;
pub const ET_ZEBIN: u16 = 0xff12;

const LEGACY_SECTION: &str = "Intel(R) OpenCL Device Binary";
const PSEUDO_KERNEL: &str = "Intel_Symbol_Table_Void_Program";
const NOTE_PRODUCT_FAMILY: u32 = 1;
const NOTE_IP_VERSION: u32 = 6;

pub fn arch_of_packed_version(version: u32) -> String {
    arch::of_ip_version(version >> 22, version >> 14 & 0xff)
}

/// Older zebins state only a product family, which can span several architectures.
fn arch_of_product_family(family: u32) -> String {
    match family {
        18 => "intel_gpu_skl".to_owned(),
        29 => "intel_gpu_tgllp".to_owned(),
        1210 => "intel_gpu_dg1".to_owned(),
        1270 => "intel_gpu_dg2".to_owned(),
        1271 => "intel_gpu_pvc".to_owned(),
        _ => format!("intel_gpu_family_{family}"),
    }
}

pub fn archive_parts(payload: View) -> Result<Vec<Part>> {
    let damaged = |cause| payload.error(0, format_args!("bad archive: {cause}"));
    let mut parts = Vec::new();
    for member in ArchiveFile::parse(payload.bytes).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let name = text(member.name());
        if !name.starts_with("pad_") {
            let (offset, size) = member.file_range();
            parts.push(Part::plain(member_arch(&name), payload.slice(offset, size, "an archive member")?));
        }
    }
    Ok(parts)
}

pub fn openmp_parts(payload: View) -> Result<Vec<Part>> {
    let sections = Elf::parse(payload)?.sections.into_iter();
    let images = sections.filter(|section| section.name.starts_with("__openmp_offload_spirv_"));
    Ok(images.map(|section| Part::plain(None, section.data)).collect())
}

/// A member is named `64.<major>.<minor>.<stepping>`, or `64.<device>` by a recent ocloc.
pub fn member_arch(name: &str) -> Option<String> {
    let device = name.strip_prefix("64.")?;
    let mut numbers = device.split('.').map(str::parse);
    Some(match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor))) => arch::of_ip_version(major, minor),
        _ => arch::canonical(device).unwrap_or_else(|| device.to_owned()),
    })
}

pub fn embedded_spirv<'a>(elf: &Elf<'a>) -> Option<View<'a>> {
    elf.section(".spv").or_else(|| elf.section("SPIRV Object")).filter(|data| data.starts_with(spirv::MAGIC))
}

pub fn gpu_summary(payload: View, with_spirv: bool) -> Result<Summary> {
    let elf = Elf::parse(payload)?;
    let mut summary = embedded_spirv(&elf).filter(|_| with_spirv).map_or(Ok(Summary::default()), spirv::summary)?;
    let kernels = gpu_kernels(&elf)?;
    if !kernels.is_empty() {
        summary.kernels = Some(kernels.into_iter().map(|(name, _)| name).collect());
    }
    let notes = elf::notes(elf.section(".note.intelgt.compat").unwrap_or_default())?;
    let note = |kind| notes.iter().find(|note| note.owner == "IntelGT" && note.kind == kind)?.data.u32(0).ok();
    let exact = note(NOTE_IP_VERSION).filter(|&ip| ip != 0).map(arch_of_packed_version);
    summary.archs.extend(exact.or_else(|| note(NOTE_PRODUCT_FAMILY).map(arch_of_product_family)));
    Ok(summary)
}

/// The name and machine code of each kernel of a zebin or a legacy binary.
pub fn gpu_kernels<'a>(elf: &Elf<'a>) -> Result<Vec<(String, View<'a>)>> {
    let mut kernels = match elf.section(LEGACY_SECTION) {
        Some(binary) => legacy_kernels(binary)?,
        None => {
            let named =
                |section: &elf::Section<'a>| Some((section.name.strip_prefix(".text.")?.to_owned(), section.data));
            elf.sections.iter().filter_map(named).collect()
        }
    };
    kernels.retain(|(name, _)| name != PSEUDO_KERNEL);
    Ok(kernels)
}

fn legacy_kernels(binary: View) -> Result<Vec<(String, View)>> {
    if !binary.starts_with(b"CTNI") {
        return Err(binary.error(0, "the Intel GPU binary does not start with its magic number"));
    }
    let mut at = 28 + binary.size32(24)?;
    let mut kernels = Vec::new();
    for _ in 0..binary.u32(16)? {
        // After the name come the patch list's size and four heap sizes. The code is the first heap.
        let header = binary.slice(at, 40, "a kernel header")?;
        let size = (0..6).map(|field| header.size32(12 + 4 * field)).sum::<Result<u64>>()?;
        let body = binary.slice(at + 40, size, "a kernel")?;
        let name = body.slice(0, header.size32(12)?, "a kernel's name")?;
        let code = body.slice(name.len(), header.size32(20)?, "a kernel's code")?;
        kernels.push((text(until_nul(name.bytes)).into_owned(), code));
        at += 40 + size;
    }
    Ok(kernels)
}

/// Signatures from `.ze_info`, for a zebin that was stripped of its SPIR-V.
///
/// The section is YAML in one fixed shape, so its `key: value` lines are enough. It leaves out
/// unused parameters and a struct's tail padding.
pub fn zebin_signatures(payload: View) -> Result<Signatures> {
    let info = Elf::parse(payload)?.section(".ze_info").unwrap_or_default();
    let info = text(info.bytes);
    let list = info.split_once("\nkernels:").map_or("", |(_, list)| list);
    let list =
        list.match_indices('\n').find(|(at, _)| !list[at + 1..].starts_with(' ')).map_or(list, |(end, _)| &list[..end]);
    let kernels = list.split("\n  - name:").skip(1);
    Ok(kernels
        .map(|kernel| {
            (kernel.lines().next().unwrap_or("").trim().trim_matches('\'').to_owned(), zebin_signature(kernel))
        })
        .collect())
}

fn zebin_signature(kernel: &str) -> Signature {
    let mut known = BTreeMap::new();
    for item in kernel.split("- arg_type:").skip(1) {
        let lines = || item.lines().skip(1).take_while(|line| line.starts_with("        "));
        let field = |key| lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(':')).map(str::trim);
        let number = |key| field(key).and_then(|value| value.parse::<u64>().ok());
        let Some(index) = number("arg_index").filter(|&index| index < limits::PARAMS as u64) else { continue };
        let (kind, size) = match (item.lines().next().unwrap_or("").trim(), field("addrspace")) {
            ("arg_bypointer", Some("local")) => (ParamKind::Local, 8),
            ("arg_bypointer", Some("image" | "sampler")) => (ParamKind::Opaque, 8),
            ("arg_bypointer", _) => (ParamKind::Pointer, 8),
            ("arg_byvalue", _) => {
                (ParamKind::Struct, number("source_offset").unwrap_or(0).saturating_add(number("size").unwrap_or(0)))
            }
            _ => continue,
        };
        let (_, widest) = known.entry(index).or_insert((kind, 0));
        *widest = size.max(*widest);
    }
    let count = known.last_key_value().map_or(0, |(last, _)| last + 1);
    let param = |index| known.get(&index).map_or((ParamKind::Opaque, 0), |known| *known);
    (0..count).map(param).map(|(kind, size)| Param::untyped(kind, size)).collect::<Vec<_>>().into()
}

/// CPU code keeps the bitcode that it was compiled from, which tells kernels from other functions.
pub fn cpu_summary(payload: View) -> Result<Summary> {
    let kernels = bitcode::summary(cpu_bitcode(payload)?)?.kernels;
    Ok(Summary { archs: vec!["x86_64".to_owned()], kernels, ..Summary::default() })
}

pub fn cpu_signatures(payload: View) -> Result<Signatures> {
    bitcode::signatures(cpu_bitcode(payload)?)
}

fn cpu_bitcode(payload: View) -> Result<View> {
    Elf::parse(payload)?.section(".ocl.ir").ok_or_else(|| payload.error(0, "the CPU code has no .ocl.ir section"))
}

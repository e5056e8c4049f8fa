//! What a listing shows of a payload, read while touching as few memory pages as possible.

use super::intel::EmbeddedSpirv;
use super::{PayloadSummary, amd, bitcode, cubin, intel, leaves, parts, ptx, spirv};
use crate::model::{Arch, CodePart, Format};
use foldhash::fast::RandomState;
use imgtool_base::{Result, View};
use indexmap::{IndexMap, IndexSet};

/// Takes a part's format, the label of its architecture, and its bytes.
pub(super) type VisitPart<'v> = &'v mut dyn FnMut(Format, Option<&str>, View);

/// The kernels that some consecutive parts have. Most collections have one such list, which then needs no table.
struct KernelList {
    kernels: Vec<String>,
    parts: Vec<usize>,
}

impl PayloadSummary {
    pub fn of(payload: View) -> Result<PayloadSummary> {
        PayloadSummary::visiting(payload, &mut |_, _, _| {})
    }

    /// `visit` is given each part of a collection while that is decompressed.
    pub(super) fn visiting(payload: View, visit: VisitPart) -> Result<PayloadSummary> {
        let format = Format::sniff(payload.bytes);
        if format.has_parts() {
            return PayloadSummary::of_parts(payload, visit);
        }
        let mut summary = PayloadSummary::of_leaf(format, payload, EmbeddedSpirv::Read)?;
        let arch = summary.archs.first().map(|arch| Arch::verbatim(arch));
        summary.parts.all.push(CodePart { format, arch, version: summary.version, compression: None });
        summary.parts.has_debug_information = summary.has_debug_information;
        if let Some(kernels) = &mut summary.kernels {
            dedup_stable(kernels);
        }
        Ok(summary)
    }

    fn of_parts(payload: View, visit: VisitPart) -> Result<PayloadSummary> {
        let mut whole = PayloadSummary::default();
        let mut compressions = parts(payload)?.into_iter().map(|part| Some(part.packed?.method));
        // A part whose kernels cannot be read, such as IR for link-time optimisation, is not counted as lacking any.
        let mut lists: Vec<KernelList> = Vec::new();
        leaves(payload, &mut |format, label, leaf| {
            // The members of an archive are compiled from one SPIR-V module, so it is read only once.
            let embedded = if whole.esimd.is_some() { EmbeddedSpirv::Skip } else { EmbeddedSpirv::Read };
            let part = PayloadSummary::of_leaf(format, leaf, embedded)?;
            visit(format, label, leaf);
            let position = whole.parts.all.len();
            match (part.kernels, lists.last_mut()) {
                (Some(kernels), Some(last)) if kernels == last.kernels => last.parts.push(position),
                (Some(kernels), _) => lists.push(KernelList { kernels, parts: vec![position] }),
                (None, _) => {}
            }
            let archs = label.map_or(part.archs, |label| vec![label.to_owned()]);
            let arch = archs.first().map(|arch| Arch::verbatim(arch));
            let compression = compressions.next().flatten();
            whole.parts.all.push(CodePart { format, arch, version: part.version, compression });
            whole.parts.has_debug_information |= part.has_debug_information;
            whole.archs.extend(archs);
            whole.esimd = whole.esimd.or(part.esimd);
            whole.triple = whole.triple.take().or(part.triple);
            Ok(())
        })?;
        dedup_stable(&mut whole.archs);
        whole.set_kernels(lists);
        Ok(whole)
    }

    /// Merges the parts' lists, and notes which parts have each kernel that some lack.
    fn set_kernels(&mut self, mut lists: Vec<KernelList>) {
        if lists.len() <= 1 {
            self.kernels = lists.pop().map(|list| list.kernels);
            self.kernels.iter_mut().for_each(dedup_stable);
            return;
        }
        let parts_with_lists: usize = lists.iter().map(|list| list.parts.len()).sum();
        let mut parts_by_kernel: IndexMap<String, Vec<usize>, RandomState> = IndexMap::default();
        for KernelList { kernels, parts } in lists {
            for kernel in kernels {
                let known = parts_by_kernel.entry(kernel).or_default();
                // A list may name a kernel twice.
                if known.last() != parts.last() {
                    known.extend(&parts);
                }
            }
        }
        let mut kernels = Vec::new();
        for (kernel, parts) in parts_by_kernel {
            if parts.len() < parts_with_lists {
                self.parts.partial_kernels.insert(kernel.clone(), parts);
            }
            kernels.push(kernel);
        }
        self.kernels = Some(kernels);
    }

    pub(super) fn of_leaf(format: Format, leaf: View, embedded: EmbeddedSpirv) -> Result<PayloadSummary> {
        match format {
            Format::Spirv => spirv::summary(leaf),
            Format::Bitcode => bitcode::summary(leaf),
            Format::Ptx => ptx::summary(leaf),
            Format::Cubin => cubin::summary(leaf),
            Format::Hsaco => amd::summary(leaf),
            Format::Zebin | Format::IntelLegacy => intel::gpu_summary(leaf, embedded),
            Format::IntelCpu => intel::cpu_summary(leaf),
            Format::Fatbin | Format::Bundle | Format::Archive | Format::IntelOpenMp | Format::Elf | Format::Unknown => {
                Ok(PayloadSummary::default())
            }
        }
    }

    /// The name of each part that is NVIDIA code.
    pub(super) fn code_names(&self) -> Vec<String> {
        let is_for_nvidia = |part: &&CodePart| part.arch.as_ref().is_some_and(|arch| arch.sm_number().is_some());
        let mut names = self.parts.all.iter().filter(is_for_nvidia).map(CodePart::code_name).collect();
        dedup_stable(&mut names);
        // Compilers put PTX before or after the machine code. Listings always show it after.
        names.sort_by_key(|name| !self.archs.contains(name));
        names
    }
}

pub fn dedup_stable(names: &mut Vec<String>) {
    if names.len() > 1 {
        let distinct: IndexSet<String, RandomState> = names.drain(..).collect();
        names.extend(distinct);
    }
}

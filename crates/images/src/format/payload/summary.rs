//! What a listing shows of a payload, read while touching as few memory pages as possible.

use super::{PayloadSummary, intel, leaves, reader};
use crate::model::arch::Arch;
use crate::model::format::Format;
use foldhash::HashSet;
use imgtool_base::error::Result;
use imgtool_base::view::View;

impl PayloadSummary {
    pub fn of(payload: View) -> Result<PayloadSummary> {
        let mut whole = PayloadSummary::default();
        leaves(payload, &mut |format, label, leaf| {
            let mut summary = match (format, reader(format)) {
                // The members of an archive are compiled from one SPIR-V module, so it is read only once.
                (Format::Zebin | Format::IntelLegacy, _) if whole.esimd.is_some() => {
                    intel::gpu_summary(leaf, intel::EmbeddedSpirv::Skip)?
                }
                (_, Some(reader)) => (reader.summary)(leaf)?,
                (_, None) => PayloadSummary::default(),
            };
            if let Some(label) = label {
                summary.archs = vec![label.to_owned()];
            }
            if let Some(arch) = summary.archs.first().filter(|arch| Arch::verbatim(arch).sm_number().is_some()) {
                whole.code_names.push(format.code_name(arch).into_owned());
            }
            whole.absorb(summary);
            Ok(())
        })?;
        dedup_stable(&mut whole.archs);
        dedup_stable(&mut whole.code_names);
        // Compilers put PTX before or after the machine code. Listings always show it after.
        whole.code_names.sort_by_key(|name| !whole.archs.contains(name));
        if let Some(kernels) = &mut whole.kernels {
            dedup_stable(kernels);
        }
        Ok(whole)
    }

    fn absorb(&mut self, part: PayloadSummary) {
        self.archs.extend(part.archs);
        self.esimd = self.esimd.or(part.esimd);
        self.triple = self.triple.take().or(part.triple);
        match (&mut self.kernels, part.kernels) {
            (Some(kernels), Some(more)) if *kernels != more => kernels.extend(more),
            (kernels @ None, first) => *kernels = first,
            (Some(_), _) => {}
        }
    }
}

/// Removes duplicates, and keeps the order.
pub(crate) fn dedup_stable(names: &mut Vec<String>) {
    if names.len() < 2 {
        return;
    }
    let mut seen = HashSet::default();
    let mut is_first = Vec::with_capacity(names.len());
    for name in names.iter() {
        is_first.push(seen.insert(name.as_str()));
    }
    if is_first.contains(&false) {
        let marked = std::mem::take(names).into_iter().zip(is_first);
        *names = marked.filter_map(|(name, is_first)| is_first.then_some(name)).collect();
    }
}

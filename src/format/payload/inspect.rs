//! What an image learns from its payload.

use super::{OFFSET_TWIN, Summary};
use crate::base::compression::Packed;
use crate::base::error::{Error, Result};
use crate::base::limits::Budget;
use crate::model::arch;
use crate::model::format::Format;
use crate::model::image::{Image, Offload, Origin};
use crate::model::properties::set;
use crate::model::signature::Signatures;
use crate::model::target::target_of_triple;
use bytes::Bytes;
use foldhash::HashSet;

#[doc(hidden)]
impl Image {
    /// The plain payload, checked as far as it can be before a driver sees it.
    pub fn verified_data(&self) -> Result<Bytes> {
        let data = self.open(|payload| super::verify(payload).map(|()| Bytes::copy_from_slice(payload.bytes)));
        data.map_err(|error| error.within(format_args!("image {}", self.index)))
    }

    pub fn signatures(&self) -> Result<Signatures> {
        self.open(super::signatures)
    }

    /// Fills in what the payload says. `self.kernels` comes in as the container's entry table.
    pub(crate) fn inspect(&mut self, expansion: &Budget) -> Result<()> {
        self.size = self.stored_size();
        if let Some(Packed { method, size, .. }) = Packed::sniff(self.stored_view())? {
            self.compression = Some(method);
            if let Err(error) = expansion.spend(size) {
                let refusal = error.or_at(self.offset);
                self.storage.refusal = Some(refusal.clone());
                return Err(refusal);
            }
            self.size = size;
        }
        let mut format = Format::Unknown;
        let summary = self.open(|payload| {
            format = Format::sniff(payload.bytes);
            Summary::of(payload)
        });
        self.format = format;
        let summary = summary?;
        if self.target.is_empty() {
            let target = summary.triple.as_deref().map(target_of_triple).or(format.target());
            self.target = target.unwrap_or("unknown").to_owned();
        }
        // These targets take nothing but the formats known here, so anything else is damage.
        if format == Format::Unknown
            && ["spir64", "nvptx64", "amdgcn"].contains(&self.target.as_str())
            && self.offload == Offload::Sycl
        {
            return Err(Error::at(self.offset, format_args!("the payload is not code for {}", self.target)));
        }
        self.contents.esimd_code = summary.esimd;
        self.choose_archs(summary.archs);
        self.choose_kernels(summary.kernels);
        Ok(())
    }

    /// The payload knows best, unless it names only a family; then come the container and the options.
    fn choose_archs(&mut self, of_payload: Vec<String>) {
        let is_exact = !of_payload.is_empty() && of_payload.iter().all(|arch| arch::members(arch).is_empty());
        if is_exact {
            self.archs = of_payload;
        } else if self.archs.is_empty() && self.format != Format::Spirv {
            let mut options = self
                .metadata
                .compile_options
                .split([' ', '='])
                .skip_while(|word| !matches!(*word, "-device" | "--cuda-gpu-arch" | "--offload-arch"));
            let stated = self.metadata.properties.compile_target().or_else(|| options.nth(1).map(str::to_owned));
            let stated: Vec<_> = stated.iter().flat_map(|list| list.split(',')).filter_map(arch::canonical).collect();
            self.archs = if stated.is_empty() { of_payload } else { stated };
        }
    }

    fn choose_kernels(&mut self, of_payload: Option<Vec<String>>) {
        if of_payload.as_ref() == Some(&self.kernels) {
            return;
        }
        let in_payload: Option<HashSet<&str>> =
            of_payload.as_ref().map(|names| names.iter().map(String::as_str).collect());
        let has_table = matches!(self.metadata.origin, Origin::Registered { .. }) || !self.kernels.is_empty();
        if has_table {
            let exports: HashSet<&str> = self.metadata.properties.symbols(set::EXPORTS).collect();
            let is_kernel = |name: &String| {
                in_payload.as_ref().map_or(!exports.contains(name.as_str()), |names| names.contains(name.as_str()))
            };
            (self.kernels, self.contents.other_entries) =
                std::mem::take(&mut self.kernels).into_iter().partition(is_kernel);
        } else if let (Some(names), Some(in_payload)) = (&of_payload, in_payload) {
            let is_twin =
                |name: &&String| name.strip_suffix(OFFSET_TWIN).is_some_and(|kernel| in_payload.contains(kernel));
            self.kernels = names.iter().filter(|name| !is_twin(name)).cloned().collect();
        }
    }
}

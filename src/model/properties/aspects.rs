//! Aspects: the optional device features that an image can require.

use serde::{Deserialize, Serialize};
use std::fmt;

/// oneAPI 2026.0 renumbered the aspects above 24, and no field of a file says which table applies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Numbering {
    #[default]
    Until2025,
    Since2026,
}

/// A device feature that an image requires.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Aspect {
    /// The number in the file, whose meaning depends on the compiler's release.
    pub id: u32,
    /// The name in `sycl::aspect`, such as `fp64`; `None` for a number that no known release uses.
    pub name: Option<String>,
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(name),
            None => write!(f, "#{}", self.id),
        }
    }
}

impl Numbering {
    pub fn aspect(self, id: u32) -> Aspect {
        let number = |&(old, new, _): &(u32, u32, &str)| if self == Numbering::Until2025 { old } else { new };
        let row = ASPECTS.iter().find(|row| id != NONE && number(row) == id);
        Aspect { id, name: row.map(|row| row.2.to_owned()) }
    }
}

const NONE: u32 = u32::MAX;

/// The number in 2025.3, the number in 2026.2, and the name: from `sycl/info/aspects.def`.
#[rustfmt::skip]
const ASPECTS: &[(u32, u32, &str)] = &[
    (0, 0, "host"), (1, 1, "cpu"), (2, 2, "gpu"), (3, 3, "accelerator"), (4, 4, "custom"), (5, 5, "fp16"),
    (6, 6, "fp64"), (7, 7, "int64_base_atomics"), (8, 8, "int64_extended_atomics"), (9, 9, "image"),
    (10, 10, "online_compiler"), (11, 11, "online_linker"), (12, 12, "queue_profiling"),
    (13, 13, "usm_device_allocations"), (14, 14, "usm_host_allocations"), (15, 15, "usm_shared_allocations"),
    (16, 16, "usm_restricted_shared_allocations"), (17, 17, "usm_system_allocations"),
    (18, 18, "ext_intel_pci_address"), (19, 19, "ext_intel_gpu_eu_count"), (20, 20, "ext_intel_gpu_eu_simd_width"),
    (21, 21, "ext_intel_gpu_slices"), (22, 22, "ext_intel_gpu_subslices_per_slice"),
    (23, 23, "ext_intel_gpu_eu_count_per_subslice"), (24, 24, "ext_intel_max_mem_bandwidth"),
    (25, NONE, "ext_intel_mem_channel"), (26, 25, "usm_atomic_host_allocations"),
    (27, 26, "usm_atomic_shared_allocations"), (28, 27, "atomic64"), (29, 28, "ext_intel_device_info_uuid"),
    (30, 29, "ext_oneapi_srgb"), (31, 30, "ext_oneapi_native_assert"), (32, 31, "host_debuggable"),
    (33, 32, "ext_intel_gpu_hw_threads_per_eu"), (34, 33, "ext_oneapi_cuda_async_barrier"),
    (36, 34, "ext_intel_free_memory"), (37, 35, "ext_intel_device_id"), (38, 36, "ext_intel_memory_clock_rate"),
    (39, 37, "ext_intel_memory_bus_width"), (40, 38, "emulated"), (41, 39, "ext_intel_legacy_image"),
    (42, 40, "ext_oneapi_bindless_images"), (43, 41, "ext_oneapi_bindless_images_shared_usm"),
    (44, 42, "ext_oneapi_bindless_images_1d_usm"), (45, 43, "ext_oneapi_bindless_images_2d_usm"),
    (46, 44, "ext_oneapi_external_memory_import"), (48, 45, "ext_oneapi_external_semaphore_import"),
    (50, 46, "ext_oneapi_mipmap"), (51, 47, "ext_oneapi_mipmap_anisotropy"),
    (52, 48, "ext_oneapi_mipmap_level_reference"), (53, 49, "ext_intel_esimd"), (54, NONE, "ext_oneapi_ballot_group"),
    (55, NONE, "ext_oneapi_fixed_size_group"), (56, NONE, "ext_oneapi_opportunistic_group"),
    (57, NONE, "ext_oneapi_tangle_group"), (58, 53, "ext_intel_matrix"), (59, 54, "ext_oneapi_is_composite"),
    (60, 55, "ext_oneapi_is_component"), (61, 56, "ext_oneapi_graph"), (62, NONE, "ext_intel_fpga_task_sequence"),
    (63, 57, "ext_oneapi_limited_graph"), (64, 58, "ext_oneapi_private_alloca"), (65, 59, "ext_oneapi_cubemap"),
    (66, 60, "ext_oneapi_cubemap_seamless_filtering"), (67, 61, "ext_oneapi_bindless_sampled_image_fetch_1d_usm"),
    (68, 62, "ext_oneapi_bindless_sampled_image_fetch_1d"), (69, 63, "ext_oneapi_bindless_sampled_image_fetch_2d_usm"),
    (70, 64, "ext_oneapi_bindless_sampled_image_fetch_2d"), (72, 65, "ext_oneapi_bindless_sampled_image_fetch_3d"),
    (73, 66, "ext_oneapi_queue_profiling_tag"), (74, 67, "ext_oneapi_virtual_mem"),
    (75, 68, "ext_oneapi_cuda_cluster_group"), (76, 69, "ext_oneapi_image_array"),
    (77, 70, "ext_oneapi_unique_addressing_per_dim"), (78, 71, "ext_oneapi_bindless_images_sample_1d_usm"),
    (79, 72, "ext_oneapi_bindless_images_sample_2d_usm"), (80, 73, "ext_oneapi_atomic16"),
    (81, 74, "ext_oneapi_virtual_functions"), (82, 75, "ext_intel_spill_memory_size"),
    (83, 76, "ext_oneapi_bindless_images_gather"), (84, 77, "ext_intel_current_clock_throttle_reasons"),
    (85, 78, "ext_intel_fan_speed"), (86, 79, "ext_intel_power_limits"), (87, 80, "ext_oneapi_async_memory_alloc"),
    (88, 81, "ext_intel_device_info_luid"), (89, 82, "ext_intel_device_info_node_mask"),
    (90, 83, "ext_oneapi_exportable_device_mem"), (NONE, 50, "ext_oneapi_fragment"), (NONE, 51, "ext_oneapi_chunk"),
    (NONE, 52, "ext_oneapi_tangle"), (NONE, 84, "ext_oneapi_clock_sub_group"),
    (NONE, 85, "ext_oneapi_clock_work_group"), (NONE, 86, "ext_oneapi_clock_device"),
    (NONE, 87, "ext_oneapi_is_integrated_gpu"), (NONE, 88, "ext_oneapi_ipc_memory"),
    (NONE, 89, "ext_oneapi_device_wait"), (NONE, 90, "ext_intel_xe_stack_count"),
    (NONE, 91, "ext_intel_xe_regions_per_stack"), (NONE, 92, "ext_intel_xe_clusters_per_region"),
    (NONE, 93, "ext_intel_xe_cores_per_cluster"), (NONE, 94, "ext_intel_eus_per_xe_core"),
    (NONE, 95, "ext_intel_max_lanes_per_hw_thread"), (NONE, 96, "ext_oneapi_ipc_physical_memory"),
    (NONE, 97, "ext_oneapi_register_host_memory"), (NONE, 98, "ext_oneapi_per_event_profiling"),
    (NONE, 99, "ext_oneapi_ipc_event"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_number_has_two_meanings() {
        assert_eq!(Numbering::Until2025.aspect(28).to_string(), "atomic64");
        assert_eq!(Numbering::Since2026.aspect(27).to_string(), "atomic64");
        assert_eq!(Numbering::Until2025.aspect(53).to_string(), "ext_intel_esimd");
        assert_eq!(Numbering::Since2026.aspect(53).to_string(), "ext_intel_matrix");
        assert_eq!(Numbering::Since2026.aspect(4000).to_string(), "#4000");
    }
}

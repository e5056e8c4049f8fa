//! The sets that the runtime acts on, as typed values.

use super::aspects::Aspect;
use super::{Properties, Value, set, symbol};
use crate::base::names;
use serde::{Deserialize, Serialize};

const PADDING_ID: u32 = u32::MAX;
/// The position of the scratch pointer of a kernel that has none: -1.
pub(super) const NO_PARAMETER: u32 = u32::MAX;
const COUNTERS_PREFIX: &str = "__profc_";

/// What an image demands of a device, apart from its aspects and compile target.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirements {
    /// In SYCL order, with as many sizes as the kernel has dimensions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub work_group_size: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_group_size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grf_size: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub joint_matrix: Vec<String>,
}

impl Requirements {
    /// Each requirement in words.
    pub fn phrases(&self) -> Vec<String> {
        let sizes: Vec<_> = self.work_group_size.iter().map(u64::to_string).collect();
        let phrases = [
            (!sizes.is_empty()).then(|| format!("work-group {}", sizes.join("x"))),
            self.sub_group_size.map(|size| format!("sub-group {size}")),
            self.grf_size.map(|size| if size == 0 { "automatic GRF".to_owned() } else { format!("GRF {size}") }),
            (!self.joint_matrix.is_empty()).then(|| "joint_matrix".to_owned()),
        ];
        phrases.into_iter().flatten().collect()
    }
}

pub struct SpecConstant<'a> {
    pub key: &'a str,
    /// Where the constant starts in the block of default values.
    pub start: usize,
    pub default: &'a [u8],
    pub scalars: Vec<Scalar>,
}

/// One member of a specialization constant, or all of it where constants are emulated.
pub struct Scalar {
    pub id: u32,
    pub bytes: std::ops::Range<usize>,
}

pub struct DeviceGlobal<'a> {
    pub key: &'a str,
    pub size: u32,
    /// Whether the variable is the value itself, and not a pointer that the runtime fills in.
    pub has_image_scope: bool,
}

impl DeviceGlobal<'_> {
    pub fn name(&self) -> String {
        names::demangle(names::without_unique_id(self.key))
    }
}

impl SpecConstant<'_> {
    pub fn name(&self) -> String {
        names::demangle(names::without_unique_id(self.key))
    }
}

/// For the key of coverage counters, the hash of their function's name.
pub fn counted_function(key: &str) -> Option<u64> {
    symbol(key).strip_prefix(COUNTERS_PREFIX)?.parse().ok()
}

/// One flag for each parameter in the source, set if the compiler removed it.
pub(super) fn argument_mask(value: &Value) -> Vec<bool> {
    let Value::Bytes { bits, data } = value else { return Vec::new() };
    // A runtime that saves a loaded SYCLBIN again wraps the mask in a second length.
    let (bits, data) = match data.split_first_chunk() {
        Some((inner, rest)) if !rest.is_empty() && u64::from_le_bytes(*inner).div_ceil(8) == rest.len() as u64 => {
            (u64::from_le_bytes(*inner), rest)
        }
        _ => (*bits, &data[..]),
    };
    (0..bits as usize).map(|bit| data[bit / 8] >> (bit % 8) & 1 == 1).collect()
}

impl Properties {
    pub fn aspect_ids(&self) -> impl Iterator<Item = u32> {
        self.get(set::REQUIREMENTS, "aspects").into_iter().flat_map(Value::words)
    }

    pub fn aspects(&self) -> Vec<Aspect> {
        self.aspect_ids().map(|id| self.numbering.aspect(id)).collect()
    }

    pub fn compile_target(&self) -> Option<String> {
        self.get(set::REQUIREMENTS, "compile_target").map(|value| value.text().into_owned())
    }

    pub fn requirements(&self) -> Requirements {
        let required = |key| self.get(set::REQUIREMENTS, key);
        // The sizes are stored x first and padded with ones.
        let mut work_group_size: Vec<u64> = match required("reqd_work_group_size_uint64_t") {
            Some(sizes) => sizes.double_words().collect(),
            None => required("reqd_work_group_size").into_iter().flat_map(Value::words).map(u64::from).collect(),
        };
        work_group_size
            .truncate(self.number(set::REQUIREMENTS, "work_group_num_dim").unwrap_or(3).clamp(1, 3) as usize);
        work_group_size.reverse();
        let large_grf = self.number(set::MISC, "sycl-register-alloc-mode").filter(|&mode| mode == 2).map(|_| 256);
        let matrices = ["joint_matrix", "joint_matrix_mad"].into_iter().filter_map(required);
        Requirements {
            work_group_size,
            sub_group_size: self.number(set::REQUIREMENTS, "reqd_sub_group_size"),
            grf_size: self.number(set::MISC, "sycl-grf-size").or(large_grf),
            joint_matrix: matrices.map(|value| value.text().into_owned()).filter(|text| !text.is_empty()).collect(),
        }
    }

    pub fn is_esimd(&self) -> bool {
        self.number(set::MISC, "isEsimdImage").is_some_and(|flag| flag != 0)
    }

    /// Whether this is the copy of another image that has its specialization constants built in.
    pub fn is_default_constants_twin(&self) -> bool {
        self.number(set::MISC, "specConstsReplacedWithDefault").is_some_and(|flag| flag != 0)
    }

    /// For a bfloat16 library image, whether it is the one for devices that convert natively.
    pub fn bfloat16_library(&self) -> Option<bool> {
        self.number(set::LIBRARY, "bfloat16").map(|kind| kind == 1)
    }

    /// The sets of virtual functions that the image defines or calls.
    pub fn virtual_sets(&self) -> impl Iterator<Item = String> {
        self.set(set::VIRTUAL_FUNCTIONS)
            .iter()
            .flat_map(|property| property.value.text().split(',').map(str::to_owned).collect::<Vec<_>>())
    }

    pub fn sanitizer(&self) -> Option<String> {
        let named = self.get(set::MISC, "sanUsed").map(|name| name.text().into_owned());
        named.or_else(|| self.get(set::MISC, "asanUsed").map(|_| "asan".to_owned()))
    }

    /// Whether the compiler has given a kernel a last parameter that points to work-group scratch memory.
    pub fn has_scratch_parameter(&self, kernel: &str) -> bool {
        self.of_symbol(set::IMPLICIT_LOCAL, kernel).and_then(Value::number).is_some_and(|at| at != NO_PARAMETER)
    }

    pub fn argument_mask(&self, kernel: &str) -> Option<Vec<bool>> {
        self.of_symbol(set::ARGUMENT_MASKS, kernel).map(argument_mask)
    }

    /// Every kernel's mask, for callers that would otherwise search once for each.
    pub fn argument_masks(&self) -> foldhash::HashMap<&str, Vec<bool>> {
        self.set(set::ARGUMENT_MASKS).iter().map(|mask| (symbol(&mask.key), argument_mask(&mask.value))).collect()
    }

    /// The defaults of all specialization constants, one after another.
    pub fn spec_defaults(&self) -> &[u8] {
        self.get(set::SPEC_DEFAULTS, "all").map_or(&[], Value::bytes)
    }

    pub fn spec_constants(&self) -> Vec<SpecConstant<'_>> {
        let defaults = self.spec_defaults();
        let mut start = 0;
        let constants = self.set(set::SPEC_CONSTANTS).iter().map(|property| {
            let words: Vec<u32> = property.value.words().collect();
            let scalar =
                |&[id, offset, size]: &[u32; 3]| Scalar { id, bytes: offset as usize..offset as usize + size as usize };
            let mut scalars: Vec<Scalar> = words.as_chunks().0.iter().map(scalar).collect();
            let end = |scalars: &[Scalar]| scalars.iter().map(|scalar| scalar.bytes.end).max().unwrap_or(0);
            let padded_size = end(&scalars);
            scalars.retain(|scalar| scalar.id != PADDING_ID);
            let default = defaults.get(start..start + end(&scalars)).unwrap_or_default();
            let constant = SpecConstant { key: symbol(&property.key), start, default, scalars };
            start += padded_size;
            constant
        });
        constants.collect()
    }

    pub fn device_globals(&self) -> Vec<DeviceGlobal<'_>> {
        let globals = self.set(set::DEVICE_GLOBALS).iter().map(|property| {
            let mut words = property.value.words();
            let size = words.next().unwrap_or(0);
            DeviceGlobal {
                key: symbol(&property.key),
                size,
                has_image_scope: words.next().is_some_and(|flag| flag != 0),
            }
        });
        globals.collect()
    }
}

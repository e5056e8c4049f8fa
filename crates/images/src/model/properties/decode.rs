//! What the properties say about how an image was built, and how its kernels are called.

use super::{Properties, key, set, symbol};

/// The position of the scratch pointer of a kernel that has none: -1.
pub(super) const NO_PARAMETER: u32 = u32::MAX;
/// The kind of the bfloat16 library for devices that convert natively. The other is the fallback.
pub(super) const NATIVE_BFLOAT16: u32 = 1;

impl Properties {
    /// Whether the compiler has marked the image as explicit SIMD.
    pub fn is_esimd(&self) -> bool {
        self.has_flag(key::ESIMD)
    }

    /// Whether this is the copy of another image that has its specialization constants built in.
    pub fn is_default_constants_twin(&self) -> bool {
        self.has_flag(key::DEFAULT_CONSTANTS)
    }

    /// The number after `-O`, if the compiler recorded it.
    pub fn opt_level(&self) -> Option<u32> {
        self.number(set::MISC, key::OPT_LEVEL)
    }

    /// The type that kernels assume their ids to fit, by its number, if that is not `int`.
    pub fn id_range(&self) -> Option<u32> {
        self.number(set::MISC, "idQueriesRange")
    }

    fn has_flag(&self, key: &str) -> bool {
        self.number(set::MISC, key).is_some_and(|flag| flag != 0)
    }

    /// For a bfloat16 library image, whether it is the one for devices that convert natively.
    pub fn bfloat16_library(&self) -> Option<bool> {
        self.number(set::LIBRARY, key::BFLOAT16).map(|kind| kind == NATIVE_BFLOAT16)
    }

    /// The sets of virtual functions that the image defines or calls.
    pub fn virtual_sets(&self) -> impl Iterator<Item = String> {
        let mut names = Vec::new();
        for property in self.set(set::VIRTUAL_FUNCTIONS) {
            names.extend(property.value.text().split(',').map(str::to_owned));
        }
        names.into_iter()
    }

    /// The sanitizer that the image was built with, such as `asan`.
    pub fn sanitizer(&self) -> Option<String> {
        if let Some(name) = self.get(set::MISC, key::SANITIZER) {
            return Some(name.text().into_owned());
        }
        // Older compilers have only the one sanitizer, and a flag for it.
        self.get(set::MISC, key::ADDRESS_SANITIZER).map(|_| "asan".to_owned())
    }

    /// Every kernel's mask, for callers that would otherwise search once for each.
    pub fn argument_masks(&self) -> foldhash::HashMap<&str, Vec<bool>> {
        let masks = self.set(set::ARGUMENT_MASKS);
        masks.iter().map(|mask| (symbol(&mask.key), mask.value.flags())).collect()
    }
}

//! Whether an image is explicit SIMD. Its property and its code each say so, and can disagree.

use super::Image;
use serde::{Deserialize, Serialize};

/// Whether code is explicit SIMD.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Esimd {
    Scalar,
    Esimd,
    /// Scalar and ESIMD kernels together, or scalar kernels that call ESIMD functions.
    Mixed,
}

impl Esimd {
    /// The word for a person, which is not always that of the JSON.
    pub fn name(self) -> &'static str {
        match self {
            Esimd::Scalar => "scalar",
            Esimd::Esimd => "ESIMD",
            Esimd::Mixed => "mixed",
        }
    }
}

impl Image {
    /// Whether all its kernels are explicit SIMD, by its property or by its code.
    pub fn is_esimd(&self) -> bool {
        self.metadata.properties.is_esimd() || self.contents.esimd_code == Some(Esimd::Esimd)
    }

    /// Like [`Image::is_esimd`], but it tells mixed code from scalar.
    #[doc(hidden)]
    pub fn esimd(&self) -> Esimd {
        if self.is_esimd() { Esimd::Esimd } else { self.contents.esimd_code.unwrap_or(Esimd::Scalar) }
    }

    /// How the ESIMD property and the code contradict each other, if they do.
    #[doc(hidden)]
    pub fn esimd_conflict(&self) -> Option<&'static str> {
        // Only the device link writes the property.
        if !self.metadata.origin.has_properties() || self.is_for_llvm_runtime() {
            return None;
        }
        let code = self.contents.esimd_code?;
        let is_flagged = self.metadata.properties.is_esimd();
        match code {
            Esimd::Esimd if !is_flagged => Some("the code is ESIMD, but isEsimdImage is absent"),
            Esimd::Scalar if is_flagged => Some("isEsimdImage is set, but the code is scalar"),
            Esimd::Mixed if is_flagged => Some("isEsimdImage is set, but some kernels are scalar"),
            _ => None,
        }
    }
}

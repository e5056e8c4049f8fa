//! Dividing the bytes of one image among its architectures or kernels.

use super::{By, Row, Size};
use crate::base::error::Result;
use crate::base::names;
use crate::base::view::View;
use crate::format::payload;
use crate::format::payload::fingerprint::fingerprints;
use crate::model::file::File;
use crate::model::image::Image;

const NO_KERNELS: &str = "(images without kernels)";

/// A name's claim to a part of an image.
struct Claim {
    name: String,
    /// At least 1, so that the weights of an image never add up to nothing.
    weight: u64,
}

impl Claim {
    fn new(name: String, weight: u64) -> Claim {
        Claim { name, weight: weight.max(1) }
    }

    /// The claims when one name gets it all.
    fn sole(name: impl Into<String>) -> Vec<Claim> {
        vec![Claim::new(name.into(), 1)]
    }
}

/// Divides an image's bytes among names, to the byte. A name may come more than once.
pub fn divide(file: &File, image: &Image, by: By) -> Vec<Row> {
    let claims = match by {
        By::File => Claim::sole(&file.path),
        By::Target => Claim::sole(&image.target),
        By::Arch => claims_of_archs(image),
        By::Family | By::Kernel if image.kernels.is_empty() => Claim::sole(NO_KERNELS),
        By::Family => claims_of_kernels(image, names::family),
        By::Kernel => claims_of_kernels(image, |name| names::wrapped(name).unwrap_or(name).to_owned()),
    };
    let total: u64 = claims.iter().map(|claim| claim.weight).sum();
    let scale = |bytes: u64, weight: u64| (u128::from(bytes) * u128::from(weight) / u128::from(total)) as u64;

    // The boundaries are rounded and not the shares, so that no byte is lost.
    let mut rows = Vec::with_capacity(claims.len());
    let mut start = 0;
    for Claim { name, weight } in claims {
        let end = start + weight;
        let share = |bytes| scale(bytes, end) - scale(bytes, start);
        rows.push(Row { name, size: Size { stored_size: share(image.stored_size()), size: share(image.size) } });
        start = end;
    }
    rows
}

/// Architectures share an image in proportion to their parts.
fn claims_of_archs(image: &Image) -> Vec<Claim> {
    let generic = format!("({}, any architecture)", image.target);
    match &image.archs[..] {
        [] => Claim::sole(generic),
        [only] => Claim::sole(only),
        several => match image.open(|payload| claims_of_parts(payload, &generic)) {
            Ok(claims) if !claims.is_empty() => claims,
            _ => Claim::sole(several.join("+")),
        },
    }
}

/// `generic` names a part that is for no particular architecture.
fn claims_of_parts(payload: View, generic: &str) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for part in payload::parts(payload)? {
        claims.push(Claim::new(part.arch.unwrap_or_else(|| generic.to_owned()), part.stored.len()));
    }
    Ok(claims)
}

/// Kernels share an image in proportion to the code that each reaches, or equally if that is unknown.
/// `row_of` gives the row of a demangled name.
fn claims_of_kernels(image: &Image, row_of: fn(&str) -> String) -> Vec<Claim> {
    let mut claims: Vec<Claim> = image.named_kernels().map(|(_, demangled)| Claim::new(row_of(demangled), 1)).collect();
    // Where one row gets it all, the code need not be read.
    if claims.iter().all(|claim| claim.name == claims[0].name) {
        return claims;
    }
    let mangled: Vec<&str> = image.kernels.iter().map(String::as_str).collect();
    let measured = image.open(|payload| fingerprints(payload, &mangled, None)).unwrap_or_default();
    for (claim, fingerprint) in claims.iter_mut().zip(measured) {
        claim.weight = claim.weight.max(fingerprint.size);
    }
    claims
}

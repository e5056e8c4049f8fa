//! The compiler lets a kernel assume that its ids fit an `int`, and so the runtime refuses a larger range.

use super::interface::Provenance;
use crate::diagnostic::Diagnostic;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_device::plan::Grid;
use imgtool_device::range::product;
use imgtool_images::model::image::Image;
use memchr::memmem;

/// The values of the property that recent compilers write for another type than `int`.
const UNSIGNED: u32 = 1;
const SIZE_T: u32 = 2;

/// Fails if the kernel is known to assume less than this range. Returns a warning if it may.
pub(crate) fn check(grid: &Grid, image: &Image) -> Result<Option<Diagnostic>> {
    let offset = grid.offset.as_deref().unwrap_or_default();
    let ends = grid.global.iter().zip(offset).map(|(size, start)| size.saturating_add(*start));
    let largest = ends.fold(product(&grid.global), u64::max);
    match image.metadata.properties.id_range() {
        _ if largest <= i32::MAX as u64 => Ok(None),
        Some(SIZE_T) => Ok(None),
        Some(UNSIGNED) if largest <= u32::MAX.into() => Ok(None),
        Some(UNSIGNED) => bail!(
            Usage,
            "the range reaches {largest}, and the kernel assumes that ids fit an unsigned int; compile it with \
             -fsycl-id-queries-range=size_t"
        ),
        _ if assumes_int(&image.data()?) => bail!(
            Usage,
            "the range reaches {largest}, and the kernel assumes that ids fit an int; compile it with \
             -fno-sycl-id-queries-fit-in-int"
        ),
        // The rule is SYCL's, and a bare image need not come from a SYCL program.
        _ if Provenance::of(image) == Provenance::Bare => Ok(None),
        _ => Ok(Some(Diagnostic::RangeMayOverflowInt)),
    }
}

/// Older compilers write no property either way. Their SPIR-V shows the assumption, and its bound.
fn assumes_int(code: &[u8]) -> bool {
    let bound = (1u64 << 31).to_le_bytes();
    memmem::find(code, b"SPV_KHR_expect_assume").is_some() && memmem::find(code, &bound).is_some()
}

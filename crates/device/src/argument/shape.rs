//! The sizes of buffers and ranges, as people write them.

use crate::element::Element;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::limits;
use imgtool_base::prose::refuse_thousands;

/// Of a range or an accessor in SYCL.
pub const MAX_DIMENSIONS: usize = 3;

/// A buffer is held twice over on the host, so a slip of the finger must not take all memory.
pub const MAX_BUFFER: u64 = 4096 * limits::MIB;

/// Reads sizes such as `4,6`, `4x6` or `(4, 6)`.
pub fn sizes(text: &str) -> Result<Vec<u64>> {
    refuse_thousands(text)?;
    let list = text.trim().trim_matches(['(', ')', '{', '}', '[', ']']);
    let mut sizes = Vec::new();
    for item in list.split([',', 'x', 'X', '×']) {
        let Ok(size) = item.trim().replace('_', "").parse() else {
            bail!(Usage, "`{item}` is not a size; write whole numbers, as in 1024 or 4,6");
        };
        sizes.push(size);
    }
    Ok(sizes)
}

/// Reads `TYPE:SIZES`.
pub(super) fn element_and_shape(text: &str) -> Result<(Element, Vec<u64>)> {
    let Some((element, shape)) = text.split_once(':') else { bail!(Usage, "expected TYPE:LENGTH, as in f32:16") };
    Ok((element.parse()?, sizes(shape)?))
}

/// The size of an array, which must be neither empty nor too large to hold.
pub(crate) fn byte_size(element: Element, shape: &[u64]) -> Result<u64> {
    let size = shape.iter().copied().try_fold(element.size as u64, u64::checked_mul);
    match size {
        Some(0) => bail!(Usage, "the length must be at least 1"),
        Some(size) if size <= MAX_BUFFER => Ok(size),
        _ => bail!(Limit, "it is larger than the limit of {MAX_BUFFER} bytes"),
    }
}

//! The sizes of buffers and ranges, as people write them.

use crate::element::Element;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::prose::refuse_thousands;

/// A range or an accessor in SYCL has at most this many dimensions.
pub const MAX_DIMENSIONS: usize = 3;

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

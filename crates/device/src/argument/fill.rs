//! The syntax of a buffer, and the ways to fill one.

use super::random;
use super::shape::element_and_shape;
use crate::buffer::{Buffer, byte_size};
use crate::element::{Element, Number};
use crate::npy;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::prose::refuse_thousands;
use std::path::Path;

/// Reads `TYPE:SIZES`, `TYPE:SIZES=FILL` or `@FILE.npy`. `seed` decides what `random` gives.
pub fn parse_buffer(text: &str, seed: u64) -> Result<Buffer> {
    if let Some(path) = text.strip_prefix('@') {
        return npy::read(Path::new(path));
    }
    let (head, fill) = text.split_once('=').unwrap_or((text, "0"));
    let (element, shape) = element_and_shape(head)?;
    parse_fill(element, shape, fill, seed)
}

/// Reads the `FILL` of a buffer whose type and shape are known.
pub fn parse_fill(element: Element, shape: Vec<u64>, text: &str, seed: u64) -> Result<Buffer> {
    let length = byte_size(element, &shape)? as usize / element.size;
    let fill = Fill::parse(text, element, length)?;
    Buffer::from_fn(element, shape, |index| match &fill {
        Fill::Iota => Number::Int(index as i128),
        Fill::Random => random::number(element, seed, index as u64),
        Fill::Same(number) => *number,
        Fill::Listed(numbers) => numbers[index],
    })
}

/// What follows the `=` of a buffer.
enum Fill {
    /// Each element is its index.
    Iota,
    Random,
    Same(Number),
    /// One number for each element.
    Listed(Vec<Number>),
}

impl Fill {
    fn parse(text: &str, element: Element, length: usize) -> Result<Fill> {
        let list = match text.trim() {
            "iota" => return Ok(Fill::Iota),
            "random" => return Ok(Fill::Random),
            list => list,
        };
        refuse_thousands(list)?;
        let numbers = list.split(',').map(|value| element.parse(value)).collect::<Result<Vec<_>>>()?;
        if let [only] = numbers[..] {
            return Ok(Fill::Same(only));
        }
        if numbers.len() != length {
            bail!(Usage, "{} values are listed for a buffer of {length}", numbers.len());
        }
        Ok(Fill::Listed(numbers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> String {
        let buffer = parse_buffer(text, 0).unwrap();
        buffer.numbers().map(|number| buffer.element.text(number)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn buffers_are_filled_as_asked() {
        assert_eq!(values("f32:3"), "0 0 0");
        assert_eq!(values("f16:2x2=iota"), "0 1 2 3");
        assert_eq!(values("float:2=0.1"), "0.1 0.1");
        assert_eq!(values("i8:3=-128,0x7f,5"), "-128 127 5");
        assert_eq!(values("u64:1=18446744073709551615"), "18446744073709551615");
    }
}

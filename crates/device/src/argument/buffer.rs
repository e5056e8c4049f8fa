//! Buffers, and the ways to fill one.

use super::random;
use super::shape::{byte_size, element_and_shape};
use crate::element::{Element, Number};
use crate::npy;
use bytes::Bytes;
use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::prose::refuse_thousands;
use std::path::Path;

/// An array of numbers on the host, little-endian and in C order.
#[derive(Debug, Clone)]
pub struct Buffer {
    pub element: Element,
    pub shape: Vec<u64>,
    pub data: Bytes,
}

impl Buffer {
    /// Reads `TYPE:SIZES`, `TYPE:SIZES=FILL` or `@FILE.npy`. `seed` decides what `random` gives.
    pub fn parse(text: &str, seed: u64) -> Result<Buffer> {
        if let Some(path) = text.strip_prefix('@') {
            return npy::read(Path::new(path));
        }
        let (head, fill) = text.split_once('=').unwrap_or((text, "0"));
        let (element, shape) = element_and_shape(head)?;
        let size = byte_size(element, &shape)? as usize;
        let length = size / element.size;

        let mut data = Vec::new();
        data.try_reserve_exact(size).context(ErrorKind::Limit, "cannot hold the buffer")?;
        let fill = Fill::parse(fill, element, length)?;
        for index in 0..length {
            let number = match &fill {
                Fill::Iota => Number::Int(index as i128),
                Fill::Random => random::number(element, seed, index as u64),
                Fill::Same(number) => *number,
                Fill::Listed(numbers) => numbers[index],
            };
            element.push(number, &mut data);
        }
        Ok(Buffer { element, shape, data: data.into() })
    }

    /// Takes the same bytes as a flat array of another type.
    pub fn reinterpret(&mut self, element: Element) -> Result<()> {
        if !self.data.len().is_multiple_of(element.size) {
            bail!(Usage, "its {} bytes are no array of {element}", self.data.len());
        }
        self.element = element;
        self.shape = vec![self.length() as u64];
        Ok(())
    }

    /// The number of its elements.
    pub fn length(&self) -> usize {
        self.data.len() / self.element.size
    }

    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> {
        self.element.numbers(&self.data)
    }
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
        let buffer = Buffer::parse(text, 0).unwrap();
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

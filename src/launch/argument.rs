//! The language of `-a`: scalars, buffers, local memory, structs and accessors.

use super::element::{Class, Element, Number};
use super::npy;
use crate::bail;
use crate::base::error::{Context, Error, ErrorKind, Result};
use crate::base::limits;
use crate::base::prose::refuse_thousands;
use bytes::Bytes;
use std::path::Path;

/// A buffer is held twice over on the host, so a slip of the finger must not take all memory.
const MAX_BUFFER: u64 = 4096 * limits::MIB;

#[derive(Debug, Clone)]
pub struct Buffer {
    pub element: Element,
    pub shape: Vec<u64>,
    pub data: Bytes,
}

#[derive(Debug, Clone)]
pub enum Argument {
    Scalar(Element, Number),
    Buffer(Buffer),
    Null,
    /// So many bytes of local memory.
    Local(u64),
    Struct(Vec<Argument>),
    Accessor(Buffer),
    LocalAccessor {
        bytes: u64,
        shape: Vec<u64>,
    },
}

impl Argument {
    /// `seed` decides what `random` gives.
    pub fn parse(text: &str, seed: u64) -> Result<Argument> {
        parse(text.trim(), seed, 0).map_err(|error| error.within(format_args!("`{text}`")))
    }
}

fn parse(text: &str, seed: u64, depth: usize) -> Result<Argument> {
    if let Some(members) = text.strip_prefix('{') {
        let Some(members) = members.strip_suffix('}').filter(|_| depth < limits::NESTING) else {
            bail!(Usage, "the struct has no closing brace; quote it for the shell, as in '{{i32=1 f32:16}}'");
        };
        let member = |(number, text)| match parse(text, member_seed(seed, number), depth + 1)? {
            Argument::Local(_) | Argument::Accessor(_) | Argument::LocalAccessor { .. } => {
                bail!(
                    Usage,
                    "a struct cannot hold `{text}`: the compiler passes the members of such a struct one by one"
                )
            }
            member => Ok(member),
        };
        return (0..).zip(split_members(members)).map(member).collect::<Result<_>>().map(Argument::Struct);
    }
    if let Some(rest) = text.strip_prefix("acc:local:") {
        let (element, shape) = element_and_shape(rest)?;
        return Ok(Argument::LocalAccessor { bytes: byte_size(element, &shape)?, shape });
    }
    if let Some(rest) = text.strip_prefix("acc:") {
        let buffer = buffer(rest, seed)?;
        if buffer.shape.len() > 3 {
            bail!(Usage, "an accessor has at most three dimensions");
        }
        return Ok(Argument::Accessor(buffer));
    }
    if let Some(size) = text.strip_prefix("local:") {
        let (element, shape) =
            element_and_shape(&if size.contains(':') { size.to_owned() } else { format!("u8:{size}") })?;
        return byte_size(element, &shape).map(Argument::Local);
    }
    match text.split_once('=') {
        _ if text == "null" => Ok(Argument::Null),
        Some((element, value)) if !element.contains([':', '@']) => {
            let element: Element = element.parse()?;
            Ok(Argument::Scalar(element, element.parse(value)?))
        }
        _ if text.contains([':', '@']) => buffer(text, seed).map(Argument::Buffer),
        _ if text.parse::<f64>().is_ok() => {
            bail!(Usage, "a number needs its type, as in {}={text}", if text.contains('.') { "f32" } else { "i32" })
        }
        _ => bail!(
            Usage,
            "expected a scalar such as f32=2.5, a buffer such as f32:16=iota or @in.npy, local:BYTES, acc:… or {{…}}"
        ),
    }
}

/// Splits at the spaces that are not inside a nested struct.
fn split_members(members: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let words = members.split(move |c: char| {
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        depth == 0 && c.is_whitespace()
    });
    words.map(|word| word.trim_end_matches([',', ';'])).filter(|word| !word.is_empty())
}

/// Sizes such as `4,6` or `4x6`.
pub fn sizes(text: &str) -> Result<Vec<u64>> {
    refuse_thousands(text)?;
    let sizes = text.trim().trim_matches(['(', ')', '{', '}', '[', ']']).split([',', 'x', 'X', '×']);
    let size = |size: &str| {
        let number = size.trim().replace('_', "").parse();
        number.map_err(|_| {
            Error::new(ErrorKind::Usage, format_args!("`{size}` is not a size; write whole numbers, as in 1024 or 4,6"))
        })
    };
    sizes.map(size).collect()
}

fn element_and_shape(text: &str) -> Result<(Element, Vec<u64>)> {
    let Some((element, shape)) = text.split_once(':') else { bail!(Usage, "expected TYPE:LENGTH, as in f32:16") };
    Ok((element.parse()?, sizes(shape)?))
}

pub fn byte_size(element: Element, shape: &[u64]) -> Result<u64> {
    match shape.iter().try_fold(element.size as u64, |size, &length| size.checked_mul(length)) {
        Some(0) => bail!(Usage, "the length must be at least 1"),
        Some(size) if size <= MAX_BUFFER => Ok(size),
        _ => bail!(Usage, "it is larger than the limit of {MAX_BUFFER} bytes"),
    }
}

pub fn buffer(text: &str, seed: u64) -> Result<Buffer> {
    if let Some(path) = text.strip_prefix('@') {
        return npy::read(Path::new(path));
    }
    let (head, fill) = text.split_once('=').unwrap_or((text, "0"));
    let (element, shape) = element_and_shape(head)?;
    let size = byte_size(element, &shape)? as usize;
    let length = size / element.size;
    let mut data = Vec::new();
    data.try_reserve_exact(size).context(ErrorKind::Usage, "cannot hold the buffer")?;
    match fill.trim() {
        "iota" => (0..length).for_each(|index| element.push(Number::Int(index as i128), &mut data)),
        "random" => {
            (0..length).for_each(|index| element.push(random(element, mix(mix(seed) ^ index as u64)), &mut data))
        }
        list => {
            refuse_thousands(list)?;
            let values = list.split(',').map(|value| element.parse(value)).collect::<Result<Vec<_>>>()?;
            if values.len() != 1 && values.len() != length {
                bail!(Usage, "{} values are listed for a buffer of {length}", values.len());
            }
            values.iter().cycle().take(length).for_each(|value| element.push(*value, &mut data));
        }
    }
    Ok(Buffer { element, shape, data: data.into() })
}

/// The seed of the buffer with this name, such as `1` or `0.2`, as its argument gets it.
pub fn seed_of(seed: u64, buffer: &str) -> u64 {
    let mut numbers = buffer.split('.').map(|number| number.parse().unwrap_or(0));
    let of_argument = mix(seed).wrapping_add(numbers.next().unwrap_or(0));
    numbers.fold(of_argument, member_seed)
}

fn member_seed(seed: u64, member: u64) -> u64 {
    mix(seed) ^ member
}

/// SplitMix64, written out so that a seed gives the same buffer in every release.
pub fn mix(seed: u64) -> u64 {
    let bits = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Floats are in [0, 1), and integers in [0, 100), which every type can hold.
fn random(element: Element, bits: u64) -> Number {
    match element.class {
        Class::Float => Number::Float((bits >> 40) as f64 / f64::from(1 << 24)),
        _ => Number::Int((bits % 100).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn values(text: &str) -> String {
        let Buffer { element, data, .. } = buffer(text, 0).unwrap();
        element.numbers(&data).map(|number| element.text(number)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn buffers_are_filled_as_asked() {
        assert_eq!(values("f32:3"), "0 0 0");
        assert_eq!(values("f16:2x2=iota"), "0 1 2 3");
        assert_eq!(values("float:2=0.1"), "0.1 0.1");
        assert_eq!(values("i8:3=-128,0x7f,5"), "-128 127 5");
        assert_eq!(values("u64:1=18446744073709551615"), "18446744073709551615");
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for text in
            ["i8=128", "u8=-1", "i32=1.5", "f16=1e6", "f32:3=1,2", "f32:0", "f32:99999999999999", "f8=1", "{i32=1"]
        {
            assert!(Argument::parse(text, 0).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn an_error_quotes_the_argument(text in "(acc:|local:|\\{)?[fiu](8|32)[:=]?[0-9x,=}]{0,4}") {
            if let Err(error) = Argument::parse(&text, 0) {
                prop_assert!(error.to_string().contains(&text));
            }
        }
    }
}

//! Buffers as NumPy `.npy` files.

use super::argument::{Buffer, byte_size};
use super::element::{Class, Element};
use crate::bail;
use crate::base::error::{Context, ErrorKind, Result};
use crate::base::view::View;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io;
use std::io::Write;
use std::path::Path;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER: u64 = 10_000;

pub fn read(path: &Path) -> Result<Buffer> {
    let file = crate::input::scan::load::file(path, |head| head.starts_with(MAGIC))?;
    check_header(View::new(&file))?;
    let mut rest = &file[..];
    let header = NpyHeader::from_reader(&mut rest).context(ErrorKind::Usage, "bad .npy header")?;
    let DType::Plain(described) = header.dtype() else { bail!(Usage, "arrays of records are not supported") };
    let (size, dtype) = (described.size_field() as usize, described.to_string());
    let class = match (described.type_char(), size) {
        (TypeChar::Int, 1 | 2 | 4 | 8) => Class::Signed,
        (TypeChar::Uint, 1 | 2 | 4 | 8) => Class::Unsigned,
        (TypeChar::Float, 2 | 4 | 8) => Class::Float,
        (TypeChar::Bool, 1) => Class::Bool,
        _ => bail!(Usage, "the dtype {dtype} is not supported; save a view of it as integers or floats"),
    };
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&length| length > 1).count() > 1 {
        bail!(Usage, "the array is in Fortran order; save numpy.ascontiguousarray of it");
    }
    let element = Element { class, size };
    let shape = if header.shape().is_empty() { vec![1] } else { header.shape().to_vec() };
    let Some(data) = rest.get(..byte_size(element, &shape)? as usize) else {
        bail!(Usage, "the file is shorter than its shape says")
    };
    let data = match described.endianness() {
        Endianness::Big => data.chunks_exact(size).flat_map(|number| number.iter().rev().copied()).collect(),
        _ => file.slice_ref(data),
    };
    Ok(Buffer { element, shape, data })
}

/// npyz trusts the header's length, takes exponential time over nested brackets, and multiplies the shape unchecked.
fn check_header(file: View) -> Result<()> {
    if !file.starts_with(MAGIC) {
        bail!(Usage, "it is not an .npy file");
    }
    let (start, length) = match file.u8(6)? {
        1 => (10, file.u16(8)?.into()),
        _ => (12, file.size32(8)?),
    };
    if length > MAX_HEADER {
        return Err(file.error(8, format_args!("the .npy header declares {length} bytes; the limit is {MAX_HEADER}")));
    }
    let header = file.slice(start, length, "the .npy header")?;
    // The header of a plain array is one dictionary, with one tuple in it.
    if header.bytes.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return Err(header.error(0, "the .npy header has nested lists; only arrays of plain numbers are supported"));
    }
    let text = crate::base::view::text(header.bytes);
    let shape = text.split(['(', '[']).nth(1).and_then(|rest| rest.split([')', ']']).next()).unwrap_or_default();
    let mut lengths = shape.split(',').filter_map(|length| length.trim().parse::<u64>().ok());
    match lengths.try_fold(1u64, |count, length| count.checked_mul(length.max(1))) {
        Some(_) => Ok(()),
        None => Err(header.error(0, "the shape has more elements than can be counted")),
    }
}

pub fn write(buffer: &Buffer, file: impl Write) -> io::Result<()> {
    macro_rules! write_as {
        ($rust:ty, $from_bytes:expr) => {{
            let options = WriteOptions::<$rust>::new().default_dtype().shape(&buffer.shape);
            let mut writer = options.writer(io::BufWriter::new(file)).begin_nd()?;
            writer.extend(buffer.data.as_chunks().0.iter().copied().map($from_bytes))?;
            writer.finish()
        }};
        ($rust:ty) => {
            write_as!($rust, <$rust>::from_le_bytes)
        };
    }
    match (buffer.element.class, buffer.element.size) {
        (Class::Bool, _) => write_as!(bool, |[byte]: [u8; 1]| byte != 0),
        (Class::Float, 2) => write_as!(half::f16),
        (Class::Float, 4) => write_as!(f32),
        (Class::Float, _) => write_as!(f64),
        (Class::Signed, 1) => write_as!(i8),
        (Class::Signed, 2) => write_as!(i16),
        (Class::Signed, 4) => write_as!(i32),
        (Class::Signed, _) => write_as!(i64),
        (Class::Unsigned, 1) => write_as!(u8),
        (Class::Unsigned, 2) => write_as!(u16),
        (Class::Unsigned, 4) => write_as!(u32),
        (Class::Unsigned, _) => write_as!(u64),
    }
}

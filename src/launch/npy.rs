//! Buffers as NumPy `.npy` files.

use super::argument::{Buffer, byte_size};
use super::element::{Class, Element};
use crate::bail;
use crate::error::{Context, Result};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io::{self, Write};
use std::path::Path;

pub fn read(path: &Path) -> Result<Buffer> {
    let file = crate::scan::load::file(path, |head| head.starts_with(b"\x93NUMPY"))?;
    let mut rest = &file[..];
    let header = NpyHeader::from_reader(&mut rest).context("it is not an .npy file")?;
    let DType::Plain(described) = header.dtype() else { bail!("arrays of records are not supported") };
    let (size, dtype) = (described.size_field() as usize, described.to_string());
    let class = match (described.type_char(), size) {
        (TypeChar::Int, 1 | 2 | 4 | 8) => Class::Signed,
        (TypeChar::Uint, 1 | 2 | 4 | 8) => Class::Unsigned,
        (TypeChar::Float, 2 | 4 | 8) => Class::Float,
        (TypeChar::Bool, 1) => Class::Bool,
        _ => bail!("the dtype {dtype} is not supported; save a view of it as integers or floats"),
    };
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&length| length > 1).count() > 1 {
        bail!("the array is in Fortran order; save numpy.ascontiguousarray of it");
    }
    let element = Element { class, size };
    let shape = if header.shape().is_empty() { vec![1] } else { header.shape().to_vec() };
    let Some(data) = rest.get(..byte_size(element, &shape)? as usize) else {
        bail!("the file is shorter than its shape says")
    };
    let mut data = data.to_vec();
    if described.endianness() == Endianness::Big {
        data.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    Ok(Buffer { element, shape, data: data.into() })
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

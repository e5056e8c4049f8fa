//! Showing the value of a variable whose type the file does not record.

use imgtool_base::view::little_endian;
use std::ops::Range;

/// The magnitudes of the floats that people write. The bits of an integer hardly ever make one.
const ORDINARY: Range<f64> = 1e-9..1e12;

/// The value of bytes that make an ordinary float.
pub fn as_float(bytes: &[u8]) -> Option<f64> {
    let float = if let Ok(single) = bytes.try_into() {
        // By way of text, so that 0.1 stays 0.1 and does not become 0.10000000149011612.
        f32::from_le_bytes(single).to_string().parse().ok()?
    } else {
        f64::from_le_bytes(bytes.try_into().ok()?)
    };
    ORDINARY.contains(&float.abs()).then_some(float)
}

/// Bytes for a person: as a signed integer if they have the size of one, and as a float too if they look like one.
pub fn untyped(bytes: &[u8]) -> String {
    if !matches!(bytes.len(), 1 | 2 | 4 | 8) {
        return format!("bytes {}", hex::encode(bytes));
    }
    let integer = sign_extended(bytes);
    match as_float(bytes) {
        Some(float) => format!("{integer:#x} ({float:?} as a float)"),
        None => integer.to_string(),
    }
}

fn sign_extended(bytes: &[u8]) -> i64 {
    let unused_bits = 64 - 8 * bytes.len();
    ((little_endian(bytes) as i64) << unused_bits) >> unused_bits
}

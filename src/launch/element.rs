//! The scalar types of arguments, and conversions between their bytes, numbers and text.

use crate::bail;
use crate::base::error::{Error, Result};
use half::f16;
use serde_json::{Value as Json, json};
use std::fmt;
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
    Bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub class: Class,
    pub size: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Element {
    pub const U64: Element = Element { class: Class::Unsigned, size: 8 };

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// The name of its NumPy dtype.
    pub fn numpy_name(self) -> String {
        let bits = 8 * self.size;
        match self.class {
            Class::Signed => format!("int{bits}"),
            Class::Unsigned => format!("uint{bits}"),
            Class::Float => format!("float{bits}"),
            Class::Bool => "bool".to_owned(),
        }
    }

    /// Appends a number, wrapping or rounding it to fit.
    pub fn push(self, number: Number, bytes: &mut Vec<u8>) {
        let (int, float) = match number {
            Number::Int(int) => (int, int as f64),
            Number::Float(float) => (float as i128, float),
        };
        let bits = match (self.class, self.size) {
            (Class::Float, 2) => f16::from_f64(float).to_bits().into(),
            (Class::Float, 4) => (float as f32).to_bits().into(),
            (Class::Float, _) => float.to_bits(),
            (Class::Bool, _) => int as u64 & 1,
            _ => int as u64,
        };
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.size]);
    }

    pub fn numbers(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = Number> {
        bytes.chunks_exact(self.size).map(move |chunk| {
            let bits = crate::base::view::little_endian(chunk);
            let unused = 64 - 8 * self.size;
            match (self.class, self.size) {
                (Class::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
                (Class::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
                (Class::Float, _) => Number::Float(f64::from_bits(bits)),
                (Class::Signed, _) => Number::Int(((bits << unused) as i64 >> unused).into()),
                _ => Number::Int(bits.into()),
            }
        })
    }

    /// Reads a value, and refuses one that this type cannot hold.
    pub fn parse(self, text: &str) -> Result<Number> {
        let text = text.trim();
        let bits = 8 * self.size as u32;
        let range = match self.class {
            Class::Float => {
                let Ok(float) = text.parse().or_else(|_| text.trim_end_matches('f').parse::<f64>()) else {
                    bail!(Usage, "`{text}` is not a number")
                };
                let largest = [f16::MAX.into(), f32::MAX.into(), f64::MAX][self.size / 4];
                if float.is_finite() && float.abs() > largest * (1.0 + 1e-7) {
                    bail!(Usage, "{text} does not fit {self}");
                }
                return Ok(Number::Float(float));
            }
            Class::Signed => -(1 << (bits - 1))..1 << (bits - 1),
            Class::Unsigned => 0..1 << bits,
            Class::Bool => 0..2,
        };
        let int = match (text.to_lowercase().as_str(), self.class) {
            ("true", Class::Bool) => Ok(1),
            ("false", Class::Bool) => Ok(0),
            (lower, _) => {
                lower.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16))
            }
        };
        match int {
            Ok(int) if range.contains(&int) => Ok(Number::Int(int)),
            Ok(_) => bail!(Usage, "{text} does not fit {self}"),
            Err(_) => bail!(Usage, "`{text}` is not a whole number, as {self} needs"),
        }
    }

    /// The shortest text that reads back as the same value.
    pub fn text(self, number: Number) -> String {
        let plain = |float: String| float.strip_suffix(".0").map_or(float.clone(), str::to_owned);
        match number {
            Number::Int(int) => int.to_string(),
            Number::Float(float) if self.size == 8 => plain(format!("{float:?}")),
            Number::Float(float) => plain(format!("{:?}", float as f32)),
        }
    }

    /// JSON has no NaN or infinity, so those are strings.
    pub fn json(self, number: Number) -> Json {
        match number {
            Number::Int(int) if self.class == Class::Signed => json!(int as i64),
            Number::Int(int) => json!(int as u64),
            Number::Float(float) if float.is_finite() => json!(self.text(number).parse().unwrap_or(float)),
            Number::Float(_) => json!(self.text(number)),
        }
    }
}

impl FromStr for Element {
    type Err = Error;

    fn from_str(name: &str) -> Result<Element> {
        let lower = name.trim().to_lowercase();
        let name = match lower.trim_end_matches("_t") {
            "bool" => return Ok(Element { class: Class::Bool, size: 1 }),
            "half" => "f16",
            "float" => "f32",
            "double" => "f64",
            "int" => "i32",
            "size" => "u64",
            name => name,
        };
        let (class, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let class = match (class, bits) {
            ("i" | "int", "8" | "16" | "32" | "64") => Class::Signed,
            ("u" | "uint", "8" | "16" | "32" | "64") => Class::Unsigned,
            ("f" | "float", "16" | "32" | "64") => Class::Float,
            _ => bail!(Usage, "`{lower}` is not a type; those are i8 to i64, u8 to u64, f16, f32, f64 and bool"),
        };
        Ok(Element { class, size: bits.parse().unwrap_or(8) / 8 })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            Class::Bool => f.write_str("bool"),
            class => write!(f, "{}{}", ['i', 'u', 'f'][class as usize], 8 * self.size),
        }
    }
}

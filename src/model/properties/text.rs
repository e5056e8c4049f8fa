//! The text form of property sets, as in SYCLBIN: `[set]` lines, then `key=type|value` lines.

use super::{Property, Set, Value};
use crate::base::error::Result;
use crate::base::view::{View, text, until_nul};

pub fn parse(data: View) -> Result<Vec<Set>> {
    let mut sets: Vec<Set> = Vec::new();
    for line in until_nul(data.bytes).split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let fault = |cause: &str| data.locate(line).error(0, format_args!("a property line {cause}"));
        let line = text(line);
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sets.push(Set { name: name.into(), properties: Vec::new() });
            continue;
        }
        let (key, typed) = line.rsplit_once('=').ok_or_else(|| fault("has no `=`"))?;
        let value = match typed.split_once('|') {
            Some(("1", number)) => Value::Number(number.parse().map_err(|_| fault("has a bad number"))?),
            Some(("2", digits)) => {
                let array = base64(digits).ok_or_else(|| fault("has bad base64"))?;
                Value::from_array(View::new(&array)).map_err(|_| fault("has fewer bytes than it declares"))?
            }
            _ => return Err(fault("has an unknown type")),
        };
        let set = sets.last_mut().ok_or_else(|| fault("comes before any set"))?;
        set.properties.push(Property { key: key.into(), value });
    }
    Ok(sets)
}

/// The usual alphabet, but packed least significant bit first, which no base64 library does.
fn base64(digits: &str) -> Option<Vec<u8>> {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut bytes = Vec::new();
    let (mut pending, mut bits) = (0, 0);
    for digit in digits.bytes() {
        pending |= memchr::memchr(digit, ALPHABET)? << bits;
        bits += 6;
        if bits >= 8 {
            bytes.push(pending as u8);
            (pending, bits) = (pending >> 8, bits - 8);
        }
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn values_from_real_files_decode() {
        let sets = parse(View::new(b"[s]\nempty=2|AAAAAAAAAAA\narch=2|oAAAAAAAAAwct9VNwA\nn=1|7\n")).unwrap();
        let values: Vec<_> = sets[0].properties.iter().map(|property| &property.value).collect();
        assert_eq!(values[0].bytes(), b"");
        assert_eq!(values[1].text(), "sm_50");
        assert_eq!(values[2].number(), Some(7));
    }

    proptest! {
        #[test]
        fn digits_hold_six_bits_each(digits in "[A-Za-z0-9+/]{0,60}") {
            prop_assert_eq!(base64(&digits).unwrap().len(), digits.len() * 6 / 8);
        }

        #[test]
        fn a_fault_is_placed_inside_the_text(text in "(\\[s\\]\n)?([a-z]=[123]\\|[A-Z0-9=]{0,14}\n){0,4}") {
            if let Err(error) = parse(View::new(text.as_bytes())) {
                prop_assert!(error.offset().is_some_and(|offset| offset < text.len() as u64));
            }
        }
    }
}

//! Helpers for text output: counts, sizes, lists, suggestions, and names made safe to print.

use crate::bail;
use crate::error::Result;
use std::borrow::Cow;

/// Cuts the middle out of text that is longer than `width` characters.
pub fn elide(text: &str, width: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= width {
        return text.into();
    }
    let tail = width / 3;
    let head = width.saturating_sub(tail + 1);

    let mut elided: String = text.chars().take(head).collect();
    elided.push('…');
    elided.extend(text.chars().skip(length - tail));
    elided.into()
}

/// Like [`counted`], for a noun with another plural.
pub fn launches(count: u64) -> String {
    if count == 1 { "1 launch".to_owned() } else { format!("{} launches", grouped(count)) }
}

/// Whether a character is a control character, or changes the direction of text.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file, with everything that could control a terminal written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Nearly all text is plain ASCII. This test has no branch, so that it is vectorised.
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain || !text.contains(is_terminal_control) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_terminal_control(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// In bytes, so it may end in the middle of a character.
pub fn common_prefix_len(one: &str, other: &str) -> usize {
    one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count()
}

/// Up to three of `candidates` that a person who typed `typed` may have meant, nearest first.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const SUGGESTIONS: usize = 3;
    /// A name with at most this similarity, on a scale from 0 to 1, is a different name and not a typo.
    const MIN_SIMILARITY: f64 = 0.75;

    let typed = comparable(typed);
    let similarity = |name: &str| strsim::jaro_winkler(&typed, &comparable(name));
    let mut scored = Vec::new();
    for name in candidates {
        let unqualified = name.rsplit("::").next().unwrap_or(name);
        let score = similarity(name).max(similarity(unqualified));
        if score > MIN_SIMILARITY {
            scored.push((score, name));
        }
    }
    scored.sort_by(|(a_score, a), (b_score, b)| b_score.total_cmp(a_score).then(a.cmp(b)));
    scored.dedup();
    scored.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect()
}

/// The start of a name, in lower case. A comparison takes quadratic time, and names can be very long.
fn comparable(name: &str) -> String {
    const COMPARED_CHARS: usize = 80;
    name.chars().take(COMPARED_CHARS).flat_map(char::to_lowercase).collect()
}

/// A count with its noun: `1 image`, `2,048 images`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(count as u64))
}

/// A number with thousands separators.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// Rejects thousands separators. Commas separate the items of a list, so `1,024` would be read as 1 and 24. The leading
/// zero of `024` reveals the mistake.
pub fn reject_thousands_separators(list: &str) -> Result<()> {
    for item in list.split(',').skip(1) {
        if matches!(item.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            bail!(
                Usage,
                "`{item}` has a leading zero, so its comma looks like a thousands separator; \
                 commas separate the items of a list, so write 1024 or 1_024"
            );
        }
    }
    Ok(())
}

/// A size with at most three digits and a decimal unit: `812 B`, `14.4 kB`, `231 MB`.
pub fn bytes(size: u64) -> String {
    const UNITS: [&str; 5] = ["B", "kB", "MB", "GB", "TB"];

    // The thresholds are the values from which rounding would give a fourth digit.
    let mut value = size as f64;
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < UNITS.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = if unit > 0 && value < 99.95 { 1 } else { 0 };
    format!("{value:.decimals$} {}", UNITS[unit])
}

/// The first `limit` items, and the count of the rest.
pub fn some_of(items: &[impl AsRef<str>], limit: usize) -> String {
    let shown: Vec<&str> = items.iter().take(limit).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

/// Parses a size that a user typed: `1500`, `200k`, `1.5 MB` or `64MiB`.
pub fn parse_size(typed: &str) -> Result<u64, &'static str> {
    let typed = typed.trim().to_lowercase().replace('_', "");
    let (number, suffix) = typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
    let suffix = suffix.trim_end_matches('b');
    let prefix = suffix.trim_end_matches('i');
    let is_binary = !prefix.is_empty() && prefix != suffix;
    let unit = format!("{prefix}{}", if is_binary { "ib" } else { "b" }).parse::<bytesize::Unit>();
    // `ByteSize`'s own parser would round a fraction of a byte down, and not to the nearest.
    match (number.trim().parse::<f64>(), unit) {
        (Ok(number), Ok(unit)) if number >= 0.0 && unit.bytes() <= bytesize::TIB => Ok((number * unit).round() as u64),
        _ => Err("expected a size such as 1500, 200kB, 1.5MB or 64MiB"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn sizes_are_parsed_in_decimal_and_binary_units() {
        let sizes = ["1_500", "200k", " 1.5 MB", "64MiB", "0.1MiB", "2Ti", "+7 b"].map(parse_size);
        assert_eq!(sizes, [1500, 200_000, 1_500_000, 64 << 20, 104_858, 2 << 40, 7].map(Ok));
        for typed in ["", "MB", "-1", "1e3", "1PB", "1 bytes", "1kbi"] {
            assert!(parse_size(typed).is_err(), "{typed}");
        }
    }

    proptest! {
        #[test]
        fn printable_text_has_no_control_characters(text in ".*(\x1b|\u{9b}|\r).*") {
            prop_assert!(!printable(&text).contains(char::is_control));
        }
    }
}

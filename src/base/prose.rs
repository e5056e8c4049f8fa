//! Text for people: counts, sizes, lists, suggestions, and names made safe to print.

use std::borrow::Cow;
use std::fmt::Write;

/// Cuts the middle out of text that is longer than `width` characters.
pub fn elide(text: &str, width: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= width {
        return text.into();
    }
    let tail = width / 3;
    let head = text.chars().take(width.saturating_sub(tail + 1));
    head.chain(['…']).chain(text.chars().skip(length - tail)).collect::<String>().into()
}

/// Control characters, and those that reverse the direction of text.
pub fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file, with everything that could steer a terminal written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        let _ = if steers_terminal(c) { write!(escaped, "{}", c.escape_default()) } else { escaped.write_char(c) };
    }
    escaped.into()
}

/// Up to three of `candidates` that a person who typed `typed` may have meant, nearest first.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let head = |text: &str| text.chars().take(80).flat_map(char::to_lowercase).collect::<String>();
    let typed = head(typed);
    let mut scored: Vec<_> = candidates
        .into_iter()
        .map(|name| {
            let last = name.rsplit("::").next().unwrap_or(name);
            let score = strsim::jaro_winkler(&typed, &head(name)).max(strsim::jaro_winkler(&typed, &head(last)));
            (score, name)
        })
        .filter(|(score, _)| *score > 0.75)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// `1 image`, `2,048 images`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

/// A number with thousands separators.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// Commas separate the items of a list, so `1,024` would be read as 1 and 24. Its leading zero gives it away.
pub fn refuse_thousands(list: &str) -> crate::base::error::Result<()> {
    let has_leading_zero = |item: &&str| matches!(item.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if let Some(item) = list.split(',').skip(1).find(has_leading_zero) {
        crate::bail!(
            Usage,
            "`{item}` has a leading zero, so its comma looks like a thousands separator; \
             commas separate the items of a list, so write 1024 or 1_024"
        );
    }
    Ok(())
}

/// A size in three digits and a decimal unit: `812 B`, `14.4 kB`, `231 MB`.
pub fn bytes(size: u64) -> String {
    let (mut value, mut units) = (size as f64, ["B", "kB", "MB", "GB", "TB"].as_slice());
    while value >= 999.5 && units.len() > 1 {
        (value, units) = (value / 1000.0, &units[1..]);
    }
    format!("{value:.*} {}", usize::from(size >= 1000 && value < 99.95), units[0])
}

/// The first `limit` items, and the count of the rest.
pub fn some_of(items: &[impl AsRef<str>], limit: usize) -> String {
    let shown: Vec<&str> = items.iter().take(limit).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn printable_text_has_no_control_characters(text in ".*(\x1b|\u{9b}|\r).*") {
            prop_assert!(!printable(&text).contains(char::is_control));
        }
    }
}

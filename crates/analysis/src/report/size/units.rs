//! Sizes as people type them.

const EXPECTED: &str = "expected a size such as 1500, 200kB, 1.5MB or 64MiB";

/// Reads `1500`, `200k`, `1.5 MB` or `64MiB`.
pub fn parse(typed: &str) -> Result<u64, &'static str> {
    let typed = typed.trim().to_lowercase().replace('_', "");
    let (number, unit) = typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
    match (number.trim().parse::<f64>(), bytes_in(unit)) {
        (Ok(number), Some(bytes)) if number >= 0.0 => Ok((number * bytes).round() as u64),
        _ => Err(EXPECTED),
    }
}

/// `unit` is in lower case.
fn bytes_in(unit: &str) -> Option<f64> {
    let prefix = unit.trim_end_matches('b');
    let base: f64 = if prefix.ends_with('i') { 1024.0 } else { 1000.0 };
    let power = match prefix.trim_end_matches('i') {
        "" => 0,
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return None,
    };
    Some(base.powi(power))
}

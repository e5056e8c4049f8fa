//! The rules of `--fail-on`, as people type them.

use crate::report::size;
use imgtool_base::prose::nearest;
use std::str::FromStr;

const GROWTH: &str = "growth";
const EXPECTED_LIMIT: &str = "growth takes a limit, as in growth=5% or growth=10MB";

const PLAIN: [(&str, RuleKind); 6] = [
    ("added", RuleKind::Added),
    ("removed", RuleKind::Removed),
    ("changed", RuleKind::Changed),
    ("lost-arch", RuleKind::LostArch),
    ("requirements", RuleKind::Requirements),
    ("spills", RuleKind::Spills),
];

/// One thing that must not happen between two builds.
#[derive(Debug, Clone)]
pub struct GateRule {
    pub(super) typed: String,
    pub(super) kind: RuleKind,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum RuleKind {
    Added,
    Removed,
    Changed,
    LostArch,
    Requirements,
    Spills,
    Growth(GrowthLimit),
}

/// By how much the stored bytes may grow.
#[derive(Debug, Clone, Copy)]
pub(super) enum GrowthLimit {
    Percent(f64),
    Bytes(u64),
}

impl GrowthLimit {
    /// For a build that had `old` bytes.
    pub(super) fn bytes(self, old: u64) -> u64 {
        match self {
            GrowthLimit::Percent(percent) => (old as f64 * percent / 100.0) as u64,
            GrowthLimit::Bytes(bytes) => bytes,
        }
    }

    fn parse(typed: &str) -> Option<GrowthLimit> {
        let Some(number) = typed.strip_suffix('%') else { return size::parse(typed).ok().map(GrowthLimit::Bytes) };
        let percent: f64 = number.trim().parse().ok()?;
        (percent.is_finite() && percent >= 0.0).then_some(GrowthLimit::Percent(percent))
    }
}

impl FromStr for GateRule {
    type Err = String;

    fn from_str(typed: &str) -> Result<GateRule, String> {
        let typed = typed.trim();
        let (name, limit) = typed.split_once('=').unwrap_or((typed, ""));
        let kind = if name.trim() == GROWTH {
            RuleKind::Growth(GrowthLimit::parse(limit).ok_or(EXPECTED_LIMIT)?)
        } else {
            PLAIN.iter().find(|(name, _)| *name == typed).ok_or_else(|| no_such_rule(name))?.1
        };
        Ok(GateRule { typed: typed.to_owned(), kind })
    }
}

fn no_such_rule(typed: &str) -> String {
    let names = PLAIN.map(|(name, _)| name);
    let expected = format!("expected {}, growth=5% or growth=10MB", names.join(", "));
    match nearest(typed, names.into_iter().chain([GROWTH])).first() {
        Some(meant) => format!("{expected}; did you mean {meant}?"),
        None => expected,
    }
}

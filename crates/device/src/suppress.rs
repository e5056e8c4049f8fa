//! A user's list of known findings, which are then not reported.

use crate::{Event, Finding, FindingKind, Frame};
use imgtool_base::names::demangle;
use imgtool_base::{Context, ErrorKind, Result, bail, decode_text};
use serde::{Deserialize, Serialize};
use std::path::Path;
use strum::VariantNames;

/// The rules of a file for `--suppress`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Suppressions(Vec<Rule>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Rule {
    /// Its line in the file.
    line: usize,
    /// `None` for any kind.
    kind: Option<FindingKind>,
    place: Place,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Place {
    /// The end of a path, and a line in that file.
    File(String, Option<u32>),
    /// A part of the name of a function or kernel.
    Function(String),
}

impl Suppressions {
    pub fn read(path: &Path) -> Result<Suppressions> {
        let parsed = std::fs::read(path)
            .context(ErrorKind::Io, "cannot read it")
            .and_then(|bytes| Suppressions::parse(&decode_text(&bytes)));
        parsed.map_err(|error| error.within(path.display()))
    }

    fn parse(text: &str) -> Result<Suppressions> {
        let mut rules = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.split(" #").next().unwrap_or_default().trim();
            if !line.is_empty() && !line.starts_with('#') {
                rules.push(Rule::parse(number, line).map_err(|error| error.within(format_args!("line {number}")))?);
            }
        }
        Ok(Suppressions(rules))
    }

    pub fn have_rule_for(&self, kind: FindingKind) -> bool {
        self.rules_for(kind).next().is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn rules_for(&self, kind: FindingKind) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(move |rule| rule.kind.is_none_or(|wanted| wanted == kind))
    }

    /// The line of each rule.
    pub fn lines(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|rule| rule.line)
    }

    /// Whether a rule covers either event of a finding of the reference device.
    pub fn cover_finding(&self, finding: &Finding, kernel: Option<&str>) -> bool {
        let mut events = finding.other.iter().chain([&finding.event]);
        events.any(|event| self.covering(finding.kind, kernel, event).next().is_some())
    }

    /// The lines of the rules for this kind of finding that name the kernel of an event, or any of its frames.
    pub fn covering(&self, kind: FindingKind, kernel: Option<&str>, event: &Event) -> impl Iterator<Item = usize> {
        let covers =
            move |rule: &&Rule| rule.place.is_kernel(kernel) || event.stack.iter().any(|frame| rule.place.has(frame));
        self.rules_for(kind).filter(covers).map(|rule| rule.line)
    }
}

impl Rule {
    fn parse(number: usize, line: &str) -> Result<Rule> {
        let Some((kind, place)) = line.split_once(char::is_whitespace) else {
            bail!(Usage, "expected a kind and a place, such as `race scan.hpp:120` or `race function:__scan`")
        };
        let kind = match kind.parse() {
            Ok(kind) => Some(kind),
            Err(_) if kind == "*" => None,
            Err(_) => bail!(
                Usage,
                "`{kind}` is no kind of finding; there are {}, and * for any",
                FindingKind::VARIANTS.join(", ")
            ),
        };
        let place = place.trim();
        let with_line = place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let place = match (place.strip_prefix("function:").map(str::trim), with_line) {
            (Some(""), _) => bail!(Usage, "`function:` needs a part of a name"),
            (Some(name), _) => Place::Function(name.to_owned()),
            (None, Some((file, line))) => Place::File(without_start(file), Some(line)),
            (None, None) => Place::File(without_start(place), None),
        };
        Ok(Rule { line: number, kind, place })
    }
}

/// A path may have been copied from a finding, which shortens it.
fn without_start(path: &str) -> String {
    path.trim_start_matches("…/").trim_start_matches("./").to_owned()
}

impl Place {
    fn is_kernel(&self, kernel: Option<&str>) -> bool {
        matches!((self, kernel), (Place::Function(name), Some(kernel)) if demangle(kernel).contains(name))
    }

    fn has(&self, frame: &Frame) -> bool {
        match self {
            Place::File(end, line) => {
                frame.file.as_ref().is_some_and(|file| Path::new(file).ends_with(end))
                    && line.is_none_or(|line| frame.line == Some(line))
            }
            Place::Function(name) => frame.function.as_ref().is_some_and(|function| function.contains(name)),
        }
    }
}

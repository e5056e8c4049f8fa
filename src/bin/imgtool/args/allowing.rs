//! The value of `--allow`.

use super::one_of;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, Command};
use imgtool_analysis::report::check::{Allowance, Id};
use std::ffi::OsStr;
use strum::VariantArray;

/// Parses `ID` and `ID:PATTERN`, with commas between. A comma is part of a pattern unless an id follows it.
#[derive(Clone)]
pub(crate) struct Allowances;

impl TypedValueParser for Allowances {
    type Value = Vec<Allowance>;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<Self::Value, clap::Error> {
        let mut allowances: Vec<Allowance> = Vec::new();
        for piece in StringValueParser::new().parse_ref(command, arg, value)?.split(',') {
            let (id, pattern) = piece.split_once(':').map_or((piece, None), |(id, pattern)| (id, Some(pattern)));
            let open_pattern = allowances.last_mut().and_then(|last| last.pattern.as_mut());
            match (one_of::<Id>().parse_ref(command, arg, id.as_ref()), open_pattern) {
                (Ok(id), _) => allowances.push(Allowance { id, pattern: pattern.map(str::to_owned) }),
                (Err(_), Some(open)) => *open += &format!(",{piece}"),
                (Err(error), None) => return Err(error),
            }
        }
        Ok(allowances)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Id::VARIANTS.iter().map(|&id| PossibleValue::new(<&str>::from(id)))))
    }
}

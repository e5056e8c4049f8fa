//! How many runs have each status, and how much those that passed have compared.

use crate::ui::{GREEN, RED, YELLOW};
use anstyle::Style;
use imgtool_base::prose::{counted, grouped};
use imgtool_device::plan::Status;
use imgtool_launch::Run;
use imgtool_launch::verdict::{Compared, Pass};
use std::collections::BTreeMap;
use std::fmt;

pub(super) fn style(status: Status) -> Style {
    match status {
        Status::Ok => GREEN,
        Status::Inconclusive => YELLOW,
        _ => RED,
    }
}

/// How much memory one or more runs have compared.
#[derive(Default)]
pub(super) struct Amount {
    buffers: usize,
    globals: usize,
    bytes: u64,
    undefined_bytes: u64,
}

impl Amount {
    pub(super) fn add(&mut self, compared: &Compared) {
        self.buffers += compared.buffers;
        self.globals += compared.globals;
        self.bytes += compared.bytes.get();
        self.undefined_bytes += compared.undefined_bytes;
    }
}

/// Such as "2,048 bytes compared in 2 buffers and 1 global".
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut places = Vec::new();
        for (count, noun) in [(self.buffers, "buffer"), (self.globals, "global")] {
            places.extend((count > 0).then(|| counted(count, noun)));
        }
        write!(f, "{} compared in {}", counted(self.bytes as usize, "byte"), places.join(" and "))?;
        if self.undefined_bytes > 0 {
            write!(f, ", and {} left out", counted(self.undefined_bytes as usize, "undefined byte"))?;
        }
        Ok(())
    }
}

/// The totals of the runs on one device.
#[derive(Default)]
pub(super) struct Totals {
    statuses: BTreeMap<Status, u64>,
    compared: Amount,
    /// How many have passed by running to their end, with nothing to compare.
    smoke_tests: u64,
}

impl Totals {
    pub(super) fn add(&mut self, run: &Run) {
        *self.statuses.entry(run.status()).or_default() += 1;
        match run.verdict() {
            Ok(Pass::Matched(compared)) => self.compared.add(&compared),
            Ok(Pass::Ran) => self.smoke_tests += 1,
            Ok(Pass::Built) | Err(_) => {}
        }
    }

    pub(super) fn runs(&self) -> usize {
        self.statuses.values().sum::<u64>() as usize
    }

    /// The style of a failure if there is one, since failures sort before `inconclusive`.
    pub(super) fn style(&self) -> Style {
        style(self.statuses.keys().copied().find(|&status| status != Status::Ok).unwrap_or(Status::Ok))
    }
}

/// Such as "12 ok, 1 mismatch; 4,096 bytes compared in 20 buffers".
impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tally: Vec<_> =
            self.statuses.iter().map(|(status, count)| format!("{} {}", grouped(*count), status.name())).collect();
        f.write_str(&tally.join(", "))?;
        if self.compared.bytes > 0 {
            write!(f, "; {}", self.compared)?;
        }
        if self.smoke_tests > 0 {
            write!(f, "; {} ran with nothing to compare", grouped(self.smoke_tests))?;
        }
        Ok(())
    }
}

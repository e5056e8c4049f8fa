//! The launches of a traced command in their order, as text or as JSON.

use crate::ui::table::Column::{Left, Right};
use crate::ui::table::{Last, Table};
use crate::ui::{DIM, Outcome, RED, Ui};
use imgtool_base::prose::grouped;
use imgtool_watch::trace::{Launches, Sequence};
use serde_json::{Value as Json, json};

/// How many rows are shown from each end of a long sequence.
const ROWS_AT_EACH_END: usize = 15;

/// `signal` is the signal that killed the command, if any.
pub(super) fn text(sequence: &Sequence, signal: Option<i32>, ui: &mut Ui) -> Outcome {
    let runs = &sequence.runs;
    if runs.is_empty() {
        return Ok(());
    }
    let hidden = ROWS_AT_EACH_END..runs.len().saturating_sub(ROWS_AT_EACH_END);
    let mut table = Table::new(&[Right("LAUNCH"), Left("GLOBAL"), Left("LOCAL")], "KERNEL");
    let mut earlier = 0;
    for (position, Launches { launch, count }) in runs.iter().enumerate() {
        let numbers = numbers(earlier, *count);
        earlier += count;
        if hidden.contains(&position) {
            if position == hidden.start {
                table.styled_row(DIM, ["…".to_owned()], "--json lists them all");
            }
            continue;
        }
        let cells = [numbers, spell(&launch.global), launch.local.as_deref().map_or("any".to_owned(), spell)];
        let kernel = Last::kernel(&launch.kernel);
        match signal {
            Some(signal) if earlier == sequence.total => {
                table.styled_row(RED, cells, kernel.remark(&format!("  <- the last before signal {signal}")));
            }
            _ => table.row(cells, kernel),
        }
    }
    table.print(ui)?;
    ui.blank_line()
}

/// Such as `3` or `3-10`, counting from 1.
fn numbers(earlier: u64, count: u64) -> String {
    let first = grouped(earlier + 1);
    if count == 1 { first } else { format!("{first}-{}", grouped(earlier + count)) }
}

fn spell(sizes: &[Option<u64>]) -> String {
    let words: Vec<String> = sizes.iter().map(|size| size.map_or("?".to_owned(), |size| size.to_string())).collect();
    words.join(",")
}

pub(super) fn json(sequence: &Sequence, signal: Option<i32>) -> Json {
    let mut all = Vec::new();
    for Launches { launch, count } in &sequence.runs {
        let is_last = all.len() + 1 == sequence.runs.len();
        all.push(json!({
            "kernel": *launch.kernel,
            "global": launch.global,
            "local": launch.local,
            "count": count,
            "last_before_signal": is_last && signal.is_some(),
        }));
    }
    all.into()
}

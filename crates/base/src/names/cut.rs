//! The last resort for a name that is too long.

use super::brackets;
use crate::prose::elide;

/// Fits text into `room` by leaving out its last template arguments, or else its middle.
pub(super) fn cut(text: &str, room: usize) -> String {
    let mut excess = length(text).saturating_sub(room);
    if excess == 0 {
        return text.to_owned();
    }
    let mut shorter = text.to_owned();
    for around in brackets::outer_spans(text).windows(2).rev() {
        let list = around[0].end..around[1].start;
        let before = length(&text[list.clone()]);
        let kept = first_arguments(&text[list.clone()], before.saturating_sub(excess + 1));
        shorter.replace_range(list, &format!("{kept}…"));
        excess = excess.saturating_sub(before - length(kept) - 1);
        if excess == 0 {
            break;
        }
    }
    elide(&shorter, room).into_owned()
}

/// As many whole arguments of a list as fit into `room`, which is less than all take.
fn first_arguments(list: &str, room: usize) -> &str {
    let ends = list.char_indices().take(room + 1).filter(|(_, c)| matches!(c, ',' | '…'));
    ends.last().map_or("", |(end, _)| &list[..end])
}

pub(super) fn length(text: &str) -> usize {
    text.chars().count()
}

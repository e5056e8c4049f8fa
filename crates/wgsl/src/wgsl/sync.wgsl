// Keeping the work-group in step. A blank line separates functions, and none has one.

fn keep_step() {
    steps += 1u;
    storageBarrier();
    workgroupBarrier();
}

// Steps take turns with two words, so none is written while a slow work item still reads it.
fn anyone_of(width: u32, is_here: bool) -> bool {
    let word = 2u * (item / width) + ((steps + 1u) & 1u);
    if is_here { atomicStore(&attended[word], steps + 1u); }
    keep_step();
    return atomicLoad(&attended[word]) == steps;
}

fn anyone(is_here: bool) -> bool { return anyone_of(ITEMS, is_here); }

// A barrier for all of a work-group or sub-group. A work item may leave before it, as GPUs allow.
// If it turns up at a later one instead, the others should have waited for it.
fn meet(width: u32, is_here: bool) {
    let scope = select(1u, 2u, width == ITEMS);
    let is_attended = anyone_of(width, is_here);
    if is_here & ((skipped & scope) != 0u) { fail(OUT_OF_STEP); }
    skipped |= select(0u, scope, is_attended & !is_here);
}

fn publish(value: u64) { board[item] = Slot(low(value), high(value), steps + 1u); }

fn published(other: u32) -> u64 {
    let slot = board[min(other, SLOTS - 1u)];
    return (u64(slot.high) << 32u) | u64(slot.low);
}

fn is_present(other: u32) -> bool { return (other < SLOTS) & (board[min(other, SLOTS - 1u)].step == steps); }

// The last sub-group is short if its size does not divide the work-group's.
fn team_size(width: u32) -> u32 { return min(width, ITEMS - item / width * width); }

fn lanes_below(lane: u32) -> u64 { return select((k64(1lu) << (lane & 63u)) - 1lu, ~k64(0lu), lane >= 64u); }

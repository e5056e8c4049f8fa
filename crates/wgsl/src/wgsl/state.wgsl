// Every buffer of the launch, after a word for the error and a spare one.
@group(0) @binding(0) var<storage, read_write> arena: array<atomic<u32>>;
var<workgroup> local_memory: array<atomic<u32>, LOCAL_WORDS>;
var<private> private_memory: array<u32, (PRIVATE_SIZE + 3u) / 4u + 1u>;

// What each work item has published, and for which step.
struct Slot { low: u32, high: u32, step: u32 }
var<workgroup> board: array<Slot, SLOTS>;
// The last even and the last odd step that any work item of each team took part in.
var<workgroup> attended: array<atomic<u32>, 2u * TEAMS>;
var<private> steps: u32;
// A bit for each scope in which this work item has skipped a barrier.
var<private> skipped: u32;

var<private> item: u32;
var<private> is_only_group: bool;
var<private> failure: u32;
var<private> zero: u32;

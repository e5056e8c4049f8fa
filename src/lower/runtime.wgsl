// Memory and bit operations for lowered kernels. A blank line separates functions, and none has one.
//
// The arena starts with the error word and the number of allocations. Words 2n and 2n + 1 hold the
// start and the size of allocation n, in bytes.

fn k32(value: u32) -> u32 { return value; }

fn k64(value: u64) -> u64 { return value; }

fn low(value: u64) -> u32 { return u32(value & 0xfffffffflu); }

fn high(value: u64) -> u32 { return u32(value >> 32u); }

fn fail(error: u32) { atomicMax(&arena[0], error); }

// Whether `size` bytes at this address lie within `limit` bytes, and within one word.
fn fits(address: u64, size: u32, limit: u32) -> bool {
    let at = low(address);
    if at >= limit || size > limit - at { fail(OUT_OF_BOUNDS); return false; }
    if (at & 3u) + size > 4u { fail(MISALIGNED); return false; }
    return true;
}

// The arena word of a global address, or 0 if the access is not allowed.
fn global_word(address: u64, size: u32) -> u32 {
    let allocation = high(address);
    if allocation < 3u || allocation >= atomicLoad(&arena[1]) { fail(OUT_OF_BOUNDS); return 0u; }
    if !fits(address, size, atomicLoad(&arena[2u * allocation + 1u])) { return 0u; }
    return (atomicLoad(&arena[2u * allocation]) + low(address)) >> 2u;
}

fn field_mask(address: u64, size: u32) -> u32 { return (0xffffffffu >> (32u - 8u * size)) << field_shift(address); }

fn field_shift(address: u64) -> u32 { return 8u * (low(address) & 3u); }

fn load_global(address: u64, size: u32) -> u32 {
    let word = global_word(address, size);
    return select((atomicLoad(&arena[word]) & field_mask(address, size)) >> field_shift(address), 0u, word == 0u);
}

fn load_local(address: u64, size: u32) -> u32 {
    if !fits(address, size, select(0u, LOCAL_SIZE, high(address) == 1u)) { return 0u; }
    return (atomicLoad(&local_memory[low(address) >> 2u]) & field_mask(address, size)) >> field_shift(address);
}

fn load_private(address: u64, size: u32) -> u32 {
    if !fits(address, size, select(0u, PRIVATE_SIZE, high(address) == 2u)) { return 0u; }
    return (private_memory[low(address) >> 2u] & field_mask(address, size)) >> field_shift(address);
}

fn load_generic(address: u64, size: u32) -> u32 {
    if high(address) == 1u { return load_local(address, size); }
    if high(address) == 2u { return load_private(address, size); }
    return load_global(address, size);
}

// Other work items may be writing the rest of the word, so a narrow store touches only its own bits.
// It clears those that are 0 and sets those that are 1, so equal stores can race harmlessly.
fn store_global(address: u64, size: u32, value: u32) {
    let word = global_word(address, size);
    if word == 0u { return; }
    if size == 4u { atomicStore(&arena[word], value); return; }
    let bits = (value << field_shift(address)) & field_mask(address, size);
    atomicAnd(&arena[word], ~field_mask(address, size) | bits);
    atomicOr(&arena[word], bits);
}

fn store_local(address: u64, size: u32, value: u32) {
    if !fits(address, size, select(0u, LOCAL_SIZE, high(address) == 1u)) { return; }
    let word = low(address) >> 2u;
    if size == 4u { atomicStore(&local_memory[word], value); return; }
    let bits = (value << field_shift(address)) & field_mask(address, size);
    atomicAnd(&local_memory[word], ~field_mask(address, size) | bits);
    atomicOr(&local_memory[word], bits);
}

fn store_private(address: u64, size: u32, value: u32) {
    if !fits(address, size, select(0u, PRIVATE_SIZE, high(address) == 2u)) { return; }
    let word = low(address) >> 2u;
    let mask = field_mask(address, size);
    private_memory[word] = (private_memory[word] & ~mask) | ((value << field_shift(address)) & mask);
}

fn store_generic(address: u64, size: u32, value: u32) {
    if high(address) == 1u { store_local(address, size, value); return; }
    if high(address) == 2u { store_private(address, size, value); return; }
    store_global(address, size, value);
}

// Compare-and-swap. An access that is not allowed counts as done.
fn swap(address: u64, old: u32, value: u32) -> bool {
    if high(address) == 2u { store_private(address, 4u, value); return true; }
    if high(address) == 1u {
        if !fits(address, 4u, LOCAL_SIZE) { return true; }
        return atomicCompareExchangeWeak(&local_memory[low(address) >> 2u], old, value).exchanged;
    }
    let word = global_word(address, 4u);
    if word == 0u { return true; }
    return atomicCompareExchangeWeak(&arena[word], old, value).exchanged;
}

// Adds to a word, and returns what it held.
fn fetch_add(address: u64, value: u32) -> u32 {
    var old = 0u;
    var done = false;
    while !done { old = load_generic(address, 4u); done = swap(address, old, old + value); }
    if !done { fail(LOOP_CUT_SHORT); }
    return old;
}

fn count(address: u64, value: u64) {
    let carry = u32(fetch_add(address, low(value)) + low(value) < low(value));
    fetch_add(address + 4lu, high(value) + carry);
}

fn copy(to: u64, source: u64, size: u64, unit: u32) {
    if high(size) != 0u { fail(OUT_OF_BOUNDS); return; }
    var at = 0lu;
    for (; at < size; at += u64(unit)) { store_generic(to + at, unit, load_generic(source + at, unit)); }
    if at < size { fail(LOOP_CUT_SHORT); }
}

fn copy_elements(to: u64, to_stride: u64, source: u64, source_stride: u64, size: u64, count: u64, first: u64, stride: u64) {
    var i = first;
    for (; i < count; i += stride) { copy(to + i * to_stride * size, source + i * source_stride * size, size, 1u); }
    if i < count { fail(LOOP_CUT_SHORT); }
}

fn count_ones(value: u64) -> u64 { return u64(countOneBits(low(value)) + countOneBits(high(value))); }

fn leading_zeros(value: u64) -> u64 {
    return u64(select(countLeadingZeros(high(value)), 32u + countLeadingZeros(low(value)), high(value) == 0u));
}

fn reverse(value: u64) -> u64 { return (u64(reverseBits(low(value))) << 32u) | u64(reverseBits(high(value))); }

fn high_product(a: u64, b: u64) -> u64 {
    let middle = u64(high(a)) * u64(low(b)) + u64(high(u64(low(a)) * u64(low(b))));
    let other = u64(low(a)) * u64(high(b)) + u64(low(middle));
    return u64(high(a)) * u64(high(b)) + u64(high(middle)) + u64(high(other));
}

fn from_half(bits: u32) -> f32 {
    let rest = bits & 0x7fffu;
    var wide = (rest << 13u) + 0x38000000u;
    if rest >= 0x7c00u { wide = (rest << 13u) | 0x7f800000u; }
    if rest < 0x400u { wide = bitcast<u32>(f32(rest) * 0x1p-24f); }
    return bitcast<f32>(wide | ((bits & 0x8000u) << 16u));
}

// Rounds to the nearest even half. WGSL leaves the rounding of its own conversion open.
fn to_half(value: f32) -> u32 {
    let rest = bitcast<u32>(value) & 0x7fffffffu;
    var bits = (rest - 0x38000000u + 0xfffu + ((rest >> 13u) & 1u)) >> 13u;
    if rest < 0x38800000u { bits = u32(round(bitcast<f32>(rest) * 0x1p24f)); }
    if rest >= 0x47800000u { bits = select(0x7c00u, 0x7e00u, rest > 0x7f800000u); }
    return bits | ((bitcast<u32>(value) >> 16u) & 0x8000u);
}

// Narrows so that a second rounding, to a half, gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let bits = bitcast<u64>(value);
    return f32(bitcast<f64>((bits & ~0x1ffffffflu) | select(0lu, 0x20000000lu, (bits & 0x1ffffffflu) != 0lu)));
}

// Memory and bit operations for lowered kernels. A blank line separates functions, and none has one.
//
// Each access is inlined, and a branch or an atomic costs lavapipe dearly to compile, so the checks
// have neither. An access that is not allowed goes to a spare word instead: word 1 of the arena, whose
// word 0 is the error, or the last word of local or private memory.

fn k32(value: u32) -> u32 { return value; }

fn k64(value: u64) -> u64 { return value; }

fn low(value: u64) -> u32 { return u32(value & 0xfffffffflu); }

fn high(value: u64) -> u32 { return u32(value >> 32u); }

fn fail(error: u32) { failure = max(failure, error); }

// Whether `size` bytes at this address lie within `limit` bytes, and within one word.
fn fits(address: u64, size: u32, limit: u32) -> bool {
    let at = low(address);
    let error = select(select(0u, MISALIGNED, (at & 3u) + size > 4u), OUT_OF_BOUNDS, (at >= limit) | (size > limit - at));
    fail(error);
    return error == 0u;
}

fn global_word(address: u64, size: u32) -> u32 {
    let place = allocation(high(address));
    return select(1u, (place.x + low(address)) >> 2u, fits(address, size, place.y));
}

fn local_word(address: u64, size: u32) -> u32 {
    let place = local_array(low(address) / LOCAL_SPACING);
    let at = low(address) % LOCAL_SPACING;
    return select(LOCAL_WORDS - 1u, (place.x + at) >> 2u, fits(u64(at), size, select(0u, place.y, high(address) == LOCAL)));
}

fn private_word(address: u64, size: u32) -> u32 {
    return select((PRIVATE_SIZE + 3u) >> 2u, low(address) >> 2u, fits(address, size, select(0u, PRIVATE_SIZE, high(address) == PRIVATE)));
}

fn field_mask(address: u64, size: u32) -> u32 { return (0xffffffffu >> (32u - 8u * size)) << field_shift(address); }

fn field_shift(address: u64) -> u32 { return 8u * (low(address) & 3u); }

fn field(word: u32, address: u64, size: u32) -> u32 { return (word & field_mask(address, size)) >> field_shift(address); }

fn load_global(address: u64, size: u32) -> u32 { return field(atomicLoad(&arena[global_word(address, size)]), address, size); }

// Local and private memory start as zeros, and hold each word XORed with UNSET, so that is what they read as.
fn load_local(address: u64, size: u32) -> u32 { return field(atomicLoad(&local_memory[local_word(address, size)]) ^ UNSET, address, size); }

fn load_private(address: u64, size: u32) -> u32 { return field(private_memory[private_word(address, size)] ^ UNSET, address, size); }

fn load_generic(address: u64, size: u32) -> u32 {
    var value = 0u;
    if high(address) == PRIVATE { value = load_private(address, size); }
    else if (LOCAL_SIZE > 0u) & (high(address) == LOCAL) { value = load_local(address, size); }
    else { value = load_global(address, size); }
    return value;
}

// Other work items may be writing the rest of the word, so a narrow store touches only its own bits.
// It clears those that are 0 and sets those that are 1, so equal stores can race harmlessly.
fn store_global(address: u64, size: u32, value: u32) {
    let word = &arena[global_word(address, size)];
    let bits = (value << field_shift(address)) & field_mask(address, size);
    if size == 4u { atomicStore(word, value); } else { atomicAnd(word, ~field_mask(address, size) | bits); atomicOr(word, bits); }
}

fn store_local(address: u64, size: u32, value: u32) {
    let word = &local_memory[local_word(address, size)];
    let bits = ((value << field_shift(address)) ^ UNSET) & field_mask(address, size);
    if size == 4u { atomicStore(word, bits); } else { atomicAnd(word, ~field_mask(address, size) | bits); atomicOr(word, bits); }
}

fn store_private(address: u64, size: u32, value: u32) {
    let word = private_word(address, size);
    let mask = field_mask(address, size);
    private_memory[word] = (private_memory[word] & ~mask) | (((value << field_shift(address)) ^ UNSET) & mask);
}

fn store_generic(address: u64, size: u32, value: u32) {
    if high(address) == PRIVATE { store_private(address, size, value); }
    else if (LOCAL_SIZE > 0u) & (high(address) == LOCAL) { store_local(address, size, value); }
    else { store_global(address, size, value); }
}

// Compare-and-swap.
fn swap(address: u64, old: u32, value: u32) -> bool {
    var done = true;
    if high(address) == PRIVATE { store_private(address, 4u, value); }
    else if high(address) == LOCAL { done = atomicCompareExchangeWeak(&local_memory[local_word(address, 4u)], old ^ UNSET, value ^ UNSET).exchanged; }
    else { done = atomicCompareExchangeWeak(&arena[global_word(address, 4u)], old, value).exchanged; }
    return done;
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

fn copy_text(to: u64, source: u64, room: u32) {
    for (var at = 0u; at < room; at++) {
        let letter = load_generic(source + u64(at), 1u);
        if letter == 0u { break; }
        store_global(to + u64(at), 1u, letter);
    }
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

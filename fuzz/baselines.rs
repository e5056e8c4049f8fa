//! Baselines and saved listings, compared with a sound one.

#![no_main]

use imgtool_analysis::report::baseline;
use imgtool_analysis::report::listing::Listing;
use std::sync::LazyLock;

static SOUND: LazyLock<Listing> =
    LazyLock::new(|| baseline::read_saved(include_bytes!("../tests/short-baseline-1.json")).unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    imgtool_exercise::exercise_saved(data, &SOUND);
});

//! Programs, objects and images, through every parser and report.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    imgtool_exercise::exercise(data);
});

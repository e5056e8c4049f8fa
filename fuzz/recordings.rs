//! The `launch.json` of a recording, beside the files of a sound one.

#![no_main]

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/recordings-1/00001-List");

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    imgtool_exercise::exercise_recording(data, FOLDER.as_ref());
});

//! Runs each `$` line of the files in tests/transcripts, in the fixtures' folder, and compares what it prints.
//!
//! `SNAPSHOTS=overwrite cargo test --test cli transcripts` updates the files. A new case needs only its `$` line.

use imgtool_testing::*;
use std::fs;

#[test]
fn commands_print_what_the_transcripts_show() {
    let files: Vec<_> = fs::read_dir(root().join("tests/transcripts")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let path = file.unwrap().path();
        let mut printed = String::new();
        for line in fs::read_to_string(&path).unwrap().lines() {
            if let Some(command) = line.strip_prefix("$ ") {
                printed += &transcript(&fixture(""), command);
            } else if line.starts_with("# ") {
                printed += &format!("{line}\n");
            }
        }
        snapbox::assert_data_eq!(printed, snapbox::Data::read_from(&path, None).raw());
    }
}

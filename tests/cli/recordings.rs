//! Recordings as input, and what `record` refuses before it starts a command. None of this needs a device.

use imgtool_device::recording::Recording;
use imgtool_testing::recordings::{RecordingCopy, all_stored, stored};
use imgtool_testing::*;
use serde_json::{Value as Json, json};
use std::fs;
use std::path::Path;

#[test]
fn every_stored_recording_is_read_without_loss() {
    for folder in all_stored() {
        let recording = Recording::read(&folder).unwrap();
        let text: Json = serde_json::from_slice(&fs::read(folder.join("launch.json")).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(&recording.launch).unwrap(), text, "{folder:?}");
    }
}

#[test]
fn an_inconsistent_launch_file_is_refused() {
    for (pointer, value) in [
        ("/schema", json!(4)),
        ("/kernel", json!("other")),
        ("/global", json!([0])),
        ("/local", json!([8, 8])),
        ("/modules", json!([])),
        ("/modules/0/file", json!("../module-0.spv")),
        ("/allocations/0/before", json!("/etc/passwd")),
        ("/allocations/0/after", json!(null)),
        ("/allocations/0/size", json!(1u64 << 60)),
        ("/allocations/0/layout/0/stride", json!(0)),
        ("/allocations/1/name", json!("0")),
        ("/arguments/0/offset", json!(1025)),
        ("/arguments/0/allocation", json!("9")),
        ("/arguments/2/hex", json!("xy")),
    ] {
        let copy = RecordingCopy::of("Relax");
        copy.change(|launch| *launch.pointer_mut(pointer).unwrap() = value);
        imgtool("run").arg(copy.path()).exits(2).snapshot();
    }
}

#[test]
fn a_missing_or_truncated_file_is_named() {
    for file in ["launch.json", "module-0.spv", "buffer-0.before.npy"] {
        let copy = RecordingCopy::of("Relax");
        copy.change_file(file, |data| data[..data.len() / 2 + 1].to_vec());
        imgtool("run").arg(copy.path()).exits(2).snapshot();
    }
    let copy = RecordingCopy::of("Relax");
    fs::remove_file(copy.path().join("buffer-0.after.npy")).unwrap();
    imgtool("run").arg(copy.path()).exits(2).snapshot();
}

#[test]
fn a_recording_is_not_mixed_up_with_other_inputs() {
    let relax = stored("Relax");
    imgtool("run -a f32:4").arg(&relax).exits(2).snapshot();
    imgtool("run recordable/solver").arg(&relax).exits(2).snapshot();
    imgtool("run recordable/solver --launch programs").exits(2).snapshot();

    let scratch = Scratch::new();
    let module = fs::read(relax.join("module-0.spv")).unwrap();
    let zipped = scratch.write("report.zip", zip(&[("rec/module-0.spv", &module), ("rec/launch.json", b"{}")]));
    imgtool("run").arg(zipped).exits(2).snapshot();
}

#[test]
fn record_refuses_a_bad_destination_before_the_command_runs() {
    let scratch = Scratch::new();
    let (file, copy) = (scratch.write("file", ""), RecordingCopy::of("Relax"));
    for folder in [file, copy.path()] {
        imgtool("record -o").arg(folder).arg("--").arg("touch").arg(scratch.path("ran")).exits(2).snapshot();
    }
    assert_eq!(scratch.names(""), ["file"]);
}

#[test]
fn force_does_not_delete_a_recording_through_a_symlink() {
    let (scratch, copy) = (Scratch::new(), RecordingCopy::of("Relax"));
    std::os::unix::fs::symlink(copy.path(), scratch.path("link")).unwrap();
    imgtool("record --force -o").arg(scratch.path("")).arg("--").arg("true").exits(2);
    assert_eq!(scratch.names(""), ["link"]);
    Recording::read(&copy.path()).unwrap();
}

#[test]
fn a_recording_needs_an_argument_for_each_parameter() {
    let copy = RecordingCopy::of("Relax");
    copy.change(|launch| launch["arguments"].as_array_mut().unwrap().truncate(3));
    imgtool("run -d ref").arg(copy.path()).exits(2).snapshot();

    let copy = RecordingCopy::of("Relax");
    copy.change(|launch| launch["arguments"][2]["hex"] = json!(""));
    imgtool("run -d ref").arg(copy.path()).exits(2).snapshot();
}

#[test]
fn a_global_that_the_program_changed_must_be_changed_by_the_replay() {
    for (after, status) in [("buffer-0.before.npy", 0), ("buffer-0.after.npy", 1)] {
        let copy = RecordingCopy::of("Relax");
        let global = json!({
            "name": "total", "symbol": "total", "size": 1024, "before": "buffer-0.before.npy", "after": after, "layout": []
        });
        copy.change(|launch| launch["globals"] = json!([global]));
        for words in ["run -d ref", "run -d ref recordable/solver --launch"] {
            imgtool(words).arg(copy.path()).exits(status).snapshot_last_line();
        }
    }
}

#[test]
fn a_passing_replay_says_whether_it_was_exact() {
    let replay = |words: &str| imgtool(&format!("run -d ref recordable/{words} --launch")).arg(stored("Relax"));
    replay("solver --atol 100").exits(0).snapshot();
    replay("solver-wrong --atol 1").exits(0).snapshot();
    replay("solver-wrong --atol 100 --expect 0=0").exits(2).snapshot_last_line();

    let compared = json!({
        "against": ["recording"], "buffers": 2, "globals": 0, "bytes": 2048, "undefined_bytes": 0, "exact": true
    });
    assert_eq!(replay("solver").json(0)["runs"][0]["compared"], compared);
    replay("solver").exits(0).snapshot_last_line();
}

#[test]
fn a_tolerance_that_a_wrong_result_would_meet_is_inconclusive() {
    let wrong = || imgtool("run -d ref recordable/solver-wrong --atol 100 --launch");
    let output = wrong().arg(stored("Relax")).exits(2);
    output.snapshot();

    let copy = RecordingCopy::of("Relax");
    copy.change_data("buffer-0.before.npy", |data| data.fill(0x70));
    wrong().arg(copy.path()).exits(2).snapshot_last_line();

    let scale = |words: &str| imgtool(&format!("run programs/vecadd -k Scale -d ref -g 1,4 -a f32:4=1 {words}"));
    scale("-a f32=1e-12 --expect 0=2e-12").exits(2).snapshot_last_line();
    scale("-a f32=1e-12 --expect 0=2e-12 --atol 0").exits(1);
    scale("-a f32=1e-12 --expect 0=1e-12").exits(0);
    scale("-a f32=1e-12 --expect 0=0").exits(0).snapshot_last_line();
    scale("-a f32=0 --expect 0=0,0,0,7 --outliers 30%").exits(2).snapshot_last_line();
}

/// Marks a recording as unfinished, and removes its results.
fn mark_unfinished(launch: &mut Json) {
    launch["outcome"] = json!("unfinished");
    for allocation in launch["allocations"].as_array_mut().unwrap() {
        allocation["after"] = json!(null);
    }
}

#[test]
fn an_unfinished_recording_passes_only_by_another_comparison() {
    let copy = RecordingCopy::of("Relax");
    copy.change(mark_unfinished);
    let run = &imgtool("run -d ref").arg(copy.path()).json(2)["runs"][0];
    assert_eq!((&run["status"], &run["compared"]), (&json!("inconclusive"), &json!(null)));

    let expect = format!("--expect=0=@{}", stored("Relax").join("buffer-0.after.npy").display());
    imgtool("run -d ref").arg(copy.path()).arg(expect).exits(0).snapshot_last_line();
    imgtool("run -d ref --load-only").arg(copy.path()).exits(0).snapshot();
}

#[test]
fn an_unknown_gap_makes_both_a_match_and_a_mismatch_inconclusive() {
    let copy = RecordingCopy::of("Relax");
    copy.change(|launch| launch["gaps"] = json!(["the global table could not be read"]));
    imgtool("run -d ref").arg(copy.path()).exits(2).snapshot();
    let wrong = imgtool("run -d ref recordable/solver-wrong --launch").arg(copy.path()).exits(2);
    wrong.snapshot();
}

#[test]
fn a_failure_outranks_an_inconclusive_run() {
    let (unfinished, wrong) = (RecordingCopy::of("Relax"), RecordingCopy::of("Relax"));
    unfinished.change(mark_unfinished);
    wrong.change_data("buffer-0.after.npy", |data| data[11] ^= 0x10);
    let with = |other| imgtool("run -d ref").arg(unfinished.path()).arg(other);
    with(stored("Relax")).exits(2).snapshot();
    with(wrong.path()).exits(1).snapshot();
}

/// Copies the stored launch of a kernel to a folder.
fn copy_recording(scratch: &Scratch, kernel: &str, folder: &str) {
    for entry in fs::read_dir(stored(kernel)).unwrap().map(Result::unwrap) {
        scratch.write(Path::new(folder).join(entry.file_name()), fs::read(entry.path()).unwrap());
    }
}

#[test]
fn no_launch_in_a_folder_is_skipped() {
    let scratch = Scratch::new();
    let replay = |folder: &str| imgtool("run -d ref").arg(scratch.path(folder));
    copy_recording(&scratch, "Relax", "rec/00001-Relax");
    copy_recording(&scratch, "Table", "rec/more/00001-Table");
    scratch.write("rec/2027-notes/plan.txt", "mine");
    replay("rec").exits(0).snapshot();

    copy_recording(&scratch, "List", "rec/renamed");
    fs::remove_file(scratch.path("rec/renamed/launch.json")).unwrap();
    fs::create_dir(scratch.path("rec/00003-Emptied")).unwrap();
    let damaged = replay("rec").exits(2).snapshot();
    damaged.snapshot();
    replay("rec/renamed").exits(2).snapshot();
}

#[test]
fn a_recorded_module_is_a_bare_image_only_if_its_path_is_given() {
    let scratch = Scratch::new();
    copy_recording(&scratch, "Relax", "top/rec/00001-Relax");
    imgtool("run -d ref").arg(scratch.path("top")).exits(2).snapshot();
    imgtool("run -d ref --launch").arg(stored("Relax")).arg(scratch.path("top")).exits(2).snapshot();
    imgtool("run -d ref --load-only -k Relax").arg(scratch.path("top/rec/00001-Relax/module-0.spv")).exits(0);
}

#[test]
fn no_filter_is_silently_ignored() {
    let all = stored("Table").parent().unwrap().to_owned();
    for words in ["", "programs/launch --launch"] {
        let typo = imgtool(&format!("run -d ref -k Table -k Typo {words}")).arg(&all).exits(1);
        assert_eq!(typo.snapshot().stdout, "");
    }
    let two = imgtool("run -d ref programs/launch --all -k Table -k Counter --launch");
    two.arg(stored("Table")).exits(2).snapshot();
    imgtool("run -d ref -t nvptx64").arg(&all).exits(2).snapshot();
}

#[test]
fn each_of_several_recordings_gets_its_ratio() {
    let all = stored("Table").parent().unwrap().to_owned();
    let replay = |words: &str| imgtool(&format!("run -d ref -k Table -k Counter {words}")).arg(&all).exits(0);
    replay("programs/launch --repeat 2 --launch").redact(r"[\d.]+ \([\d.]+ to [\d.]+\)", "[RATIO]").snapshot();
    replay("").snapshot();
}

#[test]
fn a_mismatch_names_the_size_of_sub_groups_where_that_matters() {
    let any_size = "run programs/libunordered.so -k AnySize -d ref --local 4 -a i32:4=iota --expect 0=9";
    imgtool(any_size).exits(1).snapshot();
    imgtool(any_size).arg("--sub-group-size=4").exits(1).snapshot();
    imgtool("run -d ref recordable/solver-wrong --launch").arg(stored("Relax")).exits(1).snapshot();
}

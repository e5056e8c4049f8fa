//! Recordings as input, and what `record` refuses before it starts a command. None of this needs a device.

use imgtool_device::recording::Recording;
use imgtool_testing::recordings::{Copy, all_stored, stored};
use imgtool_testing::*;
use serde_json::{Value as Json, json};
use std::fs;
use std::path::Path;

#[test]
fn every_stored_recording_opens_whole() {
    for folder in all_stored() {
        let recording = Recording::read(&folder).unwrap();
        let text: Json = serde_json::from_slice(&fs::read(folder.join("launch.json")).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(&recording.launch).unwrap(), text, "{folder:?}");
    }
}

#[test]
fn a_description_that_disagrees_with_itself_is_refused() {
    for (place, value, cause) in [
        ("/schema", json!(3), "it has schema 3, and this imgtool reads 1 to 2"),
        ("/kernel", json!("other"), "does not have the kernel other"),
        ("/global", json!([0]), "`global` needs one to three sizes"),
        ("/local", json!([8, 8]), "`local` and `global` differ"),
        ("/modules", json!([]), "it has no module"),
        ("/modules/0/file", json!("../module-0.spv"), "is not the plain name of a file"),
        ("/allocations/0/before", json!("/etc/passwd"), "is not the plain name of a file"),
        ("/allocations/0/after", json!(null), "allocation 0: a launch has `after` files if it has finished"),
        ("/allocations/0/size", json!(1u64 << 60), "it holds 1024 bytes"),
        ("/allocations/0/layout/0/stride", json!(0), "a stride of 0"),
        ("/allocations/1/name", json!("0"), "two allocations are named 0"),
        ("/arguments/0/offset", json!(1025), "argument 0: it points to byte 1025 of allocation 0"),
        ("/arguments/0/allocation", json!("9"), "there is no allocation 9"),
        ("/arguments/2/hex", json!("xy"), "it is not a recording"),
    ] {
        let copy = Copy::of("Relax");
        copy.change(|launch| *launch.pointer_mut(place).unwrap() = value);
        imgtool("run").arg(copy.path()).exits(2).says(copy.path().to_str().unwrap()).says(cause);
    }
}

#[test]
fn a_missing_or_cut_file_is_named() {
    for file in ["launch.json", "module-0.spv", "buffer-0.before.npy"] {
        let copy = Copy::of("Relax");
        copy.change_file(file, |data| data[..data.len() / 2 + 1].to_vec());
        imgtool("run").arg(copy.path()).exits(2).says(file);
    }
    let copy = Copy::of("Relax");
    fs::remove_file(copy.path().join("buffer-0.after.npy")).unwrap();
    imgtool("run").arg(copy.path()).exits(2).says("buffer-0.after.npy: cannot read it");
}

#[test]
fn a_recording_is_not_mixed_up_with_other_inputs() {
    let relax = stored("Relax");
    imgtool("run -a f32:4").arg(&relax).exits(2).says("--arg does not go with a recording");
    imgtool("run recordable/solver").arg(&relax).exits(2).says("run PATH --launch RECORDING");
    imgtool("run recordable/solver --launch programs").exits(2).says("no launch.json is there");

    let scratch = Scratch::new();
    let module = fs::read(relax.join("module-0.spv")).unwrap();
    let zipped = scratch.write("report.zip", zip(&[("rec/module-0.spv", &module), ("rec/launch.json", b"{}")]));
    imgtool("run").arg(zipped).exits(2).says("holds a recording; unpack it");
}

#[test]
fn record_refuses_a_bad_destination_before_the_command_runs() {
    let scratch = Scratch::new();
    let (file, copy) = (scratch.write("file", ""), Copy::of("Relax"));
    for (folder, cause) in [(file, "cannot write to"), (copy.path(), "is a recording itself")] {
        imgtool("record -o").arg(folder).arg("--").arg("touch").arg(scratch.path("ran")).exits(2).says(cause);
    }
    assert_eq!(scratch.names(""), ["file"]);
}

#[test]
fn force_leaves_a_recording_that_a_link_leads_to() {
    let (scratch, copy) = (Scratch::new(), Copy::of("Relax"));
    std::os::unix::fs::symlink(copy.path(), scratch.path("link")).unwrap();
    imgtool("record --force -o").arg(scratch.path("")).arg("--").arg("true").exits(2);
    assert_eq!(scratch.names(""), ["link"]);
    Recording::read(&copy.path()).unwrap();
}

#[test]
fn a_recording_needs_an_argument_for_each_parameter() {
    let copy = Copy::of("Relax");
    copy.change(|launch| launch["arguments"].as_array_mut().unwrap().truncate(3));
    imgtool("run -d ref").arg(copy.path()).exits(2).says("it has 3 arguments, and its kernel takes 4");

    let copy = Copy::of("Relax");
    copy.change(|launch| launch["arguments"][2]["hex"] = json!(""));
    imgtool("run -d ref").arg(copy.path()).exits(2).says("argument 2 has 0 bytes, and its parameter 4");
}

#[test]
fn a_global_that_the_program_changed_must_be_changed_by_the_replay() {
    for (after, status) in [("buffer-0.before.npy", 0), ("buffer-0.after.npy", 1)] {
        let copy = Copy::of("Relax");
        let global = json!({
            "name": "total", "symbol": "total", "size": 1024, "before": "buffer-0.before.npy", "after": after, "layout": []
        });
        copy.change(|launch| launch["globals"] = json!([global]));
        for words in ["run -d ref", "run -d ref recordable/solver --launch"] {
            let output = imgtool(words).arg(copy.path()).exits(status);
            assert_eq!(output.stdout.contains("the global total is not as recorded"), status == 1);
        }
    }
}

#[test]
fn a_replay_says_how_closely_it_has_passed() {
    let replay = |words: &str| imgtool(&format!("run -d ref recordable/{words} --launch")).arg(stored("Relax"));
    let exact = replay("solver --atol 100").exits(0).says("the results equal");
    assert!(!exact.stdout.contains("tolerance") && !exact.stdout.contains("warning"), "{}", exact.stdout);
    assert!(!replay("solver-wrong --atol 1").exits(0).says("within the tolerance").stdout.contains("warning"));
    replay("solver-wrong --atol 100 --expect 0=0").exits(2).says("but so would a kernel that leaves it alone");

    let compared = json!({
        "against": ["recording"], "buffers": 2, "globals": 0, "bytes": 2048, "undefined_bytes": 0, "exact": true
    });
    assert_eq!(replay("solver").json(0)["runs"][0]["compared"], compared);
    replay("solver").exits(0).says("2,048 bytes compared in 2 buffers");
}

#[test]
fn a_tolerance_that_a_wrong_result_would_meet_is_inconclusive() {
    let wrong = || imgtool("run -d ref recordable/solver-wrong --atol 100 --launch");
    let output = wrong().arg(stored("Relax")).exits(2);
    output.says("inconclusive buffer 0 passes, but so would a kernel that leaves it alone");

    let copy = Copy::of("Relax");
    copy.change_data("buffer-0.before.npy", |data| data.fill(0x70));
    wrong().arg(copy.path()).exits(2).says("but so would zeros");

    let scale = |words: &str| imgtool(&format!("run programs/vecadd -k Scale -d ref -g 1,4 -a f32:4=1 {words}"));
    scale("-a f32=1e-12 --expect 0=2e-12").exits(2).says("but so would zeros");
    scale("-a f32=1e-12 --expect 0=2e-12 --atol 0").exits(1);
    scale("-a f32=1e-12 --expect 0=1e-12").exits(0);
    scale("-a f32=1e-12 --expect 0=0").exits(0).says("within the tolerance");
    scale("-a f32=0 --expect 0=0,0,0,7 --outliers 30%").exits(2).says("but so would zeros");
}

/// Takes away all that a recording holds of the time after its launch.
fn unfinish(launch: &mut Json) {
    launch["outcome"] = json!("unfinished");
    for allocation in launch["allocations"].as_array_mut().unwrap() {
        allocation["after"] = json!(null);
    }
}

#[test]
fn an_unfinished_recording_passes_only_by_another_comparison() {
    let copy = Copy::of("Relax");
    copy.change(unfinish);
    let run = &imgtool("run -d ref").arg(copy.path()).json(2)["runs"][0];
    assert_eq!((&run["status"], &run["compared"]), (&json!("inconclusive"), &json!(null)));

    let expect = format!("--expect=0=@{}", stored("Relax").join("buffer-0.after.npy").display());
    imgtool("run -d ref").arg(copy.path()).arg(expect).exits(0).says("1,024 bytes compared in 1 buffer");
    imgtool("run -d ref --load-only").arg(copy.path()).exits(0).says("was built, and not launched");
}

#[test]
fn a_gap_of_unknown_weight_allows_neither_a_pass_nor_blame() {
    let copy = Copy::of("Relax");
    copy.change(|launch| launch["gaps"] = json!(["the global table could not be read"]));
    imgtool("run -d ref").arg(copy.path()).exits(2).says("inconclusive the recording is not whole: the global table");
    let wrong = imgtool("run -d ref recordable/solver-wrong --launch").arg(copy.path()).exits(2);
    wrong.says("inconclusive buffer 0 is not as recorded").says("the cause may be that the recording is not whole");
}

#[test]
fn a_failure_outranks_an_inconclusive_run() {
    let (unfinished, wrong) = (Copy::of("Relax"), Copy::of("Relax"));
    unfinished.change(unfinish);
    wrong.change_data("buffer-0.after.npy", |data| data[11] ^= 0x10);
    let with = |other| imgtool("run -d ref").arg(unfinished.path()).arg(other);
    with(stored("Relax")).exits(2).says("1 ok, 1 inconclusive; 2,048 bytes compared in 2 buffers");
    with(wrong.path()).exits(1).says("1 mismatch, 1 inconclusive");
}

/// Copies the stored launch of a kernel to a folder.
fn place(scratch: &Scratch, kernel: &str, folder: &str) {
    for entry in fs::read_dir(stored(kernel)).unwrap().map(Result::unwrap) {
        scratch.write(Path::new(folder).join(entry.file_name()), fs::read(entry.path()).unwrap());
    }
}

#[test]
fn no_launch_in_a_folder_is_passed_over() {
    let scratch = Scratch::new();
    let replay = |folder: &str| imgtool("run -d ref").arg(scratch.path(folder));
    place(&scratch, "Relax", "rec/00001-Relax");
    place(&scratch, "Table", "rec/more/00001-Table");
    scratch.write("rec/2027-notes/plan.txt", "mine");
    replay("rec").exits(0).says("2 recordings on ref: 2 ok");

    place(&scratch, "List", "rec/renamed");
    fs::remove_file(scratch.path("rec/renamed/launch.json")).unwrap();
    fs::create_dir(scratch.path("rec/00003-Emptied")).unwrap();
    let damaged = replay("rec").exits(2).says("2 recordings on ref: 2 ok");
    damaged.says("renamed/launch.json: cannot read it").says("00003-Emptied/launch.json: cannot read it");
    replay("rec/renamed").exits(2).says("launch.json: cannot read it");
}

#[test]
fn a_recorded_module_is_bare_only_when_it_is_named() {
    let scratch = Scratch::new();
    place(&scratch, "Relax", "top/rec/00001-Relax");
    imgtool("run -d ref").arg(scratch.path("top")).exits(2).says("top/rec holds recordings");
    imgtool("run -d ref --launch").arg(stored("Relax")).arg(scratch.path("top")).exits(2).says("holds recordings");
    imgtool("run -d ref --load-only -k Relax").arg(scratch.path("top/rec/00001-Relax/module-0.spv")).exits(0);
}

#[test]
fn no_filter_is_dropped() {
    let all = stored("Table").parent().unwrap().to_owned();
    for words in ["", "programs/launch --launch"] {
        let typo = imgtool(&format!("run -d ref -k Table -k Typo {words}")).arg(&all).exits(1);
        assert_eq!(typo.says("no kernel matches `Typo`").stdout, "");
    }
    let two = imgtool("run -d ref programs/launch --all -k Table -k Counter --launch");
    two.arg(stored("Table")).exits(2).says("name one kernel");
    imgtool("run -d ref -t nvptx64").arg(&all).exits(2).says("only --kernel picks among recordings");
}

#[test]
fn each_of_several_recordings_gets_its_ratio() {
    let all = stored("Table").parent().unwrap().to_owned();
    let replay = |words: &str| imgtool(&format!("run -d ref -k Table -k Counter {words}")).arg(&all).exits(0);
    replay("programs/launch --repeat 2 --launch").says("RATIO").says("no clear difference");
    assert!(!replay("").stdout.contains("RATIO"));
}

#[test]
fn a_mismatch_names_the_size_of_sub_groups_where_that_matters() {
    let any_size = "run programs/libunordered.so -k AnySize -d ref --local 4 -a i32:4=iota --expect 0=9";
    imgtool(any_size).exits(1).says("the kernel uses sub-groups");
    let sized = imgtool(any_size).arg("--sub-group-size=4").exits(1);
    let without = imgtool("run -d ref recordable/solver-wrong --launch").arg(stored("Relax")).exits(1);
    assert!(!sized.stdout.contains("sub-group") && !without.stdout.contains("sub-group"));
}

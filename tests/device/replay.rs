//! Replays of the stored recordings: on other devices, with other builds, and after a change to them.

use crate::record::Lab;
use crate::run::{first, numbers, run};
use imgtool_testing::recordings::{Copy, stored};
use imgtool_testing::*;
use serde_json::{Value as Json, json};
use std::path::Path;

fn with_build(runtime: &Path, words: &str) -> Call {
    run(runtime, &format!("recordable/{words} --launch")).arg(stored("Relax"))
}

/// Records `recordable/replays-LEVEL` into `rec`.
fn recorded_replays<'r>(runtime: &'r Path, level: &str, words: &str) -> Lab<'r> {
    let lab = Lab::new(runtime, &["recordable/replays-O0", "recordable/replays-O2"]);
    lab.imgtool(&format!("record -o rec -- ./replays-{level} {words}")).exits(0);
    lab
}

/// The folder of a kernel's launch in `rec`.
fn folder_of(lab: &Lab, kernel: &str) -> String {
    let name = lab.scratch.names("rec").into_iter().find(|name| name.ends_with(&format!("-{kernel}")));
    format!("rec/{}", name.unwrap())
}

fn change_launch(lab: &Lab, kernel: &str, change: impl FnOnce(&mut Json)) {
    let folder = folder_of(lab, kernel);
    let mut launch = lab.launch(&folder);
    change(&mut launch);
    lab.scratch.write(format!("{folder}/launch.json"), launch.to_string());
}

/// Inverts a bit in the highest byte of the program's result for buffer 0, of the 4 bytes from `at`.
fn spoil_result(lab: &Lab, kernel: &str, at: usize) {
    let folder = folder_of(lab, kernel);
    let allocation = lab.launch(&folder)["allocations"][0].clone();
    let name = format!("{folder}/{}", allocation["after"].as_str().unwrap());
    let mut file = std::fs::read(lab.scratch.path(&name)).unwrap();
    let start = file.len() - allocation["size"].as_u64().unwrap() as usize;
    file[start + at + 3] ^= 0x10;
    lab.scratch.write(name, file);
}

fn stored_recordings_replay_on_the_cpu_and_on_wgpu(runtime: &Path) {
    let all = stored("Relax").parent().unwrap().to_owned();
    for device in ["opencl:cpu --rtol 0 --atol 0", "wgpu:*"] {
        run(runtime, &format!("-d {device}")).arg(&all).exits(0).says(": 13 ok");
    }
}

fn the_four_lines_of_the_readme_work(runtime: &Path) {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let lines: Vec<&str> = readme.lines().skip_while(|line| !line.starts_with("imgtool record")).take(4).collect();
    let lab = Lab::new(runtime, &["recordable/solver", "recordable/solver-new"]);
    for (line, says) in lines.iter().zip(["recorded 1 launch", "the results equal", "wgpu:", "ratio"]) {
        let (command, _comment) = line.strip_prefix("imgtool ").unwrap().split_once('#').unwrap();
        lab.imgtool(&command.replace("wgpu:gpu", "wgpu:*")).exits(0).says(says);
    }
    assert_eq!(lines.len(), 4);
}

fn another_build_gets_the_recorded_arguments_in_its_own_order(runtime: &Path) {
    with_build(runtime, "solver").exits(0);
    let timed = first(with_build(runtime, "solver-new --repeat 3").json(0));
    assert_eq!(timed["timing"]["baseline"]["name"], "the recorded code");
    assert!(timed["warnings"].to_string().contains("the parameters are in another order"));
    with_build(runtime, "solver-more").exits(2).says("parameter 4 (f32) has no recorded value");
}

fn an_edited_kernel_is_a_mismatch(runtime: &Path) {
    for device in ["opencl:cpu", "wgpu:*"] {
        let wrong = with_build(runtime, &format!("solver-wrong -d {device}")).exits(1);
        wrong.says("mismatch").says("buffer 0 is not as recorded: 1 of 256 values differ; the first is [255] =");
    }
    with_build(runtime, "solver-wrong --outliers 0.3%").exits(1);
    with_build(runtime, "solver-wrong --outliers 0.4%").exits(0).says("buffer 0 has outliers");
    with_build(runtime, "solver-wrong --atol 1").exits(0);
    with_build(runtime, "solver-wrong --atol 10").exits(2).says("so would a kernel that leaves it alone");
}

fn a_changed_recording_is_a_mismatch(runtime: &Path) {
    let copy = Copy::of("Relax");
    copy.change_data("buffer-0.after.npy", |data| {
        data[8..12].copy_from_slice(&5f32.to_le_bytes());
        data[40..44].copy_from_slice(&500f32.to_le_bytes());
    });
    let output = run(runtime, "").arg(copy.path()).exits(1);
    output.says("2 of 256 values differ; the first is [2] =").says("the worst is [10] = 10, not 500");

    let copy = Copy::of("Relax");
    copy.change(|launch| launch["arguments"][2]["hex"] = json!("0000003f"));
    run(runtime, "").arg(copy.path()).exits(1).says("mismatch");
}

fn pointers_are_moved_and_a_wrong_one_is_still_found(runtime: &Path) {
    let list = first(run(runtime, "").arg(stored("List")).json(0));
    assert_eq!(items(&list["buffers"]).len(), 6);
    assert_eq!(numbers(&list, "1"), [30.0]);

    let copy = Copy::of("Link");
    copy.change_data("buffer-0.after.npy", |data| data.copy_within(16..24, 0));
    run(runtime, "").arg(copy.path()).exits(1).says("the first is the u64 at byte 0");
}

fn padding_is_not_compared(runtime: &Path) {
    for (byte, status) in [(3, 0), (16, 1)] {
        let copy = Copy::of("Padding");
        copy.change_data("buffer-0.after.npy", |data| data[byte] ^= 0xff);
        run(runtime, "").arg(copy.path()).exits(status);
    }
    // Each of the four items has a char and a double.
    run(runtime, "").arg(stored("Padding")).exits(0).says("36 bytes compared");
}

fn results_can_be_saved_and_expected(runtime: &Path) {
    let scratch = Scratch::new();
    let saved = scratch.path("wrong.npy");
    with_build(runtime, "solver-wrong").arg(format!("--save=0={}", saved.display())).exits(1);
    with_build(runtime, "solver-wrong").arg(format!("--expect=0=@{}", saved.display())).exits(0);
    with_build(runtime, "solver").arg(format!("--expect=0=@{}", saved.display())).exits(1);

    let copy = Copy::of("Relax");
    let own = format!("--save=0={}", copy.path().join("buffer-0.after.npy").display());
    run(runtime, "--force").arg(copy.path()).arg(own).exits(2).says("input");
}

fn correct_programs_pass_on_every_device(runtime: &Path) {
    for level in ["O0", "O2"] {
        let lab = recorded_replays(runtime, level, "");
        // Some of its floats are tiny, and the devices agree on them.
        let report = lab.imgtool("run rec -d opencl:cpu -d ref -d wgpu:*").json(0);
        assert_eq!(column(items(&report["runs"]), "status"), ["ok"; 3 * 11]);
        assert!(items(&report["runs"]).iter().all(|run| run["compared"]["against"] == json!(["recording"])));
    }
}

fn only_undefined_bytes_are_left_out(runtime: &Path) {
    let lab = recorded_replays(runtime, "O2", "");
    let replay = |kernel: &str| lab.imgtool(&format!("run rec -k {kernel} -d opencl:cpu -d ref"));
    spoil_result(&lab, "Float3", 12);
    let compared = &first(lab.imgtool(&format!("run {}", folder_of(&lab, "Float3"))).json(0))["compared"];
    assert_eq!((&compared["bytes"], &compared["undefined_bytes"]), (&json!(16 * 12), &json!(16 * 4)));
    spoil_result(&lab, "Float4", 12);
    assert_eq!(column(items(&replay("Float4").json(1)["runs"]), "status"), ["mismatch"; 2]);

    // Where the reference device has no room to tell, neither is blamed.
    for kernel in ["Float3", "Float4"] {
        (1..16).for_each(|item| spoil_result(&lab, kernel, 16 * item + 12));
        let call = lab.imgtool(&format!("run {} --max-memory 1", folder_of(&lab, kernel)));
        call.exits(2).says("the padding of vectors of three");
    }

    // The first is empty, and the second has a value.
    let lab = recorded_replays(runtime, "O0", "");
    spoil_result(&lab, "Optional", 0);
    lab.imgtool("run rec -k Optional").exits(0).says("48 bytes compared in 1 buffer, and 80 undefined bytes");
    spoil_result(&lab, "Optional", 8);
    lab.imgtool("run rec -k Optional").exits(1).says("1 of 80 values differ; the first is the i32 at byte 8");
}

fn bytes_that_only_another_build_leaves_undefined_are_inconclusive(runtime: &Path) {
    let lab = recorded_replays(runtime, "O2", "");
    let folder = folder_of(&lab, "Optional");
    // What the optimised build stores in an empty one, the other takes from its stack.
    spoil_result(&lab, "Optional", 0);
    let replay = |level: &str| lab.imgtool(&format!("run replays-{level} --launch {folder} -d ref"));
    replay("O0").exits(2).says("inconclusive").says("this code leaves those bytes undefined");
    replay("O2").exits(1).says("mismatch");
}

fn devices_may_differ_in_padding_but_not_in_a_global(runtime: &Path) {
    let on_both = |words: &str| run(runtime, &format!("-g 16 -l 16 -d opencl:cpu -d ref {words}"));
    on_both("recordable/replays-O2 -k Float3 -a f32:64").exits(0).says("64 undefined bytes left out");
    let whole = on_both("programs/libglobals.so -k WholeGlobal").json(1);
    assert_eq!(column(items(&whole["runs"]), "status"), ["ok", "mismatch"]);
    on_both("programs/libglobals.so -k WholeGlobal")
        .exits(1)
        .says("the global lanes_seen is not as on opencl:0: 1 of 1 values differ");
    on_both("programs/libglobals.so -k WholeGlobal --sub-group-size 8").exits(0).says("8 bytes compared in 2 globals");
    on_both("programs/libglobals.so -k FloatGlobal").exits(0).says("within the tolerance");
    on_both("programs/libglobals.so -k FloatGlobal --rtol 0 --atol 0").exits(1).says("the global nearly_one is not as");
}

fn a_replay_with_another_sub_group_size_blames_no_kernel(runtime: &Path) {
    let lab = recorded_replays(runtime, "O2", "");
    let replay = |words: &str| lab.imgtool(&format!("run rec -k Lanes {words}"));
    assert_eq!(lab.launch(&folder_of(&lab, "Lanes"))["sub_group_size"], 8);
    let narrower = replay("").env(CPU_ARCH.0, "corei7").exits(2);
    narrower.says("inconclusive").says("the program had sub-groups of 8, and this device gives the kernel 4");
    replay("-d ref --sub-group-size 4").exits(1).says("past the end");

    change_launch(&lab, "Lanes", |launch| launch["sub_group_size"] = json!(null));
    replay("").exits(0);
    for device in ["ref", "wgpu:*"] {
        replay(&format!("-d {device}")).exits(2).says("the recording does not hold their size");
        replay(&format!("-d {device} --sub-group-size 8")).exits(0);
    }

    let rows = recorded_replays(runtime, "O2", "rows");
    rows.imgtool("run rec").exits(0);
    rows.imgtool("run rec -d ref").exits(2).says("the rows of a work-group are no multiple of 8");

    // The size cannot matter to this one.
    spoil_result(&lab, "Float4", 12);
    lab.imgtool("run rec -k Float4").env(CPU_ARCH.0, "corei7").exits(1).says("mismatch");
}

fn an_invalid_pointer_is_named_and_matters_only_if_it_is_followed(runtime: &Path) {
    let lab = recorded_replays(runtime, "O2", "invalid");
    let statuses = |device: &str, exit| {
        column(items(&lab.imgtool(&format!("run rec -d {device}")).json(exit)["runs"]), "status").join(" ")
    };
    // They are ToHeap, HeapInStruct, UnusedHeap, KeepsHeap, HeapInMemory, Freed and Empty.
    for device in ["opencl:cpu", "wgpu:*"] {
        assert_eq!(statuses(device, 2), "inconclusive inconclusive ok ok inconclusive inconclusive inconclusive");
    }
    assert_eq!(statuses("ref", 1), "fault fault ok ok fault fault inconclusive");
    lab.imgtool("run rec -k Empty").exits(2).says("nothing was compared");

    for (kernel, kind, words) in [
        ("ToHeap", "invalid-pointer", "write of 4 bytes through parameter 0, which points to host memory"),
        ("HeapInStruct", "invalid-pointer", "read of 4 bytes through the pointer at byte 0 of argument 1"),
        ("HeapInMemory", "invalid-pointer", "read of 4 bytes through the pointer at byte 0 of buffer 1"),
        (
            "Freed",
            "use-after-free",
            "read of 4 bytes through parameter 1, which points to memory that the program had freed",
        ),
    ] {
        let output = lab.imgtool(&format!("run rec -k {kernel} -d ref --json")).exits(1).says(words);
        assert_eq!(first(output.json())["findings"][0]["kind"], kind);
    }
}

fn a_cooperative_launch_is_never_run_as_a_plain_one(runtime: &Path) {
    let copy = Copy::of("Relax");
    copy.change(|launch| launch["cooperative"] = json!(true));
    for device in ["opencl:cpu", "wgpu:*"] {
        let replay = |words: &str| run(runtime, &format!("-d {device} {words}")).arg(copy.path());
        replay("").exits(1).says("unsupported the launch is cooperative");
        replay("--local 256").exits(0);
    }
    run(runtime, "-d ref").arg(copy.path()).exits(0);
}

tests![
    correct_programs_pass_on_every_device,
    only_undefined_bytes_are_left_out,
    bytes_that_only_another_build_leaves_undefined_are_inconclusive,
    devices_may_differ_in_padding_but_not_in_a_global,
    a_replay_with_another_sub_group_size_blames_no_kernel,
    an_invalid_pointer_is_named_and_matters_only_if_it_is_followed,
    a_cooperative_launch_is_never_run_as_a_plain_one,
    stored_recordings_replay_on_the_cpu_and_on_wgpu,
    the_four_lines_of_the_readme_work,
    another_build_gets_the_recorded_arguments_in_its_own_order,
    an_edited_kernel_is_a_mismatch,
    a_changed_recording_is_a_mismatch,
    pointers_are_moved_and_a_wrong_one_is_still_found,
    padding_is_not_compared,
    results_can_be_saved_and_expected,
];

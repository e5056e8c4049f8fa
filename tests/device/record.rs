//! `record` on real programs: what it keeps, and that they run as they do alone.

use crate::support::*;
use serde_json::{Value as Json, json};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Runnable copies of the programs, in a folder that commands start in.
pub struct Lab<'r> {
    runtime: &'r Path,
    pub scratch: Scratch,
}

impl<'r> Lab<'r> {
    pub fn new(runtime: &'r Path, programs: &[&str]) -> Lab<'r> {
        let scratch = Scratch::new();
        for program in programs {
            scratch.program(program.rsplit('/').next().unwrap(), program);
        }
        Lab { runtime, scratch }
    }

    pub fn imgtool(&self, words: &str) -> Call {
        self.place(imgtool(words))
    }

    fn place(&self, call: Call) -> Call {
        let libraries = std::env::join_paths([self.runtime, &self.scratch.path("")]).unwrap();
        let mut call = call.on(self.runtime).env("LD_LIBRARY_PATH", libraries);
        call.0.current_dir(self.scratch.path(""));
        call
    }

    fn alone(&self, program: &str) -> String {
        self.place(Call(std::process::Command::new(self.scratch.path(program)))).exits(0).stdout
    }

    pub fn launch(&self, folder: &str) -> Json {
        serde_json::from_slice(&std::fs::read(self.scratch.path(folder).join("launch.json")).unwrap()).unwrap()
    }

    /// Replays all of `rec`, and returns how many launches that were.
    fn replays_to_the_bit(&self) -> usize {
        items(&self.imgtool("run rec --rtol 0 --atol 0").json(0)["runs"]).len()
    }
}

fn every_launch_replays_to_the_bit_and_the_output_is_unchanged(runtime: &Path) {
    for (program, launches) in [("programs/launch", 19), ("programs/launch-aot", 19), ("recordable/patterns", 33)] {
        let (lab, name) = (Lab::new(runtime, &[program]), program.rsplit('/').next().unwrap());
        let output = lab.imgtool(&format!("record -o rec --count 100 -- ./{name}")).exits(0);
        assert_eq!(output.stdout, lab.alone(name));
        assert!(!output.stderr.contains("not recorded") && !output.stderr.contains("not whole"), "{}", output.stderr);
        assert_eq!(lab.replays_to_the_bit(), launches, "{program}");
    }
}

/// SPIR-V takes constants by their ids, and machine code in a buffer or built in.
fn launches_go_between_spirv_and_machine_code(runtime: &Path) {
    let lab = Lab::new(runtime, &["programs/launch", "programs/launch-aot"]);
    for recorded in ["launch", "launch-aot"] {
        lab.imgtool(&format!("record -o rec --force --count 2 -- ./{recorded}")).exits(0);
        for build in ["launch", "launch-aot"] {
            lab.imgtool(&format!("run {build} --launch rec")).exits(0).says(": 19 ok");
        }
    }
}

fn one_step_of_a_simulation_is_kept(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver"]);
    lab.imgtool("record -o all -k Relax --count 8 -- ./solver").exits(0);
    let report = lab.imgtool("record --json -o rec -k Relax --skip 4 -- ./solver").exits(0).json();
    assert_eq!(column(items(&report["recorded"]), "path"), ["rec/00001-Relax"]);

    let launch = lab.launch("rec/00001-Relax");
    assert_eq!((&launch["schema"], &launch["kernel"]), (&json!(2), &json!("_ZTS5Relax")));
    assert_eq!((&launch["global"], &launch["local"]), (&json!([256]), &json!([64])));
    let result = |folder: &str| std::fs::read(lab.scratch.path(folder).join("buffer-0.after.npy")).unwrap();
    assert!(result("rec/00001-Relax") == result("all/00005-Relax"));
    assert!(result("rec/00001-Relax") != result("all/00003-Relax"));
}

fn a_recording_says_nothing_of_the_machine_and_shares_equal_contents(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver"]);
    lab.imgtool("record -o rec -k Relax --count 2 -- ./solver").exits(0);
    let launch = lab.launch("rec/00001-Relax");
    assert_eq!(launch["modules"][0]["origin"]["file"], "solver");
    assert!(!launch.to_string().contains(lab.scratch.path("").parent().unwrap().to_str().unwrap()));

    let input = &launch["allocations"][1];
    assert_eq!(input["before"], input["after"]);
    let inode = |file: &str| lab.scratch.path("rec").join(file).metadata().unwrap().ino();
    assert_eq!(inode("00001-Relax/module-0.spv"), inode("00002-Relax/module-0.spv"));
    assert_eq!(inode("00001-Relax/buffer-0.after.npy"), inode("00002-Relax/buffer-1.before.npy"));
}

fn children_are_followed_and_the_status_passes_through(runtime: &Path) {
    let lab = Lab::new(runtime, &["programs/importer", "programs/libexporter.so", "recordable/solver"]);
    let script = "./importer Triple; ./solver 1 & ./solver 1; exit 7";
    lab.imgtool("record -o rec --count 9 -k Triple -k Relax -- sh -c").arg(script).exits(7).says("recorded 3 launches");
    let modules = lab.launch("rec/00001-Triple")["modules"].clone();
    let files = column(items(&modules).iter().map(|module| &module["origin"]), "file");
    assert_eq!((files[0].as_str(), files.contains(&"libexporter.so".to_owned())), ("importer", true));
    assert_eq!(lab.replays_to_the_bit(), 3);
}

fn code_from_a_syclbin_is_recorded(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/load", "syclbin/input.syclbin"]);
    lab.imgtool("record -o rec -- ./load input.syclbin input").exits(0);
    assert_eq!(lab.replays_to_the_bit(), 1);
}

fn the_launch_that_crashes_is_kept_and_marked(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/patterns"]);
    let output = lab.imgtool("record --json -o rec --count 9 -- ./patterns crash").exits(139);
    assert_eq!(column(items(&output.json()["recorded"]), "outcome"), ["finished", "unfinished"]);
    output.says("rec/00002-Crash did not finish: the command was ended by signal 11 during it");
    assert_eq!(column(items(&lab.imgtool("run rec").json(1)["runs"]), "status"), ["ok", "fault"]);
    lab.imgtool("trace -- ./patterns crash").exits(139).says("Crash <- the last before signal 11");
}

fn a_launch_that_waits_for_the_host_is_let_go(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/patterns"]);
    let output = lab.imgtool("record -o rec --timeout 2 -- ./patterns wait").exits(0);
    output.says("WaitForHost done").says("did not finish: it was still running after 2 s");
    lab.imgtool("run rec --timeout 1").exits(1).says("timeout");
}

fn what_cannot_be_recorded_is_named(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/opencl-caller", "recordable/patterns"]);
    lab.imgtool("record -o rec -- ./opencl-caller")
        .exits(3)
        .says("3 5 7 9")
        .says("not recorded: 1 launch of paint: its parameter 0 is an image")
        .says("not recorded: 1 launch of held_back: earlier work waits for an event");
    assert_eq!(lab.replays_to_the_bit(), 1);
    assert!(!lab.launch("rec/00001-twice").to_string().contains("nowhere"));
    let heap = lab.imgtool("record -o heap -- ./patterns heap").exits(0).says("FromHeap 2");
    heap.says("FromHeap is not whole: parameter 0").says("SpanOfHeap is not whole: at byte 0, parameter 0");
    lab.imgtool("run heap -d ref").exits(2).says("the recording is not whole").says("(00002-SpanOfHeap)");
}

fn the_disk_used_is_bounded(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver"]);
    let output = lab.imgtool("record --json -o rec --count 9 --max-size 1MB -- ./solver 8 64000").exits(0);
    let report = output.json();
    output.says("it does not fit --max-size");
    let (kept, missed) = (items(&report["recorded"]).len(), report["missed"][0]["launches"].as_u64().unwrap());
    assert!(kept > 0 && kept as u64 + missed == 9 && report["size"].as_u64().unwrap() <= 1_000_000, "{report}");
    assert_eq!((lab.scratch.names("rec").len(), lab.replays_to_the_bit()), (kept, kept));
}

fn recording_nothing_has_its_reason(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver"]);
    lab.imgtool("record -o rec -k Relux -- ./solver").exits(0).says("matches `Relux`; those are Start");
    lab.imgtool("record -o rec -k Relax --skip 8 -- ./solver").exits(0).says("--skip is 8, and Relax had 8 launches");
    lab.imgtool("record -o rec -- true").exits(0).says("nothing was recorded: the command did not start");
}

fn earlier_recordings_are_replaced_only_by_force(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver"]);
    lab.imgtool("record -o rec -- ./solver").exits(0);
    lab.scratch.write("rec/notes.txt", "mine");
    lab.imgtool("record -o rec -k Relax -- ./solver").exits(2).says("--force replaces them");
    lab.imgtool("record -o rec --force -- ./no-such-program").exits(2);
    assert_eq!(lab.scratch.names("rec"), ["00001-Start", "00002-Relax", "notes.txt"]);
    lab.imgtool("record -o rec --force -k Relax -- ./solver").exits(0);
    assert_eq!(lab.scratch.names("rec"), ["00001-Relax", "notes.txt"]);
}

fn the_users_own_layer_is_kept(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver", "recordable/libcounter.so"]);
    let call = lab.imgtool("record -o rec -- ./solver").env("OPENCL_LAYERS", lab.scratch.path("libcounter.so"));
    call.exits(0).says("the layer saw 9 launches").says("recorded 2 launches");
}

fn trace_lists_launches_in_order(runtime: &Path) {
    let lab = Lab::new(runtime, &["recordable/solver"]);
    lab.imgtool("trace -- ./solver").exits(0).says("1 256 64 Start 2-9 256 64 Relax");
    let report = lab.imgtool("trace --json -- ./solver").exits(0).json();
    let relax =
        json!({"kernel": "_ZTS5Relax", "global": [256], "local": [64], "count": 8, "last_before_signal": false});
    assert_eq!(report["launches"][1], relax);
}

tests![
    every_launch_replays_to_the_bit_and_the_output_is_unchanged,
    launches_go_between_spirv_and_machine_code,
    one_step_of_a_simulation_is_kept,
    a_recording_says_nothing_of_the_machine_and_shares_equal_contents,
    children_are_followed_and_the_status_passes_through,
    code_from_a_syclbin_is_recorded,
    the_launch_that_crashes_is_kept_and_marked,
    a_launch_that_waits_for_the_host_is_let_go,
    what_cannot_be_recorded_is_named,
    the_disk_used_is_bounded,
    recording_nothing_has_its_reason,
    earlier_recordings_are_replaced_only_by_force,
    the_users_own_layer_is_kept,
    trace_lists_launches_in_order,
];

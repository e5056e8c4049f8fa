//! `record` on real programs: what it saves, and that the programs behave as they do without it.

use imgtool_testing::*;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A stalled command would run for the default `--timeout`, which is twice this long.
const NO_STALL: Duration = Duration::from_secs(30);

/// A working folder with executable copies of fixture programs.
pub(crate) struct Workdir<'r> {
    runtime: &'r Path,
    pub scratch: Scratch,
}

impl<'r> Workdir<'r> {
    pub(crate) fn new(runtime: &'r Path, programs: &[&str]) -> Workdir<'r> {
        let scratch = Scratch::new();
        for program in programs {
            scratch.program(program.rsplit('/').next().unwrap(), program);
        }
        Workdir { runtime, scratch }
    }

    pub(crate) fn imgtool(&self, words: &str) -> Call {
        self.configure(imgtool(words))
    }

    fn configure(&self, call: Call) -> Call {
        let libraries = std::env::join_paths([self.runtime, &self.scratch.path("")]).unwrap();
        let mut call = call.on(self.runtime).env("LD_LIBRARY_PATH", libraries);
        call.0.current_dir(self.scratch.path(""));
        call
    }

    fn run_unwatched(&self, program: &str) -> String {
        let mut words = program.split_whitespace();
        let call = Call(Command::new(self.scratch.path(words.next().unwrap())));
        self.configure(words.fold(call, Call::arg)).exits(0).stdout
    }

    pub(crate) fn launch(&self, folder: &str) -> Json {
        serde_json::from_slice(&std::fs::read(self.scratch.path(folder).join("launch.json")).unwrap()).unwrap()
    }

    /// Replays everything in `rec` with no tolerance, and returns the number of launches.
    fn replay_exactly(&self) -> usize {
        items(&self.imgtool("run rec --rtol 0 --atol 0").json(0)["runs"]).len()
    }

    /// Records into `rec`, and returns the number of launches. Each must have finished and have no gaps.
    #[track_caller]
    fn record_without_gaps(&self, words: &str) -> usize {
        let report = self.imgtool(&format!("record --json -o rec --force {words}")).exits(0).json();
        let is_complete = |kept: &Json| kept["outcome"] == "finished" && kept["gaps"] == json!([]);
        assert!(
            items(&report["recorded"]).iter().all(is_complete) && report["missed"] == json!([]),
            "{words}: {report}"
        );
        items(&report["recorded"]).len()
    }

    /// Every file of every recording in `rec`.
    fn files(&self) -> Vec<std::path::PathBuf> {
        let of_folder = |folder: String| {
            let names = self.scratch.names(&format!("rec/{folder}"));
            names.into_iter().map(move |name| self.scratch.path(format!("rec/{folder}/{name}")))
        };
        self.scratch.names("rec").into_iter().flat_map(of_folder).collect()
    }
}

fn every_launch_replays_exactly_and_the_output_is_unchanged(runtime: &Path) {
    for (program, launches) in [("programs/launch", 19), ("programs/launch-aot", 19), ("recordable/patterns", 33)] {
        let (workdir, name) = (Workdir::new(runtime, &[program]), program.rsplit('/').next().unwrap());
        let output = workdir.imgtool(&format!("record -o rec --count 100 -- ./{name}")).exits(0);
        assert_eq!(output.stdout, workdir.run_unwatched(name));
        output.snapshot_stderr();
        assert_eq!(workdir.replay_exactly(), launches, "{program}");
    }
}

/// SPIR-V receives specialization constants by id, whereas machine code has them in a buffer or compiled in.
fn spirv_and_machine_code_replay_each_others_launches(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["programs/launch", "programs/launch-aot"]);
    for recorded in ["launch", "launch-aot"] {
        workdir.imgtool(&format!("record -o rec --force --count 2 -- ./{recorded}")).exits(0);
        for build in ["launch", "launch-aot"] {
            workdir.imgtool(&format!("run {build} --launch rec")).exits(0).snapshot_last_line();
        }
    }
}

fn one_step_of_a_simulation_is_kept(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.imgtool("record -o all -k Relax --count 8 -- ./solver").exits(0);
    let report = workdir.imgtool("record --json -o rec -k Relax --skip 4 -- ./solver").exits(0).json();
    assert_eq!(column(items(&report["recorded"]), "path"), ["rec/00001-Relax"]);

    let launch = workdir.launch("rec/00001-Relax");
    assert_eq!((&launch["schema"], &launch["kernel"]), (&json!(3), &json!("_ZTS5Relax")));
    assert_eq!((&launch["global"], &launch["local"]), (&json!([256]), &json!([64])));
    let result = |folder: &str| std::fs::read(workdir.scratch.path(folder).join("buffer-0.after.npy")).unwrap();
    assert!(result("rec/00001-Relax") == result("all/00005-Relax"));
    assert!(result("rec/00001-Relax") != result("all/00003-Relax"));
}

fn a_recording_says_nothing_of_the_machine_and_shares_no_file_with_another(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.imgtool("record -o rec -k Relax --count 2 -- ./solver").exits(0);
    let launch = workdir.launch("rec/00001-Relax");
    assert_eq!(launch["modules"][0]["origin"]["file"], "solver");
    assert!(!launch.to_string().contains(workdir.scratch.path("").parent().unwrap().to_str().unwrap()));

    let input = &launch["allocations"][1];
    assert_eq!(input["before"], input["after"]);
    // The result of the first launch is the input of the second.
    let result = workdir.scratch.path("rec/00001-Relax/buffer-0.after.npy");
    let mut edited = std::fs::read(&result).unwrap();
    assert_eq!(edited, std::fs::read(workdir.scratch.path("rec/00002-Relax/buffer-1.before.npy")).unwrap());
    edited[200..400].fill(0x42);
    std::fs::write(result, edited).unwrap();
    assert_eq!(column(items(&workdir.imgtool("run rec").json(1)["runs"]), "status"), ["mismatch", "ok"]);
    assert!(workdir.files().iter().all(|file| file.metadata().unwrap().nlink() == 1));
}

fn only_the_owner_can_read_a_recording(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    // The second recording replaces the first.
    for _ in 0..2 {
        workdir.record_without_gaps("--count 2 -- ./solver");
        let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
        assert_eq!(mode(&workdir.scratch.path("rec")), 0o700);
        for file in workdir.files() {
            assert_eq!((mode(file.parent().unwrap()), mode(&file)), (0o700, 0o600), "{}", file.display());
        }
    }
}

fn uninitialised_memory_does_not_leak_heap_contents(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards"]);
    assert_eq!(workdir.record_without_gaps("--count 5 -- ./opencl-hazards uninitialised"), 5);
    for file in workdir.files().iter().filter(|file| file.ends_with("buffer-0.before.npy")) {
        let contents = std::fs::read(file).unwrap();
        assert!(contents.ends_with(&[0; 4096]), "{}: {}", file.display(), String::from_utf8_lossy(&contents));
    }
}

fn children_are_followed_and_the_status_passes_through(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["programs/importer", "programs/libexporter.so", "recordable/solver"]);
    let script = "./importer Triple; ./solver 1 & ./solver 1; exit 7";
    workdir.imgtool("record -o rec --count 9 -k Triple -k Relax -- sh -c").arg(script).exits(7).snapshot_stderr();
    let modules = workdir.launch("rec/00001-Triple")["modules"].clone();
    let files = column(items(&modules).iter().map(|module| &module["origin"]), "file");
    assert_eq!((files[0].as_str(), files.contains(&"libexporter.so".to_owned())), ("importer", true));
    assert_eq!(workdir.replay_exactly(), 3);
}

fn code_from_a_syclbin_is_recorded(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/load", "syclbin/input.syclbin"]);
    workdir.imgtool("record -o rec -- ./load input.syclbin input").exits(0);
    assert_eq!(workdir.replay_exactly(), 1);
}

fn the_launch_that_crashes_is_kept_and_marked(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/patterns"]);
    let output = workdir.imgtool("record --json -o rec --count 9 -- ./patterns crash").exits(139);
    assert_eq!(column(items(&output.json()["recorded"]), "outcome"), ["finished", "unfinished"]);
    output.snapshot_stderr();
    assert_eq!(column(items(&workdir.imgtool("run rec").json(1)["runs"]), "status"), ["ok", "fault"]);
    workdir.imgtool("trace -- ./patterns crash").exits(139).snapshot();
}

fn a_launch_that_waits_for_the_host_does_not_deadlock(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/patterns", "recordable/opencl-hazards"]);
    let start = Instant::now();
    let output = workdir.imgtool("record -o rec -- ./patterns wait").exits(0);
    assert!(start.elapsed() < NO_STALL);
    output.snapshot();
    workdir.imgtool("run rec --timeout 1").exits(1).snapshot_lines("^timeout");

    // This is machine code, and a second launch comes before the flag is set.
    let start = Instant::now();
    let output = workdir.imgtool("record -o more -- ./opencl-hazards flag").exits(0);
    assert!(start.elapsed() < NO_STALL);
    assert_eq!(output.stdout, "1\n");
    output.snapshot();

    let long_poll = workdir.imgtool("record -o late --timeout 1 --poll-timeout 9 -- ./patterns wait").exits(0);
    long_poll.snapshot();
}

fn a_slow_launch_that_polls_nothing_is_waited_for(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/addresses", "recordable/opencl-hazards"]);
    assert_eq!(workdir.record_without_gaps("--poll-timeout 0.01 -- ./addresses slow"), 1);
    assert_eq!(workdir.record_without_gaps("--poll-timeout 0.01 -k slow -- ./opencl-hazards released-queue"), 1);
}

fn a_callback_that_launches_stalls_nothing(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards"]);
    for variant in ["unlocked", "locked"] {
        let start = Instant::now();
        assert_eq!(
            workdir.record_without_gaps(&format!("-k bump --count 2 -- ./opencl-hazards callback {variant}")),
            2
        );
        assert!(start.elapsed() < NO_STALL, "{variant}");
        let runs = workdir.imgtool("run rec").json(0);
        let first_values: Vec<&Json> = items(&runs["runs"]).iter().map(|run| &run["buffers"][0]["values"][0]).collect();
        assert_eq!(json!(first_values), json!([1, 2]));
    }
}

fn writes_by_other_threads_are_not_mistaken_for_results(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards"]);
    for variant in ["sub-buffer-rectangle", "sub-buffer-map", "rectangle", "svm-copy", "svm-fill", "usm-set"] {
        assert_eq!(workdir.record_without_gaps(&format!("--count 3 -- ./opencl-hazards other-thread {variant}")), 3);
        assert_eq!(workdir.replay_exactly(), 3, "{variant}");
    }
}

fn the_work_of_a_released_queue_is_waited_for(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards"]);
    workdir.record_without_gaps("-k bump -- ./opencl-hazards released-queue");
    let before = std::fs::read(workdir.scratch.path("rec/00001-bump/buffer-0.before.npy")).unwrap();
    assert_eq!(before[before.len() - 4096..][..4], 7i32.to_le_bytes());
}

fn a_host_write_during_a_launch_is_a_gap(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/addresses"]);
    workdir.imgtool("record -o rec -- ./addresses released").exits(0);
    snapshot(&workdir.launch("rec/00001-Released")["gaps"]);
}

fn pointers_outside_their_allocations_are_replayed(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/addresses", "recordable/addresses-aot"]);
    for program in ["addresses-aot", "addresses"] {
        assert_eq!(workdir.record_without_gaps(&format!("-- ./{program} outside")), 3);
        assert_eq!(workdir.replay_exactly(), 3);
        let offsets = |folder, number: usize| workdir.launch(folder)["allocations"][number]["outside_offsets"].clone();
        assert_eq!(offsets("rec/00001-Matrix", 0), json!([-100]));
        assert_eq!(offsets("rec/00002-Descriptor", 1), json!([-4]));
        assert_eq!(offsets("rec/00003-PastTheEnd", 0), json!([44]));
    }
    workdir.imgtool("run rec -d ref").exits(0);
    assert_eq!(workdir.launch("rec/00001-Matrix")["allocations"][0]["layout"][0]["fields"][0]["type"], "f32");
}

fn a_heap_object_beside_an_allocation_is_not_mistaken_for_it(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/addresses"]);
    workdir.imgtool("record -o rec -- ./addresses neighbours").exits(0).snapshot();
    assert_eq!(column(items(&workdir.launch("rec/00001-Neighbours")["invalid_pointers"]), "memory"), ["host"]);
}

fn the_program_does_not_see_the_margins_of_its_allocations(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards"]);
    let output = workdir.imgtool("record -o rec -- ./opencl-hazards queries").exits(0);
    assert_eq!(output.stdout, workdir.run_unwatched("opencl-hazards queries"));
    assert_eq!(workdir.launch("rec/00001-bump")["allocations"][0]["size"], 100);
}

fn freed_memory_and_host_memory_are_distinguished(runtime: &Path) {
    let workdir =
        Workdir::new(runtime, &["recordable/addresses", "recordable/addresses-aot", "recordable/opencl-hazards"]);
    // The gaps' byte offsets and parameter numbers are the compiler's choice, so only the end of each is kept.
    let snapshot_gaps = |folder: &str| {
        let gaps = workdir.launch(&format!("rec/{folder}"))["gaps"].clone();
        let ends = items(&gaps).iter().map(|gap| gap.as_str().unwrap().rsplit("points to ").next().unwrap());
        snapshot(format!("{folder}: {}", ends.collect::<Vec<_>>().join("; ")));
    };
    for program in ["addresses-aot", "addresses"] {
        workdir.imgtool(&format!("record -o rec --force -- ./{program} invalid")).exits(0);
        for folder in ["00001-Dangling", "00002-InStruct", "00005-Reserved"] {
            snapshot_gaps(folder);
        }
    }
    snapshot_gaps("00003-InMemory");
    let in_memory = &workdir.launch("rec/00003-InMemory")["invalid_pointers_in_memory"];
    assert_eq!(column(items(in_memory), "at"), ["16", "32"]);
    snapshot_gaps("00004-Unaligned");
    // These kernels do not dereference their invalid pointers.
    workdir.imgtool("run rec -d ref -k Dangling -k InStruct -k InMemory").exits(0);

    workdir.imgtool("record -o rec --force -- ./opencl-hazards enqueued-free").exits(0);
    snapshot_gaps("00001-ignore");
}

fn the_sub_group_size_is_recorded(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.record_without_gaps("-k Relax -- ./solver");
    assert_eq!(workdir.launch("rec/00001-Relax")["sub_group_size"], 8);
}

fn the_globals_of_machine_code_built_at_run_time_are_recorded(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards", "programs/launch"]);
    assert_eq!(workdir.record_without_gaps("--skip 1 -- ./opencl-hazards program-scope"), 1);
    assert_eq!(column(items(&workdir.launch("rec/00001-count")["globals"]), "name"), ["calls"]);
    assert_eq!(workdir.replay_exactly(), 1);

    // The second run gets its machine code from the runtime's cache.
    let cached = "env SYCL_CACHE_PERSISTENT=1 SYCL_CACHE_DIR=cache ./launch";
    workdir.record_without_gaps(&format!("-k Counter -- {cached}"));
    workdir.record_without_gaps(&format!("-k Counter -- {cached}"));
    let launch = workdir.launch("rec/00001-Counter");
    assert_eq!((&launch["modules"][0]["origin"], &launch["globals"][0]["name"]), (&Json::Null, &json!("counter")));
    assert_eq!(workdir.replay_exactly(), 1);
}

fn what_cannot_be_recorded_is_named(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-caller", "recordable/patterns"]);
    workdir.imgtool("record -o rec -- ./opencl-caller").exits(3).snapshot();
    assert_eq!(workdir.replay_exactly(), 1);
    assert!(!workdir.launch("rec/00001-twice").to_string().contains("nowhere"));
    workdir.imgtool("record -o heap -- ./patterns heap").exits(0).snapshot();
    workdir.imgtool("run heap -d ref").exits(1).snapshot();
}

fn the_disk_used_is_bounded(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    let output = workdir.imgtool("record --json -o rec --count 9 --max-size 1MB -- ./solver 8 64000").exits(0);
    let report = output.json();
    output.snapshot_stderr();
    let (kept, missed) = (items(&report["recorded"]).len(), report["missed"][0]["launches"].as_u64().unwrap());
    assert!(kept > 0 && kept as u64 + missed == 9 && report["size"].as_u64().unwrap() <= 1_000_000, "{report}");
    assert_eq!((workdir.scratch.names("rec").len(), workdir.replay_exactly()), (kept, kept));
}

fn buffers_that_cannot_fit_are_refused_before_any_is_written(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    // Each of the two buffers has 32 MB, so writing the first would exceed the limit on the size of a file.
    let words = "record -o rec -k Relax --max-size 40MB -- ./solver 1 8000000".split(' ');
    let limited = workdir.configure(Call(Command::new("prlimit"))).arg("--fsize=20000000").arg(binary());
    let refusal = words.fold(limited, Call::arg).exits(2).stderr;
    assert!(refusal.contains("it does not fit --max-size"), "{refusal}");
}

fn many_small_allocations_share_two_files(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/linked"]);
    // The second recording replaces the first, which `--force` must know to be imgtool's own.
    for count in [300, 2000] {
        assert_eq!(workdir.record_without_gaps(&format!("-- ./linked {count} 16")), 1);
    }
    let launch = workdir.launch("rec/00001-Walk");
    let allocations = items(&launch["allocations"]);
    assert_eq!((&launch["schema"], allocations.len()), (&json!(3), 2000));
    assert_eq!((&allocations[255]["at"], &allocations[256]["at"]), (&Json::Null, &json!(0)));
    assert_eq!(workdir.files().len(), 2 * 256 + 4);
    assert_eq!(workdir.replay_exactly(), 1);
    for device in ["ref", "wgpu:cpu"] {
        workdir.imgtool(&format!("run rec -d {device}")).exits(0);
    }

    // The list ends in the node with the value 0, to which the kernel adds 1.
    let after = workdir.scratch.path("rec/00001-Walk/allocations.after.npy");
    let mut results = std::fs::read(&after).unwrap();
    assert_eq!(std::mem::replace(results.last_chunk_mut().unwrap(), 7u64.to_le_bytes()), 1u64.to_le_bytes());
    std::fs::write(&after, results).unwrap();
    assert_eq!(workdir.imgtool("run rec").json(1)["runs"][0]["status"], "mismatch");

    let mut cut = launch.clone();
    cut["allocations"][1999]["at"] = json!(16 * (2000 - 256) - 1);
    workdir.scratch.write("rec/00001-Walk/launch.json", cut.to_string());
    assert!(workdir.imgtool("run rec/00001-Walk").exits(2).stderr.contains("puts 16 at byte 27903"));
}

fn the_state_before_a_launch_stays_if_its_results_do_not_fit(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    let output = workdir.imgtool("record -o rec -k Relax --max-size 700kB -- ./solver 1 64000").exits(0);
    output.snapshot();
    assert_eq!(workdir.launch("rec/00001-Relax")["outcome"], "unfinished");
    assert!(workdir.files().iter().all(|file| !file.to_str().unwrap().contains("after")));
    assert_eq!(column(items(&workdir.imgtool("run rec").json(2)["runs"]), "status"), ["inconclusive"]);
}

fn recording_nothing_fails_with_its_reason_and_replaces_nothing(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.imgtool("record -o rec -- ./solver").exits(0);
    for words in [
        "-k Relux -- ./solver",
        "-k Relax --skip 8 -- ./solver",
        "--max-size 1kB -- ./solver",
        "-- true",
        "-- env -u LD_LIBRARY_PATH ./solver",
    ] {
        workdir
            .imgtool(&format!("record -o rec --force {words}"))
            .exits(2)
            .snapshot_lines("^(imgtool|error|warning|  )");
        assert_eq!(workdir.scratch.names("rec"), ["00001-Start", "00002-Relax"]);
    }
    assert_eq!(workdir.replay_exactly(), 2);
    workdir.imgtool("record -o some -k Relax -k Stort -- ./solver").exits(2).snapshot();
}

fn a_kernel_that_was_asked_for_and_not_recorded_is_named(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    let output = workdir.imgtool("record -o rec -k Relax -k Start --skip 1 -- ./solver").exits(2);
    output.snapshot();
}

fn a_noexec_temporary_folder_is_reported_and_old_recordings_stay(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.record_without_gaps("-- ./solver");
    // The mount is in a private namespace, so it disappears with the process.
    let with_noexec = |words: &str| {
        let script = format!("mkdir -p tmp && mount -t tmpfs -o noexec none tmp && TMPDIR=$PWD/tmp \"$0\" {words}");
        workdir.configure(Call(Command::new("unshare"))).arg("-rm").arg("sh").arg("-c").arg(script).arg(binary())
    };
    if !workdir.configure(Call(Command::new("unshare"))).arg("-rm").arg("true").0.status().is_ok_and(|it| it.success())
    {
        assert!(std::env::var_os("CI").is_none(), "this system allows no mount namespace");
        return;
    }
    with_noexec("record -o rec --force -- ./solver").exits(2).snapshot();
    assert_eq!(workdir.replay_exactly(), 2);
    let traced = with_noexec("trace -- ./solver").exits(0).snapshot();
    assert_eq!(traced.stderr, "");
}

fn a_killed_record_loses_no_recording_and_leaves_no_lock(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.imgtool("record -o rec -- ./solver").exits(0);
    let script = "./solver; echo $$ > pid; exec sleep 120";
    let mut call =
        workdir.imgtool("record -o rec --force -k Relax -- sh -c").arg(script).env("TMPDIR", workdir.scratch.path(""));
    let mut recorder = call.0.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let command = eventually(|| std::fs::read_to_string(workdir.scratch.path("pid")).ok()?.trim().parse().ok());
    let second = workdir.imgtool("record -o rec --force -- ./solver").output();

    recorder.kill().unwrap();
    recorder.wait().unwrap();
    kill(command);
    snapshot(String::from_utf8(second.stderr).unwrap());
    assert_eq!(workdir.replay_exactly(), 2);
    assert_eq!(workdir.record_without_gaps("-- ./solver"), 2);

    // These edits imitate a `record` that was killed in the middle of a launch.
    std::fs::remove_file(workdir.scratch.path("rec/00001-Start/launch.json")).unwrap();
    workdir.scratch.write("rec/00002-Relax/launch.json", "");
    workdir.scratch.write("rec/00002-Relax/launch.json.partial", "{");
    workdir.scratch.write("rec/00002-Relax/notes.txt", "mine");
    workdir.imgtool("record -o rec -- ./solver").exits(2).snapshot();
    assert_eq!((workdir.record_without_gaps("-- ./solver"), workdir.replay_exactly()), (2, 2));
    assert_eq!(workdir.scratch.names("rec"), ["00001-Start", "00002-Relax"]);
    assert!(workdir.scratch.path("rec/00002-Relax/notes.txt").exists());
}

/// Ends a process that the test has started.
fn kill(process: i32) {
    kill_process(Pid::from_raw(process).unwrap(), Signal::KILL).unwrap();
}

fn a_program_that_outlives_the_command_runs_normally(runtime: &Path) {
    for (command, status_if_late) in [("record -o rec", 2), ("trace", 0)] {
        let workdir = Workdir::new(runtime, &["recordable/solver"]);
        let watch = |script: &str| {
            workdir.imgtool(&format!("{command} -- sh -c")).arg(script).env("TMPDIR", workdir.scratch.path(""))
        };
        let printed = |name: &str| eventually(|| std::fs::read_to_string(workdir.scratch.path(name)).ok());

        // This program starts after imgtool has exited.
        let wait = "for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done";
        let late = watch(&format!("({wait}; ./solver; mv out late) >out 2>&1 &")).exits(status_if_late);
        workdir.scratch.write("go", "");
        assert_eq!(printed("late"), workdir.run_unwatched("solver"), "{command}");
        // The list of running processes may also have a `sleep`.
        late.redact(r"\bsh \(.*\)", "sh (process [PID])").snapshot_stderr();

        // Whether imgtool has to wait for the program depends on the machine's speed.
        let soon = watch("(sleep 0.3; ./solver; mv out soon) >out 2>&1 &").exits(0);
        soon.redact("imgtool: the command has ended; waiting.*\n", "").snapshot();
        assert_eq!(printed("soon"), workdir.run_unwatched("solver"), "{command}");
    }
}

fn a_daemon_that_does_not_use_the_driver_is_not_waited_for(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/opencl-hazards", "recordable/addresses"]);
    for words in ["record -o rec -- ./opencl-hazards daemon", "trace -- ./addresses daemon"] {
        let start = Instant::now();
        let output = workdir.imgtool(words).env("TMPDIR", workdir.scratch.path("")).exits(0);
        assert!(start.elapsed() < NO_STALL, "{words}");
        kill(output.stdout.lines().find_map(|line| line.strip_prefix("daemon ")?.parse().ok()).unwrap());
        output.snapshot_stderr();
    }
}

fn earlier_recordings_are_replaced_only_by_force(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.imgtool("record -o rec -- ./solver").exits(0);
    workdir.scratch.write("rec/notes.txt", "mine");
    workdir.imgtool("record -o rec -k Relax -- ./solver").exits(2).snapshot();
    workdir.imgtool("record -o rec --force -- ./no-such-program").exits(2);
    assert_eq!(workdir.scratch.names("rec"), ["00001-Start", "00002-Relax", "notes.txt"]);
    workdir.imgtool("record -o rec --force -k Relax -- ./solver").exits(0);
    assert_eq!(workdir.scratch.names("rec"), ["00001-Relax", "notes.txt"]);

    // A symlink is replaced, and its target stays.
    std::fs::create_dir(workdir.scratch.path("links")).unwrap();
    std::os::unix::fs::symlink("../rec/00001-Relax", workdir.scratch.path("links/00001-Relax")).unwrap();
    workdir.imgtool("record -o links --force -k Relax --skip 3 -- ./solver").exits(0);
    assert!(!workdir.scratch.path("links/00001-Relax").is_symlink());
    assert_eq!(workdir.replay_exactly(), 1);
}

fn the_users_own_layer_is_kept(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver", "recordable/libcounter.so"]);
    let call = workdir.imgtool("record -o rec -- ./solver").env("OPENCL_LAYERS", workdir.scratch.path("libcounter.so"));
    call.exits(0).snapshot();
}

fn a_panic_in_the_layer_costs_only_the_recording(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC"]).arg(root().join("tests/device/lying_layer.c"));
    assert!(cc.arg("-o").arg(workdir.scratch.path("liar.so")).status().unwrap().success());

    let below_ours = "OPENCL_LAYERS=$PWD/liar.so:$OPENCL_LAYERS ./solver";
    let output = workdir.imgtool("record -o rec -- sh -c").arg(below_ours).exits(2);
    assert_eq!(output.stdout, workdir.run_unwatched("solver"));
    output.snapshot_lines("launch");
}

fn a_kernel_whose_creation_panics_in_the_layer_is_named_as_missed(runtime: &Path) {
    let workdir = Workdir::new(runtime, &[]);
    let library = runtime.join("libOpenCL.so.1");
    for (source, output, flags) in [
        ("lying_layer.c", "liar.so", ["-shared", "-fPIC"]),
        ("late_kernel.c", "late", ["-Wl,--allow-shlib-undefined", library.to_str().unwrap()]),
    ] {
        let mut cc = Command::new("cc");
        cc.arg(root().join("tests/device").join(source)).args(flags).arg("-o").arg(workdir.scratch.path(output));
        assert!(cc.status().unwrap().success());
    }
    for (argument, kernel) in [("", "Late"), ("keep-lying", "an unknown kernel")] {
        let below_ours = format!("OPENCL_LAYERS=$PWD/liar.so:$OPENCL_LAYERS ./late {argument}");
        let output = workdir.imgtool("record -o rec --force -- sh -c").arg(below_ours).exits(0);
        assert!(output.stderr.contains(kernel), "{}", output.stderr);
        output.snapshot_lines("launch");
    }
}

fn trace_lists_launches_in_order(runtime: &Path) {
    let workdir = Workdir::new(runtime, &["recordable/solver"]);
    workdir.imgtool("trace -- ./solver").exits(0).snapshot();
    let report = workdir.imgtool("trace --json -- ./solver").exits(0).json();
    let relax =
        json!({"kernel": "_ZTS5Relax", "global": [256], "local": [64], "count": 8, "last_before_signal": false});
    assert_eq!(report["launches"][1], relax);
}

tests![
    every_launch_replays_exactly_and_the_output_is_unchanged,
    spirv_and_machine_code_replay_each_others_launches,
    one_step_of_a_simulation_is_kept,
    a_recording_says_nothing_of_the_machine_and_shares_no_file_with_another,
    children_are_followed_and_the_status_passes_through,
    code_from_a_syclbin_is_recorded,
    the_launch_that_crashes_is_kept_and_marked,
    a_launch_that_waits_for_the_host_does_not_deadlock,
    what_cannot_be_recorded_is_named,
    the_disk_used_is_bounded,
    buffers_that_cannot_fit_are_refused_before_any_is_written,
    many_small_allocations_share_two_files,
    only_the_owner_can_read_a_recording,
    uninitialised_memory_does_not_leak_heap_contents,
    a_slow_launch_that_polls_nothing_is_waited_for,
    a_callback_that_launches_stalls_nothing,
    writes_by_other_threads_are_not_mistaken_for_results,
    the_work_of_a_released_queue_is_waited_for,
    a_host_write_during_a_launch_is_a_gap,
    pointers_outside_their_allocations_are_replayed,
    a_heap_object_beside_an_allocation_is_not_mistaken_for_it,
    the_program_does_not_see_the_margins_of_its_allocations,
    freed_memory_and_host_memory_are_distinguished,
    the_sub_group_size_is_recorded,
    the_globals_of_machine_code_built_at_run_time_are_recorded,
    the_state_before_a_launch_stays_if_its_results_do_not_fit,
    recording_nothing_fails_with_its_reason_and_replaces_nothing,
    a_kernel_that_was_asked_for_and_not_recorded_is_named,
    a_noexec_temporary_folder_is_reported_and_old_recordings_stay,
    a_killed_record_loses_no_recording_and_leaves_no_lock,
    a_program_that_outlives_the_command_runs_normally,
    a_daemon_that_does_not_use_the_driver_is_not_waited_for,
    earlier_recordings_are_replaced_only_by_force,
    the_users_own_layer_is_kept,
    a_panic_in_the_layer_costs_only_the_recording,
    a_kernel_whose_creation_panics_in_the_layer_is_named_as_missed,
    trace_lists_launches_in_order,
];

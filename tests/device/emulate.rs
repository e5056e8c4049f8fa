//! `emulate`, on the real SYCL runtime. No Level Zero loader or driver is on the library path.

use imgtool_testing::*;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

tests! {
    each_bug_is_found_on_its_line_and_each_twin_is_clean,
    so_it_is_under_the_second_adapter,
    correct_programs_are_clean,
    a_device_global_is_set_up_by_the_second_launch,
    a_free_that_the_queue_orders_is_clean,
    findings_are_shown_with_their_lines,
    it_poses_as_the_gpu_and_refuses_what_that_would,
    what_is_not_emulated_is_named,
    nothing_checked_is_no_pass,
    the_findings_of_child_processes_are_merged,
    a_python_script_gets_its_own_lines,
    known_findings_are_suppressed,
    a_known_finding_does_not_hide_a_new_one_on_its_line,
    a_bad_free_is_found_after_one_that_has_thrown,
    a_launch_with_a_finding_is_kept_for_run,
    an_interrupted_launch_keeps_its_findings,
    other_programs_give_what_they_give_on_the_cpu,
}

const SOURCE: &str = include_str!("../../fixtures/src/whole_program.cpp");
const CORRECT: [&str; 10] = [
    "converted_padding",
    "one_based",
    "asked_sub_group",
    "halves",
    "buffers",
    "globals_and_constants",
    "threads",
    "host_task_and_polling",
    "graph",
    "many_launches",
];
/// Each makes the runtime use the driver in another way.
const SETTINGS: [&str; 3] = ["", "SYCL_UR_USE_LEVEL_ZERO_V2=1", "UR_L0_USE_IMMEDIATE_COMMANDLISTS=0"];

/// A folder with the program and its source.
fn folder() -> Scratch {
    let scratch = Scratch::new();
    scratch.program("app", "programs/whole-program");
    scratch.write("whole_program.cpp", SOURCE);
    scratch
}

fn emulate(runtime: &Path, scratch: &Scratch, words: &str) -> Call {
    imgtool(&format!("emulate {words}")).on(runtime).in_folder(scratch.path(""))
}

/// The name, kind and line of each line that is marked.
fn marked_faults() -> Vec<(&'static str, &'static str, usize)> {
    let mark = |(line, number): (&'static str, usize)| {
        let (name, kind) = line.split_once("; // FAULT ")?.1.split_once(' ')?;
        Some((name, kind, number))
    };
    SOURCE.lines().zip(1..).filter_map(mark).filter(|&(name, ..)| name != "endless").collect()
}

fn check_marked_faults(runtime: &Path, (variable, value): (&str, &str), hidden: &[&str]) {
    let scratch = folder();
    assert_eq!(marked_faults().len(), 23);
    for (name, kind, line) in marked_faults().into_iter().filter(|(name, ..)| !hidden.contains(name)) {
        let leaks = if kind == "leak" { "--leaks" } else { "" };
        let run = |twin| {
            emulate(runtime, &scratch, &format!("--for pvc --json {leaks} -- ./app {name} {twin}")).env(variable, value)
        };
        let report = run("").exits(1).json();
        let mut found =
            Vec::from_iter(items(&report["findings"]).iter().map(|it| (it["kind"].as_str(), it["line"].as_u64())));
        // A line has a finding for each of its callers.
        found.dedup();
        assert_eq!(found, [(Some(kind), Some(line as u64))], "{name}");
        assert_eq!(run("fixed").exits(0).stderr, "right\n", "{name}");
    }
}

fn each_bug_is_found_on_its_line_and_each_twin_is_clean(runtime: &Path) {
    // That setting would hide some of them, so it is overridden.
    check_marked_faults(runtime, ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "0"), &[]);
}

fn so_it_is_under_the_second_adapter(runtime: &Path) {
    // This adapter runs an out-of-order queue in order, so a wait for the last command covers the others.
    check_marked_faults(runtime, ("SYCL_UR_USE_LEVEL_ZERO_V2", "1"), &["waited_for_last"]);
}

fn correct_programs_are_clean(runtime: &Path) {
    let scratch = folder();
    for setting in SETTINGS {
        for name in CORRECT {
            let output = emulate(runtime, &scratch, &format!("--json -- env {setting} ./app {name}")).exits(0);
            assert_eq!(output.stderr, "right\n", "{name} with {setting}");
            assert_eq!(output.json()["refused"], serde_json::json!([]), "{name} with {setting}");
        }
    }
}

/// The runtime mishandles the events of that set-up if it finds one pending, and threads then hang now and then.
fn a_device_global_is_set_up_by_the_second_launch(runtime: &Path) {
    let scratch = folder();
    for setting in SETTINGS {
        let call = emulate(runtime, &scratch, &format!("--json -- env {setting} ./app threads"));
        let call = call.env("UR_ENABLE_LAYERS", "UR_LAYER_TRACING").env("UR_LOG_TRACING", "level:info;output:stderr");
        let log = call.exits(0).stderr;
        let launches = Vec::from_iter(log.lines().filter(|line| line.contains("<--- urEnqueueKernelLaunch(")));
        let waiting = launches.iter().filter(|line| !line.contains(".numEventsInWaitList = 0,")).count();
        assert_eq!((launches.len(), waiting), (200, 1), "with {setting}");
    }
}

/// The second adapter's `async_free` throws without its pool, before it calls the driver.
fn a_free_that_the_queue_orders_is_clean(runtime: &Path) {
    assert_eq!(emulate(runtime, &folder(), "--json -- ./app freed_in_order").exits(0).stderr, "right\n");
}

fn findings_are_shown_with_their_lines(runtime: &Path) {
    let scratch = folder();
    for name in [
        "freed_in_flight",
        "missing_dependency",
        "no_wait",
        "host_reads_device",
        "dead_source",
        "past_the_end",
        "past_the_global",
    ] {
        emulate(runtime, &scratch, &format!("-- ./app {name}")).exits(1).snapshot();
    }
    emulate(runtime, &scratch, "-- ./app halves").exits(0).snapshot();
}

fn it_poses_as_the_gpu_and_refuses_what_that_would(runtime: &Path) {
    let scratch = folder();
    for gpu in ["Battlemage", "pvc", "A770", "tgllp"] {
        emulate(runtime, &scratch, &format!("--for {gpu} -- ./app describe")).exits(2).snapshot();
    }
    emulate(runtime, &scratch, "--for B580 -- ./app doubles").exits(0);
    emulate(runtime, &scratch, "--for A770 -- ./app doubles").exits(3).snapshot();
    emulate(runtime, &scratch, "--for B580 -- ./app host_atomic").exits(0);
    emulate(runtime, &scratch, "--for H100 -- ./app doubles").exits(2).snapshot();
}

fn what_is_not_emulated_is_named(runtime: &Path) {
    emulate(runtime, &folder(), "-- ./app sampler_image").exits(2).snapshot();
}

fn nothing_checked_is_no_pass(runtime: &Path) {
    emulate(runtime, &folder(), "-- true").exits(2).snapshot();
}

fn the_findings_of_child_processes_are_merged(runtime: &Path) {
    let script = "./app no_wait & ./app no_wait; ./app past_the_end; wait; rm app; kill -KILL $$";
    let report = emulate(runtime, &folder(), "--json -- sh -c").arg(script).exits(1).json();
    assert_eq!(column(items(&report["findings"]), "kind"), ["out-of-bounds", "race"]);
    assert_eq!(
        (&report["findings"][1]["count"], &report["launches"], &report["exit"]),
        (&2.into(), &3.into(), &137.into())
    );
    assert_eq!(
        column(items(&report["findings"][1]["related"]), "what"),
        ["the other access", "the other submitted", "allocated"]
    );
}

fn a_python_script_gets_its_own_lines(runtime: &Path) {
    let script = "import ctypes
ze, address = ctypes.PyDLL('libze_loader.so.1'), ctypes.c_void_p()
ze.zeMemAllocDevice(None, None, ctypes.c_size_t(64), None, None, ctypes.byref(address))
ze.zeMemFree(None, address)
ze.zeMemFree(None, address)
";
    let scratch = Scratch::new();
    scratch.write("twice.py", script);
    emulate(runtime, &scratch, "-- python3 twice.py").exits(1).snapshot();
}

fn known_findings_are_suppressed(runtime: &Path) {
    let scratch = folder();
    scratch.write("known", "out-of-bounds function:Clear\nrace whole_program.cpp\n");
    emulate(runtime, &scratch, "--suppress known -o kept -- ./app past_the_end").exits(0).snapshot();
    assert!(scratch.names("kept").is_empty());
    let report = emulate(runtime, &scratch, "--json --suppress known -- ./app no_wait").exits(0).json();
    assert_eq!(report["unused_rules"], serde_json::json!([1]));
    emulate(runtime, &scratch, "--suppress known -- ./app long_copy").exits(1);
}

fn a_known_finding_does_not_hide_a_new_one_on_its_line(runtime: &Path) {
    let scratch = folder();
    scratch.write("known", "* function:known_\n");
    scratch.write("both", "* function:known_\n* function:new_\n");
    for name in ["two_callers", "two_functions"] {
        let report = emulate(runtime, &scratch, &format!("--json --suppress known -- ./app {name}")).exits(1).json();
        let [finding] = items(&report["findings"]) else { panic!("{report}") };
        assert_eq!([&finding["object"]["offset"], &finding["count"], &report["suppressed"]], [36, 1, 1], "{name}");
        emulate(runtime, &scratch, &format!("--suppress both -- ./app {name}")).exits(0);
    }
    let run = |rules| imgtool(&format!("run app -k TwoFunctions -d ref -a i32:8 --suppress {rules}"));
    let report = run("known").in_folder(scratch.path("")).json(1);
    assert_eq!(report["runs"][0]["findings"][0]["object"]["offset"], 36);
    run("both").in_folder(scratch.path("")).exits(0);
}

fn a_bad_free_is_found_after_one_that_has_thrown(runtime: &Path) {
    let report = emulate(runtime, &folder(), "--json -- ./app freed_again").exits(1).json();
    let counts = items(&report["findings"]).iter().filter_map(|finding| finding["count"].as_u64());
    assert_eq!(counts.sum::<u64>(), 3);
}

fn a_launch_with_a_finding_is_kept_for_run(runtime: &Path) {
    let scratch = folder();
    let report =
        emulate(runtime, &scratch, "--json -o kept -- sh -c").arg("./app halves; ./app past_the_end").exits(1).json();
    assert_eq!(items(&report["recorded"]).len(), 1);
    let replay = imgtool("run kept --device ref").in_folder(scratch.path("")).json(1);
    let (found, again) = (&report["findings"][0], &replay["runs"][0]["findings"][0]);
    assert_eq!((&found["kind"], &found["line"]), (&again["kind"], &again["line"]));

    let output = emulate(runtime, &scratch, "-o none -- ./app no_wait").exits(1).stdout;
    assert!(output.contains("not recorded: no finding arose while a kernel ran"), "{output}");
}

fn an_interrupted_launch_keeps_its_findings(runtime: &Path) {
    let scratch = folder();
    // The shell prints the emulator's folder, whose log shows when the launch has lasted long enough.
    let mut call = emulate(runtime, &scratch, "-- sh -c").arg("echo $IMGTOOL_EMULATOR; exec ./app endless");
    let mut child = call.0.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let log = Path::new(&lines.next().unwrap()).join("log.jsonl");
    eventually(|| std::fs::read_to_string(&log).unwrap().contains("out-of-bounds").then_some(()));
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM).unwrap();
    assert_eq!(wait_for(&mut child).code(), Some(1));
    snapshot(Vec::from_iter(lines));
}

fn other_programs_give_what_they_give_on_the_cpu(runtime: &Path) {
    let scratch = Scratch::new();
    scratch.program("libexporter.so", "programs/libexporter.so");
    let libraries = std::env::join_paths([runtime, &scratch.path("")]).unwrap();
    for name in ["launch", "importer"] {
        scratch.program(name, &format!("programs/{name}"));
    }
    let run = |words| emulate(runtime, &scratch, words).env("LD_LIBRARY_PATH", &libraries).exits(0).stderr;
    assert_eq!(run("--json -- ./launch"), recorded("launch.txt"));
    snapshot(run("--json -- ./importer Triple"));
    for name in ["virtual-memory", "virtual-memory-aot"] {
        scratch.program(name, &format!("programs/{name}"));
        emulate(runtime, &scratch, &format!("--for tgllp -- ./{name}")).exits(0).snapshot();
    }
}

use crate::support::*;
use serde_json::{Value as Json, json};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

const SUM: &str = "-k VecAdd --global 4 -a f32:4 -a f32:4=iota -a f32:4=1.5";

fn run(runtime: &Path, arguments: &str) -> Call {
    imgtool(&format!("run {arguments}")).on(runtime)
}

fn first(report: Json) -> Json {
    report["runs"][0].clone()
}

fn numbers(run: &Json, buffer: &str) -> Vec<f64> {
    let buffer = items(&run["buffers"]).iter().find(|each| each["arg"] == buffer).unwrap();
    items(&buffer["values"]).iter().map(|value| value.as_f64().unwrap()).collect()
}

#[test]
fn a_vector_sum_is_right_from_spirv_and_from_aot_code() {
    let Some(runtime) = runtime() else { return };
    for (program, target) in [
        ("vecadd", "spir64"),
        ("vecadd-reversed", "spir64"),
        ("vecadd-aot", "spir64_x86_64"),
        ("vecadd-aot -i 0", "spir64"),
    ] {
        let run = first(run(runtime, &format!("programs/{program} {SUM}")).json(0));
        assert_eq!((numbers(&run, "0"), &run["image"]["target"]), (vec![1.5, 2.5, 3.5, 4.5], &json!(target)));
    }
    run(runtime, "programs/vecadd -k Index3D --global 2x1x2 -a i32:4 --expect 0=0,1,100,101").exits(0);
    let wrapper = run(runtime, "programs/vecadd -k wrapper --global 2 --expect 1.0=1,2,3,0 -a {u64=3} -a");
    wrapper.arg("{f32:4 f32:4=iota f32:4=1}").exits(0);
}

#[test]
fn every_kernel_gives_what_the_sycl_runtime_gives() {
    let Some(runtime) = runtime() else { return };
    let (cases, expected) = (String::from_utf8(read("launch-cases.txt")).unwrap(), recorded("launch.txt"));
    let cases: Vec<Vec<&str>> =
        cases.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('|').collect()).collect();
    assert_eq!(cases.len(), expected.lines().count());
    for (case, line) in cases.iter().zip(expected.lines()) {
        let expected: Vec<f64> =
            line.strip_prefix(case[0]).unwrap().split_whitespace().map(|value| value.parse().unwrap()).collect();
        for program in ["launch", "launch-aot"] {
            let call = run(runtime, &format!("programs/{program} -k {}", case[0].split('-').next().unwrap()));
            assert_eq!(
                numbers(&first(case[2..].iter().fold(call, Call::arg).json(0)), case[1]),
                expected,
                "{program} {}",
                case[0]
            );
        }
    }
}

#[test]
fn syclbins_bare_images_and_imports_run() {
    let Some(runtime) = runtime() else { return };
    for name in ["input", "object", "executable", "two-targets", "cpu"] {
        run(runtime, &format!("syclbin/{name}.syclbin -k scale --global 3 -a f32:3=iota -a f32=2 --expect 0=0,2,4"))
            .exits(0);
    }
    run(runtime, "programs/libexporter.so programs/importer -k Triple -a i32:1=5 --expect 0=15").exits(0);
    run(runtime, "programs/libexporter.so programs/importer -k Round -a f32:1=1.01 --expect 0=1.0078125").exits(0);
    let scratch = Scratch::new();
    imgtool("extract programs/vecadd --names runtime -o").arg(scratch.path("")).exits(0);
    run(runtime, &format!("{SUM} --expect 0=1.5,2.5,3.5,4.5")).arg(scratch.path("sycl_spir64.spv")).exits(0);
}

#[test]
fn device_globals_are_set_and_read_back() {
    let Some(runtime) = runtime() else { return };
    run(runtime, "programs/launch -k Counter --set counter=5 -a i32:1 --expect 0=6").exits(0).says("counter = 6");
    run(runtime, "programs/launch -k Table --global 4 --set table=i32:4=iota -a i32:4 --expect 0=0,3,6,9")
        .exits(0)
        .says("table = 0 3 6 9");
    run(runtime, "programs/launch -k Counter --set count=5 -a i32:1").exits(2).says("it has counter, table");
}

#[test]
fn a_misbehaving_kernel_becomes_a_status() {
    let Some(runtime) = runtime() else { return };
    for (arguments, status, words) in [
        ("launch -k Poke -a null -a i64=0", "fault", "invalid memory access"),
        ("launch -k Poke -a i32:4 -a i64=4", "fault", "past the end of buffer 0: at byte 16"),
        ("launch -k Poke -a i32:4 -a i64=-1", "fault", "before the start"),
        ("launch -k Assert -a i32:1=1", "fault", "Assertion `data[0] == 0` failed"),
        ("launch -k Spin -a i32:1 --timeout 0.5", "timeout", "after 0.5 s"),
        ("launch -k Counter -a i32:1 --expect 0=1", "mismatch", "[0] = 78, not 1"),
        ("launch -k Counter -t nvptx64", "no-image", "does not take nvptx64"),
        ("requirements -k GpuOnly", "unsupported", "aspect gpu"),
    ] {
        let output = run(runtime, &format!("programs/{arguments} --json")).exits(1).says(words);
        assert_eq!(first(output.json())["status"], status, "{arguments}");
    }
    let unlinked = run(runtime, "programs/vecadd -k VecAdd --json")
        .env("SYCL_PROGRAM_COMPILE_OPTIONS", "-no-such-option")
        .exits(1);
    assert_eq!(first(unlinked.says("INVALID_BUILD_OPTIONS").json())["status"], "build-failed");
}

#[test]
fn printf_stays_out_of_the_json() {
    let Some(runtime) = runtime() else { return };
    assert_eq!(first(run(runtime, "programs/launch -k Print -a i32:1=42").json(0))["output"], "the kernel says 42\n");
}

#[test]
fn a_wrong_argument_prints_the_signature() {
    let Some(runtime) = runtime() else { return };
    for (arguments, words) in [
        ("-a f32:4", "takes 2 parameters"),
        ("-a f32:4 -a i32=2", "argument 1 is a scalar i32"),
        ("-a f32:4 -a f64=2", "argument 1 is a scalar f64"),
        ("-a f32=1 -a f32=2", "its parameter is f32*"),
    ] {
        run(runtime, &format!("programs/vecadd -k Scale {arguments}")).exits(2).says(words).says("Scale(f32*, f32)");
    }
    run(runtime, "programs/launch -k Accessor2D -a acc:i32:6").exits(2).says("an accessor with a 1-D range");
    run(runtime, "programs/launch -k SpecConstants --spec answer=2.5").exits(2).says("looks like an integer");
    run(runtime, "programs/vecadd -k Scale --global 4,6 --local 3,3").exits(2).says("not a multiple");
    run(runtime, "programs/launch -k RequiredSize --global 4,4 --local 4,2").exits(2).says("requires --local 2,4");
}

#[test]
fn invented_arguments_can_be_typed_back_in() {
    let Some(runtime) = runtime() else { return };
    for kernel in ["ByValue", "Accessors", "Halves", "SpecConstants"] {
        let invented = first(run(runtime, &format!("programs/launch -k {kernel}")).json(0));
        let call = run(runtime, &format!("programs/launch -k {kernel}"));
        let typed = items(&invented["invented"])
            .iter()
            .fold(call, |call, argument| call.arg("-a").arg(argument.as_str().unwrap()));
        assert_eq!(first(typed.json(0))["buffers"], invented["buffers"]);
    }
}

#[test]
fn buffers_go_to_npy_files_and_back() {
    let Some(runtime) = runtime() else { return };
    let scratch = Scratch::new();
    let file = scratch.path("sum.npy").display().to_string();
    run(runtime, &format!("programs/vecadd {SUM} --save")).arg(format!("0={file}")).exits(0);
    let again = || run(runtime, "programs/vecadd -k Scale --global 1,4 -a").arg(format!("@{file}")).arg("-af32=2");
    again().arg("--expect=0=3,5,7,9").exits(0);
    again().arg("--force").arg(format!("--save=0={file}")).exits(2).says("is an input");
}

#[test]
fn a_whole_library_is_smoke_tested_and_devices_are_compared() {
    let Some(runtime) = runtime() else { return };
    run(runtime, "programs/requirements --all --load-only")
        .exits(1)
        .says("8 kernels in 4 images")
        .says("5 ok, 3 unsupported");
    run(runtime, &format!("programs/vecadd {SUM} -d opencl:cpu -d opencl:*"))
        .exits(0)
        .says("equal those of the first device");
}

#[test]
fn coverage_counters_are_read_and_written_as_a_profile() {
    let Some(runtime) = runtime() else { return };
    let scratch = Scratch::new();
    for (input, counts) in [(5, [1, 1]), (0, [1, 0])] {
        let call =
            run(runtime, &format!("syclbin/coverage.syclbin objects/cov.o -a i32:2={input},0 --force --coverage"));
        let run = first(call.arg(scratch.path("out")).json(0));
        assert_eq!(column(items(&run["coverage"]), "function"), ["__sycl_kernel_cov", "cov"]);
        assert_eq!((&run["coverage"][0]["counters"], &run["coverage"][1]["counters"]), (&json!([1]), &json!(counts)));
    }
    assert_eq!(std::fs::read_to_string(scratch.path("out")).unwrap().trim(), recorded("cov.proftext").trim());
}

#[test]
fn killing_imgtool_leaves_no_worker() {
    let Some(runtime) = runtime() else { return };
    let mut parent = run(runtime, "programs/launch -k Spin -a i32:1").0.stdout(Stdio::null()).spawn().unwrap();
    let stat = |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let poll = |done: &dyn Fn() -> Option<String>| {
        (0..3000).find_map(|_| done().or_else(|| (std::thread::sleep(Duration::from_millis(10)), None).1))
    };
    // A worker that has used a second of processor time is inside the kernel.
    let is_spinning = |pid: &String| {
        let fields: Vec<String> = stat(pid).split(' ').map(str::to_owned).collect();
        fields.get(3) == Some(&parent.id().to_string()) && fields[13].parse::<u64>().unwrap() > 100
    };
    let pids =
        || std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let worker = poll(&|| pids().find(is_spinning)).unwrap();
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert!(poll(&|| Some(stat(&worker)).filter(|stat| stat.is_empty() || stat.contains(") Z "))).is_some());
}

#[test]
fn without_a_device_it_says_what_to_install() {
    let bare = |command: &str| {
        imgtool(command)
            .env("OCL_ICD_VENDORS", "/nonexistent")
            .env("OCL_ICD_FILENAMES", "")
            .env("CUDA_VISIBLE_DEVICES", "")
            .env("VK_DRIVER_FILES", "/nonexistent")
    };
    bare("run programs/vecadd -k VecAdd").exits(1).says("NVIDIA driver").says("intel-opencl-rt");
    assert_eq!(bare("devices").json(1)["devices"], json!([]));
    imgtool("run programs/vecadd -k VecAdd -d level_zero:gpu").exits(1).says("cannot launch on it");
}

use crate::cases;
use imgtool_testing::*;
use serde_json::{Value as Json, json};
use std::path::Path;
use std::process::Stdio;

const SUM: &str = "-k VecAdd --global 4 -a f32:4 -a f32:4=iota -a f32:4=1.5";

pub(crate) fn run(runtime: &Path, arguments: &str) -> Call {
    imgtool(&format!("run {arguments}")).on(runtime)
}

pub(crate) fn first(report: Json) -> Json {
    report["runs"][0].clone()
}

pub(crate) fn numbers(run: &Json, buffer: &str) -> Vec<f64> {
    let buffer = items(&run["buffers"]).iter().find(|each| each["arg"] == buffer).unwrap();
    items(&buffer["values"]).iter().map(|value| value.as_f64().unwrap()).collect()
}

fn a_vector_sum_is_right_from_spirv_and_from_aot_code(runtime: &Path) {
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

fn every_kernel_gives_what_the_sycl_runtime_gives(runtime: &Path) {
    for case in cases::of("launch") {
        case.check(run(runtime, "programs/launch"));
        case.check(run(runtime, "programs/launch-aot"));
    }
}

fn linked_constants_virtual_functions_and_accessors_in_structs_work(runtime: &Path) {
    for case in cases::of("indirect") {
        case.check(run(runtime, "programs/libindirect.so programs/indirect"));
    }
}

fn a_range_beyond_an_int_is_refused_as_the_runtime_does(runtime: &Path) {
    for range in ["--global 2147483648", "--global 65536,32768", "--global 8 --offset 2147483640"] {
        run(runtime, &format!("programs/launch -k Offset -a i32:8 {range}"))
            .exits(2)
            .says("assumes that ids fit an int");
    }
    // Machine code does not show the assumption.
    let doubt = run(runtime, "programs/launch-aot -k Offset -a i32:8 --global 1 --offset 2147483647").exits(1);
    doubt.says("warning the range does not fit an int");
}

fn syclbins_bare_images_and_imports_run(runtime: &Path) {
    for name in ["input", "object", "executable", "two-targets", "cpu"] {
        run(runtime, &format!("syclbin/{name}.syclbin -k scale --global 3 -a f32:3=iota -a f32=2 --expect 0=0,2,4"))
            .exits(0);
    }
    run(runtime, "linking/app -k Store -a i32:1=0 --expect 0=1").exits(0).says("by the run path");
    run(runtime, "programs/libexporter.so programs/importer -k Triple -a i32:1=5 --expect 0=15").exits(0);
    run(runtime, "programs/libexporter.so programs/importer -k Round -a f32:1=1.01 --expect 0=1.0078125").exits(0);
    let scratch = Scratch::new();
    imgtool("extract programs/vecadd --names runtime -o").arg(scratch.path("")).exits(0);
    run(runtime, &format!("{SUM} --expect 0=1.5,2.5,3.5,4.5")).arg(scratch.path("sycl_spir64.spv")).exits(0);
}

fn device_globals_are_set_and_read_back(runtime: &Path) {
    run(runtime, "programs/launch -k Counter --set counter=5 -a i32:1 --expect 0=6").exits(0).says("counter = 6");
    run(runtime, "programs/launch -k Table --global 4 --set table=i32:4=iota -a i32:4 --expect 0=0,3,6,9")
        .exits(0)
        .says("table = 0 3 6 9");
    run(runtime, "programs/launch -k Counter --set count=5 -a i32:1").exits(2).says("it has counter, table");
}

fn a_misbehaving_kernel_becomes_a_status(runtime: &Path) {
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

fn printf_stays_out_of_the_json(runtime: &Path) {
    assert_eq!(first(run(runtime, "programs/launch -k Print -a i32:1=42").json(0))["output"], "the kernel says 42\n");
}

fn a_wrong_argument_prints_the_signature(runtime: &Path) {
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

fn invented_arguments_can_be_typed_back_in(runtime: &Path) {
    for kernel in ["ByValue", "Accessors", "Halves", "SpecConstants"] {
        let invented = first(run(runtime, &format!("programs/launch -k {kernel}")).json(0));
        let call = run(runtime, &format!("programs/launch -k {kernel}"));
        let typed = items(&invented["invented"])
            .iter()
            .fold(call, |call, argument| call.arg("-a").arg(argument.as_str().unwrap()));
        assert_eq!(first(typed.json(0))["buffers"], invented["buffers"]);
    }
}

fn buffers_go_to_npy_files_and_back(runtime: &Path) {
    let scratch = Scratch::new();
    let file = scratch.path("sum.npy").display().to_string();
    run(runtime, &format!("programs/vecadd {SUM} --save")).arg(format!("0={file}")).exits(0);
    let again = || run(runtime, "programs/vecadd -k Scale --global 1,4 -a").arg(format!("@{file}")).arg("-af32=2");
    again().arg("--expect=0=3,5,7,9").exits(0);
    again().arg("--force").arg(format!("--save=0={file}")).exits(2).says("is an input");
}

fn a_whole_library_is_smoke_tested_and_devices_are_compared(runtime: &Path) {
    run(runtime, "programs/requirements --all --load-only")
        .exits(1)
        .says("8 kernels in 4 images")
        .says("4 ok, 1 build-failed, 3 unsupported");
    run(runtime, &format!("programs/vecadd {SUM} -d opencl:cpu -d opencl:*"))
        .exits(0)
        .says("equal those of the first device");
}

fn coverage_counters_are_read_and_written_as_a_profile(runtime: &Path) {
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

fn killing_imgtool_leaves_no_worker(runtime: &Path) {
    let mut parent = run(runtime, "programs/launch -k Spin -a i32:1").0.stdout(Stdio::null()).spawn().unwrap();
    // A worker that has used a second of processor time is inside the kernel.
    let is_spinning = |pid: &u32| {
        let fields = process_stat(*pid);
        fields.get(3) == Some(&parent.id().to_string()) && fields[13].parse::<u64>().unwrap() > 100
    };
    let worker = eventually(|| {
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).find(is_spinning)
    });
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually(|| has_ended(worker).then_some(()));
}

fn the_verdict_and_the_saved_buffer_do_not_depend_on_the_reader(runtime: &Path) {
    for format in ["", "--json"] {
        let command = |scratch: &Scratch| {
            let save = format!("--save=0={}", scratch.path("sum.npy").display());
            run(runtime, &format!("programs/vecadd {SUM} --expect 0=9 {format}")).arg(save)
        };
        closed_pipe::holds_for(command, 1, 1);
    }
}

fn a_build_has_its_own_bound(runtime: &Path) {
    let slow = "programs/libmath.so -k Math<double> --build-timeout 0.001";
    for options in ["", "--load-only"] {
        let stopped = first(run(runtime, &format!("{slow} {options}")).json(1));
        assert_eq!(stopped["status"], "timeout");
        assert!(stopped["message"].as_str().unwrap().starts_with("the build had not ended after 0.001 s"));
    }
}

fn a_clash_of_names_is_reported(runtime: &Path) {
    let same = |paths: &str| first(run(runtime, &format!("{paths} -k Same -a i32:1")).json(0));
    let clashes = |run: &Json| run["warnings"].to_string().contains("clashes");
    assert!(clashes(&same("clash/libone.so clash/libtwo.so")));
    assert!(!clashes(&same("clash/libone.so clash-compressed/libone.so")));
    // Both calls of the real program give 2.
    for paths in ["clash/app clash/libone.so clash/libtwo.so", "clash/libtwo.so clash/libone.so clash/app", "clash"] {
        assert_eq!(numbers(&same(paths), "0"), [2.0]);
    }
}

fn an_extracted_image_takes_the_arguments_of_its_program(runtime: &Path) {
    let cases = String::from_utf8(read("launch-cases.txt")).unwrap();
    let scratch = Scratch::new();
    let manifest = imgtool("extract programs/launch -t spir64 -o").arg(scratch.path("")).json(0);
    for case in cases.lines().filter(|line| !line.starts_with('#')) {
        let case: Vec<&str> = case.split('|').collect();
        let kernel = case[0].split('-').next().unwrap();
        let buffers = |path: &Path| {
            let mut call = run(runtime, &format!("-k {kernel}")).arg(path);
            call.0.args(&case[2..]);
            first(call.json(0))["buffers"].clone()
        };
        let image = images(&manifest).into_iter().find(|image| kernels(image).iter().any(|name| name == kernel));
        let extracted = scratch.path(image.unwrap()["file"].as_str().unwrap());
        assert_eq!(buffers(&extracted), buffers(&fixture("programs/launch")), "{kernel}");
    }
}

fn a_failed_allocation_has_a_cause(runtime: &Path) {
    let call = run(runtime, "programs/vecadd -k Scale -a u8:200000000 -a f32=2");
    call.env("CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE", "128MB").exits(1).says("takes at most 134217728");
}

tests![
    a_failed_allocation_has_a_cause,
    a_vector_sum_is_right_from_spirv_and_from_aot_code,
    every_kernel_gives_what_the_sycl_runtime_gives,
    linked_constants_virtual_functions_and_accessors_in_structs_work,
    a_range_beyond_an_int_is_refused_as_the_runtime_does,
    syclbins_bare_images_and_imports_run,
    device_globals_are_set_and_read_back,
    a_misbehaving_kernel_becomes_a_status,
    printf_stays_out_of_the_json,
    a_wrong_argument_prints_the_signature,
    invented_arguments_can_be_typed_back_in,
    buffers_go_to_npy_files_and_back,
    a_whole_library_is_smoke_tested_and_devices_are_compared,
    coverage_counters_are_read_and_written_as_a_profile,
    killing_imgtool_leaves_no_worker,
    the_verdict_and_the_saved_buffer_do_not_depend_on_the_reader,
    a_build_has_its_own_bound,
    a_clash_of_names_is_reported,
    an_extracted_image_takes_the_arguments_of_its_program,
];

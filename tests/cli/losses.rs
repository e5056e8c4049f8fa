//! `lost-arch`, for each form of code and library by library.

use imgtool_testing::*;
use serde_json::{Value as Json, json};

/// `diff` of two folders, each given as names and the fixtures that they hold.
fn diff(flags: &str, old: &[(&str, &str)], new: &[(&str, &str)], status: i32) -> Json {
    let scratch = Scratch::new();
    for (folder, files) in [("old", old), ("new", new)] {
        for (name, fixture) in files {
            scratch.write(format!("{folder}/{name}"), read(fixture));
        }
    }
    let baseline = scratch.write("old.json", imgtool("list --baseline").arg(scratch.path("old")).exits(0).stdout);
    let diff = |old| imgtool(&format!("diff {flags}")).arg(old).arg(scratch.path("new")).json(status);
    let report = diff(scratch.path("old"));
    assert_eq!(diff(baseline)["losses"], report["losses"]);
    report
}

/// The architectures that are lost, or the targets for code that has none.
fn lost(old: &[(&str, &str)], new: &[(&str, &str)], status: i32) -> Vec<String> {
    let report = diff("--fail-on lost-arch", old, new, status);
    let label = |loss: &Json| loss["arch"].as_str().or(loss["target"].as_str()).unwrap().to_owned();
    items(&report["losses"]).iter().map(label).collect()
}

#[test]
fn ptx_and_machine_code_are_each_a_loss() {
    let lone = |old, new, status| lost(&[("a", old)], &[("a", new)], status);
    assert_eq!(lone("forms/both.fatbin", "forms/ptx.fatbin", 1), ["sm_80"]);
    assert_eq!(lone("forms/both.fatbin", "forms/cubin.fatbin", 1), ["compute_80"]);
    assert_eq!(lone("forms/cubin.fatbin", "forms/ptx.fatbin", 1), ["sm_80"]);
    assert_eq!(lone("forms/zebins.so", "forms/zebins-no-ir.so", 1), ["generic_ir"]);
    assert_eq!(lone("forms/ptx.fatbin", "forms/both.fatbin", 0), [""; 0]);
    assert_eq!(lone("forms/both.fatbin", "forms/newer.fatbin", 0), [""; 0]);
    for new in ["forms/ptx.fatbin", "forms/cubin.fatbin"] {
        let report = imgtool("diff forms/both.fatbin").arg(new).json(1);
        assert_eq!(column(items(&report["kernels"]["changed"][0]["changes"]), "what"), ["archs"]);
    }
}

#[test]
fn list_tells_ptx_from_machine_code() {
    for (name, label) in [("both", "sm_80,compute_80 1"), ("ptx", "compute_80 1"), ("cubin", "sm_80 1")] {
        imgtool(&format!("list forms/{name}.fatbin")).exits(0).says(&format!("nvptx64 {label}"));
    }
}

#[test]
fn a_sibling_does_not_hide_a_loss() {
    let (both, one) = ("forms/zebins.so", "targets/intel-zebin.so");
    let old = [("a.so", both), ("b.so", both)];
    let report = diff("--fail-on lost-arch", &old, &[("a.so", both), ("b.so", one)], 1);
    assert_eq!(report["losses"][0]["arch"], "intel_gpu_acm_g10");
    assert!(report["gate"][0]["reason"].as_str().unwrap().contains("acm_g10 (3 kernels in b.so)"));
    assert_eq!(diff("", &old, &[("a.so", both)], 1)["identical"], false);
}

#[test]
fn a_lost_library_is_a_loss() {
    let kept = ("a.so", "links/gnu.so");
    assert_eq!(lost(&[kept, ("b.so", "programs/libtyped.so")], &[kept], 1), ["spir64"]);
    assert_eq!(lost(&[kept, ("b.so", "links/gnu.so")], &[kept], 1), ["spir64"]);
}

#[test]
fn a_move_is_no_loss() {
    let (first, groups) = ("links/gnu.so", "programs/libgroups.so");
    let old = [("a.so", first), ("b.so", groups)];
    lost(&old, &[("a.so", first), ("renamed.so", groups)], 0);
    lost(&old, &[("a.so", groups), ("b.so", first)], 0);
    lost(
        &[("a.fatbin", "forms/both.fatbin")],
        &[("a.fatbin", "forms/cubin.fatbin"), ("jit.fatbin", "forms/ptx.fatbin")],
        0,
    );
    // A renamed library may drop a kernel on the way.
    let kept = ("a.so", groups);
    lost(&[kept, ("b.so", "builds/lambdas-inserted.so")], &[kept, ("c.so", "builds/lambdas-a.so")], 0);
}

#[test]
fn a_sibling_hides_no_other_change() {
    let (sound, edited) = ("builds/base.so", "builds/edited.so");
    let report =
        diff("--fail-on changed", &[("a.so", sound), ("b.so", edited)], &[("a.so", edited), ("b.so", sound)], 1);
    assert_eq!(report["gate"][0]["kernels"], json!(["_ZTS3Add"]));

    let (four, five) = ("builds/width4-cpu.so", "builds/width5-cpu.so");
    diff("--fail-on changed", &[("a.so", four), ("b.so", four)], &[("a.so", four), ("b.so", five)], 1);

    let (roomy, spilling) = ("costs/simd8.zebin", "costs/simd32.zebin");
    diff("-k crowded --fail-on spills", &[("a", roomy), ("b", spilling)], &[("a", spilling), ("b", spilling)], 1);

    let (plain, doubles) = ("obstacles/undeclared.so", "obstacles/decay.so");
    diff("--fail-on requirements", &[("a.so", plain), ("b.so", doubles)], &[("a.so", doubles), ("b.so", doubles)], 1);
}

//! What becomes of a kernel on a device, as `select`, `check` and `support` each tell it.

use imgtool_testing::*;
use serde_json::{Value as Json, json};

fn report(command: &str) -> Json {
    let output = imgtool(&format!("{command} --json")).output();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn finding_ids(arguments: &str) -> String {
    column(items(&report(&format!("check {arguments}"))["findings"]), "id").join(" ")
}

#[test]
fn the_three_commands_agree() {
    for (arguments, outcome, cause, findings) in [
        ("targets/intel-archive.so -k Add --for tgllp", "native", "", ""),
        ("targets/intel-archive.so -k Add --for pvc", "jit", "for other devices", "jit-fallback"),
        ("targets/intel-zebin.so -k Add --for pvc", "jit", "for other devices", "jit-fallback"),
        ("obstacles/no-ir.so -k Add --for acm_g11", "native", "", ""),
        ("obstacles/no-ir.so -k Add --for pvc", "fails", "has no code for it", "cannot-run"),
        ("links/gnu.so -k Add --for pvc", "jit", "SPIR-V", ""),
        ("links/gnu.so -k Add --for sm_80", "fails", "no image", "cannot-run"),
        ("targets/sm90-sm80.so -k Add --for sm_86", "native", "", ""),
        ("targets/sm90-sm80.so -k Add --for sm_120", "jit", "PTX", ""),
        ("targets/sm90-sm80.so -k Add --for sm_80 --state input", "fails", "sm_90", "cannot-run"),
        ("targets/sm80-sm90.so -k Add --for sm_80 --state input", "fails", "sm_90", "cannot-run"),
        ("obstacles/two-amd.so -k Add --for gfx90a", "native", "", ""),
        ("obstacles/two-amd-zstd.so -k Add --for gfx90a", "fails", "gfx1100", "wrong-arch-selected"),
        ("obstacles/two-amd-zstd.so -k Add --for gfx1100", "native", "", ""),
        ("properties/matrix.so -k Product --for pvc", "jit", "", ""),
        ("properties/matrix.so -k Product --for tgllp", "fails", "no matrix hardware", "cannot-run"),
        ("properties/matrix.so -k Product --for mtl_h", "fails", "no matrix hardware", "cannot-run"),
        ("properties/matrix.so -k Product --for acm_g10", "fails", "8x16 of sint32", "cannot-run"),
        ("properties/matrix.so -k Product --for bmg_g31", "unknown", "2026.0", "cannot-tell"),
        ("properties/matrix.so -k Product --for x86_64", "unknown", "joint_matrix", "cannot-tell"),
        ("properties/matrix.so -k Product --for cri", "unknown", "2026.2", "cannot-tell"),
        ("programs/requirements -k Tenth --for cri", "jit", "", ""),
        ("obstacles/undeclared.so --for acm_g10", "unknown", "declares no fp64", "cannot-tell"),
        ("obstacles/undeclared.so --for pvc", "jit", "", ""),
        ("programs/requirements -k HugeGroup --for pvc", "fails", "16384", "limit-exceeded"),
        ("properties/aot-imports.so --for tgllp", "unknown", "exports", "unresolved-import"),
        ("linking/undefined -k Innocent --for pvc", "fails", "nothing defines", "undefined-symbol"),
        ("obstacles/obstacles -k Fence --for tgllp", "fails", "lsc_fence", "cannot-run"),
        ("obstacles/obstacles -k Fence --for acm_g10", "unknown", "inline assembly", "cannot-tell"),
        ("obstacles/obstacles -k Systolic --for mtl_h", "fails", "dpas", "cannot-run"),
        ("obstacles/obstacles -k Systolic --for acm_g10", "fails", "dpas over 16 lanes", "cannot-run"),
        ("obstacles/obstacles -k Systolic --for pvc", "unknown", "inline assembly", "cannot-tell"),
        ("obstacles/esimd-hardware.so -k Portable --for tgllp", "jit", "", ""),
        ("obstacles/esimd-hardware.so -k Cached --for skl", "fails", "ESIMD code has lsc messages", "cannot-run"),
        ("obstacles/esimd-hardware.so -k Cached --for mtl_h", "jit", "", ""),
        ("obstacles/esimd-hardware.so -k Rectangle --for acm_g10", "unknown", "2D block", "cannot-tell"),
        ("obstacles/esimd-hardware.so -k Rectangle --for bmg_g21", "jit", "", ""),
        ("obstacles/esimd-hardware.so -k NamedBarrier --for arl_h", "fails", "named barriers", "cannot-run"),
        ("obstacles/esimd-hardware.so -k Systolic8 --for mtl_h", "fails", "dpas", "cannot-run"),
        ("obstacles/esimd-hardware.so -k Systolic8 --for pvc", "unknown", "dpas", "cannot-tell"),
        ("obstacles/esimd-hardware.so -k RawSend --for pvc", "unknown", "raw sends", "cannot-tell"),
        ("obstacles/obstacles -k Weighty --for pvc", "fails", "4,808 bytes", "limit-exceeded"),
        ("obstacles/obstacles -k Weighty --for acm_g10", "fails", "4,808 bytes", "limit-exceeded"),
        ("obstacles/obstacles -k Weighty --for x86_64", "jit", "", ""),
        ("obstacles/arguments-cuda.so -k Brimful --for sm_80", "native", "", ""),
        ("obstacles/arguments-cuda.so -k Overfull --for sm_80", "fails", "4,001 bytes", "limit-exceeded"),
        ("obstacles/arguments-cuda.so -k Overfull --for sm_120", "fails", "4,001 bytes", "limit-exceeded"),
        ("obstacles/arguments-hip.so -k Brimful --for gfx90a", "native", "", ""),
        ("obstacles/arguments-hip.so -k Overfull --for gfx90a", "fails", "4,001 bytes", "limit-exceeded"),
        ("obstacles/large-groups.so -k 512 --for acm_g10", "native", "", ""),
        ("obstacles/large-groups.so -k 1024 --for acm_g10", "fails", "with 256 registers", "limit-exceeded"),
        ("obstacles/obstacles -k Roomy --for acm_g10", "fails", "100,000 bytes", "limit-exceeded"),
        ("obstacles/obstacles -k Roomy --for pvc", "jit", "", ""),
        ("obstacles/obstacles -k Vast --for x86_64", "fails", "400,000 bytes", "limit-exceeded"),
    ] {
        let choice = report(&format!("select {arguments}"));
        assert_eq!(choice["outcome"], outcome, "{arguments}");
        assert!(choice["cause"].as_str().unwrap_or_default().contains(cause), "{arguments}: {}", choice["cause"]);
        let counts = imgtool(&format!("support {arguments}")).json(0);
        assert_eq!(counts["devices"][0][outcome], counts["kernels"], "{arguments}");
        assert_eq!(finding_ids(arguments), findings, "{arguments}");
    }
}

#[test]
fn no_verdict_contradicts_what_intels_compiler_did() {
    for (file, recording) in [("obstacles", "ocloc.txt"), ("esimd-hardware.so", "ocloc-esimd.txt")] {
        for (case, result) in recorded(recording).lines().map(|line| line.split_once(" => ").unwrap()) {
            let choice = report(&format!("select obstacles/{file} {case}"));
            assert_eq!(choice["outcome"] == "fails", result == "refused", "{case}");
        }
    }
}

#[test]
fn a_kernel_over_a_limit_takes_its_image_down() {
    assert_eq!(finding_ids("obstacles/crowded.so --for pvc"), "cannot-run limit-exceeded");
    imgtool("select obstacles/crowded.so -k Neighbour --for pvc").exits(0).says("also holds").says("Weighty");
}

#[test]
fn native_code_can_be_required() {
    for (arguments, findings) in [
        ("targets/intel-archive.so --for tgllp", ""),
        ("targets/intel-archive.so --for pvc", "not-aot"),
        ("links/gnu.so --for pvc", "not-aot"),
        ("targets/sm90-sm80.so --for sm_80", ""),
        ("targets/sm90-sm80.so --for sm_120", "not-aot"),
    ] {
        assert_eq!(finding_ids(&format!("{arguments} --require-aot")), findings, "{arguments}");
    }
}

/// A copy of a fixture with some bytes changed for as many others.
fn edited(scratch: &Scratch, fixture: &str, old: &str, new: &str) -> String {
    let mut bytes = read(fixture);
    let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    scratch.write("edited.so", bytes).display().to_string()
}

#[test]
fn an_extension_that_is_not_known_leaves_the_verdict_open() {
    let scratch = Scratch::new();
    let file = edited(&scratch, "programs/libtyped.so", "SPV_KHR_expect_assume", "SPV_KHR_from_tomorrow");
    imgtool(&format!("check {file} --for pvc")).exits(2).says("cannot-tell").says("SPV_KHR_from_tomorrow");
}

#[test]
fn the_libraries_that_a_mask_asks_for_are_named() {
    let choice = imgtool("select obstacles/mask.so -k Add --for pvc").json(0);
    assert_eq!(choice["runtime_libraries"], json!(["assert", "bfloat16"]));
}

#[test]
fn support_groups_equal_rows_and_names_their_products() {
    let text = imgtool("support targets/intel-archive.so --format markdown --for tgllp,B580,lnl,H100").exits(0).stdout;
    let rows: Vec<&str> = text.lines().skip(2).collect();
    assert_eq!(
        rows,
        [
            "| tgllp (Tiger Lake) | 3 | 0 | 0 | 0 |  |",
            "| bmg_g21 (Arc B580, Arc B570, Arc Pro B60)<br>lnl_m (Arc 140V, Arc 130V, Lunar Lake) | 0 | 3 | 0 | 0 | \
             the ahead-of-time code is for other devices |",
            "| sm_90 (H100, H200, GH200) | 0 | 0 | 3 | 0 | there is no image for it |",
        ]
    );
}

#[test]
fn support_takes_every_gpu_and_needs_sycl_code() {
    assert!(items(&imgtool("support links/gnu.so").json(0)["devices"]).len() > 40);
    imgtool("support links/no-kernels.so").json(1);
}

#[test]
fn support_counts_only_the_named_kernel_and_links_it_as_before() {
    let report = imgtool("support programs/importer programs/libexporter.so --for pvc -k Triple").json(0);
    let counts = [&report["kernels"], &report["devices"][0]["jit"], &report["devices"][0]["unknown"]];
    assert_eq!(counts, [1, 1, 0]);
}

#[test]
fn a_device_file_of_a_later_schema_is_refused() {
    let scratch = Scratch::new();
    let saved = imgtool("devices --for pvc --json").exits(0).stdout;
    let file = scratch.write("pvc.json", saved.replace(r#""schema": 1"#, r#""schema": 2"#));
    imgtool("check links/gnu.so --for").arg(file).exits(2).says("has schema 2");
}

#[test]
fn a_failed_download_of_a_wheel_is_skipped() {
    let scratch = Scratch::new();
    scratch.write("dist/libx.so", read("links/gnu.so"));
    scratch.write("dist/Dockerfile.conda", "FROM scratch\n");
    let wheel = scratch.write("dist/x.whl", "<html>Not found</html>");
    for command in ["check", "support --for pvc"] {
        let report = imgtool(command).arg(scratch.path("dist")).json(2);
        assert_eq!(column(items(&report["skipped"]), "path"), [wheel.display().to_string()]);
    }
}

#[test]
fn a_missing_exporter_does_not_hide_a_requirement_that_fails() {
    let scratch = Scratch::new();
    let mut manifest = imgtool("extract programs/importer -k Triple -o").arg(scratch.path("out")).json(0);
    manifest["files"][0]["images"][0]["aspects"] = serde_json::json!([{"id": 6, "name": "fp64"}]);
    scratch.write("out/manifest.json", manifest.to_string());
    let report = imgtool("support -k Triple --for acm_g10,pvc").arg(scratch.path("out")).json(0);
    assert_eq!([&report["devices"][0]["fails"], &report["devices"][1]["unknown"]], [1, 1]);
}

#[test]
fn matrices_on_wildcat_lake_need_the_runtime_of_2026() {
    let scratch = Scratch::new();
    let newer = scratch.write("matrix.so", replaced(read("properties/matrix.so"), b"libsycl.so.8", b"libsycl.so.9"));
    assert_eq!(imgtool("support --for wcl properties/matrix.so").json(0)["devices"][0]["unknown"], 1);
    assert_eq!(imgtool("support --for wcl").arg(newer).json(0)["devices"][0]["jit"], 1);
}

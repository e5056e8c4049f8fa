//! `--arch` narrows an image to its parts.

use imgtool_testing::*;
use std::fs;
use std::path::Path;

/// Cubins for sm_80 and sm_90a, and PTX for sm_90a.
const CUDA: &str = "foreign/cuda.so";

/// The name of each part's file from its number on, such as `part1.sm_90a.cubin`.
fn unpacked(input: &str, flags: &str) -> Vec<String> {
    let scratch = Scratch::new();
    imgtool(&format!("extract {input} --unpack {flags} -o")).arg(scratch.path("out")).exits(0);
    let names = fs::read_dir(scratch.path("out")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut parts: Vec<_> =
        names.filter_map(|name| Some(format!("part{}", name.to_str()?.split_once(".part")?.1))).collect();
    parts.sort();
    parts
}

#[test]
fn only_the_named_parts_are_unpacked_and_they_keep_their_names() {
    for (input, arch) in
        [(CUDA, "sm_80"), (CUDA, "sm_90"), ("repeats/once.so", "rkl"), ("vendors/libops_rocm.so", "gfx942")]
    {
        let all = unpacked(input, "");
        let wanted: Vec<_> = all.iter().filter(|name| name.contains(arch)).cloned().collect();
        assert!(!wanted.is_empty() && wanted.len() < all.len(), "{all:?}");
        assert_eq!(unpacked(input, &format!("--arch {arch}")), wanted);
        assert_eq!(unpacked(input, &format!("--arch {arch} --no-manifest")), wanted);
    }
}

#[test]
fn the_manifest_gives_a_file_to_the_parts_that_were_written() {
    let scratch = Scratch::new();
    let manifest = imgtool("extract --unpack --arch sm_90 -o").arg(scratch.path("out")).arg(CUDA).json(0);
    for part in images(&manifest).into_iter().flat_map(|image| items(&image["parts"])) {
        assert_eq!(part["file"].is_string(), part["arch"] == "sm_90a", "{part}");
    }
}

#[test]
fn dump_has_only_the_parts_resources_and_code_of_the_architecture() {
    imgtool("dump --code --arch sm_80").arg(CUDA).exits(0).snapshot();
    let listing = imgtool("dump --code --arch sm_90").arg(CUDA).json(0);
    let image = images(&listing).pop().unwrap();
    assert_eq!(column(items(&image["parts"]), "arch"), ["sm_90a", "sm_90a"]);
    assert!(image["code"].as_str().unwrap().contains(".target sm_90a"));
    assert!(!image["kernels"][0]["resources"].to_string().contains("sm_80"));
    imgtool("dump --code-only --arch sm_80").arg(CUDA).exits(1);
}

#[test]
fn a_kernel_that_only_another_part_has_is_left_out() {
    let kernels =
        |arch| items(&images(&imgtool("dump vendors/absent.fatbin --arch").arg(arch).json(0))[0]["kernels"]).len();
    assert!(kernels("sm_90") < kernels("sm_80"));
}

#[test]
fn the_generic_ir_of_an_archive_is_the_code_of_each_member() {
    let code = |flags: &str| imgtool(&format!("dump repeats/once.so --code-only {flags}")).exits(0).stdout;
    assert_eq!(code("--arch adl_s"), code(""));
}

#[test]
fn a_part_keeps_the_sign_of_an_amd_setting_in_its_name() {
    let scratch = Scratch::new();
    for sign in ["+", "-"] {
        let code = replaced(read("variants/xnack.so"), b"gfx90a:xnack+", format!("gfx90a:xnack{sign}").as_bytes());
        let input = scratch.write("lib.so", code);
        imgtool("extract --unpack --no-manifest -o").arg(scratch.path(sign)).arg(input).exits(0);
        let names = scratch.names(sign);
        assert!(names.iter().all(|name| name.contains(&format!("xnack{sign}."))), "{names:?}");
    }
}

#[test]
fn diff_sees_no_change_in_the_other_parts() {
    // Both have the same cubin for sm_80. Only the second has code for sm_90.
    let diff = |flags: &str| imgtool(&format!("diff vendors/libops_sm80.so vendors/specialized.so {flags}"));
    diff("").exits(1);
    let report = diff("--arch sm_80").json(0);
    assert!(report["compared"]["kernels"].as_u64().unwrap() > 0);
    diff("--arch sm_90").exits(1);
}

#[test]
fn diff_sees_any_change_in_the_named_parts() {
    let scratch = Scratch::new();
    let old = read("foreign/hip.so");
    // The metadata of the first code object is no part of any kernel's code.
    let mut new = old.clone();
    let key = b".max_flat_workgroup_size";
    new[find(&old, key) + key.len() + 1] /= 2;
    let (old, new) = (scratch.write("old.so", old), scratch.write("new.so", new));
    let diff = |old: &Path, flags: &str| imgtool(&format!("diff {flags}")).arg(old).arg(&new);
    diff(&old, "--arch gfx1100").exits(1);
    diff(&old, "--arch gfx90a").exits(0);

    let baseline = scratch.write("old.json", imgtool("list --baseline").arg(&old).exits(0).stdout);
    diff(&baseline, "--arch gfx90a").exits(1).snapshot_stderr();
}

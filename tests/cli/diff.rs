use imgtool_testing::*;
use serde_json::{Value as Json, json};

fn diff(arguments: &str, code: i32) -> Json {
    imgtool(&format!("diff {arguments}")).json(code)
}

fn entries(diff: &Json, kind: &str) -> Vec<String> {
    let entries = items(&diff["kernels"][kind]);
    column(entries, "demangled")
        .iter()
        .zip(column(entries, "target"))
        .map(|(name, target)| format!("{name} {target}"))
        .collect()
}

#[test]
fn irrelevant_differences_are_named_and_ignored_unless_strict() {
    for pair in [
        "builds/lambdas-a.so builds/lambdas-b.so",
        "links/gnu.so links/zstd.so",
        "builds/debug-a.so builds/debug-b.so",
        "programs/vecadd programs/vecadd-reversed",
    ] {
        let report = diff(pair, 0);
        assert_eq!(report["identical"], true, "{pair}");
        snapshot(&report["ignored"]);
        assert_eq!(diff(&format!("{pair} --strict"), 1)["identical"], false);
    }
    diff("links/gnu.so links/lld.so --strict", 0);
}

#[test]
fn one_edited_constant_names_one_kernel() {
    for split in ["", "-per-kernel"] {
        let report = diff(&format!("builds/base{split}.so builds/edited{split}.so"), 1);
        assert_eq!(entries(&report, "changed"), ["Add nvptx64", "Add spir64"]);
        assert_eq!(report["kernels"]["unchanged"], 4);
    }
    assert_eq!(entries(&diff("targets/cpu.so builds/edited-cpu.so", 1), "changed"), ["Add spir64_x86_64"]);
    assert_eq!(entries(&diff("targets/intel-zebin.so builds/edited-zebin.so", 1), "changed"), ["Add spir64_gen"]);
}

#[test]
fn a_regrouping_is_a_change_of_split() {
    for pair in ["builds/base.so builds/base-per-kernel.so", "split/off.so split/per_source.so"] {
        let report = diff(pair, 1);
        assert_eq!(report["kernels"]["changed"], json!([]), "{pair}");
        assert!(items(&report["targets"]).iter().all(|target| target["regrouped"] != 0));
    }
}

#[test]
fn renumbered_lambdas_and_moved_namespaces_are_renames() {
    let report = diff("builds/lambdas-a.so builds/lambdas-inserted.so -t spir64", 1);
    assert_eq!(
        ["added", "removed", "changed", "renamed"].map(|kind| items(&report["kernels"][kind]).len()),
        [1, 0, 0, 2]
    );
    for option in ["", "--rename old=moved"] {
        let report = diff(&format!("builds/lambdas-a.so builds/lambdas-moved.so {option}"), 1);
        assert_eq!(
            ["added", "removed", "changed", "renamed"].map(|kind| items(&report["kernels"][kind]).len()),
            [0, 0, 0, 6]
        );
    }
}

#[test]
fn a_kernel_that_changes_files_has_moved() {
    let scratch = Scratch::new();
    for (path, name) in [
        ("old/a.so.1", "links/gnu.so"),
        ("old/b.so", "programs/vecadd"),
        ("new/c.so", "links/gnu.so"),
        ("new/b.so.2", "programs/vecadd"),
    ] {
        scratch.write(path, read(name));
    }
    let report = imgtool("diff").arg(scratch.path("old")).arg(scratch.path("new")).json(1);
    assert_eq!(column(items(&report["kernels"]["moved"]), "name"), ["_ZTS3Add", "_ZTS5Store", "_ZTSN4math5TwiceIiEE"]);
}

#[test]
fn a_changed_function_is_found_although_it_is_no_kernel() {
    let scratch = Scratch::new();

    let mut data = read("programs/libexporter.so");
    let constant = find(&data, b"\x2b\0\x04\0");
    data[constant + 12] = 5;
    let report = imgtool("diff programs/libexporter.so").arg(scratch.write("edited.so", data)).json(1);
    assert_eq!(entries(&report, "changed"), ["triple(int) spir64"]);
}

#[test]
fn a_saved_baseline_gives_the_same_answer() {
    let scratch = Scratch::new();
    imgtool("extract builds/base.so -o").arg(scratch.path("out")).exits(0);
    let manifest = scratch.write("manifest.json", std::fs::read(scratch.path("out/manifest.json")).unwrap());
    let saved = ["list", "dump"]
        .map(|command| scratch.write(command, imgtool(&format!("{command} builds/base.so --json")).exits(0).stdout));
    for baseline in saved.into_iter().chain([manifest]) {
        assert_eq!(
            imgtool("diff").arg(&baseline).arg("builds/edited.so").json(1),
            diff("builds/base.so builds/edited.so", 1)
        );
        imgtool("diff").arg(&baseline).arg("builds/base.so").exits(0);
    }
    imgtool("diff builds/base.so").arg(scratch.write("other.json", "{\"a\": 1}")).exits(2).snapshot();
    imgtool("diff builds/base.so missing.so").exits(2);
}

/// Users commit baselines, so the hashes in them must never change.
#[test]
fn a_baseline_of_schema_1_still_matches() {
    let scratch = Scratch::new();
    for name in ["builds/base.so", "programs/launch", "targets/intel-archive.so"] {
        scratch.write(name, read(name));
    }
    imgtool("diff").arg(root().join("tests/baseline-1.json")).arg(scratch.path("")).exits(0);
}

#[test]
fn names_cannot_break_out_of_markdown() {
    let scratch = Scratch::new();
    let hostile = scratch.write("a.so", replaced(read("split/off.so"), b"_ZTS6Negate", b"`|<b>@x\n# h"));
    imgtool("diff --format markdown links/gnu.so").arg(hostile).exits(1).snapshot();
}

#[test]
fn metadata_that_bare_images_lack_is_not_a_change() {
    let scratch = Scratch::new();
    imgtool("extract programs/requirements -o").arg(scratch.path("")).exits(0);
    imgtool("diff programs/requirements").arg(scratch.path("")).exits(0);
}

#[test]
fn a_lambda_that_is_still_there_is_not_renamed() {
    let scratch = Scratch::new();
    for (path, name) in [("a.so", "builds/lambdas-a.so"), ("b.so", "builds/lambdas-inserted.so")] {
        scratch.write(path, read(name));
    }
    assert_eq!(imgtool("diff builds/lambdas-a.so").arg(scratch.path("")).json(1)["kernels"]["renamed"], json!([]));
}

#[test]
fn a_rename_replaces_whole_identifiers_only() {
    let renamed = |old: &str| diff(&format!("builds/base.so builds/edited.so -t spir64 --rename {old}=Sum"), 1);
    assert_eq!(entries(&renamed("Add"), "removed"), ["Add spir64"]);
    for part in ["Ad", "dd"] {
        assert_eq!(entries(&renamed(part), "changed"), ["Add spir64"], "{part}");
    }
}

#[test]
fn code_is_read_again_from_a_zip_and_from_a_pipe() {
    let expected = diff("builds/base.so builds/edited.so -k Add --code", 1)["code"].clone();
    let scratch = Scratch::new();
    let pack = |name, build| {
        let members: [(&str, &[u8]); 2] = [("lib/k.s", b"not needed"), ("lib/k.so", &read(build))];
        scratch.write(name, zip(&[("inner.zip", &zip(&members))]))
    };
    let (old, new) = (pack("old.whl", "builds/base.so"), pack("new.whl", "builds/edited.so"));
    assert_eq!(imgtool("diff -k Add --code").arg(&old).arg(&new).json(1)["code"], expected);

    let mut piped = imgtool("diff -k Add --code -").arg(&new);
    piped.0.stdin(std::fs::File::open(old).unwrap());
    assert_eq!(piped.json(1)["code"], expected);
}

#[test]
fn each_target_shows_its_own_code() {
    let report = diff("builds/base.so builds/edited.so -k Add --code", 1);
    let patches = items(&report["code"]);
    assert_eq!(column(patches, "target"), ["nvptx64", "spir64"]);
    for (patch, instruction) in column(patches, "diff").iter().zip(["mad.lo.s32", "OpIMul"]) {
        assert!(patch.contains(instruction), "{patch}");
    }
}

#[test]
fn a_new_default_is_a_difference_although_the_machine_code_is_the_same() {
    let report = diff("builds/width4-cpu.so builds/width5-cpu.so", 1);
    assert_eq!(report["kernels"]["changed"], json!([]));
    snapshot(&report["other"]);
    diff("builds/width4-cpu.so builds/width4-cpu.so", 0);
}

#[test]
fn gaining_an_aspect_is_dangerous_and_comes_first() {
    let scratch = Scratch::new();
    scratch.write("new/a.so", read("builds/edited.so"));
    scratch.write("new/b", read("programs/requirements"));
    scratch.write("old/a.so", read("builds/base.so"));
    scratch.write("old/b", read("programs/requirements"));
    let mut listing = imgtool("list").arg(scratch.path("old")).json(0);
    for image in listing["files"][1]["images"].as_array_mut().unwrap() {
        if kernels(image) == ["Tenth"] {
            image["aspects"] = json!([]);
        }
    }
    let (old, new) = (scratch.write("old.json", listing.to_string()), scratch.path("new"));

    let gained = imgtool("diff").arg(&old).arg(&new).json(1);
    assert_eq!(entries(&gained, "changed"), ["Tenth spir64", "Add nvptx64", "Add spir64"]);
    assert_eq!(
        gained["kernels"]["changed"][0]["changes"],
        json!([{"what": "aspects", "from": "none", "to": "fp64", "dangerous": true}])
    );
    let lost = imgtool("diff -k Tenth").arg(&new).arg(&old).json(1);
    assert_eq!(
        lost["kernels"]["changed"][0]["changes"],
        json!([{"what": "aspects", "from": "fp64", "to": "none", "dangerous": false}])
    );
}

#[test]
fn a_missing_side_gives_json_with_the_error_and_no_verdict() {
    let report = diff("builds/base.so builds/missing.so --fail-on removed", 2);
    assert_eq!(column(items(&report["errors"]), "path"), ["builds/missing.so"]);
    assert_eq!(column(items(&report["gate"]), "status"), ["unknown"]);
    assert!(report["identical"] == false && entries(&report, "removed").is_empty());
}

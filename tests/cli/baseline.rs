//! `list --baseline`, and `diff` against it.

use imgtool_analysis::report::baseline::write;
use imgtool_analysis::report::listing::Listing;
use imgtool_images::model::file_name;
use imgtool_testing::*;
use serde_json::Value as Json;

const RULES: &str = "--fail-on=added,removed,changed,lost-arch,requirements,spills,growth=1%";

fn baseline(path: &str) -> String {
    let output = imgtool(&format!("list --baseline {path}")).exits(0);
    output.json();
    output.stdout
}

/// Returns the lines that differ between two files' baselines, ignoring the files' paths.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let (before, after) = (baseline(old).replace(file_name(old), file_name(new)), baseline(new));
    assert_eq!(before.lines().count(), after.lines().count());
    before.lines().zip(after.lines()).filter(|(was, is)| was != is).map(|(_, is)| is.to_owned()).collect()
}

/// Returns the exit status and the report. It omits what a baseline lacks: `ignored`, and the folders in paths.
fn status_and_report(diff: Call) -> (Option<i32>, Json) {
    let output = diff.arg("--json").arg(RULES).output();
    let mut report: Json = serde_json::from_slice(&output.stdout).unwrap();
    report["ignored"].take();
    drop_folders(&mut report);
    (output.status.code(), report)
}

fn drop_folders(json: &mut Json) {
    match json {
        Json::String(text) => *text = text.rsplit('/').next().unwrap().to_owned(),
        Json::Array(items) => items.iter_mut().for_each(drop_folders),
        Json::Object(members) => {
            // A file has an old name wherever its path differs.
            if members.contains_key("old") {
                members.shift_remove("old_name");
            }
            members.values_mut().for_each(drop_folders);
        }
        _ => {}
    }
}

#[test]
fn a_baseline_has_plain_names() {
    imgtool("list --baseline builds/base.so folders/here/rdc.hsaco").exits(0).snapshot();
}

#[test]
fn a_baseline_has_no_local_folder() {
    let scratch = Scratch::new();
    for path in ["one/lib/x.so", "two/lib/x.so"] {
        scratch.write(path, read("builds/base.so"));
    }
    let paths = |inputs: &[&str]| {
        let call = inputs.iter().fold(imgtool("list --baseline"), |call, input| call.arg(scratch.path(input)));
        Vec::from_iter(call.exits(0).json()["files"].as_object().unwrap().values().cloned())
    };
    assert_eq!(paths(&["one/lib/x.so"]), ["x.so"]);
    assert_eq!(paths(&["one/"]), ["lib/x.so"]);
    assert_eq!(paths(&["one", "two"]), ["one/lib/x.so", "two/lib/x.so"]);
    assert_eq!(baseline("builds"), baseline("./builds/../builds/"));
}

#[test]
fn a_baseline_gives_the_same_diff_as_its_binary() {
    let scratch = Scratch::new();
    for (old, new) in [
        ("builds/base.so", "builds/edited.so"),
        ("builds/base.so", "builds/base-per-kernel.so"),
        ("builds/lambdas-a.so", "builds/lambdas-inserted.so"),
        ("builds/width4-cpu.so", "builds/width5-cpu.so"),
        ("targets/sm80-sm90.so", "builds/uneven.so"),
        ("targets/intel-zebin.so", "builds/edited-zebin.so"),
        ("costs/simd8.zebin", "costs/simd32.zebin"),
        ("costs/roomy.so", "costs/tight.so"),
        ("properties/esimd.so", "properties/esimd-flag-lost.so"),
        ("edits/plain.so", "edits/swapped.so"),
        ("targets", "builds"),
        ("programs", "syclbin"),
        (".", "."),
    ] {
        let saved = scratch.write("saved.json", baseline(old));
        let diff = || imgtool("diff");
        assert_eq!(
            status_and_report(diff().arg(&saved).arg(new)),
            status_and_report(diff().arg(old).arg(new)),
            "{old} {new}"
        );
        assert_eq!(
            status_and_report(diff().arg(new).arg(&saved)),
            status_and_report(diff().arg(new).arg(old)),
            "{new} {old}"
        );
    }
}

#[test]
fn one_edited_kernel_is_one_changed_line() {
    for (old, new) in [
        ("builds/base.so", "builds/edited.so"),
        ("builds/base-per-kernel.so", "builds/edited-per-kernel.so"),
        ("targets/intel-zebin.so", "builds/edited-zebin.so"),
    ] {
        let lines = changed_lines(old, new);
        assert!(matches!(&lines[..], [line] if line.contains("\"_ZTS3Add\"")), "{old}: {lines:#?}");
    }
}

#[test]
fn a_new_size_changes_a_second_line_only_for_a_shared_image() {
    assert_eq!(changed_lines("edits/plain.so", "edits/swapped.so").len(), 1);

    let mut listing = Listing::of_path(&fixture("builds/base.so"), None, Default::default(), &Default::default(), &());
    let before = write(&listing);
    for image in &mut listing.files[0].images {
        image.size += 20;
        image.stored_size += 20;
        image.kernels[1].fingerprint.size += 20;
    }
    let after = write(&listing);
    assert_eq!(before.get().lines().zip(after.get().lines()).filter(|(was, is)| was != is).count(), 2);
}

#[test]
fn the_linker_and_the_image_order_do_not_change_a_baseline() {
    assert_eq!(changed_lines("links/gnu.so", "links/lld.so"), [""; 0]);
    assert_eq!(changed_lines("programs/vecadd", "programs/vecadd-reversed"), [""; 0]);
}

/// Users commit baselines, so every release must read the old ones.
#[test]
fn a_version_1_baseline_still_matches() {
    let scratch = Scratch::new();
    for name in ["builds/base.so", "programs/launch", "targets/intel-archive.so"] {
        scratch.write(name, read(name));
    }
    // None of these images has spill counts, so the `spills` rule is left out.
    let diff =
        |saved: &str| imgtool("diff").arg(root().join(saved)).arg(scratch.path("")).arg(RULES.replace("spills,", ""));
    for saved in ["tests/baseline-1.json", "tests/short-baseline-1.json"] {
        assert_eq!(diff(saved).json(0)["identical"], true);
    }
    // The listing has the hashes of whole images, and the baseline only those of kernels.
    assert_eq!(diff("tests/baseline-1.json").json(0)["not_compared"], serde_json::json!([]));
    diff("tests/short-baseline-1.json").exits(0).snapshot();
}

#[test]
fn options_that_need_more_than_a_baseline_are_refused() {
    let scratch = Scratch::new();
    let saved = scratch.write("saved.json", baseline("builds/base.so"));
    for flags in ["--strict", "-i 0", "-k Add --code"] {
        imgtool(&format!("diff {flags}")).arg(&saved).arg("builds/edited.so").exits(2).snapshot();
    }
}

#[test]
fn a_damaged_baseline_is_refused() {
    let intact = baseline("builds/base.so");
    let add = intact.lines().find(|line| line.contains("_ZTS3Add")).unwrap();
    let scratch = Scratch::new();
    for text in [
        intact[..intact.len() / 2].to_owned(),
        intact.replace("\"baseline\":2", "\"baseline\":3"),
        intact.replace(add, &format!("<<<<<<< HEAD\n{add}")),
        intact.replace(add, &format!("{add}\n{add}")),
        intact.replace("_ZTS3Add", "_ZTS3Sub"),
        intact.replace("\"kinds\":{\n\"", "\"kinds\":{\n\"x"),
        intact.replace("\"images\":{\n\"", "\"images\":{\n\"x"),
        intact.replace("\"files\":{\n\"", "\"files\":{\n\"x"),
    ] {
        let saved = scratch.write("saved.json", text);
        imgtool("diff").arg(saved).arg("builds/base.so").exits(2).snapshot();
    }
}

#[test]
fn a_small_baseline_cannot_expand_to_a_huge_listing() {
    let mut bomb: Json = serde_json::from_str(&baseline("targets/intel-zebin.so")).unwrap();
    for kind in bomb["kinds"].as_object_mut().unwrap().values_mut() {
        kind["link_options"] = "x".repeat(1 << 20).into();
    }
    for images in bomb["images"].as_object_mut().unwrap().values_mut() {
        *images = vec![images[0].clone(); 10_000].into();
    }
    let scratch = Scratch::new();
    imgtool("diff builds/base.so").arg(scratch.write("bomb.json", bomb.to_string())).exits(2).snapshot();
}

//! `list --baseline`, and `diff` against it.

use imgtool_analysis::report::baseline::write;
use imgtool_analysis::report::listing::Listing;
use imgtool_testing::*;
use serde_json::Value as Json;

const RULES: &str = "--fail-on=added,removed,changed,lost-arch,requirements,spills,growth=1%";

fn baseline(path: &str) -> String {
    let output = imgtool(&format!("list --baseline {path}")).exits(0);
    output.json();
    output.stdout
}

/// The lines that differ, apart from that with the file's path.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let (before, after) = (baseline(old).replace(old, new), baseline(new));
    assert_eq!(before.lines().count(), after.lines().count());
    before.lines().zip(after.lines()).filter(|(was, is)| was != is).map(|(_, is)| is.to_owned()).collect()
}

/// The exit status and the report, without the noise that a baseline does not keep.
fn answer(diff: Call) -> (Option<i32>, Json) {
    let output = diff.arg("--json").arg(RULES).output();
    let mut report: Json = serde_json::from_slice(&output.stdout).unwrap();
    report["ignored"].take();
    (output.status.code(), report)
}

#[test]
fn it_gives_the_answers_of_its_binary() {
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
        assert_eq!(answer(diff().arg(&saved).arg(new)), answer(diff().arg(old).arg(new)), "{old} {new}");
        assert_eq!(answer(diff().arg(new).arg(&saved)), answer(diff().arg(new).arg(old)), "{new} {old}");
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

    let mut listing = Listing::of_path(&fixture("builds/base.so"), None, Default::default(), &());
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
fn the_linker_and_the_order_of_the_images_leave_no_trace() {
    assert_eq!(changed_lines("links/gnu.so", "links/lld.so"), [""; 0]);
    assert_eq!(changed_lines("programs/vecadd", "programs/vecadd-reversed"), [""; 0]);
}

/// Users commit these, so every release has to read them.
#[test]
fn one_of_version_1_still_matches() {
    let scratch = Scratch::new();
    for name in ["builds/base.so", "programs/launch", "targets/intel-archive.so"] {
        scratch.write(name, read(name));
    }
    // None of this code states its spills.
    let diff =
        |saved: &str| imgtool("diff").arg(root().join(saved)).arg(scratch.path("")).arg(RULES.replace("spills,", ""));
    for saved in ["tests/baseline-1.json", "tests/short-baseline-1.json"] {
        assert_eq!(diff(saved).json(0)["identical"], true);
    }
    // The listing has the hashes of whole images, and the baseline only those of kernels.
    assert_eq!(diff("tests/baseline-1.json").json(0)["not_compared"], serde_json::json!([]));
    diff("tests/short-baseline-1.json")
        .exits(0)
        .says("identical where it was compared")
        .says("Not compared: the skl machine code of 3 kernels")
        .says("Not compared: the metadata around");
}

#[test]
fn what_it_does_not_hold_is_refused() {
    let scratch = Scratch::new();
    let saved = scratch.write("saved.json", baseline("builds/base.so"));
    for (flags, why) in [("--strict", "no hashes of whole images"), ("-i 0", "no order"), ("-k Add --code", "no code")]
    {
        imgtool(&format!("diff {flags}")).arg(&saved).arg("builds/edited.so").exits(2).says(why);
    }
}

#[test]
fn a_damaged_one_is_refused() {
    let sound = baseline("builds/base.so");
    let add = sound.lines().find(|line| line.contains("_ZTS3Add")).unwrap();
    let scratch = Scratch::new();
    for (text, why) in [
        (sound[..sound.len() / 2].to_owned(), "EOF while parsing"),
        (sound.replace("\"baseline\":2", "\"baseline\":3"), "a baseline of version 3"),
        (sound.replace(add, &format!("<<<<<<< HEAD\n{add}")), "at line"),
        (sound.replace(add, &format!("{add}\n{add}")), "comes twice"),
        (sound.replace("_ZTS3Add", "_ZTS3Sub"), "does not fit its id"),
        (sound.replace("\"kinds\":{\n\"", "\"kinds\":{\n\"x"), "lacks the kind"),
        (sound.replace("\"images\":{\n\"", "\"images\":{\n\"x"), "lacks an image of kernel"),
        (sound.replace("\"files\":{\n\"", "\"files\":{\n\"x"), "lacks the file"),
    ] {
        let saved = scratch.write("saved.json", text);
        imgtool("diff").arg(saved).arg("builds/base.so").exits(2).says("saved.json").says(why);
    }
}

#[test]
fn a_short_one_cannot_stand_for_a_huge_listing() {
    let mut bomb: Json = serde_json::from_str(&baseline("targets/intel-zebin.so")).unwrap();
    for kind in bomb["kinds"].as_object_mut().unwrap().values_mut() {
        kind["link_options"] = "x".repeat(1 << 20).into();
    }
    for images in bomb["images"].as_object_mut().unwrap().values_mut() {
        *images = vec![images[0].clone(); 10_000].into();
    }
    let scratch = Scratch::new();
    imgtool("diff builds/base.so").arg(scratch.write("bomb.json", bomb.to_string())).exits(2).says("too much");
}

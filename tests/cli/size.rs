use imgtool_testing::*;
use serde_json::Value as Json;
use std::io::Write;

fn size(arguments: &str) -> Json {
    imgtool(&format!("size {arguments}")).json(0)
}

fn number(json: &Json) -> u64 {
    json.as_u64().unwrap()
}

fn total(path: &str) -> u64 {
    number(&size(path)["total"]["stored_size"])
}

/// Returns the object whose `key` is `value`.
fn find_by<'a>(objects: &'a Json, key: &str, value: &str) -> &'a Json {
    let found = items(objects).iter().find(|object| object[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {objects}"))
}

fn saving<'a>(report: &'a Json, kind: &str) -> &'a Json {
    find_by(&report["savings"], "kind", kind)
}

#[test]
fn the_rows_always_add_up() {
    let paths = "programs targets foreign split";
    let listing = imgtool(&format!("list {paths}")).json(0);
    for by in ["file", "target", "arch", "family", "kernel", "kernel --top 3"] {
        let report = imgtool(&format!("size {paths} --by {by}")).json(0);
        for key in ["stored_size", "size"] {
            let sum = |rows: Vec<&Json>| rows.iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>();
            assert_eq!(report["total"][key], sum(items(&report["rows"]).iter().collect()), "{by}");
            assert_eq!(report["total"][key], sum(images(&listing)), "{by}");
        }
    }
}

#[test]
fn rows_are_named_and_the_rest_is_labelled() {
    let names = |arguments: &str| {
        let mut names = column(items(&imgtool(&format!("size {arguments}")).json(0)["rows"]), "name");
        names.sort();
        names
    };
    assert_eq!(names("links/gnu.so --by family"), ["Add", "Store", "math::Twice"]);
    assert_eq!(names("programs/vecadd --by kernel --top 1"), ["(2 others)", "VecAdd"]);
    assert_eq!(names("foreign/cuda.so --by arch"), ["sm_80", "sm_90a"]);
}

#[test]
fn the_predicted_saving_for_a_gpu_named_twice_matches_a_real_build() {
    /// The size of an archive member's header, plus that of the padding member before it.
    const MEMBER_OVERHEAD: u64 = 60 + 60 + 8;

    let duplicates = &size("repeats/twice.so")["duplicates"];
    assert_eq!((number(&duplicates["images"]), number(&duplicates["parts"])), (0, 2));
    snapshot(&duplicates["causes"]);
    let twice = items(&duplicates["causes"]).iter().find(|cause| cause["cause"].to_string().contains("tgllp")).unwrap();
    let saved = total("repeats/twice.so") - total("repeats/once.so");
    assert!((saved - MEMBER_OVERHEAD..saved).contains(&number(&twice["stored_size"])), "{saved}: {twice}");
}

#[test]
fn members_are_named_as_the_archive_names_them() {
    // The fixtures' `ocloc` names every member by its IP version and knows no steppings, so the test edits the names.
    let scratch = Scratch::new();
    for (first, second) in [("64.bmg/   ", "64.20.1.0/"), ("64.20.1.0/", "64.20.1.4/")] {
        let mut library = read("repeats/twice.so");
        for name in [first, second] {
            let at = find(&library, b"64.12.0.0/");
            library[at..at + name.len()].copy_from_slice(name.as_bytes());
        }
        let path = scratch.write("renamed.so", library);
        imgtool("size").arg(&path).exits(0).snapshot();
        imgtool("check").arg(&path).exits(0).snapshot();
    }
}

#[test]
fn a_duplicate_inside_a_compressed_image_has_no_stored_size() {
    let (plain, compressed) = (size("repeats/twice.so"), size("repeats/twice-zstd.so"));
    assert_eq!(compressed["duplicates"]["size"], plain["duplicates"]["size"]);
    assert_eq!(compressed["duplicates"]["stored_size"], 0);
    assert_eq!(column(items(&compressed["savings"]), "kind"), ["arch"; 3]);
    assert_eq!(saving(&compressed, "arch")["exact"], false);

    imgtool("check repeats/twice-zstd.so").exits(0).snapshot();
}

#[test]
fn each_duplicate_has_its_cause() {
    let scratch = Scratch::new();
    let library = read("links/gnu.so");
    let wheel = scratch.write("w.whl", zip(&[("libx.so.1.0", &library), ("libx.so.1", &library)]));
    imgtool("size").arg(wheel).exits(0).snapshot();
}

#[test]
fn the_parts_of_a_copy_are_not_counted_again() {
    let scratch = Scratch::new();
    let copy = scratch.write("copy.so", read("repeats/twice.so"));
    let both = imgtool("size repeats/twice.so").arg(copy).json(0);
    let inside = number(&size("repeats/twice.so")["duplicates"]["stored_size"]);
    assert_eq!(both["duplicates"]["stored_size"], total("repeats/twice.so") + inside);
    assert_eq!(saving(&both, "duplicates")["bytes"], inside);
}

#[test]
fn an_architecture_is_attributed_its_members_and_no_ir() {
    let listing = imgtool("list repeats/twice.so").json(0);
    let report = size("repeats/twice.so --by arch");
    for arch in ["intel_gpu_tgllp", "intel_gpu_rkl", "intel_gpu_adl_s"] {
        let members = items(&images(&listing)[0]["parts"]).iter().filter(|part| part["arch"] == arch);
        let bytes: u64 = members.map(|part| number(&part["stored_size"])).sum();
        assert_eq!(find_by(&report["rows"], "name", arch)["stored_size"], bytes, "{arch}");
        assert_eq!(find_by(&report["savings"], "name", arch)["bytes"], bytes, "{arch}");
    }
    find_by(&report["rows"], "name", "(spir64_gen, any architecture)");
}

#[test]
fn kernels_without_ir_are_attributed_in_proportion_to_their_machine_code() {
    let listing = imgtool("list obstacles/no-ir.so").json(0);
    let image = images(&listing)[0];
    let code = |kernel: &Json| number(&kernel["resources"][0]["code_bytes"]);
    let all_code: u64 = items(&image["kernels"]).iter().map(code).sum();
    let report = size("obstacles/no-ir.so --by kernel");
    for kernel in items(&image["kernels"]) {
        assert_eq!(kernel["own_size"], code(kernel));
        let attributed = number(&find_by(&report["rows"], "name", kernel["demangled"].as_str().unwrap())["size"]);
        assert!(attributed.abs_diff(number(&image["size"]) * code(kernel) / all_code) <= 1, "{kernel}");
    }
}

#[test]
fn the_predicted_saving_from_compression_matches_a_real_build() {
    for (plain, compressed) in [
        ("links/gnu.so", "links/zstd.so"),
        ("repeats/twice.so", "repeats/twice-zstd.so"),
        ("obstacles/two-amd.so", "obstacles/two-amd-zstd.so"),
        ("foreign/hip.so", "foreign/hip-compressed.so"),
        ("savings/twice.so", "savings/compressed.so"),
    ] {
        let predicted = total(plain) - number(&saving(&size(plain), "compression")["bytes"]);
        let real = total(compressed);
        // Two builds of one source differ in a few bytes, and so do two releases of zstd.
        assert!(predicted.abs_diff(real) * 25 <= real, "{plain}: {predicted} against {real}");
    }
}

#[test]
fn compression_is_not_advised_where_the_flag_does_nothing() {
    // That image is too small for the compiler to compress.
    assert_eq!(total("clash/libone.so"), total("clash-compressed/libone.so"));
    let vendors = "savings/compressed.so foreign/hip-compressed.so foreign/sm100.cubin";
    let report = size(&format!("clash/libone.so links/zstd.so objects/first.o foreign/vulkan.spv {vendors}"));
    assert!(!column(items(&report["savings"]), "kind").contains(&"compression".to_owned()));
}

#[test]
fn an_estimate_from_a_sample_says_so() {
    let scratch = Scratch::new();
    let library = read("links/gnu.so");
    let names: Vec<String> = (0..100).map(|number| format!("lib{number}.so")).collect();
    let members: Vec<(&str, &[u8])> = names.iter().map(|name| (name.as_str(), &library[..])).collect();
    let wheel = scratch.write("w.whl", zip(&members));

    let report = imgtool("size").arg(&wheel).json(0);
    let (all, one) = (saving(&report, "compression"), size("links/gnu.so"));
    assert_eq!(all["bytes"], 100 * number(&saving(&one, "compression")["bytes"]));
    assert_eq!(all["exact"], false);
    assert_eq!(saving(&one, "compression")["exact"], true);
    imgtool("size").arg(&wheel).exits(0).snapshot_lines("compress|100 images");
}

fn kinds(report: &Json) -> Vec<String> {
    column(items(&report["savings"]), "kind")
}

fn deflated(bytes: &[u8]) -> u64 {
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::new(6));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap().len() as u64
}

#[test]
fn a_copied_library_saves_its_whole_size() {
    let scratch = Scratch::new();
    let library = read("programs/vecadd-aot");
    let names = ["libx.so", "libx.so.1", "libx.so.1.0"];
    let report = imgtool("size").arg(scratch.write("w.whl", zip(&names.map(|name| (name, &library[..]))))).json(0);
    let copies = saving(&report, "copied-files");
    assert_eq!((number(&copies["bytes"]), number(&copies["count"])), (2 * library.len() as u64, 2));
    let real = 2 * deflated(&library);
    assert!(number(&copies["zipped_bytes"]).abs_diff(real) * 10 <= real, "{copies} against {real}");
    assert!(!kinds(&report).contains(&"duplicates".to_owned()));
}

#[test]
fn compression_saves_little_in_a_zip() {
    let report = size("savings/twice.so");
    let compression = saving(&report, "compression");
    let real = deflated(&read("savings/twice.so")) as i64 - deflated(&read("savings/compressed.so")) as i64;
    let error = compression["zipped_bytes"].as_i64().unwrap().abs_diff(real);
    assert!(error * 20 <= number(&compression["bytes"]), "{compression} against {real}");
}

#[test]
fn only_a_linked_library_has_pre_link_copies() {
    let listing = imgtool("list savings/rdc.so").json(0);
    let unlinked = images(&listing).into_iter().filter(|image| image["linked"] == false);
    let bytes: u64 = unlinked.map(|image| number(&image["stored_size"])).sum();
    assert_eq!(saving(&size("savings/rdc.so"), "pre-link")["bytes"], bytes);
    assert!(!kinds(&size("foreign/cuda.o savings/twice.so")).contains(&"pre-link".to_owned()));
}

#[test]
fn equal_kernels_save_no_more_than_a_real_build_does() {
    let real = total("savings/twice.so") - total("savings/once.so");
    for by in ["family", "file"] {
        let predicted = number(&saving(&size(&format!("savings/twice.so --by {by}")), "equal-kernels")["bytes"]);
        assert!((real / 2..=real).contains(&predicted), "{predicted} against {real}");
    }
    // These repeat a name in another file, for another architecture or target, or before the device link.
    let report = size("savings/once.so savings/rdc.so targets/sm80-sm90.so programs/vecadd-aot programs/launch-aot");
    assert!(!kinds(&report).contains(&"equal-kernels".to_owned()));
}

#[test]
fn the_only_ptx_is_warned_of() {
    let is_warned = |path, arch| !find_by(&size(path)["savings"], "name", arch)["warning"].is_null();
    assert!(is_warned("savings/once.so", "sm_80"));
    // No later GPU runs the PTX for sm_90a, and each SYCL image has PTX of its own.
    assert!(!is_warned("foreign/cuda.so", "sm_90a"));
    assert!(!is_warned("foreign/cuda.so", "sm_80"));
    assert!(!is_warned("targets/sm80-sm90.so", "sm_90"));
}

#[test]
fn a_budget_names_the_flag_of_the_compiler() {
    for path in ["links/gnu.so", "savings/twice.so", "savings/compressed.so", "foreign/hip.so"] {
        imgtool(&format!("check --max-size 1 {path}")).exits(1).snapshot_lines("imgtool size");
    }
}

#[test]
fn a_picture_has_a_block_for_each_file_family_and_kernel() {
    let blocks = "<title>|id=\"title\"|No kernel";
    imgtool("size savings/twice.so --format svg").exits(0).snapshot_lines(blocks);
    imgtool("size foreign/hip.so --format svg --by arch").exits(0).snapshot_lines(blocks);
    imgtool("diff savings/once.so savings/twice.so --format svg").exits(0).snapshot_lines(blocks);
    imgtool("diff savings/once.so savings/once.so --format svg").exits(0).snapshot_lines(blocks);
}

#[test]
fn names_stay_text_in_a_picture() {
    let scratch = Scratch::new();
    let name = "<a onload='x'>&amp;]]>\u{1b}\u{ffff}.so";
    let wheel = scratch.write("w.whl", zip(&[(name, &read("links/gnu.so"))]));
    let picture = imgtool("size --format svg").arg(wheel).exits(0).stdout;
    assert!(picture.contains(r"&lt;a onload='x'&gt;&amp;amp;]]&gt;\u{1b}\u{ffff}.so"), "{picture}");
    assert!(!picture.contains("<a ") && !picture.contains(['\u{1b}', '\u{ffff}']));
}

#[test]
fn a_saved_listing_is_attributed_as_its_files_are() {
    use imgtool_analysis::report::listing::Listing;
    use imgtool_analysis::report::size::{By, rows};

    let paths = "programs targets foreign split repeats obstacles";
    let saved = imgtool(&format!("list --json {paths}")).exits(0).stdout;
    let listing = Listing::parse(saved.as_bytes()).unwrap();
    for (by, name) in [(By::Arch, "arch"), (By::Family, "family"), (By::Kernel, "kernel")] {
        let of_listing = serde_json::to_value(rows(&listing.files, by)).unwrap();
        assert_eq!(of_listing, size(&format!("{paths} --by {name}"))["rows"], "{name}");
    }
}

#[test]
fn images_with_debug_information_are_pointed_out() {
    for path in ["edits/plain-lines.so", "debug/device-debug.fatbin", "debug/debug.hipfb"] {
        assert!(number(&size(path)["debug_image_bytes"]) > 0, "{path}");
    }
    assert_eq!(size("edits/plain.so")["debug_image_bytes"], 0);
    imgtool("size debug/device-debug.fatbin").exits(0).snapshot_lines("debug information");
}

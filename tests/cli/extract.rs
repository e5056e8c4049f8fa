use crate::support::*;
use sha2::{Digest, Sha256};
use std::fs;
use std::process::Command;

fn sha256(path: std::path::PathBuf) -> String {
    hex::encode(Sha256::digest(fs::read(path).unwrap()))
}

fn extract(arguments: &str, scratch: &Scratch) -> Call {
    imgtool(&format!("extract {arguments} -o")).arg(scratch.path("out"))
}

#[test]
fn runtime_names_and_bytes_are_those_of_sycl_dump_images() {
    for program in ["vecadd", "vecadd-reversed", "vecadd-aot", "requirements", "launch"] {
        let scratch = Scratch::new();
        extract(&format!("programs/{program} --names runtime"), &scratch).exits(0);
        let names = scratch.names("out");
        let dumped = names.iter().filter(|name| name.starts_with("sycl_") && !name.contains('~'));
        let ours: String = dumped.map(|name| format!("{}  {name}\n", sha256(scratch.path("out").join(name)))).collect();
        assert_eq!(ours, recorded(&format!("{program}.dump.txt")), "{program}");
        // The runtime leaves 2 files of this compressed program's 46 images.
        assert!(program != "launch" || names.len() == 47);
    }
}

#[test]
fn the_manifest_describes_the_files() {
    let scratch = Scratch::new();
    let manifest = extract("programs/launch links/gnu.so links/gnu.so", &scratch).json(0);
    assert_eq!(
        manifest,
        serde_json::from_slice::<serde_json::Value>(&fs::read(scratch.path("out/manifest.json")).unwrap()).unwrap()
    );
    assert_eq!(scratch.names("out").len(), 46 + 2 + 1);
    for image in images(&manifest) {
        assert_eq!(image["sha256"], sha256(scratch.path("out").join(image["file"].as_str().unwrap())));
    }
    assert_eq!(images(&manifest)[46]["file"], "gnu.so@0.spir64.Store+2.spv");
}

#[test]
fn extracted_images_are_read_again_as_bare_images() {
    let scratch = Scratch::new();
    let manifest = extract("targets programs/vecadd", &scratch).json(0);
    let listing = imgtool("list").arg(scratch.path("out")).json(0);
    let facts = |listing| {
        let mut facts: Vec<_> = images(listing)
            .iter()
            .map(|image| (image["sha256"].to_string(), image["format"].to_string(), kernels(image).len()))
            .collect();
        facts.sort();
        facts
    };
    assert_eq!(facts(&listing), facts(&manifest));
}

#[test]
fn stored_keeps_the_compression() {
    let scratch = Scratch::new();
    let manifest = extract("links/zstd.so --stored", &scratch).json(0);
    let stored = fs::read(scratch.path("out/zstd.so@0.spir64.Store+2.spv.zst")).unwrap();
    assert_eq!(images(&manifest)[0]["sha256"], hex::encode(Sha256::digest(zstd::decode_all(&stored[..]).unwrap())));
}

#[test]
fn unpack_writes_the_parts() {
    for name in ["speed", "size"] {
        let scratch = Scratch::new();
        let manifest = extract(&format!("foreign/{name}.fatbin --unpack"), &scratch).json(0);
        let part = |format: &str| {
            let part = items(&images(&manifest)[0]["parts"]).iter().find(|part| part["format"] == format).unwrap();
            fs::read(scratch.path("out").join(part["file"].as_str().unwrap())).unwrap()
        };
        assert!(part("cubin").starts_with(&read("foreign/sm100.cubin")));
        assert!(String::from_utf8(part("ptx")).unwrap().trim_end().ends_with('}'));
    }
    let scratch = Scratch::new();
    extract("targets/intel-archive.so targets/amd.so --unpack", &scratch).exits(0).says("5 parts");
}

#[test]
fn nothing_is_overwritten_unasked_and_an_input_never() {
    let scratch = Scratch::new();
    let precious = scratch.write("out/sycl_spir64.spv", "precious");
    extract("programs/vecadd --names runtime", &scratch).exits(2).says("--force");
    assert_eq!((fs::read(&precious).unwrap(), scratch.names("out").len()), (b"precious".to_vec(), 1));
    extract("programs/vecadd --names runtime --force", &scratch).exits(0);
    let before = sha256(precious.clone());
    extract("links/gnu.so --names runtime --force", &scratch).arg(&precious).exits(2).says("is an input");
    assert_eq!(sha256(precious), before);
}

#[test]
fn a_symlink_in_the_folder_is_replaced_and_not_followed() {
    let scratch = Scratch::new();
    let victim = scratch.write("victim", "precious");
    fs::create_dir(scratch.path("out")).unwrap();
    std::os::unix::fs::symlink(&victim, scratch.path("out/sycl_spir64.spv")).unwrap();
    extract("links/gnu.so --names runtime --force", &scratch).exits(0);
    assert_eq!(fs::read(victim).unwrap(), b"precious");
}

#[test]
fn a_failed_write_leaves_no_partial_file() {
    let scratch = Scratch::new();
    let mut limited = Command::new("bash");
    limited
        .args(["-c", r#"ulimit -f 4; exec "$@""#, "-", BINARY, "extract"])
        .arg(fixture("programs/vecadd"))
        .arg("-o")
        .arg(scratch.path("out"));
    Call(limited).exits(2).says("cannot write");
    assert_eq!(scratch.names("out"), [""; 0]);
}

#[test]
fn with_a_device_only_its_choice_is_written() {
    let scratch = Scratch::new();
    let manifest = extract("programs/libexporter.so programs/importer -k Triple --for x86_64", &scratch).json(0);
    assert_eq!(column(images(&manifest), "size"), ["268", "1656", "7348"]);
    extract("programs/vecadd -k VecAdd --for gfx90a", &Scratch::new()).exits(1).says("HIP on a GPU does not take");
}

#[test]
fn a_failed_replacement_leaves_the_old_files() {
    let scratch = Scratch::new();
    extract("programs/vecadd", &scratch).exits(0);
    let contents = || scratch.names("out").into_iter().map(|name| (sha256(scratch.path("out").join(&name)), name));
    let before: Vec<_> = contents().collect();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 1; exec "$@""#, "sh", BINARY, "extract", "--force", "-o"]);
    Call(limited).arg(scratch.path("out")).arg(fixture("programs/vecadd")).exits(2).says("File too large");
    assert_eq!(contents().collect::<Vec<_>>(), before);
}

//! `slim`, as far as files show its effect. tests/device/rewriting.rs runs what it writes.

use imgtool_testing::*;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Slims a fixture, and returns the new file and the report.
#[track_caller]
fn slim(scratch: &Scratch, arguments: &str) -> (PathBuf, Json) {
    let output = scratch.path("out");
    let report = imgtool(&format!("slim {arguments} --force -o")).arg(&output).json(0);
    assert_eq!(report["new"], fs::metadata(&output).unwrap().len());
    (output, report)
}

/// Like [`slim`], for a fixture that may lose all its code. That is refused unless something beside it serves the GPU.
#[track_caller]
fn slim_in_package(scratch: &Scratch, arguments: &str) -> (PathBuf, Json) {
    let (name, flags) = arguments.split_once(' ').unwrap();
    scratch.write("package/a", read(name));
    scratch.write("package/z", read("programs/vecadd"));
    let _ = fs::remove_dir_all(scratch.path("slimmed"));
    let report = imgtool(&format!("slim package {flags} -o slimmed")).in_folder(scratch.path("")).json(0);
    fs::rename(scratch.path("slimmed/a"), scratch.path("out")).unwrap();
    (scratch.path("out"), report)
}

/// For each image, its parts or else its format, and `*` if it is compressed as a whole.
#[track_caller]
fn contents(path: &Path) -> Vec<String> {
    let name = |part: &Json| {
        let compression = part["compression"].as_str().map_or(String::new(), |method| format!("/{method}"));
        format!("{}:{}{compression}", part["format"].as_str().unwrap(), part["arch"].as_str().unwrap_or("any"))
    };
    let describe = |image: &Json| {
        let parts: Vec<String> = image["parts"].as_array().into_iter().flatten().map(name).collect();
        let whole = if parts.is_empty() { image["format"].as_str().unwrap().to_owned() } else { parts.join(" ") };
        format!("{whole}{}", if image["compression"].is_null() { "" } else { " *" })
    };
    images(&imgtool("list").arg(path).json(0)).into_iter().map(describe).collect()
}

#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.current_dir(folder).args(["-ec", script]).env("IMGTOOL", binary()).env("FIXTURES", fixture(""));
    Call(bash).exits(0).printed()
}

#[test]
fn each_flag_keeps_what_it_promises() {
    let scratch = Scratch::new();
    let mut table = String::new();
    for arguments in [
        "vendors/specialized.so --for A100",
        "vendors/ptx-fallback.so --for A100",
        "vendors/ptx-fallback.so --for A100 --drop-ir",
        "vendors/ptx-fallback.so --for A100,H100 --drop-ir",
        "vendors/ptx-fallback.so --for H100",
        "vendors/ptx-fallback.so --for sm_87",
        "vendors/ptx-fallback.so --drop-arch compute_80",
        "vendors/ptx-fallback.so --compress",
        "vendors/rdc.so",
        "vendors/rdc.so --for A100 --drop-ir",
        "vendors/rdc.so --for H100 --drop-ir",
        "vendors/libops_rocm.so --for gfx1151",
        "vendors/libops_rocm.so --for H100",
        "vendors/amdgcnspirv.so --for MI300X",
        "vendors/amdgcnspirv.so --for MI300X --drop-ir",
        "vendors/amdgcnspirv.so --for gfx1201 --drop-ir",
        "foreign/hip.so",
        "foreign/hip.so --compress",
        "foreign/openmp.so --for H100",
        "targets/intel-archive.so --for tgllp",
        "targets/intel-archive.so --for tgllp --drop-ir",
        "targets/intel-archive.so --for B580 --drop-ir",
        "targets/intel-archive.so --drop-arch skl --compress",
        "repeats/twice.so",
        "programs/vecadd --for B580",
        "programs/vecadd --for H100",
        "programs/vecadd --compress",
        "programs/vecadd-aot --for x86_64",
        "programs/vecadd-aot --for x86_64 --drop-ir",
        "links/dpcpp-2024.so --compress",
    ] {
        let slim = if arguments.ends_with("--for H100") { slim_in_package } else { slim };
        let (output, report) = slim(&scratch, arguments);
        let before = contents(&fixture(arguments.split(' ').next().unwrap()));
        table += &format!("{arguments}\n  was {}\n  is  {}\n", before.join(" | "), contents(&output).join(" | "));
        table.extend(items(&report["needs"]).iter().map(|need| format!("  needs {need}\n")));
    }
    snapshot(table);
}

#[test]
fn the_gpus_that_are_kept_have_the_same_support() {
    let scratch = Scratch::new();
    let counts = |path: &Path, gpu: &str| {
        let row = &imgtool(&format!("support --for {gpu}")).arg(path).json(0)["devices"][0];
        ["native", "jit", "unknown"].map(|key| row[key].clone())
    };
    for (name, gpu) in [
        ("vendors/specialized.so", "A100"),
        ("vendors/rdc.so", "H100"),
        ("vendors/libops_rocm.so", "MI300X"),
        ("targets/intel-archive.so", "tgllp"),
        ("targets/intel-archive.so", "B580"),
        ("targets/intel-legacy.so", "pvc"),
        ("targets/sm90-sm80.so", "H100"),
        ("programs/launch", "V100"),
        ("programs/launch", "A770"),
    ] {
        let (output, _) = slim(&scratch, &format!("{name} --for {gpu} --compress"));
        assert_eq!(counts(&output, gpu), counts(&fixture(name), gpu), "{name} on {gpu}");
    }
}

#[test]
fn a_check_fails_on_the_gpus_whose_code_is_gone() {
    let scratch = Scratch::new();
    for (arguments, kept, dropped) in [
        ("vendors/specialized.so --for A100", "A100", "H100"),
        ("programs/vecadd --for B580", "B580", "H100"),
        ("targets/intel-archive.so --for H100", "", "tgllp"),
        ("vendors/libops_rocm.so --for H100", "", "MI300X"),
    ] {
        let (output, _) = slim_in_package(&scratch, arguments);
        imgtool(&format!("check --for {dropped}")).arg(&output).exits(1).snapshot();
        if !kept.is_empty() {
            imgtool(&format!("check --for {kept}")).arg(&output).exits(0);
        }
    }
}

#[test]
fn equal_images_are_stored_once_and_stay_listed() {
    let scratch = Scratch::new();
    let (output, _) = slim(&scratch, "builds/duplicated.so");
    let listing = imgtool("list").arg(&output).json(0);
    let [first, second] = images(&listing)[..] else { panic!("{listing}") };
    assert_eq!([&first["offset"], &first["sha256"]], [&second["offset"], &second["sha256"]]);
    assert_eq!(imgtool("size").arg(&output).json(0)["total"]["stored_size"], first["size"]);
    assert_eq!(imgtool("check").arg(&output).json(0)["findings"], Json::Array(Vec::new()));
}

#[test]
fn an_image_that_something_else_refers_to_stays_and_is_named() {
    let scratch = Scratch::new();
    for name in ["from-code.so", "from-data.so", "exported.so", "aarch64.so"] {
        let input = format!("rewriting/{name}");
        let (output, report) = slim_in_package(&scratch, &format!("{input} --for T4"));
        let [left] = items(&report["files"][0]["left"]) else { panic!("{report}") };
        snapshot(format!("{name}: {left}\n"));
        let hash = |path: &Path| images(&imgtool("list").arg(path).json(0))[1]["sha256"].clone();
        assert_eq!(hash(&output), hash(&fixture(&input)));
        assert!(report["files"][0]["new"].as_u64() < report["files"][0]["old"].as_u64(), "{name}");
    }
}

#[test]
fn no_address_changes_and_other_tools_accept_the_file() {
    let scratch = Scratch::new();
    assert!(installed(|| Command::new("patchelf").arg("--version").output().is_ok(), &["patchelf"]));
    let (_, report) = slim(&scratch, "rewriting/gnu-symbols --for x86_64");
    assert!(report["new"].as_u64() < report["old"].as_u64());
    let warnings = shell(
        &scratch.path(""),
        r#"symbols() { nm "$1" | grep -v -e sycl_offloading -e __abi_tag; }
        diff <(symbols out) <(symbols "$FIXTURES/rewriting/gnu-symbols")
        diff <(readelf -n out) <(readelf -n "$FIXTURES/rewriting/gnu-symbols")
        readelf -aW out >/dev/null
        cp out stripped; strip stripped; patchelf --set-rpath '$ORIGIN/a/long/way/off' stripped; strip stripped
        "$IMGTOOL" diff out stripped >/dev/null"#,
    );
    assert_eq!(warnings, "");
}

#[test]
fn a_wheel_has_a_right_record_and_the_same_bytes_each_time() {
    let scratch = Scratch::new();
    for name in ["vendors/specialized.so", "links/windows.dll", "programs/vecadd"] {
        scratch.write(format!("tree/pkg/{}", name.replace('/', ",")), read(name));
    }
    scratch.write("tree/pkg/__init__.py", "");
    scratch.write("tree/pkg-1.dist-info/WHEEL", "Wheel-Version: 1.0\n");
    scratch.write("record.py", include_str!("record.py"));
    let printed = shell(
        &scratch.path(""),
        r#"chmod +x tree/pkg/programs*; python3 record.py write tree pkg-1.whl
        "$IMGTOOL" slim pkg-1.whl --for A100 -o first/ | grep ^copied
        "$IMGTOOL" slim pkg-1.whl --for A100 -o second/ >/dev/null
        cmp first/pkg-1.whl second/pkg-1.whl
        python3 record.py check first/pkg-1.whl"#,
    );
    snapshot(printed);
}

#[test]
fn a_folder_keeps_its_links_dates_and_permissions() {
    let scratch = Scratch::new();
    let program = scratch.program("in/site/pkg/vecadd", "programs/vecadd");
    scratch.write("in/site/pkg/module.py", "pass\n");
    scratch.write("in/site/pkg-1.dist-info/RECORD", "pkg/module.py,sha256=x,5\r\n../bin/vecadd,sha256=x,1\r\n");
    shell(
        &scratch.path("in"),
        "mkdir bin empty; ln site/pkg/vecadd bin; ln -s ../gone bin/link; touch -d 2001-01-01 site/pkg/*",
    );

    let report = imgtool("slim in --for x86_64 -o out").in_folder(scratch.path("")).json(0);
    assert_eq!(column(items(&report["files"]), "path"), ["in/bin/vecadd"]);
    let [old, new, link] = [program, scratch.path("out/site/pkg/vecadd"), scratch.path("out/bin/vecadd")]
        .map(|path| path.metadata().unwrap());
    assert!(new.len() < old.len());
    assert_eq!((new.mtime(), new.permissions().mode(), new.ino()), (old.mtime(), old.permissions().mode(), link.ino()));
    assert_eq!(fs::read_link(scratch.path("out/bin/link")).unwrap(), Path::new("../gone"));
    assert_eq!(scratch.names("out"), ["bin", "empty", "site"]);

    let record = fs::read_to_string(scratch.path("out/site/pkg-1.dist-info/RECORD")).unwrap();
    let hash = shell(
        &scratch.path("out"),
        "sha256sum <bin/vecadd | cut -c1-64 | tr a-f A-F | basenc -d --base16 | basenc --base64url | tr -d '=\\n'",
    );
    assert_eq!(record, format!("pkg/module.py,sha256=x,5\r\n../bin/vecadd,sha256={hash},{}\r\n", new.len()));
}

#[test]
fn the_input_is_never_changed_and_nothing_is_replaced_unasked() {
    let scratch = Scratch::new();
    let input = scratch.write("folder/in.so", read("vendors/specialized.so"));
    scratch.write("taken", "mine");
    std::os::unix::fs::symlink(&input, scratch.path("link")).unwrap();
    for arguments in [
        "folder/in.so -o taken",
        "folder/in.so -o folder --force",
        "folder/in.so -o link --force",
        "folder/in.so -o /dev/null --force",
        "folder -o folder/inner",
        "folder -o taken --force",
        "missing.so -o new",
    ] {
        imgtool(&format!("slim --for A100 {arguments}")).in_folder(scratch.path("")).exits(2).snapshot();
    }
    assert_eq!(Sha256::digest(fs::read(input).unwrap()), Sha256::digest(read("vendors/specialized.so")));
    assert_eq!(fs::read(scratch.path("taken")).unwrap(), b"mine");
    assert_eq!(scratch.names(""), ["folder", "link", "taken"]);
}

#[test]
fn a_failed_write_leaves_the_old_output_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("folder/vecadd", read("programs/vecadd"));
    scratch.write("in.whl", zip(&[("vecadd", &read("programs/vecadd"))]));
    scratch.write("out", "old");
    let script = r#"ulimit -f 8
        for arguments in 'folder/vecadd -o out' 'in.whl -o out' 'folder -o new'; do
            "$IMGTOOL" slim $arguments --for x86_64 --force 2>&1 | cat; echo "exit ${PIPESTATUS[0]}"
        done"#;
    snapshot(shell(&scratch.path(""), script));
    assert_eq!(scratch.names(""), ["folder", "in.whl", "out"]);
    assert_eq!(fs::read(scratch.path("out")).unwrap(), b"old");
}

#[test]
fn what_cannot_be_rewritten_is_copied_and_named() {
    let scratch = Scratch::new();
    let appended = scratch.write("appended", [read("programs/vecadd"), b"a payload".to_vec()].concat());
    let empty = scratch.write("empty", "");
    for input in ["links/windows.dll", "objects/first.o", "links/no-sections.so", "links/lld-android.so"]
        .map(fixture)
        .into_iter()
        .chain([appended, empty])
    {
        let output = scratch.path("out");
        let report = imgtool("slim --compress --force -o").arg(&output).arg(&input).json(0);
        snapshot(format!("{}\n", report["files"][0]["copied"]));
        assert!(fs::read(output).unwrap() == fs::read(input).unwrap());
    }
}

#[test]
fn a_package_that_is_not_a_zip_is_to_be_unpacked() {
    let scratch = Scratch::new();
    scratch.write("lib.so", read("vendors/specialized.so"));
    shell(&scratch.path(""), "tar czf lib.tar.gz lib.so");
    let report = imgtool("slim lib.tar.gz --for H100 -o new/folders/").in_folder(scratch.path("")).json(0);
    assert_eq!(report["files"][0]["copied"], "its libraries are packed; unpack it, and slim the folder");
    assert_eq!(scratch.names("new/folders"), ["lib.tar.gz"]);
}

#[test]
fn a_copy_without_any_kernel_is_not_written() {
    let scratch = Scratch::new();
    scratch.write("folder/lib.so", read("vendors/specialized.so"));
    scratch.write("lib.whl", zip(&[("lib.so", &read("vendors/specialized.so"))]));
    for input in ["folder/lib.so", "folder", "lib.whl"] {
        let refused = imgtool(&format!("slim {input} --for B200,B580 -o new/out")).in_folder(scratch.path("")).exits(2);
        assert!(refused.stderr.contains("the input has no code for nvidia_gpu_sm_100"), "{}", refused.stderr);
        assert_eq!(scratch.names(""), ["folder", "lib.whl"]);
    }
}

#[test]
fn a_damaged_input_is_not_slimmed() {
    let scratch = Scratch::new();
    let whole = read("programs/vecadd");
    scratch.write("cut", &whole[..whole.len() / 2]);
    scratch.write("bad.whl", zip(&[("bad", &replaced(whole, b"\x03\x02\x23\x07", b"\0\0\0\0"))]));
    for name in ["cut", "bad.whl"] {
        imgtool(&format!("slim {name} -o out")).in_folder(scratch.path("")).exits(2).snapshot();
    }
    assert_eq!(scratch.names(""), ["bad.whl", "cut"]);
}

#[test]
fn slim_saves_what_size_says() {
    let scratch = Scratch::new();
    let stored = |path: &Path| imgtool("size").arg(path).json(0)["total"]["stored_size"].as_f64().unwrap();
    for (name, kind) in [
        ("builds/duplicated.so", "duplicates"),
        ("repeats/twice.so", "duplicates"),
        ("vendors/rdc.so", "pre-link"),
        ("programs/vecadd", "compression"),
        ("foreign/hip.so", "compression"),
        ("targets/intel-archive.so", "arch"),
    ] {
        let report = imgtool(&format!("size {name}")).json(0);
        let slim_saving = &items(&report["savings"]).iter().find(|saving| saving["kind"] == kind).unwrap()["slim"];
        let flags: Vec<&str> = items(&slim_saving["flags"]).iter().map(|flag| flag.as_str().unwrap()).collect();
        let (output, _) = slim(&scratch, &format!("{name} {}", flags.join(" ")));
        let ratio = (stored(&fixture(name)) - stored(&output)) / slim_saving["bytes"].as_f64().unwrap();
        // The headers of parts are in no estimate.
        assert!((0.95..1.1).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn neither_size_nor_slim_promises_compression_that_the_runtime_cannot_read() {
    let report = imgtool("size links/dpcpp-2024.so").json(0);
    let saving = items(&report["savings"]).iter().find(|saving| saving["kind"] == "compression").unwrap();
    assert!(saving["slim"].is_null() && saving["warning"].as_str().unwrap().contains("libsycl.so.7"), "{saving}");
    let (_, report) = slim(&Scratch::new(), "links/dpcpp-2024.so --compress");
    assert_eq!(report["files"][0]["old_runtime"], "libsycl.so.7");
}

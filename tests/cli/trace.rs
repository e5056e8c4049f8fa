use crate::support::*;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Traces a shell script in a folder of runnable copies of the programs.
fn trace(runtime: &Path, scratch: &Scratch, options: &str, script: &str) -> Call {
    for name in ["vecadd", "launch", "requirements", "importer", "libexporter.so"] {
        let copy = scratch.write(format!("bin/{name}"), read(&format!("programs/{name}")));
        std::fs::set_permissions(copy, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let libraries = std::env::join_paths([runtime, &scratch.path("bin")]).unwrap();
    let mut call =
        imgtool(&format!("trace {options} -- sh -c")).arg(script).on(runtime).env("LD_LIBRARY_PATH", libraries);
    call.0.current_dir(scratch.path(""));
    call
}

fn used(report: &serde_json::Value) -> Vec<String> {
    let describe = |image: &serde_json::Value| {
        let name = image["path"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{name} {} {}", image["index"], kernels(image).join(",")).trim().to_owned()
    };
    items(&report["used"]).iter().map(describe).collect()
}

#[test]
fn output_and_status_pass_through() {
    let Some(runtime) = runtime() else { return };
    trace(runtime, &Scratch::new(), "", "bin/vecadd; exit 7")
        .exits(7)
        .says("49 123")
        .says("1 VecAdd")
        .says("used 1 of 2 images");
    imgtool("trace -- true").exits(0).says("no traced call");
    imgtool("trace -- no-such-program").exits(2).says("cannot run no-such-program");
}

#[test]
fn children_libraries_and_a_crash_are_followed() {
    let Some(runtime) = runtime() else { return };
    let script = "cd bin; ./importer Triple & ./requirements Tenth; ./requirements Tenth; wait; kill -SEGV $$";
    let report = trace(runtime, &Scratch::new(), "--json", script).exits(139).json();
    let tenth = &images(&imgtool("list programs/requirements -k Tenth").json(0))[0]["index"].clone();
    assert_eq!(
        used(&report),
        ["importer 0 Triple", "importer 1", "libexporter.so 0", &format!("requirements {tenth} Tenth")]
    );
    assert_eq!(report["used"][3]["kernels"][0]["launches"], 2);
}

#[test]
fn compressed_images_are_matched_and_extracted() {
    let Some(runtime) = runtime() else { return };
    let scratch = Scratch::new();
    let report = trace(runtime, &scratch, "--json -o used", "bin/launch").exits(0).json();
    assert_eq!((used(&report).len(), report["total"].as_u64()), (18, Some(46)));
    assert_eq!(scratch.names("used").len(), 18 + 1);
}

#[test]
fn copies_that_cannot_be_told_apart_are_called_ambiguous() {
    let Some(runtime) = runtime() else { return };
    trace(runtime, &Scratch::new(), "", "cp bin/vecadd bin/twin; bin/vecadd; bin/twin")
        .exits(0)
        .says("ambiguous: image 1 of twin");
}

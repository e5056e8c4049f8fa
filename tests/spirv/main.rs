//! SPIR-V that no compiler at hand makes, written as text and assembled by `spirv-as`.
//!
//! In each file of `cases/`, a line that starts with `; $ ` is a shell command on `case.spv`. The `.txt`
//! beside it has what they print, and `SNAPSHOTS=overwrite cargo test --test spirv` writes that anew.

mod large;

use imgtool_testing::{Call, Scratch, imgtool, installed, root, transcript};
use libtest_mimic::{Arguments, Trial};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// Assembles text into a file of `scratch`.
fn assemble(scratch: &Scratch, name: &str, text: &str) -> PathBuf {
    let mut assembler = Command::new("spirv-as");
    assembler.args(["--preserve-numeric-ids", "--target-env", "spv1.4", "-o"]).arg(scratch.path(name));
    Call(assembler).arg(scratch.write("assembly", text)).exits(0);
    scratch.path(name)
}

fn run_case(case: &Path) {
    let text = fs::read_to_string(case).unwrap();
    let scratch = Scratch::new();
    let module = assemble(&scratch, "case.spv", &text);

    let mut printed = String::new();
    for command in text.lines().filter_map(|line| line.strip_prefix("; $ ")) {
        printed += &transcript(&scratch.path(""), command);
    }
    snapbox::assert_data_eq!(printed, snapbox::Data::read_from(&case.with_extension("txt"), None).raw());
    if imgtool("list").arg(&module).output().status.success() {
        assembles_back(&module);
    }
}

/// The disassembly of a module gives its instructions again, word for word.
fn assembles_back(module: &Path) {
    const HEADER: usize = 20;
    let listing = imgtool("dump --code").arg(module).json(0);
    let scratch = Scratch::new();
    let again = assemble(&scratch, "again.spv", listing["files"][0]["images"][0]["code"].as_str().unwrap());
    assert!(fs::read(again).unwrap()[HEADER..] == fs::read(module).unwrap()[HEADER..], "{module:?}");
}

/// These have no floats, since the assembler of Debian 12 lacks the present names of the fast-math flags.
fn real_modules_assemble_back() {
    let scratch = Scratch::new();
    imgtool("extract builds/debug-a.so programs/asserts properties/virtual.so -t spir64 -o")
        .arg(scratch.path(""))
        .exits(0);
    let modules: Vec<String> = scratch.names("").into_iter().filter(|name| name.ends_with(".spv")).collect();
    assert!(modules.len() >= 3);
    for name in modules {
        assembles_back(&scratch.path(name));
    }
}

fn main() -> ExitCode {
    let has_assembler = installed(|| Command::new("spirv-as").arg("--version").output().is_ok(), &["spirv-tools"]);
    let is_ignored = !has_assembler && std::env::var_os("CI").is_none();
    if !has_assembler {
        eprintln!("These tests cannot run: install spirv-tools");
    }
    let trial = |name: &str, test: Box<dyn FnOnce() + Send>| {
        let trial = Trial::test(name, || {
            test();
            Ok(())
        });
        trial.with_ignored_flag(is_ignored)
    };

    let mut trials = vec![
        trial("real_modules_assemble_back", Box::new(real_modules_assemble_back)),
        trial("a_deep_chain_of_calls_is_no_recursion", Box::new(large::a_deep_chain_of_calls_is_no_recursion)),
        trial("kernels_may_share_many_helpers", Box::new(large::kernels_may_share_many_helpers)),
    ];
    for entry in fs::read_dir(root().join("tests/spirv/cases")).unwrap() {
        let case = entry.unwrap().path();
        if case.extension().is_some_and(|extension| extension == "spvasm") {
            let name = format!("cases::{}", case.file_stem().unwrap().display());
            trials.push(trial(&name, Box::new(move || run_case(&case))));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

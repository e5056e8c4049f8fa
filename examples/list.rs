//! Lists the images of the files that are named: `cargo run --example list -- fixtures/programs/vecadd`

use std::process::ExitCode;

fn main() -> ExitCode {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let scan = imgtool::scan(&paths);
    for (file, image) in scan.images() {
        println!(
            "{} #{}: {} {:?}, {} bytes of {}",
            file.path, image.index, image.target, image.archs, image.size, image.format
        );
        for kernel in &image.kernels {
            // A name from a file may hold control characters.
            println!("  {}", imgtool::demangle(kernel).escape_debug());
        }
    }
    for problem in &scan.errors {
        eprintln!("error: {problem}");
    }
    if scan.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

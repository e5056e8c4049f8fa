//! Measures the lowering on real libraries.
//!
//! `share PATH…` counts the kernels whose WGSL naga validates, and the reasons for the rest.
//! `differ STEP SAMPLE_DIR PATH…` runs every STEPth kernel on wgpu and on the OpenCL CPU device, with the
//! same seeded arguments. It keeps those that agree in SAMPLE_DIR, for tests/gpu.py to replay.

mod arguments;
mod differ;
mod share;

use imgtool::Format;
use imgtool::internal::launch::worker;
use imgtool::internal::runtime::select::Ref;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [worker::SUBCOMMAND] => worker::serve(imgtool::internal::backend::start).unwrap(),
        ["share", ref paths @ ..] => share::run(paths),
        ["differ", step, sample, ref paths @ ..] => differ::run(step.parse().unwrap(), Path::new(sample), paths),
        _ => eprintln!("usage: cargo bench --bench lowering -- share PATH… | differ STEP SAMPLE_DIR PATH…"),
    }
}

/// Each distinct kernel of each library, in its first image.
fn kernels(scan: &imgtool::Scan) -> Vec<(Ref<'_>, &str)> {
    let mut seen = HashSet::new();
    let spirv = scan.images().filter(|(_, image)| image.format == Format::Spirv);
    let all =
        spirv.flat_map(|(file, image)| image.kernels.iter().map(move |kernel| (Ref { file, image }, kernel.as_str())));
    all.filter(|(_, kernel)| seen.insert(*kernel)).collect()
}

fn print_reasons(reasons: impl IntoIterator<Item = String>) {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for reason in reasons {
        *counts.entry(reason).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    for (reason, count) in counts.iter().take(16) {
        println!("  {count:6} {reason:.200}");
    }
}

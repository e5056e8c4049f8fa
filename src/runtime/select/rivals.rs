//! Other files that have the chosen kernel's name, and not its code.

use super::{Choice, Ref, Registry, Verdict};
use crate::base::prose::some_of;
use crate::format::payload::bitcode;
use crate::format::payload::fingerprint::fingerprints;
use crate::model::format::Format;

/// A warning if the choice passes over other code for the kernel.
pub fn warning<'a>(registry: &Registry<'a>, kernel: &str, choice: &Choice<'a>) -> Option<String> {
    let selected = choice.selected()?;
    let passed_over = choice.candidates.iter().filter(|candidate| {
        matches!(candidate.verdict, Verdict::Outranked | Verdict::Ignored)
            && candidate.at.file.number != selected.file.number
    });
    let passed_over: Vec<Ref> = passed_over.map(|candidate| candidate.at).collect();
    let mut rivals = Vec::new();
    for of_file in passed_over.chunk_by(|a, b| a.file.number == b.file.number) {
        if of_file.iter().all(|at| registry.body(*at, kernel) != registry.body(selected, kernel)) {
            rivals.push(of_file[0].file);
        }
    }
    let paths: Vec<&str> = rivals.iter().map(|file| file.path.as_str()).collect();
    let mut warning = format!(
        "the kernel's name clashes: {} has other code for it, and only that of {} is used",
        some_of(&paths, 3),
        selected.file.path
    );
    if rivals.iter().any(|rival| !registry.is_order_known(rival, selected.file)) {
        warning += ". The files were taken to register in the order given, but libraries start in the reverse of \
                    their link order; add the program that loads them, or name one file at a time";
    }
    (!rivals.is_empty()).then_some(warning)
}

/// For each of `kernels`, text that is equal where its code is. None if the image is damaged.
pub fn bodies(at: Ref, kernels: &[&str]) -> Vec<String> {
    let bodies = at.image.open(|payload| {
        if at.image.format == Format::Bitcode {
            let outlines = bitcode::outlines(payload)?;
            return Ok(kernels.iter().map(|kernel| format!("{:?}", outlines.get(*kernel))).collect());
        }
        let all = fingerprints(payload, kernels, None)?;
        Ok(all.iter().map(|each| format!("{:?}", if each.ir.is_empty() { &each.binary } else { &each.ir })).collect())
    });
    bodies.unwrap_or_default()
}

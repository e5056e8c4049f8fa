//! Other files that have the chosen kernel's name, and not its code.

use super::{Choice, ImageVerdict, Ref, Registry};
use imgtool_base::error::Result;
use imgtool_base::prose::some_of;
use imgtool_base::view::View;
use imgtool_images::format::payload::bitcode;
use imgtool_images::format::payload::fingerprint::fingerprints;
use imgtool_images::model::file::File;
use imgtool_images::model::format::Format;
use std::sync::Arc;

const FILES_SHOWN: usize = 3;

const ORDER_IS_ASSUMED: &str = ". The files were taken to register in the order given, but libraries start in the \
                                reverse of their link order; add the program that loads them, or name one file \
                                at a time";

/// A warning if the choice passes over other code for the kernel.
pub fn warning<'a>(registry: &Registry<'a>, kernel: &str, choice: &Choice<'a>) -> Option<String> {
    let selected = choice.selected()?;
    let rivals = rival_files(registry, kernel, choice, selected);
    if rivals.is_empty() {
        return None;
    }
    let paths: Vec<&str> = rivals.iter().map(|file| file.path.as_str()).collect();
    let mut warning = format!(
        "the kernel's name clashes: {} has other code for it, and only that of {} is used",
        some_of(&paths, FILES_SHOWN),
        selected.file.path
    );
    if rivals.iter().any(|rival| !registry.is_order_known(rival, selected.file)) {
        warning += ORDER_IS_ASSUMED;
    }
    Some(warning)
}

/// The other files that could have served, and of which no image has the selected code.
fn rival_files<'a>(registry: &Registry<'a>, kernel: &str, choice: &Choice<'a>, selected: Ref<'a>) -> Vec<&'a File> {
    let mut passed_over = Vec::new();
    for candidate in &choice.candidates {
        let could_serve = matches!(candidate.verdict, ImageVerdict::Outranked | ImageVerdict::Ignored);
        if could_serve && candidate.at.file.number != selected.file.number {
            passed_over.push(candidate.at);
        }
    }
    let mut rivals = Vec::new();
    for of_file in passed_over.chunk_by(|a, b| a.file.number == b.file.number) {
        let selected_body = body(registry, selected, kernel);
        if of_file.iter().all(|&at| body(registry, at, kernel) != selected_body) {
            rivals.push(of_file[0].file);
        }
    }
    rivals
}

/// Text that is equal for images with the same code for a kernel. The image is read once, for all its kernels.
fn body<'a>(registry: &Registry<'a>, at: Ref<'a>, kernel: &str) -> Option<String> {
    let of_image = registry.memos.bodies.get(at.key(), || {
        let kernels: Vec<&str> = at.image.kernels.iter().map(String::as_str).collect();
        let bodies = bodies(at, &kernels);
        Arc::new(kernels.into_iter().zip(bodies).collect())
    });
    of_image.get(kernel).cloned()
}

/// For each of `kernels`, text that is equal where its code is. Empty if the image is damaged.
pub fn bodies(at: Ref, kernels: &[&str]) -> Vec<String> {
    let read = if at.image.format == Format::Bitcode { outlined_bodies } else { fingerprinted_bodies };
    at.image.open(|payload| read(payload, kernels)).unwrap_or_default()
}

/// The fingerprint of bitcode is that of the whole image, so its kernels go by their outlines.
fn outlined_bodies(payload: View, kernels: &[&str]) -> Result<Vec<String>> {
    let outlines = bitcode::outlines(payload)?;
    Ok(kernels.iter().map(|kernel| format!("{:?}", outlines.get(*kernel))).collect())
}

fn fingerprinted_bodies(payload: View, kernels: &[&str]) -> Result<Vec<String>> {
    let mut bodies = Vec::new();
    for fingerprint in fingerprints(payload, kernels, None)? {
        // Machine code can change with a neighbour's, so it counts only where there is no IR.
        let hashes = if fingerprint.ir.is_empty() { fingerprint.binary } else { fingerprint.ir };
        bodies.push(format!("{hashes:?}"));
    }
    Ok(bodies)
}

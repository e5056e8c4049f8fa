//! Puts one input through every parser, and through the writer. The fuzzer and the mutation test share it.

pub mod interpret;
mod rewrite;

use imgtool_analysis::report::listing::{Detail, Listing};
use imgtool_analysis::report::status::Status;
use imgtool_analysis::report::{baseline, check, diff, size};
use imgtool_analysis::runtime::select::Registry;
use imgtool_analysis::runtime::{device, select};
use imgtool_device::recording::Recording;
use imgtool_images::format::payload::fingerprint::text;
use imgtool_images::input::filter::Filter;
use imgtool_images::input::scan::{Scan, UnregisteredSearch};
use imgtool_images::model::{Image, Origin};
use imgtool_launch::compare::Tolerance;
use imgtool_wgsl::{Launch, Source};
use std::path::Path;

/// Returns how many errors were reported.
pub fn exercise(data: &[u8]) -> usize {
    let mut scan = Scan::of_bytes("input".as_ref(), data.to_vec().into(), &());
    for file in &mut scan.files {
        UnregisteredSearch::List.run(file);
    }
    let listing = Listing::new(&scan, &());
    let detail = Detail { properties: true, code: true, ..Detail::default() };
    let dump = Listing::for_writing(&scan, detail, &Filter::default(), &());
    // Whatever the input, the JSON can be read back, and holds every image.
    let json: serde_json::Value = serde_json::from_slice(&serde_json::to_vec(&dump).unwrap()).unwrap();
    let files = json["files"].as_array().unwrap();
    assert_eq!(files.iter().map(|file| file["images"].as_array().unwrap().len()).sum::<usize>(), scan.images().count());
    let is_sound = |image: &Image| image.damage.is_none() || image.metadata.origin == Origin::Unregistered;
    assert!(scan.images().all(|(_, image)| is_sound(image)) || !listing.errors.is_empty());
    let saved = baseline::read_saved(baseline::write(&listing).get().as_bytes()).unwrap();
    let report = diff::diff(&saved, &listing, &diff::DiffOptions::default());
    assert!(report.status != Status::Failed);
    assert!(report.growth.family.is_empty() && report.growth.arch.is_empty(), "{:?}", report.growth);
    exercise_saved(data, &listing);
    let sizes = size::report(&scan, size::By::Arch, None);
    assert_eq!(sizes.rows.iter().map(|row| row.size.stored_size).sum::<u64>(), sizes.total.stored_size);
    scan.verify(|_| true, &());
    assert_eq!(scan.errors.len(), listing.errors.len());
    let is_passed = check::check(&scan, &check::CheckOptions::default()).status.is_passed();
    assert!(listing.errors.is_empty() || !is_passed);
    rewrite::rewrite(data, &scan);
    let _ = imgtool_analysis::report::coverage::Profile::of(&scan.files);
    let registry = Registry::new(&scan);
    let mut last_code = Vec::new();
    for (_, image) in scan.images().take(4) {
        for (kernel, demangled) in image.named_kernels().take(2) {
            assert!(imgtool_base::names::shorten(demangled, 30).chars().count() <= 30);
            let codes = image.open(|payload| text::kernels(payload, &[kernel.as_str()].into_iter().collect()));
            if let Some(code) = codes.unwrap_or_default().remove(kernel) {
                diff::unified(&last_code, &code, kernel);
                last_code = code;
            }
            if let (Ok(code), Ok(signatures)) = (image.data(), image.signatures())
                && let Some(signature) = signatures.get(kernel)
            {
                let _ = interpret::interpret(&code, kernel, signature);
            }
            let _ = select::fp64::locate(&registry, kernel);
            if let Ok(source) = image.open(|payload| Source::link(&[payload], &[])) {
                let _ = imgtool_wgsl::lower(&source, kernel, &Launch::typical(&source, kernel));
            }
            for name in ["sm_90", "x86_64", "pvc"] {
                let device = &device::describe(name).unwrap()[0];
                let choice = select::select(&registry, kernel, device, Default::default());
                let _ = select::Compatibility::of(&registry, kernel, device, &choice).cause();
                assert!(!choice.reason.is_empty());
                assert!(choice.selected().is_none_or(|at| at.image.kernels.contains(kernel)));
            }
        }
    }
    listing.errors.len()
}

/// Reads the input as a baseline or a listing, and compares it with `other`. Returns whether it could be read.
pub fn exercise_saved(data: &[u8], other: &Listing) -> bool {
    let Ok(saved) = baseline::read_saved(data) else { return false };
    let rules = ["added", "removed", "changed", "lost-arch", "requirements", "spills", "growth=5%"];
    let rules = rules.map(|rule| rule.parse().unwrap());
    for (old, new) in [(&saved, other), (other, &saved)] {
        diff::judge(&rules, &diff::diff(old, new, &diff::DiffOptions::default()));
    }
    true
}

/// Reads the input as the `launch.json` of the files in `folder`, and compares their memory. Returns whether it is sound.
pub fn exercise_recording(data: &[u8], folder: &Path) -> bool {
    let Ok(launch) = serde_json::from_slice(data) else { return false };
    let Ok(recording) = Recording::described(folder, launch) else { return false };
    for contents in recording.launch.contents() {
        let Some(after) = recording.after(contents) else { continue };
        let difference = Tolerance::default().compare(&recording.before(contents), &after, &contents.layout);
        assert!(difference.is_none_or(|difference| difference.to_string().contains("differ")));
    }
    true
}

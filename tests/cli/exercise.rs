//! Puts one input through every parser. The fuzzer and the mutation test share it.

use imgtool::Scan;
use imgtool::internal::backend::wgpu::lower;
use imgtool::internal::backend::wgpu::lower::{Launch, Source};
use imgtool::internal::format::payload::fingerprint::text;
use imgtool::internal::report::listing::{Detail, Listing};
use imgtool::internal::runtime::select::Registry;
use imgtool::internal::runtime::{device, select};

/// Returns how many errors were reported.
pub fn exercise(data: &[u8]) -> usize {
    let scan = Scan::of_bytes("input".as_ref(), data.to_vec().into(), &());
    let listing = Listing::new(&scan, Detail { properties: true, code: true }, &());
    // Whatever the input, the JSON can be read back, and holds every image.
    let json: serde_json::Value = serde_json::from_slice(&serde_json::to_vec(&listing).unwrap()).unwrap();
    let files = json["files"].as_array().unwrap();
    assert_eq!(files.iter().map(|file| file["images"].as_array().unwrap().len()).sum::<usize>(), scan.images().count());
    assert!(scan.images().all(|(_, image)| image.damage.is_none()) || !listing.errors.is_empty());
    let _ = imgtool::internal::report::coverage::Profile::of(&scan.files);
    let registry = Registry::new(&scan);
    for (_, image) in scan.images().take(4) {
        for (kernel, demangled) in image.named_kernels().take(2) {
            assert!(imgtool::internal::base::names::shorten(demangled, 30).chars().count() <= 30);
            let _ = image.open(|payload| text::kernels(payload, &[kernel.as_str()].into_iter().collect()));
            let _ = image.signatures();
            let _ = select::doubles::locate(&registry, kernel);
            if let Ok(source) = image.open(|payload| Source::link(&[payload], &[])) {
                let _ = lower::lower(&source, kernel, &Launch::typical(&source, kernel));
            }
            for name in ["sm_90", "x86_64", "pvc"] {
                let device = &device::describe(name).unwrap()[0];
                let choice = select::select(&registry, kernel, device, Default::default());
                let _ = select::Prospect::of(&registry, kernel, device, &choice).cause();
                assert!(!choice.reason.is_empty());
                assert!(choice.selected().is_none_or(|at| at.image.kernels.contains(kernel)));
            }
        }
    }
    listing.errors.len()
}

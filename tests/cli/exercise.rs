//! Puts one input through every parser. The fuzzer and the mutation test share it.

use imgtool::listing::{Detail, Listing};
use imgtool::lower::{self, Launch, Module};
use imgtool::select::{self, Registry};
use imgtool::{Scan, device};

/// Returns how many errors were reported.
pub fn exercise(data: &[u8]) -> usize {
    let scan = Scan::of_bytes("input".as_ref(), data.to_vec().into(), &());
    let listing = Listing::new(&scan, Detail { properties: true, code: true }, &());
    serde_json::to_vec(&listing).unwrap();
    let _ = imgtool::coverage::Profile::of(&scan.files);
    let registry = Registry::new(&scan);
    for (_, image) in scan.images().take(4) {
        for (kernel, demangled) in image.named_kernels().take(2) {
            imgtool::names::shorten(demangled, 30);
            if let Ok(module) = Module::link(&[image.stored()]) {
                let _ = lower::lower(&module, kernel, &Launch::typical(&module, kernel));
            }
            for name in ["sm_90", "x86_64"] {
                select::select(&registry, kernel, &device::describe(name).unwrap()[0], Default::default());
            }
        }
    }
    listing.errors.len()
}

//! Bare SPIR-V, run on the reference device.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let scan = imgtool_images::input::scan::Scan::of_bytes("input".as_ref(), data.to_vec().into(), &());
    for (_, image) in scan.images().take(1) {
        let signatures = image.signatures().unwrap_or_default();
        for kernel in image.kernels.iter().take(8) {
            if let Some(signature) = signatures.get(kernel) {
                let _ = imgtool_exercise::interpret::interpret(data, kernel, signature);
            }
        }
    }
});

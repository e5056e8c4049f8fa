//! Archives and compressed files. It only scans them, so that its time goes to their readers.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    imgtool_images::input::scan::Scan::of_bytes("input".as_ref(), data.to_vec().into(), &());
});

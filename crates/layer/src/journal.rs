//! For `imgtool trace`: noting every launch in a file, before the driver gets it.

use imgtool_wire as wire;
use imgtool_wire::Entry;
use std::fs::File;
use std::sync::OnceLock;

/// `None` unless the program is being traced.
pub(crate) fn file() -> Option<&'static File> {
    static FILE: OnceLock<Option<File>> = OnceLock::new();
    FILE.get_or_init(|| File::options().append(true).open(std::env::var_os(wire::JOURNAL_VARIABLE)?).ok()).as_ref()
}

/// Each entry is one write, so those of several threads and processes do not mix.
pub(crate) fn write(file: &File, entry: &Entry) {
    let _ = wire::send(file, entry);
}

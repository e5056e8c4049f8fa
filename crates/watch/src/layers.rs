//! Making a command load the layer, which is the crate `imgtool-layer`.

use imgtool_base::bail;
use imgtool_base::error::{Context, ErrorKind, Result};
use imgtool_base::sys::files::allows_code;
use imgtool_wire as wire;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &[u8] = include_bytes!(env!("IMGTOOL_LAYER"));
/// A list of libraries, with colons between.
const OPENCL_VARIABLE: &str = "OPENCL_LAYERS";

/// The layer, as a file.
pub(crate) struct Layer(PathBuf);

impl Layer {
    pub(crate) fn install(folder: &Path) -> Result<Layer> {
        let path = folder.join("layer.so");
        if path.as_os_str().as_encoded_bytes().contains(&b':') {
            bail!(Usage, "{OPENCL_VARIABLE} cannot name {}, which has a colon; TMPDIR moves it", path.display());
        }
        if !allows_code(folder) {
            let parent = folder.parent().unwrap_or(folder).display();
            bail!(Usage, "the command cannot load the layer from {parent}, which is mounted noexec; TMPDIR moves it");
        }
        std::fs::write(&path, LIBRARY).context(ErrorKind::Io, cannot_write(folder))?;
        Ok(Layer(path))
    }

    /// Adds the layer to any layers and preloaded libraries that the user has set.
    pub(crate) fn load_into(&self, command: &mut Command) {
        let own = Some(self.0.as_os_str().to_owned());
        let users = |variable| std::env::var_os(variable).filter(|value| !value.is_empty());
        // The first layer is nearest to the driver. There ours sees the other layers' changes, and is hidden from them.
        command.env(OPENCL_VARIABLE, joined([own.clone(), users(OPENCL_VARIABLE)]));

        // Level Zero's loader cannot be given a layer. A space would end the path, and then `record` says what it missed.
        if self.0.as_os_str().as_encoded_bytes().contains(&b' ') {
            return;
        }
        command.env("LD_PRELOAD", joined([users("LD_PRELOAD"), own])).env(wire::TRACING_VARIABLE, "1");
        // AddressSanitizer would refuse to start behind a preloaded library, though this one leaves `malloc` alone.
        command.env("ASAN_OPTIONS", joined([Some("verify_asan_link_order=0".into()), users("ASAN_OPTIONS")]));
    }
}

fn joined(parts: [Option<OsString>; 2]) -> OsString {
    parts.into_iter().flatten().collect::<Vec<_>>().join(OsStr::new(":"))
}

pub(crate) fn cannot_write(folder: &Path) -> String {
    format!("cannot write to {} (TMPDIR moves it)", folder.display())
}

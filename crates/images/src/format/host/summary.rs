//! What a linked file imports and exports, and so whether it uses the SYCL runtime.

use crate::model::{File, Offload};
use goblin::elf::Elf;
use goblin::elf::section_header::SHN_UNDEF;
use goblin::elf::sym::STB_GLOBAL;
use goblin::pe::PE;
use std::collections::HashSet;

/// The function of the SYCL runtime that a file hands its images to.
const REGISTER: &str = "__sycl_register_lib";
/// The prefixes of the runtime's file name: on Linux, for its preview ABI, and on Windows.
const RUNTIME_PREFIXES: [&str; 3] = ["libsycl.", "libsycl-preview", "sycl"];

/// The evidence about SYCL in a file's dynamic linking information.
#[derive(Debug, Default)]
pub struct HostSummary {
    /// The SYCL runtime among the needed libraries, such as `libsycl.so.8`.
    pub runtime: Option<String>,
    /// Whether the file imports the function that registers images.
    pub registers_images: bool,
}

impl HostSummary {
    /// Returns `None` for anything but a valid ELF or PE file.
    pub fn of(file: &[u8]) -> Option<HostSummary> {
        let (libraries, registers_images) = if file.starts_with(b"MZ") {
            let pe = PE::parse(file).ok()?;
            (pe.libraries, pe.imports.iter().any(|import| import.name == REGISTER))
        } else {
            let elf = Elf::parse(file).ok()?;
            let mut imports = elf.dynsyms.iter().filter(|symbol| symbol.st_shndx == SHN_UNDEF as usize);
            (elf.libraries, imports.any(|symbol| elf.dynstrtab.get_at(symbol.st_name) == Some(REGISTER)))
        };
        let runtime = libraries.iter().find(|name| is_runtime(name));
        Some(HostSummary { runtime: runtime.map(ToString::to_string), registers_images })
    }
}

fn is_runtime(library: &str) -> bool {
    RUNTIME_PREFIXES.iter().any(|prefix| library.starts_with(prefix))
}

/// The major version of the SYCL runtime, if that is what a library is: `libsycl.so.8`, `sycl8.dll`, or
/// `libsycl-0123abcd.so.8.0.0` as `auditwheel` renames it.
pub fn runtime_version(library: &str) -> Option<u32> {
    let is_number = |c: char| c.is_ascii_digit();
    if let Some((stem, version)) = library.split_once(".so.") {
        let suffix = stem.strip_prefix("libsycl")?.trim_start_matches("-preview");
        let is_hash = suffix.strip_prefix('-').is_some_and(|hash| hash.chars().all(|c| c.is_ascii_hexdigit()));
        return version.split('.').next()?.parse().ok().filter(|_| suffix.is_empty() || is_hash);
    }
    library.strip_prefix("sycl")?.strip_suffix(".dll")?.split(|c| !is_number(c)).next()?.parse().ok()
}

#[doc(hidden)]
impl File {
    /// The SYCL runtime that a linked file needs, such as `libsycl.so.8`.
    pub fn runtime(&self) -> Option<String> {
        self.needs.libraries.iter().find(|name| is_runtime(name)).cloned()
    }

    /// The runtime that a linked file needs for this kind of code, if it is too old to read compressed images.
    pub fn runtime_without_compression(&self, offload: Offload) -> Option<&str> {
        const FIRST_SYCL_WITH_ZSTD: u32 = 8;
        const OLD_HIP_RUNTIMES: [&str; 2] = ["libamdhip64.so.4", "libamdhip64.so.5"];

        self.needs.libraries.iter().map(String::as_str).find(|name| match offload {
            Offload::Sycl => runtime_version(name).is_some_and(|major| major < FIRST_SYCL_WITH_ZSTD),
            Offload::Hip => OLD_HIP_RUNTIMES.contains(name),
            _ => false,
        })
    }

    /// The functions that a shared library exports, without the weak ones that C++ headers define. Returns `None` for
    /// any other file. A file that was rebuilt from a listing may be a library, and has no functions.
    pub fn exported_functions(&self) -> Option<HashSet<&str>> {
        if self.data.is_empty() && !self.is_bare_image() {
            return Some(HashSet::new());
        }
        if self.data.starts_with(b"MZ") {
            let pe = PE::parse(&self.data).ok().filter(|pe| pe.is_lib)?;
            return Some(pe.exports.iter().filter_map(|export| export.name).collect());
        }
        let elf = Elf::parse(&self.data).ok().filter(|elf| elf.is_lib && elf.interpreter.is_none())?;
        let mut functions = HashSet::new();
        for symbol in &elf.dynsyms {
            let is_defined = symbol.st_shndx != SHN_UNDEF as usize;
            if is_defined && symbol.is_function() && symbol.st_bind() == STB_GLOBAL {
                functions
                    .extend(elf.dynstrtab.get_at(symbol.st_name).filter(|name| !["_init", "_fini"].contains(name)));
            }
        }
        Some(functions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_is_known_by_each_of_its_names() {
        for name in ["libsycl.so.8", "libsycl-preview.so.8", "libsycl-0123abcd.so.8.0.0", "sycl8.dll", "sycl8d.dll"] {
            assert_eq!(runtime_version(name), Some(8), "{name}");
        }
        assert_eq!(["libsycl-jit.so.1", "libsyclx.so.1", "sycl-jit.dll"].map(runtime_version), [None; 3]);
    }
}

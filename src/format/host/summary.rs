//! What a linked file needs from other files.

/// The evidence about SYCL in a file's dynamic linking information.
#[derive(Debug, Default)]
pub struct Summary {
    /// The SYCL runtime among the needed libraries, such as `libsycl.so.8`.
    pub runtime: Option<String>,
    /// Whether the file imports the function that registers images.
    pub registers_images: bool,
}

const REGISTER: &str = "__sycl_register_lib";

impl Summary {
    /// `None` for anything but a sound ELF or PE file.
    pub fn of(file: &[u8]) -> Option<Summary> {
        let runtime = |libraries: &[&str]| {
            let is_runtime = |name: &&&str| {
                name.starts_with("libsycl.") || name.starts_with("libsycl-preview") || name.starts_with("sycl")
            };
            libraries.iter().find(is_runtime).map(|name| (*name).to_owned())
        };
        if file.starts_with(b"MZ") {
            let pe = goblin::pe::PE::parse(file).ok()?;
            let registers_images = pe.imports.iter().any(|import| import.name == REGISTER);
            return Some(Summary { runtime: runtime(&pe.libraries), registers_images });
        }
        let elf = goblin::elf::Elf::parse(file).ok()?;
        let mut imports = elf.dynsyms.iter().filter(|symbol| symbol.st_shndx == 0);
        let registers_images = imports.any(|symbol| elf.dynstrtab.get_at(symbol.st_name) == Some(REGISTER));
        Some(Summary { runtime: runtime(&elf.libraries), registers_images })
    }
}

#[doc(hidden)]
impl crate::model::file::File {
    /// The SYCL runtime that a linked file needs, such as `libsycl.so.8`.
    pub fn runtime(&self) -> Option<String> {
        Summary::of(&self.data)?.runtime
    }
}

//! A hash of everything in a payload but the kernels' own code: metadata, relocations, shared functions and data.
//!
//! It covers every byte except the build-specific ones that docs/reference/comparing.md lists, so anything that a new
//! compiler adds is compared too.

use crate::format::payload::elf::{Elf, ElfSection, header};
use crate::format::payload::intel::{CPU_OBJECT, SPIRV_SECTIONS, legacy};
use crate::format::payload::{Leaf, Part, amd};
use crate::format::records_of;
use crate::model::Format;
use imgtool_base::hash::Hash;
use imgtool_base::limits::Budget;
use imgtool_base::{Result, View, names, until_nul};
use imgtool_spirv as spirv;
use memchr::memmem::{self, Finder};
use object::LittleEndian as LE;
use object::elf::{
    SHN_UNDEF, SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_HASH, SHT_HASH, SHT_STRTAB, SHT_SYMTAB, STB_LOCAL, Sym64,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::LazyLock;

/// A hash of an image that is equal for two builds of one source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct ImageFingerprint {
    pub hash: String,
    /// Line tables renumber the sections and symbols of machine code, so `hash` differs from that of a build without.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub line_tables: bool,
}

/// Gathers the hash from one leaf after another, in any order.
#[derive(Default)]
pub(crate) struct ImageHasher {
    leaves: Hash,
    has_line_tables: bool,
}

impl ImageHasher {
    /// `own_code` is the part of the leaf that the kernels' fingerprints cover.
    pub(crate) fn add(&mut self, leaf: &Leaf, own_code: &[View]) -> Result<()> {
        if let Some(module) = &leaf.new_spirv {
            self.leaves.include(spirv::fingerprint::hash_of_declarations(module));
        }
        let mut hash = Hash::of_bytes(leaf.arch.unwrap_or_default().as_bytes());
        match leaf.format {
            Format::Spirv => {}
            Format::Ptx => self.has_line_tables |= memmem::find(leaf.data.bytes, b".file\t").is_some(),
            Format::Zebin | Format::IntelLegacy | Format::IntelCpu | Format::Cubin | Format::Hsaco => {
                let mut hasher = ElfHasher::skipping(own_code);
                let elf = Elf::parse(leaf.data)?;
                hasher.add_file(&elf)?;
                if let (Format::IntelCpu, Some(object)) = (leaf.format, elf.section(CPU_OBJECT)) {
                    hasher.add_file(&Elf::parse(object)?)?;
                }
                hash.add(hasher.hash.0);
                self.has_line_tables |= hasher.has_line_tables;
            }
            _ => hash.add_bytes(leaf.data.bytes),
        }
        self.leaves.include(hash);
        Ok(())
    }

    /// `unowned_ir` is the hash of the IR that belongs to no kernel.
    pub(crate) fn finish(self, parts: &[Part], unowned_ir: Hash) -> ImageFingerprint {
        let mut hash = self.leaves;
        for part in parts {
            hash.include(part.header_hash);
        }
        hash.add(unowned_ir.0);
        ImageFingerprint { hash: hash.to_hex(), line_tables: self.has_line_tables }
    }
}

/// The prefixes of the sections that describe a build, and that no driver needs to run the code.
const BUILD_SECTIONS: [&str; 8] = [
    ".comment",
    ".note.nv.tkinfo",
    ".note.intelgt.metrics",
    ".misc.buildOptions",
    "BuildOptions",
    ".visaasm",
    ".gtpin_info",
    // The bitcode that CPU code was compiled from.
    ".ocl.ir",
];
/// The name of a section with debug information contains one of these, for any vendor.
const DEBUG_SECTIONS: [&str; 3] = [".debug_", ".nv_debug", "Device Debug"];
/// Every cubin has this section, whether it was built for debugging or not.
const UNWIND_TABLE: &str = ".debug_frame";
/// A run of at least this many hex digits in a name is assumed to be the id of a build or of a source path.
const ID_DIGITS: usize = 8;

/// Finds the prefix of the random id in the name of a static device global.
static UNIQUE_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new("uid"));

/// Hashes a device ELF file without its layout, its debug information and the ids of one build.
struct ElfHasher {
    hash: Hash,
    has_line_tables: bool,
    /// The ranges of the kernels' own code, which is hashed separately. They are sorted.
    skipped: Vec<Range<u64>>,
}

impl ElfHasher {
    fn skipping(code: &[View]) -> ElfHasher {
        let mut skipped: Vec<_> = code.iter().map(|view| view.offset..view.offset + view.len()).collect();
        skipped.sort_by_key(|range| range.start);
        ElfHasher { hash: Hash::default(), has_line_tables: false, skipped }
    }

    fn add_file(&mut self, elf: &Elf) -> Result<()> {
        self.hash.add_bytes(elf.data.slice(0, header::PROGRAM_TABLE, "the ELF header")?.bytes);
        self.hash.add(elf.data.size32(header::FLAGS)?);
        let names = Budget::references(elf.data.len());
        for section in elf.sections.iter().skip(1) {
            if DEBUG_SECTIONS.iter().any(|part| section.name.contains(part)) {
                self.has_line_tables |= !section.name.ends_with(UNWIND_TABLE);
            } else if !BUILD_SECTIONS.iter().any(|start| section.name.starts_with(start)) {
                self.add_header(section);
                self.add_contents(elf, section, &names)?;
            }
        }
        Ok(())
    }

    fn add_header(&mut self, section: &ElfSection) {
        add_name(&mut self.hash, section.name.as_bytes());
        let header = section.header;
        for field in [section.kind.0, header.sh_link.get(LE), header.sh_info.get(LE)] {
            self.hash.add(field.into());
        }
        self.hash.add(header.sh_flags.get(LE).0);
        self.hash.add(header.sh_addralign.get(LE));
        if section.data.is_empty() {
            self.hash.add(header.sh_size.get(LE));
        }
    }

    fn add_contents(&mut self, elf: &Elf, section: &ElfSection, names: &Budget) -> Result<()> {
        // The names in these are hashed where they are used, and the rest is derived from the names.
        let is_derived = [SHT_STRTAB, SHT_HASH, SHT_GNU_HASH, SHT_DYNAMIC].contains(&section.kind);
        let has_own_hash = SPIRV_SECTIONS.contains(&section.name.as_ref()) || section.name == CPU_OBJECT;
        if [SHT_SYMTAB, SHT_DYNSYM].contains(&section.kind) {
            self.hash.add(hash_of_symbols(section.data, elf.names_of(section), names)?.0);
        } else if section.name == legacy::SECTION {
            self.add_around_code(legacy::program(section.data)?);
            for kernel in legacy::kernels(section.data)? {
                self.add_around_code(kernel.contents);
            }
        } else if section.name == amd::NOTE_SECTION
            && let Some(notes) = amd::notes_with_stable_names(section.data)
        {
            self.hash.add_bytes(notes.as_bytes());
        } else if !is_derived && !has_own_hash {
            self.add_around_code(section.data);
        }
        Ok(())
    }

    fn add_around_code(&mut self, mut rest: View) {
        let first = self.skipped.partition_point(|code| code.start < rest.offset);
        for number in first..self.skipped.len() {
            let Range { start, end } = self.skipped[number];
            if start >= rest.offset + rest.len() {
                break;
            }
            self.add_data(&rest.bytes[..start.saturating_sub(rest.offset) as usize]);
            rest = rest.rest(end.saturating_sub(rest.offset));
        }
        self.add_data(rest.bytes);
    }

    /// Metadata names device globals, so their random ids are left out.
    fn add_data(&mut self, data: &[u8]) {
        let mut start = 0;
        for at in UNIQUE_ID.find_iter(data) {
            let id = at + UNIQUE_ID.needle().len();
            let digits = data[id..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            if digits >= ID_DIGITS {
                self.hash.add_bytes(&data[start..id]);
                start = id + digits;
            }
        }
        self.hash.add_bytes(&data[start..]);
    }
}

/// A linker orders symbols by the hashes of their names, so the order does not count.
fn hash_of_symbols(table: View, names: View, budget: &Budget) -> Result<Hash> {
    let mut all = Hash::default();
    for symbol in records_of::<Sym64<LE>>(table) {
        let mut hash = Hash::of_bytes(&object::bytes_of(symbol)[size_of_val(&symbol.st_name)..]);
        // A local symbol is never looked up by name, so its name does not count.
        if symbol.st_info.st_bind() != STB_LOCAL || symbol.st_shndx.get(LE) == SHN_UNDEF {
            let name = until_nul(names.rest(symbol.st_name.get(LE).into()).bytes);
            budget.spend(name.len() as u64)?;
            add_name(&mut hash, name);
        }
        all.include(hash);
    }
    Ok(all)
}

/// Hashes a name without the ids that compilers put into names, as in `__hip_cuid_a17448000bd71cee`.
fn add_name(hash: &mut Hash, name: &[u8]) {
    let text = String::from_utf8_lossy(name);
    let stable = names::stable(&text);
    let name = if stable == text { name } else { stable.as_bytes() };
    let (mut start, mut digits) = (0, 0);
    for (at, byte) in name.iter().chain(b"_").enumerate() {
        if byte.is_ascii_hexdigit() {
            digits += 1;
            continue;
        }
        if digits >= ID_DIGITS {
            hash.add_bytes(&name[start..at - digits]);
            start = at;
        }
        digits = 0;
    }
    hash.add_bytes(&name[start..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_run_of_digits_is_left_out_of_a_name() {
        let hash = |name: &str| {
            let mut hash = Hash::default();
            add_name(&mut hash, name.as_bytes());
            hash
        };
        assert_eq!(hash("__hip_cuid_a17448000bd71cee"), hash("__hip_cuid_17448000bd71cef"));
        assert_eq!(hash("_INTERNAL_7e1b2c3d_9_x"), hash("_INTERNAL_00c0ffee_9_x"));
        assert_ne!(hash("_INTERNAL_7e1b2c3d_9_x"), hash("_INTERNAL_7e1b2c3d_9_y"));
        assert_ne!(hash("table_1234567"), hash("table_1234568"));
    }
}

//! A device ELF file as a hash of its contents, without its layout, its debug information and the ids of one build.

use crate::format::payload::Leaf;
use crate::format::payload::elf::{Elf, ElfSection, header, symbol};
use crate::format::payload::intel::{SPIRV_SECTIONS, legacy};
use crate::model::format::Format;
use imgtool_base::error::Result;
use imgtool_base::hash::Hash;
use imgtool_base::limits::Budget;
use imgtool_base::view::{View, until_nul};
use memchr::memmem::Finder;
use object::elf::{SHN_UNDEF, SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_HASH, SHT_HASH, SHT_STRTAB, SHT_SYMTAB, STB_LOCAL};
use std::ops::Range;
use std::sync::LazyLock;

/// How the names of sections start that describe a build, and that no driver needs to run the code.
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
/// What the name of a section with debug information has in it, whatever the vendor.
const DEBUG_SECTIONS: [&str; 3] = [".debug_", ".nv_debug", "Device Debug"];
/// Every cubin has this one, whether it was built for debugging or not.
const UNWIND_TABLE: &str = ".debug_frame";
/// CPU code is an object file inside this section.
const CPU_OBJECT: &str = ".ocl.obj";
/// The fewest hexadecimal digits in a name that are taken for the id of a build or of a source path.
const ID_DIGITS: usize = 8;

/// What precedes the random id in the name of a static device global.
static UNIQUE_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new("uid"));

pub(super) struct ElfHasher {
    pub hash: Hash,
    pub has_line_tables: bool,
    /// The ranges of the kernels' own code, which is hashed separately. They are sorted.
    skipped: Vec<Range<u64>>,
}

impl ElfHasher {
    pub(crate) fn skipping(code: &[View]) -> ElfHasher {
        let mut skipped: Vec<_> = code.iter().map(|view| view.offset..view.offset + view.len()).collect();
        skipped.sort_by_key(|range| range.start);
        ElfHasher { hash: Hash::default(), has_line_tables: false, skipped }
    }

    pub(crate) fn add_leaf(&mut self, leaf: &Leaf) -> Result<()> {
        let elf = Elf::parse(leaf.data)?;
        self.add_file(&elf)?;
        match elf.section(CPU_OBJECT) {
            Some(object) if leaf.format == Format::IntelCpu => self.add_file(&Elf::parse(object)?),
            _ => Ok(()),
        }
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
        for field in [section.kind.0, section.link, section.info] {
            self.hash.add(field.into());
        }
        self.hash.add(section.flags);
        self.hash.add(section.align);
        if section.data.is_empty() {
            self.hash.add(section.size);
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
    for row in table.records(symbol::SIZE) {
        let mut hash = Hash::of_bytes(row.rest(symbol::INFO).bytes);
        let is_local = row.u8(symbol::INFO)? >> symbol::BINDING_SHIFT == STB_LOCAL.0;
        // Nothing finds a local symbol by its name.
        if !is_local || row.u16(symbol::SECTION)? == SHN_UNDEF.0 {
            let name = until_nul(names.rest(row.size32(symbol::NAME)?).bytes);
            budget.spend(name.len() as u64)?;
            add_name(&mut hash, name);
        }
        all.include(hash);
    }
    Ok(all)
}

/// Hashes a name without the ids that compilers put into names, as in `__hip_cuid_a17448000bd71cee`.
fn add_name(hash: &mut Hash, name: &[u8]) {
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

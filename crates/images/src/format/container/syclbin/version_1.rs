//! SYCLBIN 1: a header, a row for each module and each binary, a table of metadata, and a table of payloads.

use super::{Binary, Contents, Module, Parts};
use imgtool_base::error::{Error, ErrorKind, Result};
use imgtool_base::view::{Records, View};

pub(super) const MAGIC: &[u8] = b"IBYS";

/// The fields of the header.
mod header {
    pub(super) const VERSION: u64 = 4;
    pub(crate) const MODULE_COUNT: u64 = 8;
    pub(crate) const IR_COUNT: u64 = 12;
    pub(crate) const NATIVE_COUNT: u64 = 16;
    pub(crate) const METADATA_TABLE_SIZE: u64 = 24;
    pub(crate) const PAYLOAD_TABLE_SIZE: u64 = 32;
    pub(crate) const GLOBAL_METADATA: u64 = 40;
    pub(super) const SIZE: u64 = 56;
}

/// The fields of a row, whether of a module or of a binary.
mod row {
    pub(crate) const METADATA: u64 = 0;
    /// Only a module's row has this field.
    pub(crate) const IR_COUNT: u64 = 16;
    /// Only a module's row has this field.
    pub(crate) const NATIVE_COUNT: u64 = 24;
    /// Only a binary's row has this field.
    pub(crate) const PAYLOAD: u64 = 16;
    pub(super) const SIZE: u64 = 32;
}

const PAYLOAD_TABLE_ALIGN: u64 = 8;

/// The two tables that rows point into.
struct Tables<'a> {
    metadata: View<'a>,
    payloads: View<'a>,
}

/// The rows of the IR binaries, or of the native ones, that no module has taken yet.
struct Unclaimed<'a> {
    rows: Records<'a>,
    native: bool,
    /// The field of a module that says how many it takes.
    count_field: u64,
}

pub(super) fn parse(data: View) -> Result<Contents> {
    let header = data.slice(0, header::SIZE, "the SYCLBIN header")?;
    let version = header.u32(header::VERSION)?;
    if version != 1 {
        let message = format_args!("SYCLBIN version {version} is not supported in this layout");
        return Err(Error::new(ErrorKind::Unsupported, message).or_at(header.offset + header::VERSION));
    }
    let ir_start = row::SIZE * header.size32(header::MODULE_COUNT)?;
    let native_start = ir_start + row::SIZE * header.size32(header::IR_COUNT)?;
    let rows_end = native_start + row::SIZE * header.size32(header::NATIVE_COUNT)?;
    let rows = data.slice(header::SIZE, rows_end, "the SYCLBIN's module table")?;
    let tables = Tables::parse(data, header::SIZE + rows.len())?;

    // An early writer left each module's first index at 0, so the modules take their binaries in turn.
    let rows_between = |start, end| rows.slice(start, end - start, "").map(|rows| rows.records(row::SIZE));
    let mut unclaimed = [
        Unclaimed { rows: rows_between(ir_start, native_start)?, native: false, count_field: row::IR_COUNT },
        Unclaimed { rows: rows_between(native_start, rows_end)?, native: true, count_field: row::NATIVE_COUNT },
    ];
    let mut modules = Vec::new();
    for module in rows_between(0, ir_start)? {
        modules.push(tables.module(module, &mut unclaimed)?);
    }
    for group in &mut unclaimed {
        if let Some(binary) = group.rows.next() {
            return Err(binary.error(0, "a binary of the SYCLBIN belongs to no module"));
        }
    }
    Ok(Contents { version, global_metadata: tables.metadata(header, header::GLOBAL_METADATA)?, modules })
}

impl<'a> Tables<'a> {
    /// The tables of the SYCLBIN `data`, which begin at `start`.
    fn parse(data: View<'a>, start: u64) -> Result<Self> {
        let metadata = data.slice(start, data.u64(header::METADATA_TABLE_SIZE)?, "the SYCLBIN's metadata")?;
        let payloads_start = start + metadata.len().next_multiple_of(PAYLOAD_TABLE_ALIGN);
        let payloads = data.slice(payloads_start, data.u64(header::PAYLOAD_TABLE_SIZE)?, "the SYCLBIN's binaries")?;
        Ok(Tables { metadata, payloads })
    }

    fn module(&self, module: View, unclaimed: &mut [Unclaimed]) -> Result<Module<'a>> {
        let mut binaries = Vec::new();
        for group in unclaimed {
            for _ in 0..module.u32(group.count_field)? {
                let Some(binary) = group.rows.next() else {
                    return Err(module.error(group.count_field, "a module claims more binaries than the SYCLBIN has"));
                };
                binaries.push(Binary { native: group.native, parts: self.parts(binary), triple: None, arch: None });
            }
        }
        Ok(Module { metadata: self.metadata(module, row::METADATA), binaries })
    }

    fn parts(&self, binary: View) -> Result<Parts<'a>> {
        let metadata = self.metadata(binary, row::METADATA)?;
        let payload = piece(self.payloads, binary.rest(row::PAYLOAD), "the payload")?;
        Ok(Parts { metadata, payload })
    }

    fn metadata(&self, structure: View, field: u64) -> Result<View<'a>> {
        piece(self.metadata, structure.rest(field), "metadata")
    }
}

/// The piece of `table` that `reference` gives by a 64-bit offset and a 64-bit size.
fn piece<'a>(table: View<'a>, reference: View, what: &str) -> Result<View<'a>> {
    const OFFSET: u64 = 0;
    const SIZE: u64 = 8;
    table.slice(reference.u64(OFFSET)?, reference.u64(SIZE)?, what)
}

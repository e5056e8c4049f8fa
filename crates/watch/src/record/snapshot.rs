//! Saves the contents of an allocation or a global as `.npy` files.

use super::connection::LayerConnection;
use super::store::{Digest, LaunchFolder, StoredFile};
use bytes::Bytes;
use imgtool_base::{Context, ErrorKind, Result};
use imgtool_device::npy;
use imgtool_device::recording::Region;
use imgtool_device::recording::format::Contents;
use imgtool_wire::ReadSource;

/// An allocation or a global, and the form in which it is saved.
pub(super) struct NpyArray {
    source: ReadSource,
    size: u64,
    /// The start of its file names.
    stem: String,
    header: Vec<u8>,
}

/// An array whose contents before the launch have been saved.
pub(super) struct Snapshot {
    array: NpyArray,
    pub before: StoredFile,
}

impl NpyArray {
    pub(super) fn new(source: ReadSource, size: u64, stem: String, layout: &[Region]) -> Result<NpyArray> {
        let element = Region::element_of_array(layout, size);
        let header = npy::header(element, &[size / element.size as u64]).context(ErrorKind::Io, "no .npy header")?;
        Ok(NpyArray { source, size, stem, header })
    }

    /// `expected` identifies the contents that the memory had when it was last read.
    pub(super) fn snapshot(
        self,
        expected: Option<Digest>,
        connection: &mut LayerConnection,
        folder: &mut LaunchFolder,
    ) -> Result<Snapshot> {
        Ok(Snapshot { before: self.save("before", expected, connection, folder)?, array: self })
    }

    fn save(
        &self,
        suffix: &str,
        expected: Option<Digest>,
        connection: &mut LayerConnection,
        folder: &mut LaunchFolder,
    ) -> Result<StoredFile> {
        let name = format!("{}.{suffix}.npy", self.stem);
        let mut writer = folder.start(name, self.header.len() as u64 + self.size, expected);
        // The header is written with the first chunk, so that no file is left if the driver refuses the read.
        let mut header = Some(&self.header);
        connection.read(self.source.clone(), self.size, |chunk| {
            if let Some(header) = header.take() {
                writer.append(header)?;
            }
            writer.append(chunk)
        })?;
        writer.finish()
    }
}

impl Snapshot {
    pub(super) fn take_after(&self, connection: &mut LayerConnection, folder: &mut LaunchFolder) -> Result<StoredFile> {
        self.array.save("after", Some(self.before.digest), connection, folder)
    }

    /// Reads the memory again, and compares it with a file that it was saved to.
    pub(super) fn is_unchanged_since(
        &self,
        saved: &StoredFile,
        connection: &mut LayerConnection,
        folder: &LaunchFolder,
    ) -> Result<bool> {
        let file = folder.read(&saved.name)?;
        let (mut offset, mut is_equal) = (self.array.header.len(), true);
        connection.read(self.array.source.clone(), self.array.size, |chunk| {
            is_equal &= file.get(offset..offset + chunk.len()) == Some(chunk);
            offset += chunk.len();
            Ok(())
        })?;
        Ok(is_equal)
    }

    pub(super) fn bytes(&self, folder: &LaunchFolder) -> Result<Bytes> {
        let file = folder.read(&self.before.name)?;
        Ok(file.slice(self.array.header.len().min(file.len())..))
    }

    pub(super) fn contents(&self, layout: Vec<Region>) -> Contents {
        Contents { size: self.array.size, before: self.before.name.clone(), after: None, at: None, layout }
    }
}

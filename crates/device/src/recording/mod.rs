//! A recorded launch: a folder with `launch.json`, the code, and memory as `.npy` files. It is untrusted input.

mod check;
pub mod find;
pub mod format;
mod region;

pub use check::{MAX_ALLOCATIONS, MAX_DISTANCE_OUTSIDE};
pub use find::{FIRST_MODULE, folders};
pub use region::Region;

use super::argument::Buffer;
use super::npy;
use super::relocate::{AddressMap, AllocationOffset};
use bytes::Bytes;
use format::{Contents, Launch, Module, RelativeAddress};
use imgtool_base::limits::{Budget, MIB};
use imgtool_base::{Context, Error, ErrorKind, Result, bail};
use imgtool_images::input::scan::{Scan, load};
use imgtool_images::model::{self, Image};
use serde::Deserialize;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// The largest `launch.json` that is read.
const MAX_DESCRIPTION: u64 = 256 * MIB;
/// Buffers with equal contents share one file, so even a tiny recording may expand to this many bytes of memory.
const MIN_EXPANSION_BUDGET: u64 = 1024 * MIB;
/// A smaller file is copied, since a process may have only a limited number of memory mappings.
const MIN_MAPPED_SIZE: usize = 1 << 16;

/// A recording that has been read and checked.
#[derive(Debug)]
pub struct Recording {
    pub folder: PathBuf,
    pub launch: Launch,
    /// One file for each module, in order. Each file has one image.
    pub modules: Scan,
    /// The SPIR-V that each module's Intel GPU code was compiled from, if every module embeds it.
    pub portable: Option<Scan>,
    indexes: check::AllocationIndexes,
    arrays: HashMap<String, Buffer>,
}

impl Recording {
    /// Reads and checks a recording. An error names the file that is at fault.
    pub fn read(folder: &Path) -> Result<Recording> {
        Recording::described(folder, read_description(folder)?)
    }

    /// Validates a parsed `launch.json`, and reads the files that it names.
    pub fn described(folder: &Path, launch: Launch) -> Result<Recording> {
        let path = folder.join(format::FILE);
        let indexes = check::check(&launch).map_err(within(&path))?;
        let arrays = read_arrays(folder, &launch)?;
        let mut scans = Vec::new();
        for module in &launch.modules {
            let path = folder.join(&module.file);
            scans.push(read_module(&path, module).map_err(within(&path))?);
        }
        let modules = Scan::from_iter(scans);
        if !modules.files[0].images[0].kernels.contains(&launch.kernel) {
            bail!(Damaged, "{}: its first module does not have the kernel {}", path.display(), launch.kernel);
        }
        let portable = modules.images().map(|(file, image)| scan_embedded_spirv(&file.path, image)).collect();
        Ok(Recording { folder: folder.to_owned(), launch, modules, portable, indexes, arrays })
    }

    /// Whether the recorded launch finished, so that a replay has results to be compared with.
    pub fn has_results(&self) -> bool {
        self.launch.outcome == format::Outcome::Finished
    }

    pub fn before(&self, contents: &Contents) -> Buffer {
        let array = &self.arrays[&contents.before];
        if contents.at.is_none() {
            return array.clone();
        }
        let element = Region::element_of_array(&contents.layout, contents.size);
        Buffer { element, shape: vec![contents.size / element.size as u64], data: bytes_in(array, contents) }
    }

    /// `None` if the launch did not finish.
    pub fn after(&self, contents: &Contents) -> Option<Bytes> {
        Some(bytes_in(&self.arrays[contents.after.as_ref()?], contents))
    }

    /// Resolves an address's allocation name to that allocation's index.
    pub fn target(&self, address: &RelativeAddress) -> AllocationOffset {
        AllocationOffset { allocation: self.indexes[&address.allocation], offset: address.offset }
    }

    /// Maps addresses to allocations, given the address at which each allocation starts.
    pub fn address_map(&self, starts: impl Iterator<Item = Option<u64>> + Clone) -> AddressMap {
        let allocations = &self.launch.allocations;
        let mut map = AddressMap::new(starts.clone().zip(allocations.iter().map(|it| it.contents.size)));
        for (allocation, (start, recorded)) in starts.zip(allocations).enumerate() {
            let Some(start) = start else { continue };
            for &offset in &recorded.outside_offsets {
                map.add_out_of_bounds(start, AllocationOffset { allocation, offset });
            }
        }
        map
    }

    /// Maps the addresses of the recorded program to allocations.
    pub fn original_addresses(&self) -> AddressMap {
        self.address_map(self.launch.allocations.iter().map(|allocation| Some(allocation.address?.0)))
    }

    /// The paths of all the recording's files.
    pub fn files(&self) -> Vec<PathBuf> {
        let names: BTreeSet<&str> = self.launch.files().into_iter().chain([format::FILE]).collect();
        names.into_iter().map(|name| self.folder.join(name)).collect()
    }
}

/// The part of a file's array that belongs to `contents`. [`check_size`] has made sure that it is there.
fn bytes_in(array: &Buffer, contents: &Contents) -> Bytes {
    let start = contents.at.unwrap_or(0) as usize;
    array.data.slice(start..start + contents.size as usize)
}

fn check_size(array: &Buffer, contents: &Contents) -> Result<()> {
    let (held, size, file) = (array.data.len() as u64, contents.size, format::FILE);
    match contents.at {
        None if held != size => bail!(Damaged, "it holds {held} bytes, and {file} says {size}"),
        Some(at) if at.saturating_add(size) > held => {
            bail!(Damaged, "it holds {held} bytes, and {file} puts {size} at byte {at}")
        }
        _ => Ok(()),
    }
}

fn within(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.within(path.display())
}

/// The size of a regular file. Anything else is an error, since reading a pipe, say, could block forever.
fn regular_file_size(path: &Path) -> Result<u64> {
    let metadata = path.metadata().context(ErrorKind::Io, "cannot read it")?;
    if !metadata.is_file() {
        bail!(Unsupported, "it is not a regular file");
    }
    Ok(metadata.len())
}

/// Parses the `launch.json` in a folder, without validating it.
pub fn read_description(folder: &Path) -> Result<Launch> {
    let path = folder.join(format::FILE);
    parse_description(&path).map_err(within(&path))
}

fn parse_description(path: &Path) -> Result<Launch> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    if regular_file_size(path)? > MAX_DESCRIPTION {
        bail!(Limit, "it is longer than {MAX_DESCRIPTION} bytes");
    }
    let bytes = load::file(path, |_| true)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let Versioned { schema } = serde_json::from_str(&text).context(ErrorKind::Damaged, "it is not a recording")?;
    if !(1..=format::SCHEMA).contains(&schema) {
        bail!(Unsupported, "it has schema {schema}, and this imgtool reads 1 to {}", format::SCHEMA);
    }
    serde_json::from_str(&text).context(ErrorKind::Damaged, "it is not a recording")
}

/// Reads each `.npy` file once, and returns the arrays by file name.
fn read_arrays(folder: &Path, launch: &Launch) -> Result<HashMap<String, Buffer>> {
    let mut arrays: HashMap<String, Buffer> = HashMap::new();
    for contents in launch.contents() {
        for name in [Some(&contents.before), contents.after.as_ref()].into_iter().flatten() {
            let in_file = |error: Error| error.within(folder.join(name).display());
            if !arrays.contains_key(name) {
                arrays.insert(name.clone(), read_array(&folder.join(name)).map_err(in_file)?);
            }
            check_size(&arrays[name], contents).map_err(in_file)?;
        }
    }
    let stored = arrays.values().map(|array| array.data.len() as u64).sum();
    let budget = Budget::expansion(stored, MIN_EXPANSION_BUDGET);
    for contents in launch.contents() {
        budget.spend(contents.size).map_err(within(folder))?;
    }
    Ok(arrays)
}

fn read_array(path: &Path) -> Result<Buffer> {
    regular_file_size(path)?;
    let mut array = npy::read(path)?;
    if array.data.len() < MIN_MAPPED_SIZE {
        array.data = Bytes::copy_from_slice(&array.data);
    }
    Ok(array)
}

fn read_module(path: &Path, module: &Module) -> Result<Scan> {
    regular_file_size(path)?;
    let mut scan = Scan::of_bytes(path, load::file(path, |_| true)?, &());
    if let Some(problem) = scan.errors.first() {
        bail!(Damaged, "{}", problem.message);
    }
    let [file] = &mut scan.files[..] else { bail!(Unsupported, "it is not one device image") };
    let [image] = &mut file.images[..] else { bail!(Unsupported, "it is not one device image of a known format") };
    if let Some(origin) = &module.origin {
        origin.restore(image);
    }
    Ok(scan)
}

/// The SPIR-V inside an image. The image's properties are left out, since they may tie it to one GPU.
fn scan_embedded_spirv(path: &str, image: &Image) -> Option<Scan> {
    if image.target() != model::Target::Spir64Gen {
        return None;
    }
    let scan = Scan::of_bytes(Path::new(path), image.spirv()?, &());
    (scan.errors.is_empty() && scan.images().count() == 1).then_some(scan)
}

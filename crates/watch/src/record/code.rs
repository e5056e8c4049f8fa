//! Fetches a launch's code from the layer, finds the image that it came from, and reads what it says about the kernel.

use super::connection::LayerConnection;
use super::store::{LaunchFolder, lock};
use super::variables::{self, Variable};
use bytes::Bytes;
use imgtool_base::sys::procfs;
use imgtool_base::{Result, View, bail, limits};
use imgtool_device::recording::format::{Constant, Module, Origin};
use imgtool_images::format::payload::{bitcode, intel};
use imgtool_images::input::scan::Scan;
use imgtool_images::model::{Format, Image, Param, Signatures};
use imgtool_wire as wire;
use imgtool_wire::ReadSource;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// The code of all processes, which is fetched and parsed only once.
#[derive(Default)]
pub(super) struct ModuleCache {
    pub files: Mutex<LoadedFiles>,
    /// The key is the process, and the module's identity and size.
    modules: Mutex<HashMap<[u64; 3], Arc<ParsedModule>>>,
}

/// The facts about a module that are the same for every launch.
struct ParsedModule {
    bytes: Bytes,
    /// The bytes, parsed as an image that has no container.
    image: Image,
    signatures: Signatures,
    /// The loaded image that has the same bytes, and the name of its file.
    origin: Option<(String, Image)>,
    /// The module's SPIR-V, or the SPIR-V that it was compiled from.
    spirv: Option<Bytes>,
    variables: Vec<Variable>,
}

/// The modules of one launch. The one that defines the kernel comes first.
pub(super) struct LaunchModules<'l> {
    kernel: &'l str,
    modules: Vec<(&'l wire::Module, Arc<ParsedModule>)>,
}

impl ModuleCache {
    pub(super) fn fetch<'l>(
        &self,
        launch: &'l wire::Launch,
        connection: &mut LayerConnection,
    ) -> Result<LaunchModules<'l>> {
        let mut modules = Vec::new();
        for (index, module) in launch.modules.iter().enumerate() {
            let key = [launch.process, module.identity, module.size];
            let cached = lock(&self.modules).get(&key).cloned();
            let parsed = match cached {
                Some(parsed) => parsed,
                None => Arc::new(self.parse(read_module(connection, index, module.size)?, launch.process)?),
            };
            lock(&self.modules).insert(key, Arc::clone(&parsed));
            modules.push((module, parsed));
        }
        let Some(position) = modules.iter().position(|(_, parsed)| parsed.image.kernels.contains(&launch.kernel))
        else {
            bail!(Unsupported, "imgtool does not find it in the code that the driver has")
        };
        modules[..=position].rotate_right(1);
        Ok(LaunchModules { kernel: &launch.kernel, modules })
    }

    fn parse(&self, bytes: Bytes, process: u64) -> Result<ParsedModule> {
        let scan = Scan::of_bytes(Path::new("its code"), bytes.clone(), &());
        if let Some(problem) = scan.errors.first() {
            bail!(Damaged, "{problem}");
        }
        let Some((_, image)) = scan.images().next() else {
            bail!(Unsupported, "its code is in a format that imgtool does not know")
        };
        let mut files = lock(&self.files);
        files.update(process);
        let origin = files.origin(&bytes);
        let spirv = if image.format == Format::Spirv { Some(bytes.clone()) } else { image.spirv() };
        let variables = variables::of_module(&bytes, spirv.as_deref(), origin.as_ref().map(|(_, image)| image))?;
        let signatures = image.signatures().unwrap_or_default();
        Ok(ParsedModule { signatures, image: image.clone(), bytes, origin, spirv, variables })
    }
}

impl LaunchModules<'_> {
    /// Returns `None` if the code's format does not describe parameters.
    pub(super) fn params(&self) -> Option<&[Param]> {
        Some(&self.modules[0].1.signatures.get(self.kernel)?.params)
    }

    /// Returns the number of dimensions of the kernel's required work-group size, or 0 if it has none.
    pub(super) fn required_dimensions(&self) -> usize {
        let origin = self.modules[0].1.origin.as_ref();
        origin.map_or(0, |(_, image)| image.metadata.properties.requirements().work_group_size.len())
    }

    /// Returns the SPIR-V of each module, or `None` if any module lacks it.
    pub(super) fn spirv(&self) -> Option<Vec<Bytes>> {
        self.modules.iter().map(|(_, parsed)| parsed.spirv.clone()).collect()
    }

    /// Whether code without SPIR-V may wait for the host to write to one of these host-visible allocations.
    pub(super) fn may_poll(&self, allocations: &[&wire::Allocation]) -> bool {
        self.modules.iter().any(|(_, parsed)| match intel::embedded_bitcode(View::new(&parsed.bytes)) {
            Ok(bitcode) => !allocations.is_empty() && bitcode::may_poll(bitcode).unwrap_or(true),
            // The host cannot write to shared memory while that is resident on a GPU.
            Err(_) => allocations.iter().any(|allocation| matches!(allocation.kind, wire::MemoryKind::Host)),
        })
    }

    /// Each variable is listed once, though several modules may have it.
    pub(super) fn variables(&self) -> Vec<&Variable> {
        let all = self.modules.iter().flat_map(|(_, parsed)| &parsed.variables);
        all.map(|variable| (&variable.key, variable)).collect::<IndexMap<_, _>>().into_values().collect()
    }

    pub(super) fn write(&self, folder: &mut LaunchFolder) -> Result<Vec<Module>> {
        let mut modules = Vec::new();
        for (number, (module, parsed)) in self.modules.iter().enumerate() {
            let stored = folder.write(format!("module-{number}.{}", parsed.image.format.extension()), &parsed.bytes)?;
            let constant = |set: &wire::SpecConstant| Constant { id: set.id, value: set.value.clone() };
            modules.push(Module {
                file: stored.name,
                compile_options: without_paths(&module.compile_options),
                constants: module.constants.iter().map(constant).collect(),
                origin: parsed.origin.as_ref().map(|(file, image)| Origin::of(file, image, self.kernel)),
            });
        }
        Ok(modules)
    }
}

fn read_module(connection: &mut LayerConnection, index: usize, size: u64) -> Result<Bytes> {
    if size > limits::IMAGE {
        bail!(Limit, "its code has {size} bytes; the limit is {}", limits::IMAGE);
    }
    Ok(connection.read_whole(ReadSource::Module { index }, size)?.into())
}

/// Removes the options that name a path on this machine. Code that is already compiled needs none of them.
pub(super) fn without_paths(options: &str) -> String {
    const BEFORE_A_PATH: [&str; 2] = ["-I", "-s"];

    let mut words: Vec<&str> = Vec::new();
    for word in options.split_whitespace() {
        if !word.contains('/') {
            words.push(word);
        } else if words.last().is_some_and(|last| BEFORE_A_PATH.contains(last)) {
            words.pop();
        }
    }
    words.join(" ")
}

/// The images in the files that the watched processes have loaded. Each file is read once.
#[derive(Default)]
pub(super) struct LoadedFiles {
    read: HashSet<PathBuf>,
    /// Scans that found no image are not kept.
    scans: Vec<Scan>,
}

impl LoadedFiles {
    /// Reads the files that a process has loaded since the last update.
    pub(super) fn update(&mut self, process: u64) {
        let mut paths = procfs::mapped_code(OsStr::new(&process.to_string()));
        paths.retain(|path| !self.read.contains(path));
        paths.dedup();
        let scan = Scan::with_progress(&paths, &());
        self.read.extend(paths);
        if scan.images().next().is_some() {
            self.scans.push(scan);
        }
    }

    /// A number that changes whenever images are added.
    pub(super) fn version(&self) -> usize {
        self.scans.len()
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &String> {
        self.scans.iter().flat_map(Scan::images).flat_map(|(_, image)| &image.kernels)
    }

    /// Returns the image that has this code, and the name of its file.
    pub(super) fn origin(&self, code: &[u8]) -> Option<(String, Image)> {
        let has_code = |image: &Image| image.size == code.len() as u64 && image.data().is_ok_and(|data| *data == *code);
        let (file, image) = self.scans.iter().flat_map(Scan::images).find(|(_, image)| has_code(image))?;
        Some((file.name().to_owned(), image.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_removed_together_with_its_flag() {
        assert_eq!(
            without_paths("-g -I /usr/include -I/opt -s /src/a.cl  -cl-std=CL2.0 -I ."),
            "-g -cl-std=CL2.0 -I ."
        );
    }
}

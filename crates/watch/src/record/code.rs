//! The code of a held launch: fetching it, finding the image that it came from, and what it says about the kernel.

use super::peer::Peer;
use super::server::{Recorder, lock};
use super::store::Folder;
use super::variables::{self, Variable};
use bytes::Bytes;
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::limits;
use imgtool_base::view::View;
use imgtool_device::recording::format::{Constant, Hex, Module, Origin};
use imgtool_device::recording::spirv_of;
use imgtool_images::format::payload::{bitcode, intel};
use imgtool_images::input::scan::Scan;
use imgtool_images::model::format::Format;
use imgtool_images::model::image::Image;
use imgtool_images::model::signature::{Param, Signatures};
use imgtool_wire as wire;
use imgtool_wire::Source;
use indexmap::IndexMap;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// The modules that have been fetched, by their process, identity and size.
#[derive(Default)]
pub(super) struct Library(Mutex<HashMap<[u64; 3], Arc<Known>>>);

/// What is the same for every launch of a module.
struct Known {
    bytes: Bytes,
    /// The bytes as an image without a container.
    bare: Image,
    signatures: Signatures,
    /// The name of a loaded file, and its image that has these bytes.
    origin: Option<(String, Image)>,
    /// The module's SPIR-V, or the SPIR-V that it was compiled from.
    spirv: Option<Bytes>,
    variables: Vec<Variable>,
}

/// The modules of one launch, the kernel's own first.
pub(super) struct LaunchModules<'l> {
    kernel: &'l str,
    modules: Vec<(&'l wire::Module, Arc<Known>)>,
}

impl<'l> LaunchModules<'l> {
    pub(super) fn fetch(recorder: &Recorder, launch: &'l wire::Launch, peer: &mut Peer) -> Result<LaunchModules<'l>> {
        let mut modules = Vec::new();
        for (number, module) in launch.modules.iter().enumerate() {
            let key = [launch.process, module.identity, module.size];
            let cached = lock(&recorder.library.0).get(&key).cloned();
            let known = match cached {
                Some(known) => known,
                None => Arc::new(Known::of(read_module(peer, number, module.size)?, recorder, launch.process)?),
            };
            lock(&recorder.library.0).insert(key, Arc::clone(&known));
            modules.push((module, known));
        }
        let Some(own) = modules.iter().position(|(_, known)| known.bare.kernels.contains(&launch.kernel)) else {
            bail!(Unsupported, "imgtool does not find it in the code that the driver has")
        };
        modules[..=own].rotate_right(1);
        Ok(LaunchModules { kernel: &launch.kernel, modules })
    }

    /// `None` if the format does not say.
    pub(super) fn params(&self) -> Option<&[Param]> {
        Some(&self.modules[0].1.signatures.get(self.kernel)?.params)
    }

    /// The dimensions of the work-group size that the kernel requires; 0 if it requires none.
    pub(crate) fn required_dimensions(&self) -> usize {
        let origin = self.modules[0].1.origin.as_ref();
        origin.map_or(0, |(_, image)| image.metadata.properties.requirements().work_group_size.len())
    }

    /// The SPIR-V of each module, if all have some.
    pub(super) fn spirv(&self) -> Option<Vec<Bytes>> {
        self.modules.iter().map(|(_, known)| known.spirv.clone()).collect()
    }

    /// For code without SPIR-V: false if it surely cannot wait for the host in any of these kinds of memory.
    pub(super) fn may_poll<'m>(&self, kinds: impl Iterator<Item = &'m wire::Memory>) -> bool {
        let kinds: Vec<&wire::Memory> = kinds.collect();
        self.modules.iter().any(|(_, known)| match intel::embedded_bitcode(View::new(&known.bytes)) {
            Ok(bitcode) => !kinds.is_empty() && bitcode::may_poll(bitcode).unwrap_or(true),
            // The host cannot write to shared memory while a GPU has it.
            Err(_) => kinds.iter().any(|kind| matches!(kind, wire::Memory::Host)),
        })
    }

    /// Each variable is listed once, though several modules may have it.
    pub(super) fn variables(&self) -> Vec<&Variable> {
        let all = self.modules.iter().flat_map(|(_, known)| &known.variables);
        all.map(|variable| (&variable.key, variable)).collect::<IndexMap<_, _>>().into_values().collect()
    }

    pub(super) fn write(&self, folder: &mut Folder) -> Result<Vec<Module>> {
        let mut modules = Vec::new();
        for (number, (module, known)) in self.modules.iter().enumerate() {
            let stored = folder.write(format!("module-{number}.{}", known.bare.format.extension()), &known.bytes)?;
            let constant = |set: &wire::Constant| Constant { id: set.id as u32, hex: Hex(set.value.clone()) };
            modules.push(Module {
                file: stored.name,
                compile_options: without_paths(&module.compile_options),
                constants: module.constants.iter().map(constant).collect(),
                origin: known.origin.as_ref().map(|(file, image)| Origin::of(file, image, self.kernel)),
            });
        }
        Ok(modules)
    }
}

fn read_module(peer: &mut Peer, number: usize, size: u64) -> Result<Bytes> {
    if size > limits::IMAGE {
        bail!(Limit, "its code has {size} bytes; the limit is {}", limits::IMAGE);
    }
    let mut bytes = Vec::new();
    peer.read(Source::Module { number: number as u64 }, size, |piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    })?;
    Ok(bytes.into())
}

impl Known {
    fn of(bytes: Bytes, recorder: &Recorder, process: u64) -> Result<Known> {
        let scan = Scan::of_bytes(Path::new("its code"), bytes.clone(), &());
        if let Some(problem) = scan.errors.first() {
            bail!(Damaged, "{problem}");
        }
        let Some((_, bare)) = scan.images().next() else {
            bail!(Unsupported, "its code is in a format that imgtool does not know")
        };
        let mut files = lock(&recorder.files);
        files.update(process);
        let origin = files.origin(&bytes);
        let spirv = if bare.format == Format::Spirv { Some(bytes.clone()) } else { spirv_of(bare) };
        let variables = variables::of_module(&bytes, spirv.as_deref(), origin.as_ref().map(|(_, image)| image))?;
        let signatures = bare.signatures().unwrap_or_default();
        Ok(Known { signatures, bare: bare.clone(), bytes, origin, spirv, variables })
    }
}

/// Options without those that name a place on this machine. Code that is compiled already needs none of them.
pub(crate) fn without_paths(options: &str) -> String {
    const BEFORE_A_PATH: [&str; 2] = ["-I", "-s"];

    let mut kept: Vec<&str> = Vec::new();
    for word in options.split_whitespace() {
        if !word.contains('/') {
            kept.push(word);
        } else if kept.last().is_some_and(|last| BEFORE_A_PATH.contains(last)) {
            kept.pop();
        }
    }
    kept.join(" ")
}

//! The Unified Runtime's call trace, reduced to programs and the kernels launched from them.

use super::call::Call;
use super::sequence::{Launch, Sequence};
use imgtool_device::argument::MAX_DIMENSIONS;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// One image that the runtime handed to a driver.
#[derive(Debug, Default, PartialEq)]
pub struct Program {
    pub address: u64,
    pub size: u64,
    /// Whether it was linked with others, so that its kernels may be theirs.
    pub is_linked: bool,
    /// The choice that the adapter made just before.
    pub offer: Offer,
    /// Launches by kernel; 0 for one that was only created.
    pub kernels: BTreeMap<String, u64>,
}

/// A call in which the runtime asks an adapter to select one of several images.
#[derive(Debug, Default, PartialEq)]
pub struct Offer {
    /// How many there were; 0 if the adapter was not asked.
    pub images: u64,
    /// The index of the image that the adapter selected.
    pub taken: Option<u64>,
}

/// A kernel object of the traced process.
struct Kernel {
    name: Arc<str>,
    /// The positions in [`Log::programs`] of the images that its program was made of.
    parts: Vec<usize>,
}

/// A trace, as far as it has been read.
#[derive(Default)]
pub struct Log {
    pub programs: Vec<Program>,
    pub sequence: Sequence,
    /// Whether the runtime was started at all.
    pub has_calls: bool,
    /// The positions in `programs` behind each live handle. A handle that is used again is simply replaced.
    program_handles: HashMap<u64, Vec<usize>>,
    kernel_handles: HashMap<u64, Kernel>,
    /// The offer that no program has followed yet.
    last_offer: Offer,
}

impl Log {
    pub(crate) fn read_line(&mut self, line: &str) {
        let Some(call) = Call::parse(line) else { return };
        self.has_calls = true;
        // A launch that failed is no launch, but an image that would not load was still used.
        if call.has_succeeded() || call.name.starts_with("urProgramCreateWith") {
            self.read_call(call);
        }
    }

    /// Applies one call of the trace. Returns `None` if the call lacks an argument.
    fn read_call(&mut self, call: Call) -> Option<()> {
        match call.name {
            "urDeviceSelectBinary" => self.select_binary(call),
            "urProgramCreateWithIL" => self.create_program(call, call.number("pIL")?, call.number("length")?),
            "urProgramCreateWithBinary" => {
                self.create_program(call, call.pointee_number("ppBinaries")?, call.pointee_number("pLengths")?)
            }
            "urProgramLink" | "urProgramLinkExp" => self.link(call),
            "urKernelCreate" => self.create_kernel(call),
            name if name.contains("KernelLaunch") => self.launch(call),
            _ => Some(()),
        }
    }

    fn select_binary(&mut self, call: Call) -> Option<()> {
        self.last_offer = Offer { images: call.number("NumBinaries")?, taken: call.pointee_number("pSelectedBinary") };
        Some(())
    }

    fn create_program(&mut self, call: Call, address: u64, size: u64) -> Option<()> {
        let position = self.programs.len();
        let offer = std::mem::take(&mut self.last_offer);
        self.programs.push(Program { address, size, offer, ..Program::default() });
        let handle = call.pointee_number("phProgram")?;
        self.program_handles.insert(handle, vec![position]);
        Some(())
    }

    fn link(&mut self, call: Call) -> Option<()> {
        let mut parts = Vec::new();
        for handle in call.pointee_numbers("phPrograms")? {
            parts.extend_from_slice(self.parts_of(handle));
        }
        if parts.len() > 1 {
            for &part in &parts {
                self.programs[part].is_linked = true;
            }
        }
        let handle = call.pointee_number("phProgram")?;
        self.program_handles.insert(handle, parts);
        Some(())
    }

    fn create_kernel(&mut self, call: Call) -> Option<()> {
        let parts = self.parts_of(call.number("hProgram")?).to_vec();
        let name = call.pointee("pKernelName")?.into();
        let handle = call.pointee_number("phKernel")?;
        self.kernel_handles.insert(handle, Kernel { name, parts });
        self.count_launches(handle, 0)
    }

    fn launch(&mut self, call: Call) -> Option<()> {
        let handle = call.number("hKernel")?;
        self.count_launches(handle, 1)?;
        let dimensions = (call.number("workDim")? as usize).clamp(1, MAX_DIMENSIONS);
        // Of each list, the trace prints only x.
        let sizes = |argument| {
            let mut sizes = vec![None; dimensions - 1];
            sizes.push(Some(call.pointee_number(argument)?));
            Some(sizes)
        };
        let kernel = Arc::clone(&self.kernel_handles.get(&handle)?.name);
        self.sequence.push(Launch { kernel, global: sizes("pGlobalWorkSize")?, local: sizes("pLocalWorkSize") });
        Some(())
    }

    fn count_launches(&mut self, kernel_handle: u64, launches: u64) -> Option<()> {
        let kernel = self.kernel_handles.get(&kernel_handle)?;
        for &part in &kernel.parts {
            *self.programs[part].kernels.entry(kernel.name.to_string()).or_default() += launches;
        }
        Some(())
    }

    fn parts_of(&self, program_handle: u64) -> &[usize] {
        self.program_handles.get(&program_handle).map_or(&[], Vec::as_slice)
    }
}

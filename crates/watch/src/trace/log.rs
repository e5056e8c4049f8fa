//! Reduces the Unified Runtime's call trace to programs and the kernels launched from them.

use super::sequence::LaunchSequence;
use imgtool_device::argument::MAX_DIMENSIONS;
use memchr::memmem;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// One image that the runtime handed to a driver.
#[derive(Default)]
pub(super) struct TracedProgram {
    pub address: u64,
    pub size: u64,
    /// Whether it was linked with other images. If so, some of `kernels` may come from those.
    pub is_linked: bool,
    /// The selection that the adapter made just before the program was created.
    pub selection: BinarySelection,
    /// The number of launches of each kernel. It is 0 for a kernel that was only created.
    pub kernels: BTreeMap<String, u64>,
}

/// A call in which the runtime asks an adapter to select one of several images.
#[derive(Default)]
pub(super) struct BinarySelection {
    /// The number of images offered, or 0 if the adapter was not asked.
    pub images: u64,
    /// The index of the image that the adapter selected.
    pub selected: Option<u64>,
}

/// A kernel object of the traced process.
struct KernelObject {
    name: Arc<str>,
    /// The indices into [`CallLog::programs`] of the images that its program was built from.
    inputs: Vec<usize>,
}

/// The part of a trace that has been read so far.
#[derive(Default)]
pub(super) struct CallLog {
    pub programs: Vec<TracedProgram>,
    pub sequence: LaunchSequence,
    /// Whether the runtime was started at all.
    pub has_calls: bool,
    /// The indices into `programs` for each program handle. When a handle is reused, its entry is replaced.
    program_handles: HashMap<u64, Vec<usize>>,
    kernel_handles: HashMap<u64, KernelObject>,
    /// The last selection, until a program is created.
    last_selection: BinarySelection,
}

impl CallLog {
    pub(super) fn read_line(&mut self, line: &str) {
        let Some(call) = Call::parse(line) else { return };
        self.has_calls = true;
        // The layer drops most other lines.
        if imgtool_wire::is_traced_call(call.name) {
            self.read_call(call);
        }
    }

    /// Applies one call of the trace. Returns `None` if the call lacks an argument.
    fn read_call(&mut self, call: Call) -> Option<()> {
        match call.name {
            // An image that failed to load still counts as used.
            "urProgramCreateWithIL" => self.create_program(call, call.number("pIL")?, call.number("length")?),
            "urProgramCreateWithBinary" => {
                self.create_program(call, call.pointee_number("ppBinaries")?, call.pointee_number("pLengths")?)
            }
            "urDeviceSelectBinary" => self.select_binary(call.succeeded()?),
            "urProgramLink" | "urProgramLinkExp" => self.link(call.succeeded()?),
            "urKernelCreate" => self.create_kernel(call.succeeded()?),
            name if name.contains("KernelLaunch") => self.launch(call.succeeded()?),
            _ => Some(()),
        }
    }

    fn select_binary(&mut self, call: Call) -> Option<()> {
        self.last_selection =
            BinarySelection { images: call.number("NumBinaries")?, selected: call.pointee_number("pSelectedBinary") };
        Some(())
    }

    fn create_program(&mut self, call: Call, address: u64, size: u64) -> Option<()> {
        let position = self.programs.len();
        let selection = std::mem::take(&mut self.last_selection);
        self.programs.push(TracedProgram { address, size, selection, ..TracedProgram::default() });
        let handle = call.pointee_number("phProgram")?;
        self.program_handles.insert(handle, vec![position]);
        Some(())
    }

    fn link(&mut self, call: Call) -> Option<()> {
        let mut inputs = Vec::new();
        for handle in call.pointee_numbers("phPrograms")? {
            inputs.extend_from_slice(self.inputs_of(handle));
        }
        if inputs.len() > 1 {
            for &input in &inputs {
                self.programs[input].is_linked = true;
            }
        }
        let handle = call.pointee_number("phProgram")?;
        self.program_handles.insert(handle, inputs);
        Some(())
    }

    fn create_kernel(&mut self, call: Call) -> Option<()> {
        let inputs = self.inputs_of(call.number("hProgram")?).to_vec();
        let name = call.pointee("pKernelName")?.into();
        let handle = call.pointee_number("phKernel")?;
        self.kernel_handles.insert(handle, KernelObject { name, inputs });
        self.count_launches(handle, 0)
    }

    fn launch(&mut self, call: Call) -> Option<()> {
        let handle = call.number("hKernel")?;
        self.count_launches(handle, 1)?;
        let dimensions = (call.number("workDim")? as usize).clamp(1, MAX_DIMENSIONS);
        // The trace prints only the x size of each range.
        let sizes = |argument| {
            let mut sizes = vec![None; dimensions - 1];
            sizes.push(Some(call.pointee_number(argument)?));
            Some(sizes)
        };
        let kernel = Arc::clone(&self.kernel_handles.get(&handle)?.name);
        self.sequence.push(kernel, sizes("pGlobalWorkSize")?, sizes("pLocalWorkSize"));
        Some(())
    }

    fn count_launches(&mut self, kernel_handle: u64, launches: u64) -> Option<()> {
        let kernel = self.kernel_handles.get(&kernel_handle)?;
        for &input in &kernel.inputs {
            let counts = &mut self.programs[input].kernels;
            match counts.get_mut(&*kernel.name) {
                Some(count) => *count += launches,
                None => _ = counts.insert(kernel.name.to_string(), launches),
            }
        }
        Some(())
    }

    fn inputs_of(&self, program_handle: u64) -> &[usize] {
        self.program_handles.get(&program_handle).map_or(&[], Vec::as_slice)
    }
}

/// A call that has returned: `<--- urName(.first = 1, .second = 0x10 (2)) -> UR_RESULT_SUCCESS;`.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'a str,
    /// The arguments and the result.
    rest: &'a str,
}

impl<'a> Call<'a> {
    /// Returns `None` for any other line, such as the one that marks the start of a call.
    fn parse(line: &'a str) -> Option<Call<'a>> {
        const MARK: &str = "<--- ";
        let call = &line[memmem::find(line.as_bytes(), MARK.as_bytes())? + MARK.len()..];
        let (name, rest) = call.split_once('(')?;
        Some(Call { name, rest })
    }

    fn succeeded(self) -> Option<Self> {
        self.rest.contains("-> UR_RESULT_SUCCESS").then_some(self)
    }

    /// The value of an argument that is a number, an address or a handle.
    fn number(self, argument: &str) -> Option<u64> {
        leading_number(self.text_from(argument)?)
    }

    /// Returns the pointee, which is printed after the pointer: `0x10 (value)` or `0x10 {first, second}`.
    fn pointee(self, argument: &str) -> Option<&'a str> {
        let (_, after_address) = self.text_from(argument)?.split_once(' ')?;
        after_address.strip_prefix(['(', '{'])?.split([')', '}']).next()
    }

    /// The first number that a pointer points at.
    fn pointee_number(self, argument: &str) -> Option<u64> {
        leading_number(self.pointee(argument)?)
    }

    /// All the numbers that a pointer points at.
    fn pointee_numbers(self, argument: &str) -> Option<Vec<u64>> {
        Some(self.pointee(argument)?.split(',').filter_map(leading_number).collect())
    }

    /// Returns the rest of the line, starting at an argument's value.
    fn text_from(self, argument: &str) -> Option<&'a str> {
        let is_whole_name = |&at: &usize| self.rest[..at].ends_with('.');
        let mut starts = memmem::find_iter(self.rest.as_bytes(), argument).filter(is_whole_name);
        starts.find_map(|at| self.rest[at + argument.len()..].strip_prefix(" = "))
    }
}

fn leading_number(text: &str) -> Option<u64> {
    let digits = text.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: &str = "UR_RESULT_SUCCESS";

    fn log(calls: &[(&str, &str)]) -> CallLog {
        let mut log = CallLog::default();
        for (call, result) in calls {
            log.read_line(&format!("---> {call}"));
            log.read_line(&format!("   <--- {call} -> {result};"));
        }
        log
    }

    fn counts(program: &TracedProgram) -> Vec<(&str, u64)> {
        program.kernels.iter().map(|(name, &count)| (name.as_str(), count)).collect()
    }

    const CREATE_IL: &str = "urProgramCreateWithIL(.pIL = 0x4010, .length = 64, .phProgram = 0x1 (0xa0))";
    const CREATE_BINARY: &str =
        "urProgramCreateWithBinary(.pLengths = 0x2 (32), .ppBinaries = 0x3 {0x8000}, .phProgram = 0x1 (0xb0))";
    const CREATE_KERNEL: &str = "urKernelCreate(.hProgram = 0xa0, .pKernelName = 0x5 (Relax), .phKernel = 0x6 (0xc0))";
    const LAUNCH: &str =
        "urEnqueueKernelLaunch(.hKernel = 0xc0, .workDim = 2, .pGlobalWorkSize = 0x7 (256), .pLocalWorkSize = nullptr)";

    #[test]
    fn a_failed_load_counts_and_a_failed_launch_does_not() {
        let log = log(&[
            ("urDeviceSelectBinary(.NumBinaries = 3, .pSelectedBinary = 0x9 (2))", OK),
            (CREATE_IL, OK),
            (CREATE_BINARY, "UR_RESULT_ERROR_INVALID_BINARY"),
            (CREATE_KERNEL, OK),
            (LAUNCH, OK),
            (LAUNCH, "UR_RESULT_ERROR_OUT_OF_RESOURCES"),
            (LAUNCH, OK),
        ]);
        let [il, binary] = &log.programs[..] else { panic!("{} programs", log.programs.len()) };
        assert_eq!((il.address, il.size, il.selection.images, il.selection.selected), (0x4010, 64, 3, Some(2)));
        assert_eq!((binary.address, binary.size, binary.selection.images), (0x8000, 32, 0));
        assert_eq!((counts(il), counts(binary)), (vec![("Relax", 2)], vec![]));
        let [run] = &log.sequence.runs[..] else { panic!("the launches were not merged") };
        assert_eq!((&run.global[..], &run.local, run.count), (&[None, Some(256)][..], &None, 2));
    }

    #[test]
    fn a_kernel_of_a_linked_program_counts_for_each_input() {
        let link = "urProgramLinkExp(.phPrograms = 0x8 {0xa0, 0xb0}, .phProgram = 0x1 (0xa0))";
        let log = log(&[(CREATE_IL, OK), (CREATE_BINARY, OK), (link, OK), (CREATE_KERNEL, OK)]);
        assert_eq!(log.programs.len(), 2);
        assert!(log.programs.iter().all(|program| program.is_linked && counts(program) == [("Relax", 0)]));
    }

    #[test]
    fn other_output_truncated_calls_and_unknown_handles_are_ignored() {
        let mut log = log(&[]);
        log.read_line("the program's own output (with brackets)");
        assert!(!log.has_calls);
        for end in 0..CREATE_IL.find("64").unwrap() {
            log.read_line(&format!("<--- {}", &CREATE_IL[..end]));
        }
        log.read_line(&format!("<--- {LAUNCH} -> {OK};"));
        assert!(log.has_calls && log.programs.is_empty() && log.sequence.total == 0);
    }
}

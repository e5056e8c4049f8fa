//! The Unified Runtime's call trace, boiled down to programs and the kernels launched from them.

use std::collections::{BTreeMap, HashMap};

/// One image that the runtime handed to a driver.
#[derive(Debug, Default, PartialEq)]
pub struct Program {
    pub address: u64,
    pub size: u64,
    /// Whether it was linked with others, so that its kernels may be theirs.
    pub is_linked: bool,
    /// How many images the adapter was offered just before, and the position of the one that it took.
    pub offered_among: u64,
    pub offered_at: Option<u64>,
    /// Launches by kernel; 0 for one that was only created.
    pub kernels: BTreeMap<String, u64>,
}

#[derive(Default)]
pub struct Log {
    pub programs: Vec<Program>,
    /// Whether the runtime was started at all.
    pub has_calls: bool,
    /// The programs behind each live handle. A handle that is used again is simply replaced.
    program_handles: HashMap<u64, Vec<usize>>,
    kernel_handles: HashMap<u64, (Vec<usize>, String)>,
    /// The last choice among images: their number, and the position of the one taken.
    last_choice: (u64, Option<u64>),
}

/// The text after `.name = ` in a call's arguments.
fn field<'a>(call: &'a str, name: &str) -> Option<&'a str> {
    call.split_once(&format!(".{name} = ")).map(|(_, rest)| rest)
}

/// A pointer is printed with what it points at: `0x10 (value)` or `0x10 {first, second}`.
fn pointee<'a>(call: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = field(call, name)?.split_once(' ')?;
    rest.strip_prefix(['(', '{'])?.split([')', '}']).next()
}

fn number(text: &str) -> Option<u64> {
    let digits = text.trim_start().split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    digits.strip_prefix("0x").map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

impl Log {
    pub fn read_line(&mut self, line: &str) {
        if let Some((name, call)) = line.split_once("<--- ").and_then(|(_, call)| call.split_once('(')) {
            self.has_calls = true;
            // A launch that failed is no launch, but an image that would not load was still used.
            if call.contains("-> UR_RESULT_SUCCESS") || name.starts_with("urProgramCreateWith") {
                self.read_call(name, call);
            }
        }
    }

    fn read_call(&mut self, name: &str, call: &str) -> Option<()> {
        let created = |name| pointee(call, name).and_then(number);
        match name {
            "urProgramCreateWithIL" => {
                self.add(number(field(call, "pIL")?)?, number(field(call, "length")?)?, created("phProgram"))
            }
            "urProgramCreateWithBinary" => self.add(created("ppBinaries")?, created("pLengths")?, created("phProgram")),
            "urDeviceSelectBinary" => {
                self.last_choice = (number(field(call, "NumBinaries")?)?, created("pSelectedBinary"))
            }
            "urProgramLink" | "urProgramLinkExp" => {
                let handles = pointee(call, "phPrograms")?.split(',').filter_map(number);
                let parts: Vec<usize> =
                    handles.filter_map(|handle| self.program_handles.get(&handle)).flatten().copied().collect();
                parts.iter().for_each(|&part| self.programs[part].is_linked |= parts.len() > 1);
                self.program_handles.insert(created("phProgram")?, parts);
            }
            "urKernelCreate" => {
                let parts = self.program_handles.get(&number(field(call, "hProgram")?)?).cloned().unwrap_or_default();
                let handle = created("phKernel")?;
                self.kernel_handles.insert(handle, (parts, pointee(call, "pKernelName")?.to_owned()));
                self.count(handle, 0)?;
            }
            _ if name.contains("KernelLaunch") => self.count(number(field(call, "hKernel")?)?, 1)?,
            _ => {}
        }
        Some(())
    }

    fn add(&mut self, address: u64, size: u64, handle: Option<u64>) {
        self.program_handles.extend(handle.map(|handle| (handle, vec![self.programs.len()])));
        let (offered_among, offered_at) = std::mem::take(&mut self.last_choice);
        self.programs.push(Program { address, size, offered_among, offered_at, ..Program::default() });
    }

    fn count(&mut self, kernel: u64, launches: u64) -> Option<()> {
        let (parts, name) = self.kernel_handles.get(&kernel)?;
        parts.iter().for_each(|&part| *self.programs[part].kernels.entry(name.clone()).or_default() += launches);
        Some(())
    }
}

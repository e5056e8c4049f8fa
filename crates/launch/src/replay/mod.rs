//! Launching a recording again: with its own code, or with the kernel of another build.

mod arguments;
mod expected;
mod poison;
mod variables;

pub(super) use expected::{RecordedResults, restore_pointers};

use super::build_options;
use super::diagnostic::{Diagnostic, Limitation};
use super::interface::Interface;
use super::report::Buffers;
use super::variables::{Constants, Globals};
use bytes::Bytes;
use imgtool_analysis::runtime::device::Device;
use imgtool_base::{Result, bail};
use imgtool_device::recording::format::RecordedArgument;
use imgtool_device::recording::{Recording, Region};
use imgtool_device::{Capabilities, Element, Plan, PlannedPointer, Range};
use imgtool_images::model::{Format, Image, Param};
use std::collections::HashSet;
use std::sync::Arc;

/// A recording to take the arguments from, and to check the results against.
#[derive(Debug, Clone)]
pub struct Replay {
    pub recording: Arc<Recording>,
    pub code: CodeSource,
    /// Allocations by name, and the types that the user gives them.
    pub types: Vec<(String, Element)>,
}

/// Whose code is launched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CodeSource {
    Recorded,
    /// The code in files that the user has named.
    Replacement,
}

/// The kernel of another build, which the recorded arguments have to be remapped to.
pub(super) struct OtherBuild<'a> {
    pub image: &'a Image,
    pub interface: &'a Interface,
    pub constants: &'a Constants,
    pub globals: &'a Globals,
}

impl Replay {
    /// Whether the program had set a specialization constant.
    pub(crate) fn sets_constants(&self) -> bool {
        let has_emulated = || variables::non_default_constants(&self.recording).is_ok_and(|values| !values.is_empty());
        self.recording.launch.modules.iter().any(|module| !module.constants.is_empty()) || has_emulated()
    }

    /// Checks the recorded arguments against the parameters, since not every driver notices a missing or wrongly sized
    /// one.
    pub(super) fn check_arguments(&self, params: &[Param], format: Format) -> Result<()> {
        let (folder, arguments) = (self.recording.folder.display(), &self.recording.launch.arguments);
        if arguments.len() < params.len() {
            bail!(Damaged, "{folder}: it has {} arguments, and its kernel takes {}", arguments.len(), params.len());
        }
        for (position, (argument, param)) in arguments.iter().zip(params).enumerate() {
            // Machine code need not say where a struct ends.
            if let RecordedArgument::Value { bytes, .. } = argument
                && format == Format::Spirv
                && bytes.len() as u64 != param.size
            {
                bail!(
                    Damaged,
                    "{folder}: argument {position} has {} bytes, and its parameter {}",
                    bytes.len(),
                    param.size
                );
            }
        }
        Ok(())
    }

    /// The recorded range, with any part that the user has typed in place of the recorded one.
    pub(super) fn range(&self, typed: &Range) -> Range {
        let launch = &self.recording.launch;
        Range {
            global: typed.global.clone().or_else(|| Some(launch.global.clone())),
            local: typed.local.clone().or_else(|| launch.local.clone()),
            offset: typed.offset.clone().or_else(|| launch.offset.clone()),
        }
    }

    /// The options that the recorded code was compiled and linked with, as far as they suit the device.
    pub(super) fn options(&self, device: &Device) -> (String, String) {
        let launch = &self.recording.launch;
        let translate = |options| build_options::recorded(options, device);
        (translate(&launch.modules[0].compile_options), translate(&launch.link_options))
    }

    /// The constants of each image that is launched, with the values that the program had set.
    pub(super) fn constants(&self, images: &[&Image]) -> Result<Vec<Constants>> {
        match self.code {
            CodeSource::Recorded => Ok(variables::constants_as_recorded(&self.recording, images)),
            CodeSource::Replacement => variables::remap_constants(&self.recording, images),
        }
    }

    /// The recorded sub-group size, if imgtool can make this device use it.
    pub(super) fn sub_group_size_on(&self, device: &Device) -> Option<u32> {
        let size = self.recording.launch.sub_group_size?;
        let sizes = device.sub_group_sizes.as_ref().filter(|_| Capabilities::of(device).obeys_sub_group_size)?;
        sizes.contains(&size).then_some(size)
    }

    /// The recorded code as SPIR-V, if it is SPIR-V or embeds it.
    pub(super) fn spirv(&self) -> Option<Vec<Bytes>> {
        let scan = self.recording.portable.as_ref().unwrap_or(&self.recording.modules);
        scan.images().map(|(_, image)| image.verified_data().ok().filter(|_| image.format == Format::Spirv)).collect()
    }

    /// The recording's gaps that could go unnoticed on a device. An invalid pointer is not among them if following it
    /// would fault.
    pub(super) fn gaps_on(&self, device: &Device) -> Vec<Limitation> {
        let launch = &self.recording.launch;
        let invalid_pointers: HashSet<String> = launch.invalid_pointer_gaps().collect();
        let mut gaps: Vec<String> =
            launch.gaps.iter().filter(|gap| !invalid_pointers.contains(*gap)).cloned().collect();
        if !Capabilities::of(device).faults_on_unmapped_memory {
            gaps.extend(launch.invalid_pointer_gaps());
        }
        gaps.into_iter().map(Limitation::RecordingGap).collect()
    }

    /// Adds the recorded arguments and globals to a plan that already has the buffers.
    pub(super) fn fill_plan(
        &self,
        plan: &mut Plan,
        other: Option<OtherBuild>,
        device: &Device,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<RecordedResults> {
        let (recording, launch) = (&self.recording, &self.recording.launch);
        let capabilities = Capabilities::of(device);
        warnings.extend(launch.gaps.iter().cloned().map(Limitation::RecordingGap).map(Diagnostic::Limited));
        if self.code == CodeSource::Replacement && variables::has_nameless_constants(recording) {
            warnings.push(Diagnostic::UnnamedConstants);
        }
        plan.cooperative = launch.cooperative;
        // A native driver chooses its own size. The plan then has the recorded size only so that the driver's choice is
        // queried.
        let recorded_size =
            if capabilities.obeys_sub_group_size { self.sub_group_size_on(device) } else { launch.sub_group_size };
        plan.emulation.sub_group_size = plan.emulation.sub_group_size.or(recorded_size);
        plan.buffers_to_relocate =
            (0..launch.allocations.len()).filter(|&index| launch.allocations[index].has_pointers).collect();
        plan.recorded_addresses = recording.original_addresses();

        let resolve = |address: &_| PlannedPointer::Buffer(recording.target(address));
        let mut values: Vec<_> = launch.arguments.iter().map(|argument| argument.map_pointers(resolve)).collect();
        if capabilities.faults_on_unmapped_memory {
            poison::set_in_arguments(launch, &mut values, plan);
        }
        let globals = match other {
            None => {
                plan.arguments = values;
                variables::globals_as_recorded(recording, plan)
            }
            Some(other) => {
                arguments::remap(recording, values, &other, plan, warnings)?;
                variables::remap_globals(recording, other.globals, plan)?
            }
        };
        if capabilities.faults_on_unmapped_memory {
            poison::set_in_memory(recording, &globals, plan);
        }
        Ok(RecordedResults { recording: Arc::clone(recording), globals })
    }

    /// The recorded allocations as they were before the launch, with the types that the user gives them.
    pub(super) fn buffers(&self) -> Result<Buffers> {
        let recording = &self.recording;
        let mut buffers = Buffers::default();
        for allocation in &recording.launch.allocations {
            let contents = &allocation.contents;
            buffers.push(allocation.name.clone(), recording.before(contents), contents.layout.clone());
        }
        for (position, argument) in recording.launch.arguments.iter().enumerate() {
            if let RecordedArgument::Pointer(address) = argument {
                buffers.aliases.push((position.to_string(), recording.target(address).allocation));
            }
        }
        for (name, element) in &self.types {
            let position = buffers.position(name)?;
            let buffer = &mut buffers.list[position];
            buffer.contents.reinterpret(*element).map_err(|error| error.within(format_args!("--type {name}")))?;
            buffer.layout = vec![Region::array(*element)];
        }
        Ok(buffers)
    }
}

//! What the layer keeps of a launch when it is appended. The program may change or destroy the kernel object afterwards.

use super::kernels::{KERNELS, Sizes, ZeKernel};
use super::modules::ZeProgram;
use super::reader::ZeReader;
use super::{api, graphs};
use crate::code::Module;
use crate::foreign::list;
use crate::handles::Handle;
use crate::watched::WatchedKernel;
use crate::{exchange, panics};
use imgtool_level_zero_sys::*;
use imgtool_wire as wire;
use imgtool_wire::{Argument, Parameter};
use std::time::Duration;

pub(super) const RANGE_ON_DEVICE: &str = "its range is in device memory";

/// An array with a pointer to each argument's value.
pub(super) type ArgumentValues = *const *const u8;

/// What a call says about a launch, beyond what its kernel object holds.
#[derive(Default)]
pub(super) struct LaunchOptions {
    pub group_count: Option<Sizes>,
    pub group_size: Option<Sizes>,
    pub values: Option<ArgumentValues>,
    pub is_cooperative: bool,
}

/// What is kept of every launch, to trace and count it.
#[derive(Clone, Copy)]
pub(super) struct LaunchSummary {
    pub watched: &'static WatchedKernel,
    /// This is `None` if only the device knows it.
    group_count: Option<Sizes>,
    group_size: Option<Sizes>,
    offset: Sizes,
    /// Whether the driver has refused to append it.
    pub is_refused: bool,
}

/// The sizes of a launch, with x first.
struct NdRange {
    global: Vec<u64>,
    local: Vec<u64>,
    offset: Vec<u64>,
}

impl LaunchSummary {
    pub(super) fn new(kernel: &ZeKernel, options: &LaunchOptions) -> LaunchSummary {
        let (group_count, group_size) = (options.group_count, options.group_size.or(kernel.group_size));
        LaunchSummary { watched: kernel.watched, group_count, group_size, offset: kernel.offset, is_refused: false }
    }

    /// Level Zero always has three dimensions, so those at the end that hold one work-item are left out.
    fn range(&self) -> Result<NdRange, String> {
        let count = self.group_count.ok_or(RANGE_ON_DEVICE)?;
        let size = self.group_size.ok_or("it was given no work-group size")?;
        let global: Vec<u64> = (0..3).map(|axis| u64::from(count[axis]) * u64::from(size[axis])).collect();
        let dimensions = (1..3).rfind(|&axis| global[axis] != 1 || self.offset[axis] != 0).unwrap_or(0) + 1;
        let used = |sizes: Sizes| sizes[..dimensions].iter().map(|&size| size.into()).collect();
        Ok(NdRange { global: global[..dimensions].to_vec(), local: used(size), offset: used(self.offset) })
    }

    /// Traces and counts the launch as it is about to run. If it is wanted, returns how long the device may be waited for.
    ///
    /// This never panics, since its callers still have to send the program's commands to the right list.
    pub(super) fn count(&self) -> Option<Duration> {
        if self.is_refused {
            return None;
        }
        let sizes = || self.range().map_or((Vec::new(), None), |range| (range.global, Some(range.local)));
        panics::contain(|| {
            self.watched.trace_launch(sizes);
            // A captured launch does not run now, and so must not use up the count.
            if let Err(reason) = graphs::check_no_capture() {
                if self.watched.wants_more() {
                    self.watched.report_missed(&reason);
                }
                return None;
            }
            self.watched.count_launch()
        })?
    }

    /// Counts the launch as it is about to run, and if it is wanted, tells imgtool why it cannot be recorded.
    pub(super) fn count_as_missed(&self, reason: &str) {
        if self.count().is_some() {
            self.watched.report_missed(reason);
        }
    }
}

/// What is kept of a launch that may be recorded.
pub(super) struct Snapshot {
    pub program: ZeProgram,
    kernel: &'static str,
    range: NdRange,
    arguments: Vec<Argument>,
    sub_group_size: Option<u64>,
    is_cooperative: bool,
}

impl Snapshot {
    /// # Safety
    /// `handle` must be a live kernel, and any `values` among the options must be valid arguments for it.
    pub(super) unsafe fn take(
        handle: Handle,
        summary: &LaunchSummary,
        options: &LaunchOptions,
    ) -> Result<Snapshot, String> {
        let kernel = KERNELS.with(handle, |kernel| kernel.clone()).ok_or("its kernel object is gone")?;
        let mut properties =
            ze_kernel_properties_t { stype: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, ..Default::default() };
        // SAFETY: the caller vouches for the kernel, and the struct is of the type that it states.
        let has_properties = unsafe { api::zeKernelGetProperties(handle, &mut properties) } == ZE_RESULT_SUCCESS;
        let mut snapshot = Snapshot {
            kernel: &kernel.watched.name,
            program: ZeProgram::of(kernel.module),
            range: summary.range()?,
            arguments: kernel.arguments,
            sub_group_size: Some(properties.maxSubgroupSize.into()).filter(|&size| has_properties && size > 0),
            is_cooperative: options.is_cooperative,
        };
        if let Some(values) = options.values {
            // The call has no sizes, since the driver knows them from the code. So does imgtool.
            let ask = || exchange::parameters(snapshot.describe(), &mut ZeReader::of_code(&snapshot.program));
            let parameters = kernel.parameters.map_or_else(ask, Ok)?;
            // SAFETY: the caller vouches for the values, and these are the parameters in the kernel's code.
            snapshot.arguments = unsafe { copy_arguments(values, &parameters) };
            KERNELS.with(handle, |kernel| kernel.parameters = Some(parameters));
        }
        Ok(snapshot)
    }

    /// Describes the launch without its device and its memory.
    pub(super) fn describe(&self) -> wire::Launch {
        wire::Launch {
            process: std::process::id().into(),
            kernel: self.kernel.to_owned(),
            global: self.range.global.clone(),
            local: Some(self.range.local.clone()),
            offset: Some(self.range.offset.clone()),
            sub_group_size: self.sub_group_size,
            cooperative: self.is_cooperative,
            modules: self.program.modules.iter().map(Module::describe).collect(),
            arguments: self.arguments.clone(),
            ..wire::Launch::default()
        }
    }
}

/// # Safety
/// `values` must have a pointer for each parameter. Each is null, or points to the value or to the size of local memory.
unsafe fn copy_arguments(values: ArgumentValues, parameters: &[Parameter]) -> Vec<Argument> {
    let mut arguments = Vec::new();
    // SAFETY: the caller vouches for the array and for each of its pointers.
    unsafe {
        for (parameter, &value) in parameters.iter().zip(list(values, parameters.len())) {
            arguments.push(match *parameter {
                Parameter::Local => {
                    Argument::Local { size: value.cast::<usize>().as_ref().map_or(0, |&size| size as u64) }
                }
                Parameter::Value { size } => {
                    Argument::Untyped { size, bytes: (!value.is_null()).then(|| list(value, size as usize).to_vec()) }
                }
            });
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_dimensions_of_one_work_item_are_left_out_unless_they_have_an_offset() {
        let global = |group_count, offset| {
            let (watched, group_size) = (WatchedKernel::named("Tiled"), Some([4, 1, 1]));
            LaunchSummary { watched, group_count, group_size, offset, is_refused: false }
                .range()
                .map(|range| range.global)
        };
        assert_eq!(global(Some([2, 1, 1]), [0; 3]), Ok(vec![8]));
        assert_eq!(global(Some([2, 1, 3]), [0; 3]), Ok(vec![8, 1, 3]));
        assert_eq!(global(Some([2, 1, 1]), [0, 5, 0]), Ok(vec![8, 1]));
        assert_eq!(global(None, [0; 3]), Err(RANGE_ON_DEVICE.to_owned()));
    }
}

//! What each kind of device can do, so that the steps of a launch need not ask which backend it has.

use imgtool_analysis::runtime::device::{Backend, Device, DeviceKind};
use imgtool_images::model::format::Format;
use imgtool_images::model::target::Target;

#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// It builds PTX, cubins and fatbins, and no other code.
    builds_nvidia_code: bool,
    /// It builds machine code that a user gives in place of an image's, other than NVIDIA's.
    builds_edited_binaries: bool,
    /// It runs a translation of the kernel, whose floats and speed are not those of native code.
    pub translates: bool,
    /// It uses the sub-group size that a plan asks for. Any other device chooses its own.
    pub obeys_sub_group_size: bool,
    /// It checks each instruction, and reports the bugs that it sees as findings.
    pub reports_findings: bool,
    /// It stops a kernel at the plan's timeout by itself.
    pub stops_at_timeout: bool,
    /// An access to unmapped memory is sure to be noticed. An Intel GPU may read zeros there, and drop a write.
    pub faults_on_unmapped_memory: bool,
    /// It adds the variable that records a failed assert to any program that asserts.
    pub adds_assert_record: bool,
    /// A failed assert goes unnoticed if that variable cannot be read. Intel's CPU device aborts instead.
    pub may_hide_asserts: bool,
}

impl Capabilities {
    pub fn of(device: &Device) -> Capabilities {
        let is_cpu = device.kind == DeviceKind::Cpu;
        let native = Capabilities {
            builds_nvidia_code: false,
            builds_edited_binaries: false,
            translates: false,
            obeys_sub_group_size: false,
            reports_findings: false,
            stops_at_timeout: false,
            faults_on_unmapped_memory: is_cpu,
            adds_assert_record: false,
            may_hide_asserts: false,
        };
        let emulated = Capabilities { obeys_sub_group_size: true, faults_on_unmapped_memory: true, ..native };
        match device.backend {
            Backend::Cuda => Capabilities { builds_nvidia_code: true, faults_on_unmapped_memory: true, ..native },
            Backend::OpenCl => Capabilities { builds_edited_binaries: true, may_hide_asserts: !is_cpu, ..native },
            Backend::LevelZero => Capabilities { may_hide_asserts: !is_cpu, ..native },
            Backend::Wgpu => Capabilities { translates: true, adds_assert_record: true, ..emulated },
            Backend::Reference => Capabilities { reports_findings: true, stops_at_timeout: true, ..emulated },
            Backend::Hip | Backend::NativeCpu => native,
        }
    }

    /// Whether an image for this target may be handed to the driver.
    pub fn can_load(self, target: &Target) -> bool {
        match target {
            Target::Nvptx64 => self.builds_nvidia_code,
            Target::Amdgcn => false,
            _ => !self.builds_nvidia_code,
        }
    }

    /// Whether code of this format may be built in place of an image's own.
    pub fn can_build_edit(self, format: Format) -> bool {
        match format {
            Format::Ptx | Format::Cubin | Format::Fatbin => self.builds_nvidia_code,
            Format::Spirv => !self.builds_nvidia_code,
            _ => self.builds_edited_binaries,
        }
    }
}

//! The reasons not to hand a kernel to a driver at all.

use crate::diagnostic::Diagnostic;
use imgtool_analysis::runtime::device::Device;
use imgtool_analysis::runtime::select::{Choice, ImageVerdict, Ref};
use imgtool_device::capabilities::Capabilities;
use imgtool_device::plan::{Failure, Program, Status};

/// Each sanitizer, with a variable that it reports through and that the runtime sets up.
const SANITIZER_VARIABLES: [(&str, &str); 3] =
    [("asan", "__AsanKernelMetadata"), ("msan", "__MsanKernelMetadata"), ("tsan", "__TsanKernelMetadata")];

/// Why the chosen image cannot be launched, as far as that is known without reading any code.
pub(crate) fn of_choice(choice: &Choice, device: &Device) -> Option<Failure> {
    let Some(at) = choice.selected() else {
        let has_unsupported_image = choice.with(ImageVerdict::Unsupported).next().is_some();
        let status = if has_unsupported_image { Status::Unsupported } else { Status::NoImage };
        return Some(status.because(&choice.reason));
    };
    // A user can force any image on any device.
    if !Capabilities::of(device).can_load(&at.image.target()) {
        return Some(
            Status::NoImage.because(Diagnostic::CannotLoad { backend: device.backend, image: at.to_string() }),
        );
    }
    let sanitizer = at.image.metadata.properties.sanitizer()?;
    Some(needs_shadow_memory(at, &sanitizer))
}

/// The sanitizer whose variable is in the code. This also works for a bare image, which has no properties.
pub(crate) fn sanitizer_in(program: &Program) -> Option<&'static str> {
    let (sanitizer, _) = SANITIZER_VARIABLES.into_iter().find(|(_, variable)| program.mentions(variable))?;
    Some(sanitizer)
}

pub(crate) fn needs_shadow_memory(at: Ref, sanitizer: &str) -> Failure {
    Status::Unsupported
        .because(Diagnostic::NeedsShadowMemory { image: at.to_string(), sanitizer: sanitizer.to_owned() })
}

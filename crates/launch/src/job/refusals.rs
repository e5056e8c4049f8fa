//! What rules out handing a kernel to a driver at all.

use imgtool_analysis::runtime::device::{Backend, Device};
use imgtool_analysis::runtime::select::{Choice, ImageVerdict, Ref};
use imgtool_device::plan::{Failure, Program, Status};
use imgtool_images::model::target::Target;

/// Each sanitizer, with a variable that it reports through and that the runtime sets up.
const SANITIZER_VARIABLES: [(&str, &str); 3] =
    [("asan", "__AsanKernelMetadata"), ("msan", "__MsanKernelMetadata"), ("tsan", "__TsanKernelMetadata")];

/// What stands in the way, as far as that is known without reading any code.
pub(crate) fn of_choice(choice: &Choice, device: &Device) -> Option<Failure> {
    let Some(at) = choice.selected() else {
        let has_unsupported_image = choice.with(ImageVerdict::Unsupported).next().is_some();
        let status = if has_unsupported_image { Status::Unsupported } else { Status::NoImage };
        return Some(status.because(&choice.reason));
    };
    // A user can force any image on any device.
    if !can_load(device.backend, &at.image.target()) {
        return Some(Status::NoImage.because(format_args!("{} cannot load {at}", device.backend.title())));
    }
    let sanitizer = at.image.metadata.properties.sanitizer()?;
    Some(needs_shadow_memory(at, &sanitizer))
}

fn can_load(backend: Backend, target: &Target) -> bool {
    match target {
        Target::Nvptx64 => backend == Backend::Cuda,
        Target::Amdgcn => false,
        _ => backend != Backend::Cuda,
    }
}

/// The sanitizer whose variable is in the code. That betrays it in a bare image too, which has no properties.
pub(crate) fn sanitizer_in(program: &Program) -> Option<&'static str> {
    let (sanitizer, _) = SANITIZER_VARIABLES.into_iter().find(|(_, variable)| program.mentions(variable))?;
    Some(sanitizer)
}

pub(crate) fn needs_shadow_memory(at: Ref, sanitizer: &str) -> Failure {
    Status::Unsupported
        .because(format_args!("{at} is built with {sanitizer}, which needs the SYCL runtime's shadow memory"))
}

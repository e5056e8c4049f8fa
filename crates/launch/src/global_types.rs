//! The types in a device global. No property states them, but SPIR-V shows how a kernel uses it.

use super::report::Run;
use imgtool_analysis::runtime::select::Ref;
use imgtool_device::pointees::{Pointees, Scalar};
use imgtool_device::recording::Region;
use imgtool_images::model::format::Format;

/// The layout of a global of a run, in which pointers count as padding, since each device has its own addresses.
///
/// `None` if the run's code does not show it.
pub(crate) fn layout(run: &Run, name: &str) -> Option<Vec<Region>> {
    let images: Vec<Ref> = run.image.iter().chain(&run.dependencies).copied().collect();
    let mut modules = Vec::new();
    for at in &images {
        modules.push(at.image.verified_data().ok().filter(|_| at.image.format == Format::Spirv)?);
    }
    let mut declared = images.iter().flat_map(|at| at.image.metadata.properties.device_globals());
    let global = declared.find(|global| global.name() == name)?;

    let pointees = Pointees::of(&modules, &run.kernel).ok()?;
    let variable = pointees.global(global.key)?;
    let value = if global.has_image_scope { variable } else { pointees.behind(variable, 0)? };
    let mut item = pointees.item(value)?;
    for (offset, scalar) in item.fields.extract_if(.., |(_, scalar)| *scalar == Scalar::Pointer) {
        item.padding.push(offset..offset + scalar.size());
    }
    Some(vec![Region::of_items(0, &item)])
}

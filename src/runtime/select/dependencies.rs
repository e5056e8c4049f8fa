//! The other images that the runtime links to the selected one.

use super::{Ref, Registry, fit};
use crate::base::names::demangle;
use crate::model::properties::set;
use crate::runtime::device::Device;
use std::collections::HashSet;

/// Exporters of what `main` imports, and the images that share its virtual functions, transitively.
pub fn collect<'a>(
    registry: &Registry<'a>,
    main: Ref<'a>,
    device: &Device,
    unknown: &mut Vec<String>,
) -> Result<Vec<Ref<'a>>, String> {
    let target = fit::runtime_target(main.image);
    if !main.image.metadata.properties.set(set::IMPORTS).is_empty() && !matches!(target, "spir64" | "spir64_gen") {
        return Err(format!("it imports symbols, and linking is unsupported for {target}"));
    }
    let suits = |at: &&Ref| {
        at.image.format == main.image.format
            && fit::target(at.image, device).is_ok()
            && fit::requirements(at.image, device).is_ok()
    };
    let wants_native_bfloat16 = device.native_bfloat16.unwrap_or(false);
    let mut linked = vec![main];
    let mut keys = HashSet::from([main.key()]);
    let (mut symbols, mut sets) = (HashSet::new(), HashSet::new());
    let mut next = 0;
    while let Some(&importer) = linked.get(next) {
        next += 1;
        let mut needed = Vec::new();
        for symbol in importer.image.imports().filter(|symbol| symbols.insert(*symbol)) {
            let exporters = registry.exporters.get(symbol).map_or(&[][..], Vec::as_slice);
            // Only the first bfloat16 library of each kind is kept. Otherwise the newest exporter is found first.
            let library = exporters
                .iter()
                .find(|at| at.image.metadata.properties.bfloat16_library() == Some(wants_native_bfloat16));
            let exporter = library.or_else(|| {
                exporters.iter().filter(|at| at.image.metadata.properties.bfloat16_library().is_none()).rfind(suits)
            });
            needed.push(
                *exporter
                    .ok_or_else(|| format!("no device image was found for external symbol {}", demangle(symbol)))?,
            );
        }
        for name in importer.image.metadata.properties.virtual_sets().filter(|name| sets.insert(name.clone())) {
            needed.extend(registry.virtual_sets.get(&name).into_iter().flatten().filter(suits));
        }
        linked.extend(needed.into_iter().filter(|at| keys.insert(at.key())));
    }
    if device.native_bfloat16.is_none()
        && linked.iter().any(|at| at.image.metadata.properties.bfloat16_library().is_some())
    {
        unknown.push("native bfloat16 conversions, so the fallback library is shown".to_owned());
    }
    Ok(linked.split_off(1))
}

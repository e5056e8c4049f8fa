//! Findings that one file shows, whatever the device.

use super::{Finding, Id};
use crate::base::names::demangle;
use crate::base::prose::{bytes, counted, some_of};
use crate::format::container::absence;
use crate::model::file::{File, State};
use crate::model::format::{Esimd, Format};
use crate::model::image::{Image, Offload, Origin};
use crate::model::properties::{counted_function, set};
use crate::runtime::select::Registry;
use crate::spirv;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashSet};

fn kernels<'a>(images: impl IntoIterator<Item = &'a Image>) -> impl Iterator<Item = &'a str> {
    images.into_iter().flat_map(|image| &image.kernels).map(String::as_str)
}

pub fn check(file: &File, registry: &Registry) -> Vec<Finding> {
    let finding = |id, message: &str, fix: &str| Finding::new(id, &file.path, message, fix);
    let images = || file.images.iter();
    let lost =
        if images().any(|image| image.damage.is_some()) { Default::default() } else { absence::lost_kernels(file) };
    let simple = [
        finding(
            Id::DeviceCodeNotLinked,
            "kernels were compiled into this file, but have no image: each launch will fail with \"No kernel named …\"",
            &lost.fix(),
        )
        .about(lost.kernels.iter().map(String::as_str)),
        finding(
            Id::EsimdFlagMissing,
            "the code is ESIMD but isEsimdImage is absent, so the runtime will build it without -vc-codegen and the build will fail",
            "rebuild with a compiler that has intel/llvm pull request 15527, such as oneAPI 2025.1",
        )
        .about(kernels(images().filter(|image| image.esimd_conflict().is_some() && image.contents.esimd_code == Some(Esimd::Esimd)))),
        finding(
            Id::SyclbinMislabelled,
            "machine code is filed as SPIR-V, so the runtime will fail on the whole file with INVALID_BINARY",
            "build the SYCLBIN for spir64, or with a compiler that files ahead-of-time code as native",
        )
        .about(kernels(images().filter(|image| image.is_mislabelled()))),
        only_native(file),
        unresolved_imports(file, registry),
        duplicates(file),
    ];
    simple.into_iter().flatten().chain(missing_for_target(file)).chain(instrumented(file)).collect()
}

fn only_native(file: &File) -> Option<Finding> {
    let state = file.syclbin.as_ref().map(|syclbin| syclbin.state).filter(|state| *state != State::Executable)?;
    let with_ir: HashSet<&str> = kernels(
        file.images.iter().filter(|image| matches!(image.metadata.origin, Origin::Syclbin { native: false, .. })),
    )
    .collect();
    let message = format!(
        "this {}-state SYCLBIN has only native code, which the runtime takes only in the executable state: the bundle will be empty",
        state.name()
    );
    let finding = Finding::new(Id::SyclbinNoUsableImage, &file.path, message, "build it with -fsyclbin=executable");
    finding.about(kernels(&file.images).filter(|kernel| !with_ir.contains(kernel)))
}

fn unresolved_imports(file: &File, registry: &Registry) -> Option<Finding> {
    let unresolved = |image| Image::imports(image).filter(|symbol| !registry.is_exported(symbol));
    let symbols: BTreeSet<&str> = file.images.iter().flat_map(unresolved).collect();
    let names: Vec<String> = symbols.iter().map(|symbol| demangle(symbol)).collect();
    let message = format!(
        "no given file exports {}: unless one is loaded, launches will fail with \"No device image found for external symbol\"",
        some_of(&names, 3)
    );
    let finding = || {
        Finding::new(
            Id::UnresolvedImport,
            &file.path,
            &message,
            "check it together with the library that defines them, and ship that too",
        )
    };
    let importers = file.images.iter().filter(|image| unresolved(image).next().is_some());
    (!symbols.is_empty()).then(|| finding().about(kernels(importers)).unwrap_or_else(finding))
}

fn missing_for_target(file: &File) -> Vec<Finding> {
    let launchable =
        || file.images.iter().filter(|image| image.offload == Offload::Sycl && !image.target.starts_with("llvm_"));
    let mut by_target: BTreeMap<&str, HashSet<&str>> = BTreeMap::new();
    launchable().for_each(|image| by_target.entry(&image.target).or_default().extend(kernels([image])));
    let lacking = by_target.iter().take(16).filter_map(|(target, has)| {
        let message = format!(
            "kernels of other targets have no {target} image, so they cannot use that target's code at run time"
        );
        let finding = Finding::new(
            Id::KernelMissingForTarget,
            &file.path,
            message,
            "compile every source with the same -fsycl-targets",
        );
        finding.about(kernels(launchable()).filter(|kernel| !has.contains(kernel)))
    });
    lacking.collect()
}

fn instrumented(file: &File) -> Vec<Finding> {
    let kinds = file.images.par_iter().filter_map(|image| {
        let has_counters =
            image.metadata.properties.symbols(set::DEVICE_GLOBALS).any(|key| counted_function(key).is_some());
        let (what, flag) = match image.metadata.properties.sanitizer() {
            Some(sanitizer) => (format!("{sanitizer} checks, and will run many times slower"), "-fsanitize"),
            None if has_counters => ("coverage counters, and will run slower".to_owned(), "-fprofile-instr-generate"),
            None if has_debug_information(image) => {
                ("debug information, and will take more room and longer to build".to_owned(), "-g")
            }
            None => return None,
        };
        Some(((what, flag), image))
    });
    let mut by_kind: BTreeMap<_, Vec<&Image>> = BTreeMap::new();
    kinds.collect::<Vec<_>>().into_iter().for_each(|(kind, image)| by_kind.entry(kind).or_default().push(image));
    let findings = by_kind.into_iter().filter_map(|((what, flag), images)| {
        let (message, fix) =
            (format!("the device code has {what}"), format!("build the device code without {flag} before shipping it"));
        Finding::new(Id::Instrumented, &file.path, message, fix).about(kernels(images))
    });
    findings.collect()
}

fn has_debug_information(image: &Image) -> bool {
    image.metadata.compile_options.split(' ').any(|option| option == "-g")
        || image.format == Format::Spirv && image.open(spirv::has_debug_information).unwrap_or(false)
}

fn duplicates(file: &File) -> Option<Finding> {
    let copies = crate::report::size::duplicates(file.images.iter().filter(|image| !image.kernels.is_empty()));
    let message = format!(
        "{} only repeat others: they waste {}, and each is registered at start-up",
        counted(copies.images, "image"),
        bytes(copies.size.stored_size)
    );
    let fix = "link the device code once, instead of object by object, or instantiate shared kernels in one source";
    (copies.images > 0).then(|| Finding::new(Id::DuplicateImages, &file.path, message, fix))
}

//! Recorded arguments as the parameters of a kernel.
//!
//! Each build and target removes the parameters that it does not use, so two builds agree only on the source's.

use super::OtherBuild;
use crate::bind::is_unused;
use crate::diagnostic::Diagnostic;
use crate::interface::{Interface, InterfaceReader, LOCAL_OFFSET_SIZE, Provenance, Reading, Scratch, Typing};
use crate::scratch;
use imgtool_analysis::runtime::select::Registry;
use imgtool_base::bail;
use imgtool_base::error::{Error, ErrorKind, Result};
use imgtool_base::prose::counted;
use imgtool_device::plan::{InnerPointer, Plan, Slot};
use imgtool_device::recording::Recording;
use imgtool_device::recording::format::RecordedArgument;
use imgtool_device::relocate::POINTER;
use imgtool_images::model::image::Image;
use imgtool_images::model::signature::{Param, ParamKind};

pub(super) fn as_recorded(recording: &Recording) -> Vec<Slot> {
    recording.launch.arguments.iter().map(|argument| slot(recording, argument)).collect()
}

fn slot(recording: &Recording, argument: &RecordedArgument) -> Slot {
    match argument {
        RecordedArgument::Null => Slot::Pointer(None),
        RecordedArgument::Local { size } => Slot::Local(*size),
        RecordedArgument::Pointer(place) => Slot::Pointer(Some(recording.target(place))),
        RecordedArgument::Value { hex, pointers: embedded } => {
            let mut pointers = Vec::new();
            for pointer in embedded {
                pointers.push(InnerPointer { offset: pointer.at, target: recording.target(&pointer.place) });
            }
            Slot::Value { bytes: hex.0.clone(), pointers }
        }
    }
}

/// The parameters of the kernel that was recorded, and its image.
pub(crate) fn recorded_interface(recording: &Recording) -> Result<(Interface, &Image)> {
    let registry = Registry::new(&recording.modules);
    let main = registry.images()[0];
    let interface = InterfaceReader::default().read(&registry, main, &recording.launch.kernel)?;
    let declared = interface.signature.params.len() + usize::from(matches!(interface.scratch, Scratch::Parameter(_)));
    let recorded = recording.launch.arguments.len();
    if declared != recorded {
        bail!(Damaged, "{}: it has {recorded} arguments, and its kernel takes {declared}", recording.folder.display());
    }
    Ok((interface, main.image))
}

/// Gives the kernel of another build the recorded `slots`. An error names the first parameter that has no value there.
pub(super) fn fit(
    recording: &Recording,
    mut slots: Vec<Slot>,
    other: &OtherBuild,
    plan: &mut Plan,
    warnings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let (old_interface, old_image) = recorded_interface(recording)?;
    let scratch_size = match old_interface.scratch {
        Scratch::Parameter(position) => match slots.remove(position) {
            Slot::Local(size) => scratch::Size::Given(size),
            _ => scratch::Size::Missing,
        },
        _ if matches!(other.interface.scratch, Scratch::Unused | Scratch::Unknown) => scratch::Size::Given(0),
        _ => scratch::Size::Missing,
    };

    let (old, new) = readings(&old_interface, other.interface);
    // Such a build keeps parameters that nothing reads.
    let keeps_unused = other.image.target != old_image.target || other.image.metadata.properties.opt_level() == Some(0);
    let sources = sources(old, new, old_interface.provenance, warnings)?;
    for (position, (param, source)) in new.params.iter().zip(sources).enumerate() {
        let parameter = format!("parameter {position} ({param})");
        if is_unused(param) {
            plan.slots.push(Slot::Pointer(None));
            continue;
        }
        let Some(source) = source.filter(|&source| !is_unused(&old.params[source])) else {
            if !keeps_unused {
                bail!(
                    Usage,
                    "{parameter} was not recorded, since the recorded build does not use it; record this build"
                );
            }
            warnings.push(Diagnostic::ParameterNotRecorded { position, param: param.clone().into() });
            plan.slots.push(zero(param));
            continue;
        };
        let was = &old.params[source];
        if !suits(&slots[source], was, param, other.interface.typing) {
            bail!(Usage, "{parameter} is {was} in the recording; record this build");
        }
        if points_to_other_type(was, param) {
            warnings.push(Diagnostic::PointeeChanged {
                position,
                param: param.clone().into(),
                recorded: was.clone().into(),
            });
        }
        plan.slots.push(slots[source].clone());
    }
    if new.params.len() < other.interface.signature.params.len() {
        plan.add_constants(&other.constants.emulated);
    }
    warnings.extend(scratch::provide(plan, other.interface.scratch, scratch_size)?);
    Ok(())
}

/// Where it is unknown whether a kernel has a `kernel_handler`, the readings that have as many parameters as each other.
fn readings<'i>(old: &'i Interface, new: &'i Interface) -> (Reading<'i>, Reading<'i>) {
    if (old.surely_has_handler() || new.surely_has_handler())
        && let Some(both) = old.without_handler().zip(new.without_handler())
    {
        return both;
    }
    for new_reading in new.readings() {
        if let Some(old_reading) = old.readings().into_iter().find(|old| old.removed.len() == new_reading.removed.len())
        {
            return (old_reading, new_reading);
        }
    }
    (old.likeliest(), new.likeliest())
}

/// For each new parameter, the position of the recorded one that it stands for.
fn sources(
    old: Reading,
    new: Reading,
    provenance: Provenance,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Option<usize>>> {
    // A lambda captures in the order of first use, so a small edit can reorder its parameters.
    let by_name: Vec<Option<usize>> = new.params.iter().map(|param| namesake(param, old.params)).collect();
    if !by_name.is_empty() && by_name.iter().all(Option::is_some) {
        return Ok(by_name);
    }
    if by_name.iter().all(Option::is_none)
        && let Some(by_type) = reordered(old.params, new.params)
    {
        warnings.push(Diagnostic::ParametersReordered);
        return Ok(by_type);
    }
    let by_position = if old.removed.len() == new.removed.len() {
        let pairs = old.positions().into_iter().zip(new.positions());
        pairs.filter(|(_, new)| new.is_some()).map(|(old, _)| old).collect()
    } else if provenance == Provenance::Bare && old.params.len() == new.params.len() {
        // A bare image has no mask of removed parameters, so only the kept ones can be matched.
        (0..old.params.len()).map(Some).collect()
    } else {
        return Err(changed_signature(old, new, &by_name));
    };
    check_names_agree(new.params, &by_name, by_position)
}

/// If the same types come in another order, pairs the parameters of each type in turn.
fn reordered(old: &[Param], new: &[Param]) -> Option<Vec<Option<usize>>> {
    let mut unpaired: Vec<usize> = (0..old.len()).collect();
    let mut sources = Vec::new();
    for param in new {
        let next = unpaired.iter().position(|&source| old[source].type_name == param.type_name)?;
        sources.push(Some(unpaired.remove(next)));
    }
    (unpaired.is_empty() && !sources.is_sorted()).then_some(sources)
}

/// The only one of `params` that has the same name.
fn namesake(param: &Param, params: &[Param]) -> Option<usize> {
    let name = param.name.as_ref()?;
    let mut found = (0..params.len()).filter(|&position| params[position].name.as_ref() == Some(name));
    let first = found.next()?;
    found.next().is_none().then_some(first)
}

fn check_names_agree(
    params: &[Param],
    by_name: &[Option<usize>],
    by_position: Vec<Option<usize>>,
) -> Result<Vec<Option<usize>>> {
    for (position, param) in params.iter().enumerate() {
        if by_name[position].is_some() && by_name[position] != by_position[position] {
            bail!(Usage, "parameter {position} ({param}) has moved since the recording; record this build");
        }
    }
    Ok(by_position)
}

/// Names the first parameter that is new or has changed, or else the first that is gone.
fn changed_signature(old: Reading, new: Reading, by_name: &[Option<usize>]) -> Error {
    let has_names = old.params.iter().any(|param| param.name.is_some());
    let is_new = |position: usize, param: &Param| match old.params.get(position) {
        _ if has_names && param.name.is_some() => by_name[position].is_none(),
        Some(was) => was.kind != param.kind || was.size != param.size,
        None => true,
    };
    let first_new = new.params.iter().enumerate().find(|(position, param)| is_new(*position, param));
    let detail = match (first_new, old.params.get(new.params.len())) {
        (Some((position, param)), _) => format!("parameter {position} ({param}) has no recorded value"),
        (None, Some(gone)) => format!("the recorded parameter {} ({gone}) has no place", new.params.len()),
        (None, None) => {
            format!("parameter {} is the first that only one has", old.removed.len().min(new.removed.len()))
        }
    };
    let (ours, theirs) = (counted(new.removed.len(), "parameter"), old.removed.len());
    let message = format!("the kernel has {ours} in its source, and the recorded one {theirs}: {detail}");
    Error::new(ErrorKind::Usage, format_args!("{message}; record this build"))
}

/// Whether the value of the parameter `was` can be that of `param`.
fn suits(slot: &Slot, was: &Param, param: &Param, typing: Typing) -> bool {
    let is_untyped = typing == Typing::SizesOnly;
    match slot {
        Slot::Pointer(_) | Slot::Trap(_) => {
            param.kind == ParamKind::Pointer || (is_untyped && param.size == POINTER as u64)
        }
        Slot::Local(_) => param.kind == ParamKind::Local || (is_untyped && param.size == LOCAL_OFFSET_SIZE),
        Slot::Value { bytes, .. } => {
            // A format that knows only sizes calls everything a struct.
            let is_of_one_kind = was.kind == param.kind || [was.kind, param.kind].contains(&ParamKind::Struct);
            let is_by_value = matches!(param.kind, ParamKind::Int | ParamKind::Float | ParamKind::Struct);
            bytes.len() as u64 == param.size && (is_untyped || (is_by_value && is_of_one_kind))
        }
    }
}

/// Builds differ in how they declare a pointer, but they rarely declare two different numeric types.
fn points_to_other_type(was: &Param, param: &Param) -> bool {
    match (&was.fields[..], &param.fields[..]) {
        ([old], [new]) => param.kind == ParamKind::Pointer && old.size > 1 && new.size > 1 && old != new,
        _ => false,
    }
}

fn zero(param: &Param) -> Slot {
    match param.kind {
        ParamKind::Pointer => Slot::Pointer(None),
        // OpenCL refuses local memory of no bytes.
        ParamKind::Local => Slot::Local(1),
        _ => Slot::Value { bytes: vec![0; param.size.min(u16::MAX.into()) as usize], pointers: Vec::new() },
    }
}

//! What `dump` shows about calling a kernel: its parameters as in the source, each with an example argument.

use super::interface::{Interface, InterfaceReader, Scratch};
use super::invent::{self, Accessor, Invented};
use super::scratch;
use imgtool_analysis::runtime::select::{ImageRef, Registry};
use imgtool_device::Element;
use imgtool_images::model::{Origin, Param, ParamKind, Target};

/// The parameters that follow an accessor's pointer.
const ACCESSOR_PARTS: [&str; 3] = ["access range", "memory range", "offset"];
/// Any argument will do for a parameter that was removed.
static PLACEHOLDER: Invented = Invented::Null;

/// How to call one kernel of one image.
pub struct Usage {
    pub parameters: Vec<Parameter>,
    /// The flags of `run` besides `-k` and `-a`. `None` if `run` cannot launch the kernel.
    pub flags: Option<Vec<String>>,
}

/// One parameter in the source.
pub struct Parameter {
    pub name: Option<String>,
    /// `None` if the compiler removed it.
    pub type_name: Option<String>,
    /// The parts of an accessor that the compiler removed.
    pub removed_parts: Vec<&'static str>,
    /// One argument, or four for an accessor that `acc:` cannot express.
    pub arguments: Vec<String>,
}

/// Describes any number of kernels, and reads each image only once.
pub struct Usages<'b, 'a> {
    registry: &'b Registry<'a>,
    /// Whether the registry has the kernels' images for all targets.
    has_all_targets: bool,
    interfaces: InterfaceReader<'a>,
}

impl<'b, 'a> Usages<'b, 'a> {
    pub fn new(registry: &'b Registry<'a>, has_all_targets: bool) -> Self {
        Usages { registry, has_all_targets, interfaces: InterfaceReader::default() }
    }

    /// `None` if the image does not describe the kernel's parameters.
    pub fn of(&mut self, at: ImageRef<'a>, kernel: &str) -> Option<Usage> {
        let interface = self.interfaces.read(self.registry, at, kernel).ok()?;
        let required = interface.required_group_size(at.image, 0);
        let flags = can_launch(at, &interface).then(|| self.flags(at, &interface, &required));
        Some(Usage { parameters: parameters(&interface, imgtool_device::product(&required)), flags })
    }

    /// Frees what was read of an image, unless another image has one of its kernels, and so may need it.
    pub fn finish_image(&mut self, at: ImageRef<'a>) {
        if at.image.kernels.iter().all(|kernel| self.registry.images_of(kernel).len() <= 1) {
            self.interfaces.forget(at);
        }
    }

    fn flags(&mut self, at: ImageRef<'a>, interface: &Interface, required: &[u64]) -> Vec<String> {
        let mut flags = Vec::new();
        if !self.suits_all_targets(at, interface) {
            flags.extend(["-t".to_owned(), at.image.target.clone()]);
        }
        let global = if required.is_empty() { &[1] } else { required };
        flags.extend(["--global".to_owned(), imgtool_device::format_sizes(global)]);
        if matches!(interface.scratch, Scratch::Parameter(_) | Scratch::SharedBlock) {
            flags.extend(["--scratch".to_owned(), scratch::DEFAULT_SIZE.to_string()]);
        }
        flags
    }

    /// Whether the compiler removed the same parameters from the kernel's images for other targets in this file.
    fn suits_all_targets(&mut self, at: ImageRef<'a>, interface: &Interface) -> bool {
        let registry = self.registry;
        let images = registry.images_of(&interface.kernel).iter();
        let mut others =
            images.filter(|other| other.file.number == at.file.number && other.image.target != at.image.target);
        self.has_all_targets
            && others.all(|&other| {
                let theirs = self.interfaces.read(registry, other, &interface.kernel);
                theirs.is_ok_and(|theirs| theirs.likeliest_params().removed == interface.likeliest_params().removed)
            })
    }
}

fn can_launch(at: ImageRef, interface: &Interface) -> bool {
    let has_backend = !matches!(at.image.target(), Target::Amdgcn | Target::Other(_));
    let has_handle =
        interface.signature.params.iter().any(|param| param.kind == ParamKind::Opaque && !param.is_unused());
    has_backend && !has_handle && at.image.metadata.origin != Origin::Unlinked
}

fn parameters(interface: &Interface, work_items: u64) -> Vec<Parameter> {
    let user_params = interface.likeliest_params();
    let invented = invent::arguments(interface, work_items);
    let positions = user_params.positions();
    let argument = |position: &Option<usize>| position.map_or(&PLACEHOLDER, |position| &invented[position]).to_string();

    let mut parameters = Vec::new();
    let mut next = 0;
    while let Some(position) = positions.get(next) {
        let param = position.map(|position| &user_params.params[position]);
        let source_name = || interface.signature.source_names.get(next).cloned();
        let mut parameter = Parameter {
            name: param.and_then(|param| param.name.clone()).or_else(source_name).filter(|name| !name.is_empty()),
            type_name: param.map(|param| param.type_name.clone()),
            removed_parts: Vec::new(),
            arguments: vec![argument(position)],
        };
        let accessor =
            positions[next..].first_chunk().and_then(|&four| Accessor::at(user_params.params, four, work_items));
        next += 1;
        if let (Some(pointer), Some(accessor)) = (param, accessor) {
            let parts = &positions[next..][..ACCESSOR_PARTS.len()];
            next += parts.len();
            let removed = ACCESSOR_PARTS.into_iter().zip(parts).filter(|(_, position)| position.is_none());
            parameter.removed_parts = removed.map(|(part, _)| part).collect();
            parameter.type_name = Some(accessor_type(pointer, &accessor));
            match accessor_argument(pointer, &accessor) {
                Some(whole) => parameter.arguments = vec![whole],
                None => parameter.arguments.extend(parts.iter().map(argument)),
            }
        }
        parameters.push(parameter);
    }
    parameters
}

/// The accessor's type, such as `local_accessor<f32, 2>`.
fn accessor_type(pointer: &Param, accessor: &Accessor) -> String {
    let class = if pointer.kind == ParamKind::Local { "local_accessor" } else { "accessor" };
    let pointee = pointer.pointee_name.as_deref().unwrap_or("void");
    match accessor.dimensions {
        Some(dimensions) => format!("{class}<{pointee}, {dimensions}>"),
        None => format!("{class}<{pointee}>"),
    }
}

/// The whole accessor as one `acc:` argument. That syntax needs a scalar type, so it cannot express structs, nor bytes
/// that may stand for any type.
fn accessor_argument(pointer: &Param, accessor: &Accessor) -> Option<String> {
    let element = pointer.scalar.and_then(Element::of_scalar).filter(|element| element.size > 1)?;
    let shape = vec![accessor.side.to_string(); accessor.dimensions.unwrap_or(1)].join("x");
    Some(match pointer.kind {
        ParamKind::Local => format!("acc:local:{element}:{shape}"),
        _ => format!("acc:{element}:{shape}=iota"),
    })
}

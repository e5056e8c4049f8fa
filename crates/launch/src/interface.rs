//! How a kernel is called: which parameters the user supplies and which the runtime does, as read from an image's code
//! and properties.

use foldhash::{HashMap, HashSet};
use imgtool_analysis::runtime::select::{ImageRef, Registry};
use imgtool_base::{Result, bail, names};
use imgtool_device::argument::MAX_DIMENSIONS;
use imgtool_images::format::payload;
use imgtool_images::model::{Field, Format, Image, Origin, Param, ParamKind, Signature, Signatures, Target};
use imgtool_spirv::layout::Layout;

/// In PTX, a pointer to local memory is an offset of this size.
pub(crate) const LOCAL_OFFSET_SIZE: u64 = 4;

/// How one kernel of one image is called.
pub(crate) struct Interface {
    pub kernel: String,
    /// The signature, without the scratch pointer.
    pub signature: Signature,
    /// For each parameter in the source, whether the compiler removed it.
    removed: Vec<bool>,
    pub scratch: Scratch,
    handler: Handler,
    pub property_source: PropertySource,
    pub typing: Typing,
}

/// How a kernel gets its work-group scratch memory, whose size only the host program knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scratch {
    Unused,
    /// Through a pointer that the compiler has put at this position among the parameters.
    Parameter(usize),
    /// At the start of CUDA's dynamic shared memory, followed by the local parameters.
    SharedBlock,
    /// A cubin does not show whether it uses scratch memory.
    Unknown,
}

/// Whether the last parameter in the source is a `kernel_handler`, which the compiler replaces by the buffer of
/// specialization constants.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handler {
    Present,
    Absent,
    Unknown,
}

/// Where an image's properties come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PropertySource {
    Container,
    /// The image was extracted, and its properties were restored from the manifest.
    Restored,
    /// The image is bare, and has no properties.
    None,
}

impl PropertySource {
    pub(crate) fn of(image: &Image) -> PropertySource {
        if image.metadata.is_restored {
            PropertySource::Restored
        } else if matches!(image.metadata.origin, Origin::Bare | Origin::SyclFatbin) {
            PropertySource::None
        } else {
            PropertySource::Container
        }
    }
}

/// How much a signature says about its parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Typed,
    /// PTX and cubins show pointers and local memory as plain integers.
    SizesOnly,
}

/// The parameters that a user has to supply.
#[derive(Clone, Copy)]
pub(crate) struct UserParams<'a> {
    pub params: &'a [Param],
    /// For each parameter in the source, whether it is missing from `params`.
    pub removed: &'a [bool],
}

impl UserParams<'_> {
    /// For each parameter in the source, its position in `params`.
    pub(crate) fn positions(self) -> Vec<Option<usize>> {
        let mut kept = 0..self.params.len();
        self.removed.iter().map(|&is_removed| if is_removed { None } else { kept.next() }).collect()
    }
}

impl Interface {
    /// The possible lists of the user's parameters, the likeliest first. They differ in whether the last parameter is a
    /// `kernel_handler`.
    pub(crate) fn possible_params(&self) -> Vec<UserParams<'_>> {
        let all = UserParams { params: &self.signature.params, removed: &self.removed };
        let Some(without_handler) = self.without_handler() else { return vec![all] };
        match self.handler {
            // An extracted image may also be given the buffer of constants by hand, as it must without a manifest.
            Handler::Present if self.property_source == PropertySource::Restored => vec![without_handler, all],
            Handler::Present => vec![without_handler],
            Handler::Unknown => vec![all, without_handler],
            Handler::Absent => vec![all],
        }
    }

    pub(crate) fn likeliest_params(&self) -> UserParams<'_> {
        self.possible_params()[0]
    }

    /// The work-group size that the image's properties require, or else its code, in SYCL order. It is empty if neither
    /// requires one.
    ///
    /// `dimensions` is the number of dimensions of the range, or 0 without a range.
    pub(crate) fn required_group_size(&self, image: &Image, dimensions: usize) -> Vec<u64> {
        let of_properties = image.metadata.properties.requirements().work_group_size;
        if !of_properties.is_empty() {
            return of_properties;
        }
        let Some(sizes) = self.signature.group_size else { return Vec::new() };
        // The code pads the sizes with ones, so only the range shows how many dimensions there are.
        let needed = sizes.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
        imgtool_device::reversed(&sizes[..dimensions.clamp(needed, MAX_DIMENSIONS)])
    }

    pub(crate) fn is_known_to_have_handler(&self) -> bool {
        self.handler == Handler::Present
    }

    /// The user's parameters if the last parameter in the source is a `kernel_handler`. `None` if it cannot be one.
    pub(crate) fn without_handler(&self) -> Option<UserParams<'_>> {
        if self.handler == Handler::Absent {
            return None;
        }
        let params = self.signature.params.as_slice();
        let (&is_removed, removed) = self.removed.split_last()?;
        if is_removed {
            return Some(UserParams { params, removed });
        }
        let (last, params) = params.split_last()?;
        (last.size == Layout::POINTER.size).then_some(UserParams { params, removed })
    }

    fn ends_in_local_pointer(&self) -> bool {
        self.signature.params.last().is_some_and(|last| last.kind == ParamKind::Local)
    }

    /// Sets the last parameter aside as the scratch pointer. The compiler appends it, so it is last in the mask too.
    fn take_scratch_parameter(&mut self) {
        self.signature.params.pop();
        self.scratch = Scratch::Parameter(self.signature.params.len());
        let last_kept = self.removed.iter().rposition(|is_removed| !is_removed);
        self.removed.truncate(last_kept.unwrap_or(0));
    }

    /// Refines the parameters by how the instructions of a PTX kernel use them.
    fn apply_usage(&mut self, usage: &payload::ptx::Usage) {
        for (position, param) in self.signature.params.iter_mut().enumerate() {
            if param.size == LOCAL_OFFSET_SIZE && usage.local_params.contains(&position) {
                *param = Param::untyped(ParamKind::Local, LOCAL_OFFSET_SIZE);
            }
        }
        for &(position, offset) in &usage.pointers {
            if let Some(param) = self.signature.params.get_mut(position)
                && param.kind == ParamKind::Struct
            {
                param.fields.push(Field { offset, size: Layout::POINTER.size, kind: ParamKind::Pointer });
            }
        }
        if usage.uses_scratch {
            self.scratch = Scratch::SharedBlock;
        }
    }

    /// Copies the types from SPIR-V of the same kernel, if that has the same parameters.
    fn copy_types_from(&mut self, typed: Interface) {
        // SPIR-V has native specialization constants, so its `kernel_handler` may differ.
        let shared = match self.handler {
            Handler::Present => self.removed.len().saturating_sub(1),
            Handler::Absent | Handler::Unknown => self.removed.len(),
        };
        if !typed.removed.starts_with(&self.removed[..shared]) {
            return;
        }
        let mut pairs = self.signature.params.iter().zip(&typed.signature.params);
        // The size of a pointer to local memory differs by target.
        if !pairs.all(|(own, typed)| own.size == typed.size || typed.kind == ParamKind::Local) {
            return;
        }
        for (own, typed) in self.signature.params.iter_mut().zip(typed.signature.params) {
            *own = typed;
        }
        self.signature.source_names = typed.signature.source_names;
        self.typing = Typing::Typed;
    }
}

/// Reads the interfaces of any number of kernels, and each image only once.
#[derive(Default)]
pub(crate) struct InterfaceReader<'a> {
    /// What each image declares, by its [`ImageRef::key`].
    images: HashMap<(usize, usize), Result<ImageDeclarations<'a>>>,
}

/// What an image declares about all of its kernels.
struct ImageDeclarations<'a> {
    signatures: Signatures,
    masks: HashMap<&'a str, Vec<bool>>,
    with_scratch_parameter: HashSet<&'a str>,
    /// How the instructions of each PTX kernel use its parameters.
    ptx_usages: HashMap<String, payload::ptx::Usage>,
}

impl<'a> ImageDeclarations<'a> {
    fn of(image: &'a Image) -> Result<ImageDeclarations<'a>> {
        let signatures = image.signatures()?;
        let is_nvidia = image.target() == Target::Nvptx64;
        let ptx_usages = if is_nvidia { image.open(payload::ptx_usages)? } else { HashMap::default() };
        let properties = &image.metadata.properties;
        Ok(ImageDeclarations {
            signatures,
            masks: properties.argument_masks(),
            with_scratch_parameter: properties.kernels_with_scratch_parameter(),
            ptx_usages,
        })
    }

    /// For each parameter in the source, whether it was removed. The image's mask is used only if it keeps exactly
    /// `count` parameters.
    fn removed(&self, kernel: &str, count: usize) -> Vec<bool> {
        match self.masks.get(kernel) {
            Some(mask) if mask.iter().filter(|&&is_removed| !is_removed).count() == count => mask.clone(),
            _ => vec![false; count],
        }
    }
}

impl<'a> InterfaceReader<'a> {
    /// The interface of a kernel in the image `at`, completed from the kernel's other images.
    pub(crate) fn read(&mut self, registry: &Registry<'a>, at: ImageRef<'a>, kernel: &str) -> Result<Interface> {
        let Some(mut interface) = self.read_from_one_image(at, kernel)? else {
            bail!(Unsupported, "{at} does not describe the parameters of {}", names::brief(kernel))
        };
        interface.handler = match registry.takes_kernel_handler(kernel) {
            Some(true) => Handler::Present,
            Some(false) => Handler::Absent,
            None => Handler::Unknown,
        };
        if let Some(spirv) = spirv_image_beside(registry, at, kernel)
            && let Ok(Some(typed)) = self.read_from_one_image(spirv, kernel)
        {
            interface.copy_types_from(typed);
        }
        Ok(interface)
    }

    pub(crate) fn forget(&mut self, at: ImageRef) {
        self.images.remove(&at.key());
    }

    /// `None` if the image has no signature for the kernel.
    fn read_from_one_image(&mut self, at: ImageRef<'a>, kernel: &str) -> Result<Option<Interface>> {
        let image = at.image;
        let declared = self.images.entry(at.key()).or_insert_with(|| ImageDeclarations::of(image));
        let declared = declared.as_ref().map_err(Clone::clone)?;
        let Some(signature) = declared.signatures.get(kernel) else { return Ok(None) };
        let mut interface = Interface {
            kernel: kernel.to_owned(),
            signature: signature.clone(),
            removed: declared.removed(kernel, signature.params.len()),
            scratch: Scratch::Unused,
            handler: Handler::Unknown,
            property_source: PropertySource::of(image),
            typing: Typing::Typed,
        };
        let removed: Vec<usize> =
            (0..interface.removed.len()).filter(|&position| interface.removed[position]).collect();
        interface.signature.name_params(&removed);
        if image.target() == Target::Nvptx64 {
            interface.typing = Typing::SizesOnly;
            match declared.ptx_usages.get(kernel) {
                Some(usage) => interface.apply_usage(usage),
                None => interface.scratch = Scratch::Unknown,
            }
        } else if interface.ends_in_local_pointer() && declared.with_scratch_parameter.contains(kernel) {
            interface.take_scratch_parameter();
        }
        Ok(Some(interface))
    }
}

/// For an image that is not SPIR-V, finds a SPIR-V image of the same kernel in the same file.
fn spirv_image_beside<'a>(registry: &Registry<'a>, at: ImageRef<'a>, kernel: &str) -> Option<ImageRef<'a>> {
    if at.image.format == Format::Spirv {
        return None;
    }
    let mut images = registry.images_of(kernel).iter().copied();
    images.find(|other| other.file.number == at.file.number && other.image.format == Format::Spirv)
}

//! Working out a kernel's interface from its image's code and properties.

use super::{Handler, Interface, LOCAL_OFFSET_SIZE, Provenance, Scratch, Typing};
use foldhash::{HashMap, HashSet};
use imgtool_analysis::runtime::select::{Ref, Registry};
use imgtool_base::bail;
use imgtool_base::error::Result;
use imgtool_base::names;
use imgtool_images::format::payload;
use imgtool_images::model::format::Format;
use imgtool_images::model::image::Image;
use imgtool_images::model::signature::{Field, Param, ParamKind, Signatures};
use imgtool_images::model::target::Target;
use imgtool_spirv::layout::Layout;

/// Reads the interfaces of any number of kernels, and each image only once.
#[derive(Default)]
pub(crate) struct InterfaceReader<'a> {
    /// What each image declares, by its [`Ref::key`].
    images: HashMap<(usize, usize), Result<Declared<'a>>>,
}

/// What an image declares about all of its kernels.
struct Declared<'a> {
    signatures: Signatures,
    masks: HashMap<&'a str, Vec<bool>>,
    with_scratch_parameter: HashSet<&'a str>,
    /// What the instructions of each PTX kernel show.
    ptx_usages: HashMap<String, payload::ptx::Usage>,
}

impl<'a> Declared<'a> {
    fn of(image: &'a Image) -> Result<Declared<'a>> {
        let signatures = image.signatures()?;
        let is_nvidia = image.target() == Target::Nvptx64;
        let ptx_usages = if is_nvidia { image.open(payload::ptx_usages)? } else { HashMap::default() };
        let properties = &image.metadata.properties;
        Ok(Declared {
            signatures,
            masks: properties.argument_masks(),
            with_scratch_parameter: properties.kernels_with_scratch_parameter(),
            ptx_usages,
        })
    }

    /// For each parameter in the source, whether it was removed. A mask that does not leave `count` is not trusted.
    fn removed(&self, kernel: &str, count: usize) -> Vec<bool> {
        match self.masks.get(kernel) {
            Some(mask) if mask.iter().filter(|&&is_removed| !is_removed).count() == count => mask.clone(),
            _ => vec![false; count],
        }
    }
}

impl<'a> InterfaceReader<'a> {
    /// The interface of a kernel in the image `at`, completed from the kernel's other images.
    pub(crate) fn read(&mut self, registry: &Registry<'a>, at: Ref<'a>, kernel: &str) -> Result<Interface> {
        let Some(mut interface) = self.read_alone(at, kernel)? else {
            bail!(Unsupported, "{at} does not describe the parameters of {}", names::brief(kernel))
        };
        interface.handler = match registry.takes_kernel_handler(kernel) {
            Some(true) => Handler::Present,
            Some(false) => Handler::Absent,
            None => Handler::Unknown,
        };
        if let Some(twin) = spirv_twin(registry, at, kernel)
            && let Ok(Some(typed)) = self.read_alone(twin, kernel)
        {
            interface.borrow_types(typed);
        }
        Ok(interface)
    }

    /// `None` if the image has no signature for the kernel.
    fn read_alone(&mut self, at: Ref<'a>, kernel: &str) -> Result<Option<Interface>> {
        let image = at.image;
        let declared = self.images.entry(at.key()).or_insert_with(|| Declared::of(image));
        let declared = declared.as_ref().map_err(Clone::clone)?;
        let Some(signature) = declared.signatures.get(kernel) else { return Ok(None) };
        let mut interface = Interface {
            kernel: kernel.to_owned(),
            signature: signature.clone(),
            removed: declared.removed(kernel, signature.params.len()),
            scratch: Scratch::Unused,
            handler: Handler::Unknown,
            provenance: Provenance::of(image),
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

/// For an image of another format, SPIR-V of the same kernel in the same file.
fn spirv_twin<'a>(registry: &Registry<'a>, at: Ref<'a>, kernel: &str) -> Option<Ref<'a>> {
    if at.image.format == Format::Spirv {
        return None;
    }
    let mut holders = registry.holders(kernel).iter().copied();
    holders.find(|other| other.file.number == at.file.number && other.image.format == Format::Spirv)
}

impl Interface {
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

    /// Adds what the instructions of a PTX kernel show.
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
    fn borrow_types(&mut self, typed: Interface) {
        // SPIR-V has constants of its own, and so differs in the `kernel_handler`.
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

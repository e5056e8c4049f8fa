//! A kernel's parameters, told apart into the user's and the runtime's.

use crate::bail;
use crate::base::error::Result;
use crate::base::names::demangle;
use crate::format::payload;
use crate::model::format::Format;
use crate::model::image::Origin;
use crate::model::signature::{Field, Param, ParamKind, Signature};
use crate::runtime::select::{Ref, Registry};

/// How a kernel comes by work-group scratch memory, whose size only the host program knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scratch {
    Unused,
    /// Through a pointer that the compiler has put at this position among the parameters.
    Parameter(usize),
    /// As the start of CUDA's dynamic shared memory, with the local parameters behind it.
    SharedBlock,
    /// A cubin does not show whether it uses that.
    Unknown,
}

pub struct Interface {
    pub kernel: String,
    /// Without the scratch pointer.
    pub signature: Signature,
    /// For each parameter in the source, whether the compiler removed it.
    removed: Vec<bool>,
    pub scratch: Scratch,
    /// Whether the last parameter in the source is a `kernel_handler`; `None` if it may be.
    has_handler: Option<bool>,
    /// An extracted image may also be given the buffer of constants by hand, as it must without a manifest.
    is_restored: bool,
    /// PTX and cubins show pointers and local memory as plain integers.
    pub is_typed: bool,
    /// Whether the image has lost the property that tells which parameters were removed.
    pub lacks_mask: bool,
}

/// The parameters that a user types.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    pub params: &'a [Param],
    /// For each parameter in the source, whether it is missing from `params`.
    pub removed: &'a [bool],
}

impl Reading<'_> {
    /// For each parameter in the source, its position in `params`.
    pub fn positions(self) -> Vec<Option<usize>> {
        let mut kept = 0..self.params.len();
        self.removed.iter().map(|&is_removed| if is_removed { None } else { kept.next() }).collect()
    }
}

impl Interface {
    pub fn of<'a>(registry: &Registry<'a>, at: Ref<'a>, kernel: &str) -> Result<Interface> {
        let Some(mut own) = Interface::of_image(at, kernel)? else {
            bail!(Usage, "{at} does not describe the parameters of {}", demangle(kernel))
        };
        own.has_handler = registry.takes_kernel_handler(kernel);
        let is_twin =
            |other: &&Ref| **other != at && other.file.number == at.file.number && other.image.format == Format::Spirv;
        if at.image.format != Format::Spirv
            && let Some(twin) = registry.holders(kernel).iter().find(is_twin)
            && let Ok(Some(typed)) = Interface::of_image(*twin, kernel)
        {
            own.borrow_types(typed);
        }
        Ok(own)
    }

    fn of_image(at: Ref, kernel: &str) -> Result<Option<Interface>> {
        let image = at.image;
        let Some(mut signature) = image.signatures()?.remove(kernel) else { return Ok(None) };
        let count = signature.params.len();
        let mut removed = image.metadata.properties.argument_mask(kernel).unwrap_or_default();
        if removed.iter().filter(|is_removed| !**is_removed).count() != count {
            removed = vec![false; count];
        }

        let is_cuda = image.target == "nvptx64";
        let ends_in_local = signature.params.last().is_some_and(|last| last.kind == ParamKind::Local);
        let scratch = if is_cuda {
            match image.open(|payload| payload::ptx_usage(payload, kernel))? {
                Some(usage) => apply_usage(&usage, &mut signature),
                None => Scratch::Unknown,
            }
        } else if ends_in_local && image.metadata.properties.has_scratch_parameter(kernel) {
            // The compiler appends the scratch pointer, so it is last in the mask too.
            signature.params.pop();
            removed.truncate(removed.iter().rposition(|is_removed| !is_removed).unwrap_or(0));
            Scratch::Parameter(count - 1)
        } else {
            Scratch::Unused
        };
        Ok(Some(Interface {
            kernel: kernel.to_owned(),
            signature,
            removed,
            scratch,
            has_handler: None,
            is_restored: image.metadata.is_restored,
            is_typed: !is_cuda,
            lacks_mask: image.metadata.origin == Origin::Bare && !image.metadata.is_restored,
        }))
    }

    /// SPIR-V of the same kernel knows the types, if it has the same parameters.
    fn borrow_types(&mut self, typed: Interface) {
        let shared = self.removed.len().saturating_sub(usize::from(self.has_handler == Some(true)));
        let has_same_mask = typed.removed.get(..shared) == self.removed.get(..shared);
        let mut pairs = self.signature.params.iter().zip(&typed.signature.params);
        if has_same_mask && pairs.all(|(own, typed)| own.size == typed.size || typed.kind == ParamKind::Local) {
            for (own, typed) in self.signature.params.iter_mut().zip(typed.signature.params) {
                *own = typed;
            }
            self.is_typed = true;
        }
    }

    /// The ways to read the parameters, the likeliest first.
    pub fn readings(&self) -> Vec<Reading<'_>> {
        let plain = Reading { params: &self.signature.params, removed: &self.removed };
        match (self.has_handler, self.without_handler()) {
            (Some(true), Some(reading)) if self.is_restored => vec![reading, plain],
            (Some(true), Some(reading)) => vec![reading],
            (None, Some(reading)) => vec![plain, reading],
            _ => vec![plain],
        }
    }

    pub fn likeliest(&self) -> Reading<'_> {
        self.readings()[0]
    }

    /// The reading in which the last parameter of the source is a `kernel_handler`, if it can be one.
    fn without_handler(&self) -> Option<Reading<'_>> {
        let params = &self.signature.params[..];
        let (is_removed, removed) = self.removed.split_last()?;
        if *is_removed {
            return Some(Reading { params, removed });
        }
        let (last, params) = params.split_last()?;
        (last.size == 8).then_some(Reading { params, removed })
    }
}

/// Gives a PTX signature what the kernel's instructions show.
fn apply_usage(usage: &payload::ptx::Usage, signature: &mut Signature) -> Scratch {
    for (number, param) in signature.params.iter_mut().enumerate() {
        if param.size == 4 && usage.local_params.contains(&number) {
            *param = Param::untyped(ParamKind::Local, 4);
        }
        for &(_, offset) in usage.pointers.iter().filter(|(owner, _)| *owner == number) {
            if param.kind == ParamKind::Struct {
                param.fields.push(Field { offset, size: 8, kind: ParamKind::Pointer });
            }
        }
    }
    if usage.uses_scratch { Scratch::SharedBlock } else { Scratch::Unused }
}

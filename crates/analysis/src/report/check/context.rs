//! The kinds of check, and the context that each is given.

use super::{CheckOptions, Diagnostic};
use crate::runtime::device::Device;
use crate::runtime::select::{Choice, Compatibility, Ref, Registry};
use imgtool_base::error::Result;
use imgtool_base::view::View;
use imgtool_images::input::scan::Scan;
use imgtool_images::model::file::File;
use imgtool_images::model::image::Image;
use std::borrow::Cow;
use std::cell::OnceCell;

/// In the message of a check on a device, the names of all devices that have the diagnostic.
pub(crate) const DEVICES: &str = "{devices}";

/// In the fix of a check on a device, the `-fsycl-targets` of all devices that have the diagnostic.
pub(crate) const TARGETS: &str = "{targets}";

/// A function that looks for one finding, by how often it is called.
///
/// The last three are about kernels. Their diagnostics make one finding where the file, the message and the fix are the
/// same, so those should name no image or kernel, and no device but by `DEVICES` and `TARGETS`. A diagnostic about no
/// kernel is dropped.
#[derive(Clone, Copy)]
pub enum Check {
    /// Once.
    Scan(for<'a> fn(Context<'a>) -> Vec<Diagnostic<'a>>),
    /// For each file, also one that has lost all its images in the link.
    File(for<'a> fn(Context<'a>, &'a File) -> Vec<Diagnostic<'a>>),
    /// For each image.
    Image(for<'a> fn(Context<'a>, &CheckedImage<'a>) -> Vec<Diagnostic<'a>>),
    /// For each kernel on each device. It must not read code, since an image can hold thousands of kernels.
    Launch(for<'a> fn(Context<'a>, &Launch<'a>) -> Option<Diagnostic<'a>>),
    /// For each image that the runtime selects, on each device.
    Chosen(for<'a> fn(Context<'a>, &Chosen<'a>) -> Vec<Diagnostic<'a>>),
}

/// What every check can see.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scan: &'a Scan,
    pub registry: &'a Registry<'a>,
    pub options: &'a CheckOptions,
}

/// An image, whose payload is decompressed at most once for all the checks that read it.
pub struct CheckedImage<'a> {
    pub file: &'a File,
    pub image: &'a Image,
    payload: OnceCell<Result<Cow<'a, [u8]>>>,
}

impl<'a> CheckedImage<'a> {
    pub(super) fn new(Ref { file, image }: Ref<'a>) -> CheckedImage<'a> {
        CheckedImage { file, image, payload: OnceCell::new() }
    }

    /// Calls `read` with the plain payload. Errors get no file offset, since the scan reports damage.
    pub fn open<T>(&self, read: impl FnOnce(View) -> Result<T>) -> Result<T> {
        match self.payload.get_or_init(|| self.image.data()) {
            Ok(payload) => read(View::new(payload)),
            Err(error) => Err(error.clone()),
        }
    }

    /// A diagnostic about all its kernels.
    pub fn diagnostic(&self, message: impl Into<String>, fix: impl Into<String>) -> Diagnostic<'a> {
        Diagnostic::new(&self.file.path, message, fix).about(&self.image.kernels)
    }
}

/// The runtime's choice for one kernel on one device.
pub struct Launch<'a> {
    pub kernel: &'a str,
    pub device: &'a Device,
    pub choice: Choice<'a>,
    pub compatibility: Compatibility,
    /// The file of the selected image, or else of the first that the runtime looks at.
    pub file: &'a File,
}

impl<'a> Launch<'a> {
    /// A diagnostic about its kernel.
    pub fn diagnostic(&self, message: impl Into<String>, fix: impl Into<String>) -> Diagnostic<'a> {
        Diagnostic::new(&self.file.path, message, fix).about([self.kernel])
    }
}

/// An image that the runtime selects on a device.
pub struct Chosen<'a> {
    pub checked: CheckedImage<'a>,
    pub device: &'a Device,
    /// The kernels for which it is selected.
    pub kernels: Vec<&'a str>,
}

impl<'a> Chosen<'a> {
    /// A diagnostic about the kernels for which it is selected.
    pub fn diagnostic(&self, message: impl Into<String>, fix: impl Into<String>) -> Diagnostic<'a> {
        Diagnostic::new(&self.checked.file.path, message, fix).about(self.kernels.iter().copied())
    }
}

//! A reference to an image that also knows its file.

use imgtool_images::model::file::File;
use imgtool_images::model::image::Image;
use serde::ser::{Serialize, SerializeStruct, Serializer};
use std::fmt;

/// The number of a file in its scan, and the index of an image in that file.
pub(super) type Key = (usize, usize);

/// An image, with the file that it is in.
#[derive(Clone, Copy)]
pub struct Ref<'a> {
    pub file: &'a File,
    pub image: &'a Image,
}

impl Ref<'_> {
    /// Identifies the image within its scan.
    pub fn key(self) -> Key {
        (self.file.number, self.image.index)
    }

    pub(super) fn is_in_syclbin(self) -> bool {
        self.file.syclbin.is_some()
    }
}

impl PartialEq for Ref<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl fmt::Display for Ref<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "image {} of {} ({})", self.image.index, self.file.name(), self.image.label())
    }
}

impl Serialize for Ref<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Image", 5)?;
        object.serialize_field("path", &self.file.path)?;
        object.serialize_field("index", &self.image.index)?;
        object.serialize_field("target", &self.image.target)?;
        object.serialize_field("archs", &self.image.archs)?;
        object.serialize_field("sha256", &self.image.sha256().ok())?;
        object.end()
    }
}

//! Errors that say where they happened.

use std::fmt;

/// What went wrong, and at which byte of the input if that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    message: String,
    offset: Option<u64>,
}

/// Separates the lines of a message.
#[doc(hidden)]
pub const LINE_BREAK: &str = "\n  ";

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[doc(hidden)]
    pub fn new(message: impl fmt::Display) -> Self {
        Error { message: message.to_string(), offset: None }
    }

    pub(crate) fn at(offset: u64, message: impl fmt::Display) -> Self {
        Error { message: message.to_string(), offset: Some(offset) }
    }

    /// The offset of the byte at fault.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }

    /// Names the thing that was being read.
    #[doc(hidden)]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Error { message: format!("{place}: {}", self.message), ..self }
    }

    /// Gives a place to an error that has none.
    pub(crate) fn or_at(self, offset: u64) -> Self {
        Error { offset: self.offset.or(Some(offset)), ..self }
    }

    /// For an error inside decompressed data, whose offsets are not those of the file.
    pub(crate) fn in_compressed(self, offset: u64) -> Self {
        match self.offset {
            Some(inner) => Error::at(offset, format!("{} (byte {inner:#x} after decompression)", self.message)),
            None => self.or_at(offset),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.offset.map_or(Ok(()), |offset| write!(f, ", at offset {offset:#x}"))
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
pub trait Context<T> {
    /// Says what was being done when a library call failed.
    fn context(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::new(format_args!("{doing}: {cause}")))
    }
}

/// Returns an [`Error`] with a formatted message.
#[doc(hidden)]
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::Error::new(format_args!($($message)+)))
    };
}

//! Errors that say where they happened.

use std::fmt;

/// What went wrong, and at which byte of the input if that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Fault>);

/// Boxed, so that the result of every checked read stays small.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Fault {
    message: String,
    offset: Option<u64>,
}

/// Separates the lines of a message.
#[doc(hidden)]
pub const LINE_BREAK: &str = "\n  ";

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[doc(hidden)]
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Error(Box::new(Fault { message: message.to_string(), offset: None }))
    }

    pub(crate) fn at(offset: u64, message: impl fmt::Display) -> Self {
        Error::new(message).or_at(offset)
    }

    /// The offset of the byte at fault.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Names the thing that was being read.
    #[doc(hidden)]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Gives a place to an error that has none.
    pub(crate) fn or_at(mut self, offset: u64) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// For an error inside decompressed data, whose offsets are not those of the file.
    pub(crate) fn in_compressed(self, offset: u64) -> Self {
        match self.0.offset {
            Some(inner) => Error::at(offset, format!("{} (byte {inner:#x} after decompression)", self.0.message)),
            None => self.or_at(offset),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.offset.map_or(Ok(()), |offset| write!(f, ", at offset {offset:#x}"))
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

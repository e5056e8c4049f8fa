//! Finds and reads the device images inside SYCL programs, without running anything.
//!
//! ```
//! let scan = imgtool::scan(&["fixtures/programs/vecadd"]);
//! assert!(scan.errors.is_empty());
//! for (file, image) in scan.images() {
//!     println!("{} #{}: {} {:?}", file.path, image.index, image.target, image.archs);
//!     for kernel in &image.kernels {
//!         println!("  {}", imgtool::demangle(kernel));
//!     }
//!     assert_eq!(image.data()?.len() as u64, image.size);
//! }
//! # Ok::<(), imgtool::Error>(())
//! ```
//!
//! What this page lists is the whole public interface. The hidden modules serve the `imgtool`
//! binary, and change without notice.

#![deny(unsafe_code)]

pub use code::Format;
pub use compression::Compression;
pub use error::Error;
pub use image::{File, Image, Offload};
pub use names::demangle;
pub use properties::aspects::Aspect;
pub use scan::{Problem, Scan, scan};

mod compression;
mod container;
mod host;
mod limits;

#[doc(hidden)]
pub mod arch;
#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod code;
#[doc(hidden)]
pub mod coverage;
#[doc(hidden)]
pub mod device;
#[doc(hidden)]
pub mod diff;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod extract;
#[doc(hidden)]
pub mod filter;
#[doc(hidden)]
pub mod image;
#[cfg(unix)]
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod listing;
#[doc(hidden)]
pub mod lower;
#[doc(hidden)]
pub mod names;
#[cfg(unix)]
#[doc(hidden)]
pub mod os;
#[doc(hidden)]
pub mod properties;
#[doc(hidden)]
pub mod scan;
#[doc(hidden)]
pub mod select;
#[doc(hidden)]
pub mod size;
#[doc(hidden)]
pub mod split;
#[doc(hidden)]
pub mod totals;
#[cfg(unix)]
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod view;

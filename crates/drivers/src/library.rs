//! A driver's functions, looked up by name at run time, so that imgtool starts on a machine without that driver.

#![allow(unsafe_code)]
#![deny(clippy::undocumented_unsafe_blocks)]

use libloading::Library;
use std::ffi::{CStr, c_void};

/// Loads the first of these libraries that is there, for the rest of the process's life. Returns a way to the address
/// of each of its symbols, which is null for one that it lacks.
pub(crate) fn open(names: &[&str]) -> Option<impl Fn(&CStr) -> *mut c_void + use<>> {
    // SAFETY: the initialisers of a driver's loader have no preconditions.
    let library = names.iter().find_map(|name| unsafe { Library::new(*name) }.ok())?;
    let library: &Library = Box::leak(Box::new(library));
    Some(move |name: &CStr| {
        // SAFETY: the symbol is taken as a bare address.
        let symbol = unsafe { library.get::<*mut c_void>(name.to_bytes_with_nul()) };
        symbol.map_or(std::ptr::null_mut(), |address| *address)
    })
}

/// Bindings give each function's type as an `Option`. This names what is inside.
pub(crate) trait Nullable {
    type Function;
}

impl<F> Nullable for Option<F> {
    type Function = F;
}

/// Declares a table of functions, each under its C name and none of them null.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($name:ident: $nullable:ty,)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        pub(crate) struct $table {
            $(pub(crate) $name: <$nullable as $crate::library::Nullable>::Function,)*
        }

        impl $table {
            /// Fails with the name of the first function that `find` gives null for.
            ///
            /// # Safety
            /// `find` must give the driver's own function of each name, and that must stay loaded.
            pub(crate) unsafe fn load(find: impl Fn(&std::ffi::CStr) -> *mut std::ffi::c_void) -> Result<Self, &'static str> {
                Ok($table {
                    $($name: {
                        let name = stringify!($name);
                        let address = find(&imgtool_device::driver::c_string(name));
                        // SAFETY: the caller vouches that this is null or the function, which has this type.
                        let function = unsafe { std::mem::transmute::<*mut std::ffi::c_void, $nullable>(address) };
                        function.ok_or(name)?
                    },)*
                })
            }
        }
    };
}

/// Pairs each constant of a module with its name.
macro_rules! named {
    ($module:ident: $($code:ident,)*) => {
        &[$(($module::$code, stringify!($code))),*]
    };
}

pub(super) use {functions, named};

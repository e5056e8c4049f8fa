//! The macros that define hooks, which are the functions that the program calls in place of the driver's.
//!
//! A hook is declared by OpenCL's name and signature, which is trusted as that of an `extern` block is, and its steps:
//!
//! - `before { … }` runs before the driver's function. Its value, such as a lock guard, lives until the hook returns.
//! - `after(result) { … }` runs after the driver's function.
//! - `instead(real) { … }` replaces both, and is given the driver's function.
//!
//! With the first two, the driver gets the program's call exactly once even if a step panics. An `instead` has to see
//! to that itself. The program calls a hook as OpenCL specifies, so its arguments are as valid as the driver needs.

use super::api::Opaque;

/// A C function cannot capture its platform, so each extension hook is instantiated for this many platforms.
pub(super) const MAX_PLATFORMS: usize = 8;

/// The program's request for an extension function. It calls those past every layer, unless it is given a hook.
pub(super) struct Lookup {
    pub name: String,
    /// This is less than [`MAX_PLATFORMS`].
    pub platform_number: usize,
    /// This starts as the platform's own function of that name, which is never null. A hook replaces it.
    pub address: Opaque,
}

macro_rules! run_steps {
    ($next:ident($($parameter:ident),*) instead($real:pat) $body:block) => {{
        let $real = $next;
        $body
    }};
    ($next:ident($($parameter:ident),*) $(before $before:block)? $(after($result:pat) $after:block)?) => {{
        $(let _kept = $crate::panics::contain(|| $before);)?
        // SAFETY: these are the program's own arguments.
        let result = unsafe { $next($($parameter),*) };
        $($crate::panics::contain(|| {
            let $result = result;
            $after
        });)?
        result
    }};
}

/// Defines hooks for functions of the dispatch table, and puts them into `$table`.
macro_rules! core_hooks {
    ($table:ident; $($name:ident($($parameter:ident: $ty:ty),*) $(-> $result:ty)? { $($steps:tt)* })*) => {$({
        type Function = unsafe extern "C" fn($($ty),*) $(-> $result)?;
        const SLOT: usize = $crate::opencl::api::slot!($name);
        unsafe extern "C" fn hook($($parameter: $ty),*) $(-> $result)? {
            // SAFETY: the loader calls a hook only after `clInitLayer`, and the hook has its slot's signature.
            let next = unsafe { $crate::opencl::api::next::<Function>(SLOT) };
            $crate::opencl::hooks::run_steps!(next($($parameter),*) $($steps)*)
        }
        $table[SLOT] = hook as Function as usize;
    })*};
}

/// Defines hooks for extension functions, and answers `$lookup` with one if it has that name.
macro_rules! extension_hooks {
    ($lookup:ident; $($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty { $($steps:tt)* })*) => {$(
        if $lookup.name == stringify!($name) {
            use std::sync::atomic::{AtomicPtr, Ordering};
            use $crate::opencl::hooks::MAX_PLATFORMS;

            type Function = unsafe extern "C" fn($($ty),*) -> $result;
            const HOOKS: [Function; MAX_PLATFORMS] =
                [hook::<0>, hook::<1>, hook::<2>, hook::<3>, hook::<4>, hook::<5>, hook::<6>, hook::<7>];
            static REAL: [AtomicPtr<std::ffi::c_void>; MAX_PLATFORMS] =
                [const { AtomicPtr::new(std::ptr::null_mut()) }; MAX_PLATFORMS];
            unsafe extern "C" fn hook<const PLATFORM: usize>($($parameter: $ty),*) -> $result {
                // SAFETY: the platform's function, which has this signature, was stored before the program got the hook.
                let next = unsafe { std::mem::transmute::<Opaque, Function>(REAL[PLATFORM].load(Ordering::Acquire)) };
                $crate::opencl::hooks::run_steps!(next($($parameter),*) $($steps)*)
            }
            REAL[$lookup.platform_number].store($lookup.address, Ordering::Release);
            $lookup.address = HOOKS[$lookup.platform_number] as Opaque;
        }
    )*};
}

pub(super) use {core_hooks, extension_hooks, run_steps};

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicU32, Ordering};

    type Add = unsafe extern "C" fn(u32) -> u32;

    static TOTAL: AtomicU32 = AtomicU32::new(0);

    extern "C" fn add(amount: u32) -> u32 {
        TOTAL.fetch_add(amount, Ordering::Relaxed) + amount
    }

    extern "C" fn echo(amount: u32) -> u32 {
        amount
    }

    fn hook_for(real: Add, platform_number: usize) -> Add {
        let mut lookup = Lookup { name: "clAdd".to_owned(), platform_number, address: real as Opaque };
        extension_hooks! { lookup;
            clAdd(amount: u32) -> u32 { before { assert_ne!(amount, 1) } after(total) { assert_ne!(total, 3) } }
        }
        assert_ne!(lookup.address, real as Opaque);
        // SAFETY: the hook has this signature.
        unsafe { std::mem::transmute::<Opaque, Add>(lookup.address) }
    }

    #[test]
    fn the_platforms_own_function_is_called_once_though_a_step_panics() {
        let (first, second) = (hook_for(add, 0), hook_for(echo, 1));
        // SAFETY: neither function has preconditions.
        assert_eq!(unsafe { [first(1), first(2), second(9), first(4)] }, [1, 3, 9, 7]);
    }
}

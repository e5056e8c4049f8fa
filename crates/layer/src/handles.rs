//! What is known of a driver's objects, for as long as the program holds them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A driver's object, or an address. Both are pointers in C, and nothing here follows them.
pub(crate) type Handle = usize;
pub(crate) const NULL: Handle = 0;

/// A value for each live object of one kind.
pub(crate) struct Handles<T>(Mutex<BTreeMap<Handle, Counted<T>>>);

struct Counted<T> {
    references: usize,
    value: T,
}

impl<T> Handles<T> {
    pub(crate) const fn new() -> Self {
        Handles(Mutex::new(BTreeMap::new()))
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Handle, Counted<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a new object, unless the driver has failed to make it. Returns its handle.
    pub(crate) fn add(&self, handle: Handle, value: T) -> Handle {
        if handle != NULL {
            self.lock().insert(handle, Counted { references: 1, value });
        }
        handle
    }

    pub(crate) fn retain(&self, handle: Handle) {
        if let Some(object) = self.lock().get_mut(&handle) {
            object.references += 1;
        }
    }

    /// This comes before the driver's own release, after which another thread may get the same handle.
    pub(crate) fn release(&self, handle: Handle) {
        self.release_and_take(handle);
    }

    /// Like [`Handles::release`]. Returns the object's value if that was its last reference.
    pub(crate) fn release_and_take(&self, handle: Handle) -> Option<T> {
        let mut all = self.lock();
        let object = all.get_mut(&handle)?;
        object.references -= 1;
        if object.references > 0 {
            return None;
        }
        all.remove(&handle).map(|object| object.value)
    }

    pub(crate) fn is_last_reference(&self, handle: Handle) -> bool {
        self.lock().get(&handle).is_some_and(|object| object.references == 1)
    }

    /// `None` for an object that is not known.
    pub(crate) fn with<R>(&self, handle: Handle, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.lock().get_mut(&handle).map(|object| work(&mut object.value))
    }

    /// Visits each object. None can be released meanwhile.
    pub(crate) fn visit(&self, mut visit: impl FnMut(Handle, &T)) {
        for (&handle, object) in self.lock().iter() {
            visit(handle, &object.value);
        }
    }
}

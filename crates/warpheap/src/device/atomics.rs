//! `core`'s atomic types, as they should have been compiled for a GPU.

use core::cell::UnsafeCell;
use core::panic::RefUnwindSafe;
use core::sync::atomic::Ordering;
use core::{fmt, ptr};

use super::instructions::{covering, narrow, wide};

/// What integers and pointers have in common. `$from` and `$to` convert from and to a word.
macro_rules! atomic {
    ($name:ident $(<$target:ident>)?, $value:ty, $words:ident, $from:path, $to:path) => {
        #[doc = concat!("`core`'s `", stringify!($name), "`, with the ordering that each call names.")]
        #[repr(transparent)]
        pub struct $name$(<$target>)?(UnsafeCell<$value>);

        // SAFETY: shared access is atomic, and a pointer is never followed.
        unsafe impl$(<$target>)? Send for $name$(<$target>)? {}
        // SAFETY: as for `Send`.
        unsafe impl$(<$target>)? Sync for $name$(<$target>)? {}
        impl$(<$target>)? RefUnwindSafe for $name$(<$target>)? {}
        // SAFETY: zero is a number, and the null pointer.
        unsafe impl$(<$target>)? bytemuck::Zeroable for $name$(<$target>)? {}

        #[expect(missing_docs, clippy::missing_safety_doc, reason = "core documents each method")]
        impl$(<$target>)? $name$(<$target>)? {
            #[inline(always)]
            pub const fn new(value: $value) -> Self {
                Self(UnsafeCell::new(value))
            }

            #[inline(always)]
            pub const unsafe fn from_ptr<'a>(place: *mut $value) -> &'a Self {
                // SAFETY: the caller's promise.
                unsafe { &*place.cast() }
            }

            #[inline(always)]
            pub const fn as_ptr(&self) -> *mut $value {
                self.0.get()
            }

            #[inline(always)]
            pub fn get_mut(&mut self) -> &mut $value {
                self.0.get_mut()
            }

            #[inline(always)]
            pub const fn into_inner(self) -> $value {
                self.0.into_inner()
            }

            #[inline(always)]
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                // SAFETY: the word is this atomic's.
                $from(unsafe { $words::load(self.as_ptr().cast(), order) })
            }

            #[inline(always)]
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                // SAFETY: the word is this atomic's.
                unsafe { $words::store(self.as_ptr().cast(), $to(value), order) }
            }

            fetch!($value, $words, $from: swap(value: $value) = swap($to(value)));

            #[inline(always)]
            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                let (place, order) = (self.as_ptr().cast(), covering(success, failure));
                // SAFETY: the word is this atomic's.
                let old = $from(unsafe { $words::swap_if(place, $to(current), $to(new), order) });
                if old == current { Ok(old) } else { Err(old) }
            }

            #[inline(always)]
            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            #[inline(always)]
            #[track_caller]
            pub fn try_update(
                &self,
                set: Ordering,
                fetch: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(fetch);
                while let Some(new) = change(old) {
                    match self.compare_exchange(old, new, set, fetch) {
                        Ok(old) => return Ok(old),
                        Err(now) => old = now,
                    }
                }
                Err(old)
            }

            #[inline(always)]
            #[track_caller]
            pub fn fetch_update<F: FnMut($value) -> Option<$value>>(
                &self,
                set: Ordering,
                fetch: Ordering,
                change: F,
            ) -> Result<$value, $value> {
                self.try_update(set, fetch, change)
            }

            #[inline(always)]
            #[track_caller]
            pub fn update(
                &self,
                set: Ordering,
                fetch: Ordering,
                mut change: impl FnMut($value) -> $value,
            ) -> $value {
                let (Ok(old) | Err(old)) = self.try_update(set, fetch, |old| Some(change(old)));
                old
            }
        }

        impl$(<$target>)? Default for $name$(<$target>)? {
            fn default() -> Self {
                bytemuck::Zeroable::zeroed()
            }
        }

        impl$(<$target>)? From<$value> for $name$(<$target>)? {
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        impl$(<$target>)? fmt::Debug for $name$(<$target>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.load(Ordering::Relaxed), f)
            }
        }
    };
}

/// Methods that are each one instruction, with an operand made from their argument.
macro_rules! fetch {
    ($value:ty, $words:ident, $from:path:
        $($method:ident($argument:ident: $type:ty) = $instruction:ident($operand:expr)),+ $(,)?) => {$(
        #[inline(always)]
        pub fn $method(&self, $argument: $type, order: Ordering) -> $value {
            // SAFETY: the word is this atomic's.
            $from(unsafe { $words::$instruction(self.as_ptr().cast(), $operand, order) })
        }
    )+};
}

macro_rules! integer {
    ($name:ident, $value:ident, $words:ident) => {
        atomic!($name, $value, $words, core::convert::identity, core::convert::identity);

        #[expect(missing_docs, reason = "core documents each method")]
        impl $name {
            fetch!($value, $words, core::convert::identity:
                fetch_add(value: $value) = add(value),
                fetch_sub(value: $value) = add(value.wrapping_neg()),
                fetch_and(value: $value) = and(value),
                fetch_or(value: $value) = or(value),
                fetch_xor(value: $value) = xor(value),
                fetch_max(value: $value) = max(value),
                fetch_min(value: $value) = min(value),
            );

            #[inline(always)]
            pub fn fetch_nand(&self, value: $value, order: Ordering) -> $value {
                self.update(order, Ordering::Relaxed, |old| !(old & value))
            }
        }
    };
}

integer!(AtomicU32, u32, narrow);
integer!(AtomicU64, u64, wide);
atomic!(AtomicPtr<T>, *mut T, wide, pointer_at, address_of);

#[expect(missing_docs, reason = "core documents each method")]
impl<T> AtomicPtr<T> {
    fetch!(*mut T, wide, pointer_at:
        fetch_byte_add(bytes: usize) = add(bytes as u64),
        fetch_byte_sub(bytes: usize) = add(bytes.wrapping_neg() as u64),
        fetch_ptr_add(items: usize) = add(items.wrapping_mul(size_of::<T>()) as u64),
        fetch_ptr_sub(items: usize) = add(items.wrapping_mul(size_of::<T>()).wrapping_neg() as u64),
        fetch_and(bits: usize) = and(bits as u64),
        fetch_or(bits: usize) = or(bits as u64),
        fetch_xor(bits: usize) = xor(bits as u64),
    );
}

#[inline(always)]
fn pointer_at<T>(address: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}

#[inline(always)]
fn address_of<T>(pointer: *mut T) -> u64 {
    pointer.expose_provenance() as u64
}

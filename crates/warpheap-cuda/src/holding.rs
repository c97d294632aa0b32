//! Device memory, with the place that it belongs to.

use std::sync::Arc;

use crate::site::Site;

/// A record of the device memory obtained so far, so that a failure half-way gives it back.
pub trait Backing: Send + 'static {
    /// # Safety
    ///
    /// The memory is not used again, and this is called once.
    unsafe fn release(&mut self);

    /// If not, its address may be somebody else's once the context has ended.
    fn outlives_its_context(&self) -> bool;
}

/// Dropping this releases the memory, so no kernel may be using it then.
#[derive(Debug)]
pub struct Holding<B: Backing + ?Sized> {
    pub site: Arc<Site>,
    pub backing: B,
}

impl<B: Backing + ?Sized> Drop for Holding<B> {
    fn drop(&mut self) {
        // SAFETY: no kernel is using the memory.
        unsafe {
            match self.site.context() {
                Ok(context) => context.clean_up(|| self.backing.release()),
                Err(_) if self.backing.outlives_its_context() => self.backing.release(),
                Err(_) => {}
            }
        }
    }
}

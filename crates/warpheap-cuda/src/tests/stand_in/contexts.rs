//! Two devices, their contexts, and each thread's own state.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::state::{Context, Driver, Outcome};
use crate::driver::types::{CONTEXT_IS_DESTROYED, Handle, INVALID_CONTEXT};

/// Each device's primary context.
pub const PRIMARY: [Handle; 2] = [100, 101];

thread_local! {
    pub static CURRENT: RefCell<Vec<Handle>> = RefCell::default();
    pub static CAPTURE_MODE: Cell<u32> = Cell::default();
}

pub fn primaries() -> BTreeMap<Handle, Context> {
    PRIMARY.into_iter().zip((0..).map(|device| Context { device, ..Context::default() })).collect()
}

pub fn thread_is_as_it_began() -> bool {
    CURRENT.with_borrow(Vec::is_empty) && CAPTURE_MODE.get() == 0
}

pub fn with_current<T>(context: Handle, calls: impl FnOnce() -> T) -> T {
    CURRENT.with_borrow_mut(|stack| stack.push(context));
    let result = calls();
    assert_eq!(CURRENT.with_borrow_mut(Vec::pop), Some(context));
    result
}

impl Driver {
    pub fn create_context(&mut self, device: i32) -> Handle {
        let handle = self.new_handle();
        self.contexts.insert(handle, Context { device, ..Context::default() });
        handle
    }

    /// Resets a primary context, or destroys another.
    pub fn end_context(&mut self, handle: Handle) {
        self.streams.retain(|_, stream| stream.context != handle);
        self.take_memory_of(handle);
        let Context { device, references, .. } = self.contexts.remove(&handle).unwrap();
        if PRIMARY.contains(&handle) {
            let inactive = Context { device, references, is_inactive: true, ..Context::default() };
            self.contexts.insert(handle, inactive);
        }
    }

    /// Ends every kernel of the context with this error.
    pub fn fault(&mut self, context: Handle, code: u32) {
        self.contexts.get_mut(&context).unwrap().fault = Some(code);
        let streams = self.streams.values_mut().filter(|stream| stream.context == context);
        streams.for_each(|stream| stream.queue.clear());
    }

    pub(super) fn current(&mut self) -> Outcome<(Handle, &mut Context)> {
        let handle = CURRENT.with_borrow(|stack| stack.last().copied()).ok_or(INVALID_CONTEXT)?;
        let context = self.contexts.get_mut(&handle).filter(|context| !context.is_inactive);
        Ok((handle, context.ok_or(CONTEXT_IS_DESTROYED)?))
    }
}

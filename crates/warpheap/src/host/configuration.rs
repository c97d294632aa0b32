use core::fmt;
use std::string::String;

/// An allocator's policies and sizes. `Display` prints them for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration {
    pub(super) creation: String,
    pub(super) reserve: &'static str,
    pub(super) alignment: usize,
    pub(super) heap_bytes: usize,
    pub(super) metadata_bytes: usize,
    pub(super) geometry: String,
}

impl Configuration {
    /// The name of the creation policy.
    pub fn creation(&self) -> &str {
        &self.creation
    }

    /// The name of the reserve policy.
    pub fn reserve(&self) -> &'static str {
        self.reserve
    }

    /// The least alignment of a block.
    pub fn alignment(&self) -> usize {
        self.alignment
    }

    /// The size that the heap was last given. For an elastic heap, the memory that it had when asked.
    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    /// How much of that is bookkeeping.
    pub fn metadata_bytes(&self) -> usize {
        self.metadata_bytes
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { creation, reserve, alignment, heap_bytes, metadata_bytes, geometry } = self;
        write!(
            f,
            "Allocator<{creation}, {reserve}, Align<{alignment}>>: {heap_bytes} bytes, \
             {metadata_bytes} of them metadata"
        )?;
        // A policy without parameters has nothing to add.
        if geometry == "()" { Ok(()) } else { write!(f, "; {geometry}") }
    }
}

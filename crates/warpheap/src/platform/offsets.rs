//! Where a context finds what is not among its words.

/// How many bytes before a heap's metadata its header has the address of the mailbox.
pub(crate) const MAILBOX_BEFORE_WORDS: usize = 112;
/// The same for the address of the data area.
pub(crate) const DATA_BEFORE_WORDS: usize = 248;
/// Where in the mailbox a kernel leaves a pointer that it should not have freed.
pub(crate) const BAD_FREE_IN_MAILBOX: usize = 24;
/// Where in the mailbox of an elastic heap its supply words are, and how many bytes they may take.
pub(crate) const SUPPLY_IN_MAILBOX: usize = 256;
/// How far before a policy's first word the header starts.
pub(crate) const HEADER_BEFORE_WORDS: usize = 256;

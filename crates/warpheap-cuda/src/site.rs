//! Where a heap lives, and which work its calls wait for.

use warpheap::Error;
use warpheap::reserve::ALIGN;

use crate::context::Context;
use crate::driver::types::{DEINITIALIZED, FATAL, Handle, LEGACY_STREAM};
use crate::pinned::{Pinned, Spares};

/// As many as an elastic heap needs.
const MAILBOX_WORDS: usize = 2 * ALIGN / 8;

/// Unpinning memory waits for the whole device. So a heap with streams leaves its mailbox here, for
/// the next heap of its context.
static SPARE_MAILBOXES: Spares = Spares::new();

#[derive(Debug)]
pub struct Site {
    /// Also shows whether the context still exists. Only the drop takes it away.
    mailbox: Option<Pinned>,
    /// Those that the heap's kernels run in. With none, they may run anywhere in the context.
    streams: Vec<Handle>,
    pub context: Context,
}

impl Site {
    pub fn new(context: Context, streams: Vec<Handle>) -> Result<Self, Error> {
        let spare = if streams.is_empty() { None } else { SPARE_MAILBOXES.take(&context) };
        let mailbox = spare.map_or_else(|| Pinned::new(&context, MAILBOX_WORDS), Ok)?;
        Ok(Self { mailbox: Some(mailbox), streams, context })
    }

    pub fn has_streams(&self) -> bool {
        !self.streams.is_empty()
    }

    /// The one for the heap's own copies.
    pub fn stream(&self) -> Handle {
        self.streams.first().copied().unwrap_or(LEGACY_STREAM)
    }

    pub fn mailbox(&self) -> &Pinned {
        self.mailbox.as_ref().expect("the site has not been dropped")
    }

    /// Fails once the context has ended. Its handles are invalid then, and its addresses may be
    /// somebody else's.
    pub fn context(&self) -> Result<&Context, Error> {
        if self.mailbox().is_forgotten() { Err(Error::ContextLost) } else { Ok(&self.context) }
    }

    /// Lets `queue` put work into a valid stream, and waits for that.
    pub fn run_in(
        &self,
        stream: Handle,
        queue: impl FnOnce(Handle) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.context()?.run_in(stream, || queue(stream))
    }

    /// Waits for every kernel that may be using the heap. One wait's failure stops no other.
    pub fn wait_for_each(&self) -> Vec<Result<(), Error>> {
        if self.has_streams() {
            return self.streams.iter().map(|&stream| self.run_in(stream, |_| Ok(()))).collect();
        }
        let wait_for_neighbour = || self.context.neighbour()?.map_or(Ok(()), |other| other.wait());
        vec![self.wait_for_context(), wait_for_neighbour()]
    }

    pub fn wait(&self) -> Result<(), Error> {
        self.wait_for_each().into_iter().collect()
    }

    pub fn wait_for_context(&self) -> Result<(), Error> {
        self.context()?.wait()
    }
}

/// Whether the kernels that a wait was for have ended, well or badly.
pub fn have_ended(waited: &Result<(), Error>) -> bool {
    match waited {
        Ok(()) | Err(Error::ContextLost) => true,
        Err(Error::Driver { code, .. }) => *code == DEINITIALIZED || FATAL.contains(code),
        Err(_) => false,
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if self.has_streams()
            && let Some(mailbox) = self.mailbox.take()
        {
            SPARE_MAILBOXES.keep(mailbox);
        }
    }
}

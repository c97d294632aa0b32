//! The memory of dropped heaps whose kernels could not be waited for, as during a graph's capture.
//!
//! No thread releases it in the background, since that would race with a device's reset.

use std::iter;
use std::sync::Mutex;

use warpheap::Error;

use crate::context::Context;
use crate::holding::{Backing, Holding};
use crate::site::{Site, have_ended};

static DEFERRED: Mutex<Vec<Deferred>> = Mutex::new(Vec::new());
/// Held through a release, so that none is using a context once `release_deferred` has returned.
static RELEASING: Mutex<()> = Mutex::new(());

struct Deferred {
    holding: Box<Holding<dyn Backing>>,
    /// Another context that the heap's kernels may be running in.
    neighbour: Option<Site>,
}

/// Releases the memory of heaps that were dropped while a graph was being captured.
///
/// It waits for the contexts of such heaps, and returns at once if there are none. Call it when the
/// capture has ended; during one it fails, and may ruin it. Call it too before you destroy or reset
/// such a context while other threads use heaps, since their calls may be waiting for it.
///
/// A heap without [`InStreams`](crate::InStreams) does this for its own context whenever it is
/// created, waits for kernels or is dropped.
pub fn release_deferred() -> Result<(), Error> {
    let _turn = RELEASING.lock().unwrap();
    release(|_| true)
}

/// What cannot be released yet stays for the next time.
pub fn release_in(context: &Context) -> Result<(), Error> {
    // Another thread may be waiting for an unrelated context.
    let Ok(_turn) = RELEASING.try_lock() else { return Ok(()) };
    release(|site| site.context.handle == context.handle)
}

pub fn defer(holding: Box<Holding<dyn Backing>>) {
    let site = &holding.site;
    let neighbour = if site.has_streams() { Ok(None) } else { site.context.neighbour() };
    match neighbour.and_then(|other| other.map(|other| Site::new(other, Vec::new())).transpose()) {
        Ok(neighbour) => DEFERRED.lock().unwrap().push(Deferred { holding, neighbour }),
        // Nothing could ever show that its kernels have ended.
        Err(_) => _ = Box::leak(holding),
    }
}

fn release(is_wanted: impl Fn(&Site) -> bool) -> Result<(), Error> {
    // Taken out first, so that no drop is held up by a wait.
    let wanted = |deferred: &mut Deferred| is_wanted(&deferred.holding.site);
    let taken: Vec<_> = DEFERRED.lock().unwrap().extract_if(.., wanted).collect();
    let mut outcome = Ok(());
    for deferred in taken {
        // The streams may be gone by now, with work left in their context.
        let sites = iter::once(&*deferred.holding.site).chain(&deferred.neighbour);
        if let Some(failed) = sites.map(Site::wait_for_context).find(|waited| !have_ended(waited)) {
            DEFERRED.lock().unwrap().push(deferred);
            outcome = failed;
        }
    }
    outcome
}

//! Heaps that grow while kernels run.
//!
//! Such a heap is laid out for its limit, and its zones are admitted from the bottom up. The host
//! only puts memory behind them. The threads that need the room clear their metadata and publish the
//! new reach. Whether a heap is elastic is a bit of its geometry, so kernels are the same for both.
//!
//! ```text
//! | present zones | absent | present | absent | present | not reached yet |
//!                 ^ front                               ^ end
//! ```

mod absence;
mod admit;
mod allocate;
mod presence;
mod pressure;
pub mod supply;
mod turn;

pub use absence::set_absent;
pub use allocate::{grows_ahead, grows_at_need, look};
pub use presence::Presence;

use super::layout::geometry::{Geometry, Shared};
use super::layout::reach::Reach;
use super::{Scatter, ScatterConfig};
use crate::platform::Context;
use crate::policy::Growth;

/// A stack of policies that `Allocator::elastic` can make a heap of: [`Scatter`], with any adaptors
/// around it.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot grow inside a kernel: use `Scatter`")]
pub trait Elastic: AroundScatter {}
impl<C: AroundScatter> Elastic for C {}

pub trait AroundScatter: Growth {
    #[doc(hidden)]
    fn innermost(geometry: &mut Self::Geometry) -> &mut Geometry;

    #[doc(hidden)]
    #[cfg(feature = "std")]
    fn make_elastic(geometry: &mut Self::Geometry) -> Presence;
}

impl<Config: ScatterConfig> AroundScatter for Scatter<Config> {
    fn innermost(geometry: &mut Geometry) -> &mut Geometry {
        geometry
    }

    #[cfg(feature = "std")]
    fn make_elastic(geometry: &mut Geometry) -> Presence {
        *geometry = geometry.elastic();
        Presence::of(geometry)
    }
}

#[inline(always)]
fn reach(cx: impl Context, geometry: &Geometry) -> Reach {
    presence::reach_at(cx, geometry.shared_word(Shared::Reach))
}

/// The header's geometry, with only the pages that the heap has now.
#[inline(always)]
pub fn present(cx: impl Context, geometry: Geometry) -> Geometry {
    if geometry.is_elastic() { geometry.within(reach(cx, &geometry)) } else { geometry }
}

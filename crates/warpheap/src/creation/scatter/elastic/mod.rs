//! Heaps that grow while kernels run.
//!
//! Such a heap is laid out for twice its limit, and its zones are admitted where a request would lie
//! in a fixed heap. The host only puts memory behind them. The threads that need the room clear their metadata and publish the
//! new reach. Whether a heap is elastic is a bit of its geometry, so kernels are the same for both.
//!
//! ```text
//! | present zones | absent | present | absent | present | not reached yet |
//!                 ^ front                               ^ end
//! ```

pub mod absence;
mod admit;
mod allocate;
mod presence;
mod pressure;
mod resize;
pub mod supply;
pub(super) mod turn;
mod vacancy;

pub use absence::change_zones;
pub use allocate::{go_on, goes_on};
pub use presence::Presence;
pub use resize::resize;

use super::layout::geometry::Geometry;
use super::{Scatter, ScatterConfig};
use crate::policy::Growth;

/// A stack of policies that `Allocator::elastic` can make a heap of: [`Scatter`], with any adaptors
/// around it.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot grow inside a kernel: use `Scatter`")]
pub trait Elastic: AroundScatter {}
impl<C: AroundScatter> Elastic for C {}

pub trait AroundScatter: Growth {
    #[doc(hidden)]
    type Config: ScatterConfig;

    #[doc(hidden)]
    fn innermost(geometry: &mut Self::Geometry) -> &mut Geometry<Self::Config>;

    #[doc(hidden)]
    fn make_elastic(geometry: &mut Self::Geometry) -> Presence;
}

impl<Config: ScatterConfig> AroundScatter for Scatter<Config> {
    type Config = Config;

    fn innermost(geometry: &mut Geometry<Config>) -> &mut Geometry<Config> {
        geometry
    }

    fn make_elastic(geometry: &mut Geometry<Config>) -> Presence {
        *geometry = geometry.elastic();
        Presence::of(geometry)
    }
}

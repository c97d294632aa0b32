use super::Context;

/// Brings the lanes that made it back together when it is dropped.
///
/// Lanes that leave a loop of atomics at different times do not wait for each other, and a warp
/// runs its parts one after another: up to 32 times slower. So each rare step that has such a loop
/// or calls one keeps one of these. A lane must not wait for a held page while others wait here.
#[must_use]
pub(crate) struct Together<X: Context> {
    cx: X,
    company: u32,
}

impl<X: Context> Together<X> {
    #[inline(always)]
    #[track_caller]
    pub fn new(cx: X) -> Self {
        Self { cx, company: cx.company() }
    }
}

impl<X: Context> Drop for Together<X> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cx.rejoin(self.company);
    }
}

#[cfg(test)]
mod tests {
    use core::ptr::{self, NonNull};

    use super::*;
    use crate::platform::{Lanes, Native, simulated};

    fn on_a_warp(kernel: impl Fn(simulated::Simulated<'_>)) {
        // SAFETY: it has no words.
        let memory = unsafe { Native::new(NonNull::dangling(), 0, ptr::null_mut()) };
        (0..20).for_each(|seed| simulated::launch(32, seed, &|thread| kernel(thread.on(memory))));
    }

    #[test]
    fn lanes_that_came_together_leave_together() {
        let arrived = core::cell::Cell::new(0);
        on_a_warp(|cx| {
            arrived.set(0);
            cx.sync(Lanes::ALL);
            let together = Together::new(cx);
            let company = together.company;
            arrived.set(arrived.get() | 1 << cx.lane());
            drop(together);
            assert_eq!(arrived.get() & company, company);
            cx.sync(Lanes::ALL);
        });
    }

    #[test]
    #[should_panic(expected = "lanes wait for calls that others never make")]
    fn a_lane_that_skips_the_barrier_is_noticed() {
        on_a_warp(|cx| {
            let together = Together::new(cx);
            if cx.lane() == 5 {
                _ = core::mem::ManuallyDrop::new(together);
            }
        });
    }
}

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

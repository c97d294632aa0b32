//! Finds an adaptor in a stack of policies.

use core::marker::PhantomData;

/// A stack of policies with the adaptor `X` in it. The compiler works `Depth` out.
#[diagnostic::on_unimplemented(
    message = "`{Self}` lacks the adaptor `{X}`",
    note = "`counts` needs the policy wrapped in `Counted`, and `inject` in `Failing`"
)]
pub trait Has<X, Depth> {
    /// The first of the adaptor's words.
    const FIRST_WORD: u32;
}

#[derive(Debug)]
pub enum Outermost {}

#[derive(Debug)]
pub struct Deeper<Depth>(PhantomData<Depth>);

use super::{Context, Order, Update, sealed::Sealed};

/// The context of a lane that has no company in a call.
///
/// It has the same words, and the collective calls of a CPU thread, so that the compiler drops the
/// bookkeeping from code written for a group.
#[derive(Clone, Copy)]
pub(crate) struct Alone<X>(pub X);

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            self.0.$name($($argument),*)
        }
    )*};
}

impl<X: Context> Sealed for Alone<X> {
    forward! {
        fn crowd() -> u32;
        fn header() -> usize;
        fn send(word: u32, update: Update, operand: u64) -> Option<u64>;
        fn pause(nanoseconds: u32) -> ();
        fn clock(earlier: u64) -> u64;
        fn hear(word: u32) -> u64;
        fn tell(word: u32, value: u64) -> ();
    }

    #[inline(always)]
    fn reread(self) -> Self {
        Self(self.0.reread())
    }

    #[inline(always)]
    fn supply(self) -> Self {
        Self(self.0.supply())
    }

    #[inline(always)]
    fn reject_free(self, address: usize) -> ! {
        self.0.reject_free(address)
    }
}

impl<X: Context> Context for Alone<X> {
    forward! {
        fn data() -> *mut u8;
        fn load(word: u32, order: Order) -> u64;
        fn store(word: u32, value: u64, order: Order) -> ();
        fn fetch_add(word: u32, value: u64, order: Order) -> u64;
        fn fetch_and(word: u32, bits: u64, order: Order) -> u64;
        fn fetch_or(word: u32, bits: u64, order: Order) -> u64;
        fn fetch_xor(word: u32, bits: u64, order: Order) -> u64;
        fn fetch_min(word: u32, value: u64, order: Order) -> u64;
        fn swap(word: u32, value: u64, order: Order) -> u64;
        fn compare_exchange(word: u32, expected: u64, new: u64, order: Order) -> Result<(), u64>;
        fn fence(order: Order) -> ();
        fn locality() -> u32;
        fn thread() -> u64;
    }

    #[inline(always)]
    fn skip(self, words: u32) -> Self {
        Self(self.0.skip(words))
    }
}

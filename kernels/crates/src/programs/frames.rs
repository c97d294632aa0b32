//! What the stack has to hold without the PTX saying so: spilled values, and the frames behind pointers.

use alloc::vec;
use core::hint::black_box;

use crate::Trial;

/// Keeps ten values for each name alive across the heap's deepest calls.
macro_rules! across_the_heap {
    ($trial:ident: $($name:ident)*) => {{
        // The compiler cannot work these out again, and so has to keep them.
        $(let $name = <(_, _, _, _, _, _, _, _, _, _)>::from([(); 10].map(|()| black_box($trial.u64(..))));)*
        let block = black_box(vec![$trial.u8(..); 100_000]);
        let mut sum = u64::from(block[99_999]);
        $(for value in <[u64; 10]>::from($name) {
            sum = sum.rotate_left(7).wrapping_mul(value | 1);
        })*
        $trial.note(sum);
    }};
}

#[inline(never)]
fn spill(trial: &mut Trial) {
    across_the_heap!(trial: a b c d e f g h i j k l m n o p q r s t u v w x y z);
    trial.note(0);
}

#[repr(align(256))]
struct Aligned([u8; 12_000]);

#[inline(never)]
fn large(trial: &mut Trial) {
    let mut frame = Aligned([0; _]);
    trial.fill(&mut black_box(&mut frame).0);
    trial.note(black_box(&raw const frame).addr() % 256);
    black_box(spill as fn(&mut Trial))(trial);
    trial.note(frame.0.as_slice());
}

#[inline(always)]
pub fn run(trial: &mut Trial) {
    across_the_heap!(trial: a b c d e f g h i j k l m n o p);
    let call: &dyn Fn(&mut Trial, u8) = black_box(&|trial, _| large(trial));
    call(trial, 0);
}

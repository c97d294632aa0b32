//! `core`'s operations on each type of number.

use crate::Trial;

macro_rules! conversions {
    ($trial:ident, $value:ident) => {
        conversions!($trial, $value: u8 i8 u16 i16 u32 i32 u64 i64 u128 i128);
        $trial.note_float($value as f32);
        $trial.note_float($value as f64);
    };
    ($trial:ident, $value:ident: $($to:ident)*) => { $($trial.note($value as $to);)* };
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        #[inline(never)]
        fn $type(trial: &mut Trial) {
            let (a, b, bits) = (trial.integer() as $type, trial.integer() as $type, trial.u32(..160));
            trial.note((a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b)));
            trial.note((a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b)));
            trial.note((a.checked_div(b), a.checked_rem(b), a / 10, a % 7, a / 4, a % 16));
            trial.note((a.checked_div_euclid(b), a.checked_rem_euclid(b), a.checked_pow(bits % 9)));
            trial.note((a.wrapping_shl(bits), a.wrapping_shr(bits), a.unbounded_shl(bits), a.unbounded_shr(bits)));
            trial.note((a.rotate_left(bits), a.rotate_right(bits), a.rotate_left(3), a.swap_bytes(), a.reverse_bits()));
            trial.note((a.count_ones(), a.leading_zeros(), a.trailing_zeros(), a.leading_ones()));
            trial.note((a.checked_ilog2(), a.checked_ilog10(), a.max(0).isqrt(), a.abs_diff(b), a.midpoint(b)));
            trial.note((a.cmp(&b), a.min(b), a.max(b), a.checked_neg(), a >> 3 & 7, (a << 2) >> 5));
            conversions!(trial, a);
        }
    )*};
}
integers!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128);

macro_rules! floats {
    ($($type:ident)*) => {$(
        #[inline(never)]
        fn $type(trial: &mut Trial) {
            let [a, b, c] = [(); 3].map(|()| trial.float() as $type);
            let results = [a + b, a - b, a * b, a / b, a % b, a % 3.0, a * b + c, a / 3.0, a.recip(), -a];
            results.into_iter().for_each(|it| trial.note_float(it));
            let results = [a.abs(), a.signum(), a.next_up(), a.midpoint(b), a.to_degrees(), a.clamp(-2.0, 9.0)];
            results.into_iter().for_each(|it| trial.note_float(it));
            // Rust leaves open which zero is the larger, and a NaN's sign.
            trial.note_float(a.min(b) + 0.0);
            trial.note_float(a.max(b) + 0.0);
            trial.note_float(a.copysign(if b.is_nan() { 1.0 } else { b }));
            trial.note((a.partial_cmp(&b), a == b, a < b, a >= b, a.classify() as u8));
            let (left, right) = ([a, b, c, 7.5], [b, c, a, 2.0]);
            let remainders: [$type; 4] = core::array::from_fn(|it| left[it] % right[it]);
            core::hint::black_box(remainders).into_iter().for_each(|it| trial.note_float(it));
            conversions!(trial, a);
        }
    )*};
}
floats!(f32 f64);

pub fn run(trial: &mut Trial) {
    let types = [u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, f32, f64];
    types[trial.usize(..types.len())](trial);
}

//! rust_decimal, which converts between floats and 128-bit integers.

use alloc::string::ToString;

use rust_decimal::Decimal;
use rust_decimal::prelude::{FromPrimitive, ToPrimitive};

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let [a, b] = [(); 2]
        .map(|()| Decimal::from_i128_with_scale(trial.integer() as i128 >> 33, trial.u32(..=28)));
    trial.note((
        a.checked_add(b),
        a.checked_mul(b),
        a.checked_div(b),
        a.checked_rem(b),
        a.round_dp(2),
    ));
    trial.note((
        a.to_f64().map(f64::to_bits),
        a.to_string().parse::<Decimal>().ok(),
        a.to_string(),
    ));
    let float = trial.float();
    trial.note(Decimal::from_f64(float));
}

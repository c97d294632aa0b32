//! num-bigint.

use alloc::string::ToString;

use num_bigint::{BigInt, BigUint};

use crate::Trial;

pub fn run(trial: &mut Trial) {
    // Products of more than 32 limbs recurse.
    let [a, b] = [160, 90].map(|most| BigUint::new(trial.some(most, |it| it.u32(..))) + 1u8);
    let (product, modulus) = (&a * &b, BigUint::from(trial.integer() | 1));
    trial.note((&product, &a / &b, &a % &b, a.sqrt(), a.modpow(&(&b % u64::MAX), &modulus)));
    let text = (BigInt::from(b) - BigInt::from(a)).to_string();
    trial.note((text.parse::<BigInt>().ok(), text, product.to_str_radix(36)));
}

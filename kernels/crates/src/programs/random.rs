//! rand and rand_chacha.

use alloc::vec::Vec;

use rand::distr::weighted::WeightedIndex;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let mut random = ChaCha20Rng::seed_from_u64(trial.u64(..));
    let mut items = Vec::from_iter(1..random.random_range(2..200u32));
    items.shuffle(&mut random);
    let weights = WeightedIndex::new(&items).expect("none is zero");
    trial.note((random.sample(weights), random.random_range(5..u128::MAX / 3), items));
    trial.note_float(random.random_range(-1.0..1e9));
}

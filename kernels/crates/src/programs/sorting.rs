//! `core`'s and `alloc`'s sorts and searches.

use alloc::vec::Vec;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let mut few: [u32; 160] = core::array::from_fn(|_| trial.u32(..));
    few.sort();
    trial.note(few);

    let range = 1 << trial.u32(..40);
    let mut pairs = trial.some(1500, |it| (it.u64(..range), it.u8(..)));
    let mut keys = Vec::from_iter(pairs.iter().map(|pair| pair.0));
    pairs.sort_by_key(|pair| pair.0);
    if let Some(middle) = keys.len().checked_sub(1) {
        trial.note(*keys.select_nth_unstable(middle / 2).1);
    }
    keys.sort_unstable();
    keys.dedup();
    trial.note((keys.binary_search(&(range / 2)), keys, pairs));

    let text = trial.words(80);
    let mut words = Vec::from_iter(text.split(' '));
    words.sort();
    trial.note(words);
}

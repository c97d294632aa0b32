//! hashbrown and indexmap.

use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let mut counts = HashMap::<String, u32>::new();
    for word in trial.words(100).split_inclusive(' ') {
        *counts.entry_ref(word).or_default() += 1;
    }
    counts.retain(|word, _| word.len() % 5 != 0);
    // Its order differs from one map to the next.
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable();
    trial.note(counts);

    let mut set = IndexSet::<_, DefaultHashBuilder>::from_iter(trial.some(300, |it| it.u64(..400)));
    for key in trial.some(50, |it| it.u64(..400)) {
        trial.note(set.swap_remove_full(&key));
    }
    trial.note(set.as_slice());
}

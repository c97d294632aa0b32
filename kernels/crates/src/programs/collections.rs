//! `alloc`'s collections.

use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let keys = trial.some(400, |it| it.u16(..500));
    let (mut map, mut queue) = (BTreeMap::new(), VecDeque::new());
    for &key in &keys {
        match trial.u8(..4) {
            0 => trial.note((map.remove(&key), queue.pop_back())),
            1 => queue.push_front(key),
            _ => *map.entry(key).or_insert(0u32) += 1,
        }
    }
    queue.rotate_left(queue.len() / 3);
    let upper = map.clone().split_off(&250);
    let set = BTreeSet::from_iter(keys.iter().map(|key| key / 3));
    trial.note((&upper, &queue, map.range(100..200).next_back(), &set));
    trial.note(set.symmetric_difference(&map.into_keys().collect()).count());
    trial.note(LinkedList::from_iter(queue));
    trial.note(BinaryHeap::from(keys).into_sorted_vec());
}

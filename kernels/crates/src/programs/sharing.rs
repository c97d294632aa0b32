//! `Arc`, `core`'s atomics and spin's locks, on the stack and on the heap.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::sync::Arc;
use core::hint::black_box;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI8, AtomicI64, AtomicU16, AtomicU32};

use crate::Trial;

#[derive(Default)]
struct Words {
    flag: AtomicBool,
    byte: AtomicI8,
    half: AtomicU16,
    word: AtomicU32,
    long: AtomicI64,
    lock: spin::Mutex<u32>,
    shared: spin::RwLock<u32>,
    once: spin::Once<u32>,
}

macro_rules! exercise {
    ($trial:ident: $($word:expr),*) => {$(
        let (word, [a, b, c]) = (&$word, [(); 3].map(|()| $trial.integer() as _));
        word.store(a, Release);
        $trial.note([word.fetch_add(b, AcqRel), word.fetch_max(c, Relaxed), word.fetch_sub(a, Release)]);
        $trial.note([word.fetch_nand(b, SeqCst), word.fetch_min(c, Acquire), word.fetch_xor(a, SeqCst)]);
        $trial.note([word.fetch_or(c, AcqRel), word.fetch_and(b, Relaxed), word.swap(a, AcqRel)]);
        $trial.note([a, c].map(|old| word.compare_exchange(old, b, AcqRel, Acquire)));
        $trial.note(word.load(SeqCst));
    )*};
}

#[inline(never)]
fn use_each(trial: &mut Trial, words: &Words) {
    exercise!(trial: words.byte, words.half, words.word, words.long);
    let (bit, value) = (trial.bool(), trial.u32(..));
    trial.note([
        words.flag.swap(bit, AcqRel),
        words.flag.fetch_not(Release),
        words.flag.load(Acquire),
    ]);
    *words.lock.lock() += value;
    *words.shared.write() ^= value;
    trial.note((*words.lock.lock(), *words.shared.read(), words.once.call_once(|| value)));
}

pub fn run(trial: &mut Trial) {
    use_each(trial, black_box(&Words::default()));
    use_each(trial, &Box::default());

    let mut text = Arc::new(trial.words(4));
    let (copies, weak) = (trial.some(5, |_| Arc::clone(&text)), Arc::downgrade(&text));
    Arc::make_mut(&mut text).push('!');
    trial.note((Arc::strong_count(&text), weak.upgrade(), &text, Rc::<[_]>::from(copies)));
    trial.note(weak.upgrade());
}

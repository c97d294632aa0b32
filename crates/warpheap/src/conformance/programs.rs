//! Generated single-threaded programs. A failing one is shrunk before it is reported.

use core::alloc::Layout;
use std::vec::Vec;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::oracle::Block;
use super::subject::{Resizer, Subject, layout};
use crate::policy::{Alignment, Creation};

#[derive(Clone, Debug)]
enum Step {
    Call(Call),
    ResizeHeap { bytes: usize },
    UndoWithAMirror(Vec<Call>),
}

#[derive(Clone, Debug)]
enum Call {
    Allocate { layout: Layout, times: usize },
    Free { first: Index, stride: usize },
    Resize { first: Index, blocks: usize, size: NewSize, resizer: Resizer },
}

#[derive(Clone, Copy, Debug)]
enum NewSize {
    Exactly(usize),
    ChangedBy(isize),
}

fn step(heap_bytes: usize) -> impl Strategy<Value = Step> {
    prop_oneof![
        60 => call(heap_bytes).prop_map(Step::Call),
        2 => (0..=heap_bytes).prop_map(|bytes| Step::ResizeHeap { bytes }),
        1 => prop::collection::vec(call(heap_bytes), 0..4).prop_map(Step::UndoWithAMirror),
    ]
}

fn call(heap_bytes: usize) -> impl Strategy<Value = Call> {
    let size = || (0..=heap_bytes.max(1).ilog2() + 1).prop_flat_map(|bits| 0..=1usize << bits);
    let align_shift = prop_oneof![3 => Just(0), 1 => 0..=17u32];
    let times = prop_oneof![3 => Just(1), 1 => 1..100usize];
    let new_size = prop_oneof![
        size().prop_map(NewSize::Exactly),
        size().prop_map(|bytes| NewSize::ChangedBy(bytes as isize)),
        (0..5_000isize).prop_map(|bytes| NewSize::ChangedBy(-bytes)),
    ];
    let resizer = select(&[Resizer::Reallocate, Resizer::Realloc, Resizer::GlobalAlloc]);
    prop_oneof![
        3 => (size(), align_shift, times)
            .prop_map(|(size, shift, times)| Call::Allocate { layout: layout(size, 1 << shift), times }),
        1 => (any::<Index>(), 1..20usize).prop_map(|(first, stride)| Call::Free { first, stride }),
        2 => (any::<Index>(), 1..6usize, new_size, resizer)
            .prop_map(|(first, blocks, size, resizer)| Call::Resize { first, blocks, size, resizer }),
    ]
}

pub fn run<C: Creation, A: Alignment>(fresh: &dyn Fn() -> Subject<C, A>, seed: u64, cases: u32) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let programs = prop::collection::vec(step(fresh().bytes), 0..150);
    let outcome = TestRunner::new(config).run(&programs, |program| {
        let mut subject = fresh();
        program.iter().for_each(|step| execute(&mut subject, step));
        subject.finish();
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

fn execute<C: Creation, A: Alignment>(subject: &mut Subject<C, A>, step: &Step) {
    match step {
        Step::Call(call) => make(subject, call),
        Step::ResizeHeap { bytes } => subject.resize_heap(*bytes),
        Step::UndoWithAMirror(calls) => {
            subject.undo(|subject| calls.iter().for_each(|call| make(subject, call)));
        }
    }
}

fn make<C: Creation, A: Alignment>(subject: &Subject<C, A>, call: &Call) {
    let live_from = |first: Index| -> Vec<Block> {
        let oracle = subject.oracle.borrow();
        oracle.live().skip(first.index(oracle.live().len() + 1)).collect()
    };
    match *call {
        Call::Allocate { layout, times } => {
            let counted = subject.available(layout);
            let granted = (0..times).filter_map(|_| subject.allocate(layout)).count() as u64;
            if let Some(counted) = counted.filter(|&counted| subject.may_exceed(counted)) {
                assert!(granted >= counted.min(times as u64), "{granted} of {counted} {layout:?}");
            } else if let Some(counted) = counted {
                assert_eq!(granted, counted.min(times as u64), "blocks granted for {layout:?}");
                assert_eq!(
                    subject.available(layout),
                    Some(counted - granted),
                    "room left for {layout:?}"
                );
            }
        }
        Call::Free { first, stride } => {
            live_from(first).into_iter().step_by(stride).for_each(|block| subject.free(block));
        }
        Call::Resize { first, blocks, size, resizer } => {
            for block in live_from(first).into_iter().take(blocks) {
                let size = match size {
                    NewSize::Exactly(size) => size,
                    NewSize::ChangedBy(bytes) => block.layout.size().saturating_add_signed(bytes),
                };
                subject.resize(block, size, resizer);
            }
        }
    }
}

//! The questions, asked on a CPU of a heap that was set up as `warpheap_init` does it.

use std::ptr::NonNull;

use warpheap::{Checked, Handle, Heap, Scatter};
use warpheap_query_kernels::{Failure, Policy, available, report, required_bytes, usage};

const MIB: usize = 1 << 20;

/// Not aligned, and not zero.
struct Memory(Vec<u8>, NonNull<u8>);

impl Memory {
    fn new(bytes: usize) -> Self {
        let mut memory = vec![0xA5; bytes + 1];
        let start = NonNull::new(memory.as_mut_ptr().wrapping_add(1)).unwrap();
        Self(memory, start)
    }

    fn set_up<C: Policy>(&self) -> Heap<'_, C> {
        // SAFETY: the memory is this test's.
        unsafe {
            Handle::<C>::place(self.1, self.0.len() - 1, 0, 1);
            Handle::placed_at(self.1).heap().unwrap()
        }
    }

    fn ask<const N: usize>(
        &self,
        question: unsafe fn(*mut u8, &mut [u64]) -> Result<(), Failure>,
        mut words: [u64; N],
    ) -> Result<[u64; N], Failure> {
        // SAFETY: as in `set_up`.
        unsafe { question(self.1.as_ptr(), &mut words) }.map(|()| words)
    }

    fn report<const N: usize>(&self) -> (u64, u64, String) {
        let words = self.ask(report::<Checked<Scatter>>, [0; N]).unwrap();
        let text = words[3..].iter().flat_map(|word| word.to_ne_bytes()).take(words[2] as usize);
        (words[0], words[1], String::from_utf8(text.collect()).unwrap())
    }
}

#[test]
fn usage_counts_live_blocks_and_refusals() {
    fn check<C: Policy>() {
        let memory = Memory::new(16 * MIB);
        let heap = memory.set_up::<C>();
        let blocks = [64, 64, 4096, 2 * MIB, 3 * MIB].map(|size| heap.malloc(size).unwrap());
        // SAFETY: live, and freed once.
        unsafe { heap.free(blocks[3]) };
        assert!(heap.malloc(20 * MIB).is_err() && heap.malloc(17 * MIB).is_err());
        let [capacity, live, bytes, most, longest, refusals, largest] =
            memory.ask(usage::<C>, [0; 7]).unwrap().map(|word| word as usize);
        assert_eq!((live, bytes), (4, 3 * MIB + 4096 + 128));
        assert_eq!((refusals, largest), (2, 20 * MIB));
        assert!((10 * MIB..16 * MIB).contains(&capacity), "{capacity}");
        assert!((5 * MIB..6 * MIB).contains(&most), "{most}");
        assert!((2 * MIB..capacity - 3 * MIB).contains(&longest), "{longest}");
    }
    check::<Scatter>();
    check::<Checked<Scatter>>();
}

#[test]
fn a_heap_of_the_required_size_has_the_room_that_it_counts() {
    fn check<C: Policy>() {
        let mut words = [0, 1000, 3000];
        required_bytes::<C>(&mut words).unwrap();
        let memory = Memory::new(words[0] as usize);
        let heap = memory.set_up::<C>();
        let [room] = memory.ask(available::<C>, [1000]).unwrap();
        assert!((3000..3300).contains(&room), "{room}");
        let served = std::iter::from_fn(|| heap.malloc(1000).ok()).count() as u64;
        assert!((room..3300).contains(&served), "{served} served, and {room} counted");
        assert_eq!(memory.ask(available::<C>, [u64::MAX]), Ok([0]));
        for size in [u64::MAX, 1 << 50] {
            assert_eq!(required_bytes::<C>(&mut [0, 16, 1, size, 1]), Err(Failure::Unservable));
        }
    }
    check::<Scatter>();
    check::<Checked<Scatter>>();
}

#[test]
fn memory_without_a_heap_and_mixed_policies_are_named() {
    let memory = Memory::new(MIB);
    assert_eq!(memory.ask(usage::<Scatter>, [0; 7]), Err(Failure::NotSetUp));
    // SAFETY: null is allowed.
    assert_eq!(unsafe { usage::<Scatter>(std::ptr::null_mut(), &mut []) }, Err(Failure::NotSetUp));

    memory.set_up::<Checked<Scatter>>();
    assert_eq!(memory.ask(usage::<Scatter>, [0; 7]), Err(Failure::Mismatch));

    memory.set_up::<Scatter>();
    assert!(memory.ask(usage::<Scatter>, [0; 7]).is_ok());
    // SAFETY: as a kernel with the other setting would.
    assert!(unsafe { Handle::<Checked<Scatter>>::placed_at(memory.1).heap() }.is_err());
    assert_eq!(memory.ask(usage::<Scatter>, [0; 7]), Err(Failure::Mismatch));
}

#[test]
fn the_report_lists_faults_and_live_blocks_as_far_as_it_has_room() {
    let memory = Memory::new(16 * MIB);
    let heap = memory.set_up::<Checked<Scatter>>();
    assert_eq!(memory.report::<64>(), (0, 0, String::new()));

    let blocks: Vec<_> = (0..13).map(|_| heap.malloc(10).unwrap()).collect();
    let last = heap.malloc(8 * MIB).unwrap();
    // SAFETY: `Checked` stops the second free, and the write lands in a guard.
    unsafe {
        heap.free(blocks[0]);
        heap.free(blocks[0]);
        last.add(8 * MIB).write(1);
    }
    let (faults, live, text) = memory.report::<1024>();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!((faults, live, lines.len()), (2, 13, 4), "{text}");
    assert!(
        lines[0].starts_with(&format!("a second free of a block at {:p}", blocks[0])),
        "{text}"
    );
    assert!(lines[1].starts_with("a write past the end of a block"), "{text}");
    assert!(lines[2].starts_with("not freed: a block of 8388608 bytes"), "{text}");
    assert!(lines[3].starts_with("not freed: 120 bytes in 12 blocks"), "{text}");

    let (faults, live, short) = memory.report::<48>();
    assert_eq!((faults, live, short.lines().next()), (2, 13, Some(lines[0])));
    assert!(short.ends_with('\n') && short.len() <= 8 * 45, "{short}");
}

/// The Python package reads them there, with no kernel.
#[test]
fn the_refusals_are_the_last_two_words_of_the_first_aligned_256_bytes() {
    let memory = Memory::new(MIB);
    let heap = memory.set_up::<Scatter>();
    for size in [3 * MIB, 2 * MIB] {
        heap.malloc(size).unwrap_err();
    }
    // SAFETY: they are in the memory.
    let words = unsafe { memory.1.add(memory.1.align_offset(256) + 240).cast::<[u64; 2]>().read() };
    assert_eq!(words, [2, 3 * MIB as u64]);
}

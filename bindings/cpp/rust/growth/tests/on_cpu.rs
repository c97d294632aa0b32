//! A host that does only what the board says, with memory that faults where it is not mapped.

#![cfg(unix)]

use std::mem::offset_of;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use warpheap::{Allocator, Checked, Handle, Heap, HostPool, Scatter};
use warpheap_growth_kernels::{Board, Failure, plan, start, trim};
use warpheap_query_kernels::{Policy, available, report, usage};

const MIB: usize = 1 << 20;
const DEVICE_BYTES: usize = 2000 * MIB;
const ASKED: usize = 32;
const FROM: usize = 35;
const UNTIL: usize = 36;
const ANSWERED: usize = 40;
const BACKED: usize = 41;
const GRANTED: usize = 43;

struct Host {
    board: NonNull<Board>,
    base: usize,
    /// For each unit.
    is_mapped: Mutex<Vec<bool>>,
}

// SAFETY: its threads share only atomic words, and what the mutex guards.
unsafe impl Sync for Host {}

fn board_for(process: &str) -> Box<Board> {
    // SAFETY: it has only integers.
    let mut board = unsafe { Box::<Board>::new_zeroed().assume_init() };
    board.process[..process.len()].copy_from_slice(process.as_bytes());
    (board.free_bytes, board.granule, board.process_bytes) = (800 * MIB, 4096, process.len());
    board
}

/// Reads a field that no other thread writes.
macro_rules! told {
    ($host:expr, $($field:tt)*) => {
        // SAFETY: the board is never freed.
        unsafe { (*$host.board.as_ptr()).$($field)* }
    };
}

impl Host {
    /// Runs `work` on a new heap, beside a thread that answers its asks.
    fn with<C: Policy>(process: &str, work: impl FnOnce(&Self, Heap<'_, C>)) {
        let mut board = board_for(process);
        plan::<C>(&mut board, DEVICE_BYTES).unwrap();
        let (unit, units, flags) = (board.unit, board.units, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: new addresses.
        let region = unsafe { libc::mmap(ptr::null_mut(), (units + 1) * unit, 0, flags, -1, 0) };
        let host = &Self {
            board: Box::leak(board).into(),
            base: region.expose_provenance().next_multiple_of(unit),
            is_mapped: Mutex::new(vec![false; units]),
        };
        host.back(&mut host.is_mapped.lock().unwrap(), [0, told!(host, ahead)]);
        host.reset::<C>();
        // SAFETY: it has been started.
        let heap = unsafe { Handle::<C>::from_bits(host.base as u64).heap() }.unwrap();
        let is_done = AtomicBool::new(false);
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    host.answer();
                    thread::sleep(Duration::from_micros(100));
                }
            });
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(host, heap)));
            is_done.store(true, SeqCst);
            outcome
        });
        outcome.unwrap_or_else(|cause| panic::resume_unwind(cause));
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: in the mailbox, whose words are used only atomically.
        unsafe { self.board.cast().add(index).as_ref() }
    }

    fn answer(&self) {
        let (mut is_mapped, ask) = (self.is_mapped.lock().unwrap(), self.word(ASKED).load(SeqCst));
        if ask > self.word(ANSWERED).load(SeqCst) {
            self.back(&mut is_mapped, [FROM, UNTIL].map(|it| self.word(it).load(SeqCst) as usize));
            self.word(GRANTED).store(ask, SeqCst);
            self.word(ANSWERED).store(ask, SeqCst);
        }
    }

    fn back(&self, is_mapped: &mut [bool], [from, until]: [usize; 2]) {
        let unit = told!(self, unit);
        for stretch in told!(self, stretches) {
            let [start, end] =
                [from, until].map(|it| stretch.end.min(stretch.start + it * stretch.step));
            let units = if start < end { start / unit..end.div_ceil(unit) } else { 0..0 };
            units.for_each(|it| self.map(is_mapped, it, true));
        }
        if from as u64 <= self.word(BACKED).load(SeqCst) {
            self.word(BACKED).fetch_max(until as u64, SeqCst);
        }
    }

    /// New memory is not zero.
    fn map(&self, is_mapped: &mut [bool], index: usize, is_wanted: bool) {
        let unit = told!(self, unit);
        let start = ptr::with_exposed_provenance_mut(self.base + index * unit);
        if std::mem::replace(&mut is_mapped[index], is_wanted) != is_wanted {
            let access = if is_wanted { libc::PROT_READ | libc::PROT_WRITE } else { 0 };
            // SAFETY: in the region, and not in use.
            unsafe {
                assert_eq!(libc::mprotect(start, unit, access), 0);
                start.write_bytes(0xA5, if is_wanted { unit } else { 0 });
            }
        }
    }

    fn reset<C: Policy>(&self) {
        // SAFETY: the first zones are mapped, and the heap is idle.
        (0..3).for_each(|it| unsafe { start::<C>(self.board, DEVICE_BYTES, self.base, [it, 3]) });
    }

    /// Returns how many MiB stay mapped.
    fn trim<C: Policy>(&self) -> usize {
        let mut is_mapped = self.is_mapped.lock().unwrap();
        // SAFETY: the heap is idle, and the lock keeps the other thread out.
        unsafe {
            (*self.board.as_ptr()).needed.fill(0);
            trim::<C>(self.board, DEVICE_BYTES, self.base).unwrap();
        }
        for index in 0..is_mapped.len() {
            let is_needed = told!(self, needed[index]) != 0;
            assert!(is_mapped[index] || !is_needed, "unit {index} is needed, and was not mapped");
            self.map(&mut is_mapped, index, is_needed);
        }
        is_mapped.iter().filter(|it| **it).count() * told!(self, unit) / MIB
    }

    fn ask<const N: usize>(
        &self,
        question: unsafe fn(*mut u8, &mut [u64]) -> Result<(), warpheap_query_kernels::Failure>,
        mut words: [u64; N],
    ) -> [usize; N] {
        // SAFETY: the heap is idle.
        unsafe { question(ptr::with_exposed_provenance_mut(self.base), &mut words) }.unwrap();
        words.map(|word| word as usize)
    }
}

#[test]
fn a_heap_grows_is_trimmed_around_its_blocks_and_answers_questions_with_holes_in_it() {
    fn check<C: Policy>(host: &Host, heap: Heap<'_, C>) {
        let empty = host.trim::<C>();
        assert!((32..60).contains(&empty), "{empty}");
        // The first is too large for `Checked` to hold back.
        let [mut spike, last] = [300, 80].map(|size| heap.malloc(size * MIB).unwrap());
        for _ in 0..2 {
            // SAFETY: each is live until it is freed, once.
            unsafe {
                spike.write_bytes(1, 300 * MIB);
                last.write_bytes(7, 80 * MIB);
                heap.free(spike);
                let held = host.trim::<C>();
                assert!((empty + 80..empty + 130).contains(&held), "{held}");
                assert_eq!([last.read(), last.add(80 * MIB - 1).read()], [7, 7]);
            }
            let [capacity, live, bytes, most, ..] = host.ask(usage::<C>, [0; 7]);
            assert_eq!((live, bytes), (1, 80 * MIB));
            assert!(capacity < 130 * MIB && most >= 380 * MIB, "{capacity}, {most}");
            let [room] = host.ask(available::<C>, [MIB as u64]);
            assert!((20..50).contains(&room), "{room}");
            spike = heap.malloc(300 * MIB).unwrap();
        }
        heap.malloc(DEVICE_BYTES).unwrap_err();
        host.reset::<C>();
        assert_eq!(host.ask(usage::<C>, [0; 7])[1..4], [0; 3]);
        assert_eq!(host.ask(usage::<C>, [0; 7])[5], 0);
        assert_eq!(host.trim::<C>(), empty);
        heap.malloc(100 * MIB).unwrap();
    }
    Host::with("", check::<Scatter>);
    Host::with("", check::<Checked<Scatter>>);
}

#[test]
fn a_report_finds_an_overrun_beyond_a_hole() {
    type C = Checked<Scatter>;
    Host::with::<C>("", |host, heap| {
        let [first, second] = [200, 20].map(|size| heap.malloc(size * MIB).unwrap());
        // SAFETY: the block is live, and the write lands in a guard.
        unsafe {
            heap.free(first);
            second.add(20 * MIB).write(1);
        }
        assert!(host.trim::<C>() < 150);
        assert_eq!(host.ask(report::<C>, [0; 100])[..2], [1, 1]);
    });
}

#[test]
fn what_is_taken_ahead_under_a_tool_outlasts_a_trim() {
    Host::with::<Scatter>("NV_SANITIZER_INJECTION_PORT_BASE=1\0", |host, heap| {
        assert_eq!(told!(host, is_closed), 1);
        host.word(ANSWERED).store(u64::MAX, SeqCst);
        assert!((200..220).contains(&host.trim::<Scatter>()));
        heap.malloc(190 * MIB).unwrap();
        heap.malloc(20 * MIB).unwrap_err();
    });
}

#[test]
fn an_elastic_heap_from_rust_answers_too() {
    let allocator = Allocator::<Scatter, _>::elastic(HostPool::default()).unwrap();
    allocator.heap().malloc(100 * MIB).unwrap();
    let (memory, mut words) = (allocator.handle().to_bits() as usize, [0; 7]);
    // SAFETY: the heap is idle.
    unsafe { usage::<Scatter>(ptr::with_exposed_provenance_mut(memory), &mut words) }.unwrap();
    assert_eq!(words[1..3], [1, 100 * MIB as u64]);
}

#[test]
fn a_plan_fails_for_a_bad_setting_and_for_a_tiny_device() {
    let mut board = board_for("WARPHEAP_AHEAD_MIB=lots\0");
    assert_eq!(plan::<Scatter>(&mut board, DEVICE_BYTES), Err(Failure::BadSetting));
    assert_eq!(plan::<Scatter>(&mut board_for(""), 1000), Err(Failure::NoRoom));
}

/// The C++ header and the Python package's test have the same numbers.
#[test]
fn the_board_is_laid_out_as_the_hosts_declare_it() {
    let offsets = [offset_of!(Board, failure), offset_of!(Board, needed), size_of::<Board>()];
    assert_eq!(offsets, [536, 131_872, 459_552]);
}

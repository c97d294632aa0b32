//! Large results on a GPU. The tests print their times, so run them one at a time.

use std::time::{Duration, Instant};

use cust::memory::{CopyDestination, DeviceBuffer, LockedBuffer};
use warpheap::{Allocator, Scatter};
use warpheap_cuda::CudaMalloc;
use warpheap_device_kernels::results::{
    Shape, fill_long_row, letter, make_strings, start_long_row, word,
};
use warpheap_launch::{Buffer, Error, Gpu, Grid, Kernel, Lists, Machine, PinnedLists, Rows};
use warpheap_tests::{MIB, OnGpu};

type Heap = Allocator<Scatter, CudaMalloc>;

const MILLION: usize = 1 << 20;
/// A million of these have 89 MiB.
const STRINGS: Shape = Shape { every: 1, longest: 178 };

fn start(heap_bytes: usize) -> (Gpu, Heap) {
    let gpu = Gpu::load(OnGpu::DEVICE_MODULE).unwrap();
    (gpu, Allocator::new(CudaMalloc::on_device(0), heap_bytes).unwrap())
}

fn run(gpu: &Gpu, heap: &Heap, threads: usize, kernel: impl Kernel) {
    // SAFETY: each test has a module and a heap to itself.
    unsafe { gpu.run(heap, Grid::of(threads as u32), kernel) }.unwrap();
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

fn print_times(what: &str, mut round: impl FnMut() -> Duration) {
    let mut times = [(); 7].map(|()| round());
    let first = times[0];
    times.sort();
    println!("{what}: {first:.2?} at first, and a median of {:.2?}", times[3]);
}

fn are_strings(lists: &Lists<u8>, shape: Shape) -> bool {
    lists.iter().enumerate().all(|(row, items)| {
        items.map(<[u8]>::len) == shape.length(row)
            && items.into_iter().flatten().enumerate().all(|(at, &it)| it == letter(row, at))
    })
}

#[test]
fn a_million_strings_come_back() {
    let (gpu, heap) = start(4096 * MIB);
    let mut rows = Rows::new(&gpu, &heap, MILLION).unwrap();
    let mut bytes = 0;
    print_times("collecting on the device", || {
        run(&gpu, &heap, MILLION, make_strings(STRINGS, rows.writer()));
        timed(|| rows.collect_on_device().unwrap()).1
    });
    print_times("collecting on the host", || {
        run(&gpu, &heap, MILLION, make_strings(STRINGS, rows.writer()));
        let (lists, time) = timed(|| rows.collect().unwrap());
        assert!(are_strings(&lists, STRINGS));
        bytes = lists.values.len() + 8 * lists.offsets.len();
        time
    });
    let mut lists = PinnedLists::default();
    print_times("collecting into pinned lists", || {
        run(&gpu, &heap, MILLION, make_strings(STRINGS, rows.writer()));
        let time = timed(|| rows.collect_into(&mut lists).unwrap()).1;
        assert_eq!(lists.values.len() + 8 * lists.offsets.len(), bytes);
        time
    });
    let plain = DeviceBuffer::<u8>::zeroed(bytes).unwrap();
    let mut pinned = LockedBuffer::new(&0u8, bytes).unwrap();
    print_times("a pinned copy", || timed(|| plain.copy_to(&mut pinned[..]).unwrap()).1);
}

#[test]
fn two_to_the_26_rows_come_back() {
    let (count, shape) = (1 << 26, Shape { every: 3, longest: 6 });
    let (gpu, heap) = start(2048 * MIB);
    let mut rows = Rows::new(&gpu, &heap, count).unwrap();
    run(&gpu, &heap, count, make_strings(shape, rows.writer()));
    let (lists, time) = timed(|| rows.collect_on_device().unwrap());
    println!("collecting 2^26 rows on the device: {time:.2?}");
    assert!(lists.download().is_ok_and(|it| it.count() == count && are_strings(&it, shape)));
    assert_eq!(heap.audit().unwrap().blocks(), 0);
}

#[test]
fn a_row_of_a_gibibyte_comes_back_and_outlasts_a_want_of_room() {
    let ((gpu, heap), length) = (start(2048 * MIB), 128 * MIB);
    let (mut rows, mut place) = (Rows::new(&gpu, &heap, 3).unwrap(), gpu.zeroed(1).unwrap());
    run(&gpu, &heap, 1, start_long_row(length, rows.writer(), place.per_thread()));
    run(&gpu, &heap, length, fill_long_row(place.download().unwrap()[0], length));

    let ballast = gpu.zeroed::<u8>(OnGpu::free_bytes() - 512 * MIB).unwrap();
    assert!(matches!(rows.collect_on_device(), Err(Error::NoRoom { .. })));
    drop(ballast);
    let (lists, time) = timed(|| rows.collect_on_device().unwrap());
    println!("collecting a row of 1 GiB on the device: {time:.2?}");
    let lists = lists.download().unwrap();
    assert_eq!((lists.offsets, lists.validity[0]), (vec![0, 0, length as i64, length as i64], 2));
    assert!(lists.values.into_iter().eq((0..length).map(word)));
    assert_eq!(heap.audit().unwrap().blocks(), 0);
}

#[test]
fn buffers_of_any_size_go_both_ways() {
    let (gpu, _heap) = start(0);
    let all = Vec::from_iter((0..128 * MIB).flat_map(|at| word(at).to_le_bytes()));
    for bytes in [0, 1, MIB, 8 * MIB - 1, 8 * MIB + 1, 89 * MIB, 1024 * MIB - 1] {
        let (values, mut buffer) = (&all[1..][..bytes], gpu.zeroed(0).unwrap());
        print_times(&format!("uploading {bytes} bytes"), || {
            let (new, time) = timed(|| gpu.upload(values).unwrap());
            buffer = new;
            time
        });
        print_times(&format!("downloading {bytes} bytes"), || {
            let (copy, time) = timed(|| buffer.download().unwrap());
            assert!(copy == values);
            time
        });
    }
}

#[test]
fn a_mirror_of_a_large_heap_has_its_blocks() {
    for gibibytes in [1, 4, 64] {
        let (gpu, mut heap) = start(gibibytes * 1024 * MIB);
        let (mut rows, mut place) =
            (Rows::new(&gpu, &heap, MILLION).unwrap(), gpu.zeroed(1).unwrap());
        run(&gpu, &heap, MILLION, make_strings(STRINGS, rows.writer()));
        let mut long = Rows::new(&gpu, &heap, 2).unwrap();
        run(&gpu, &heap, 1, start_long_row(1000, long.writer(), place.per_thread()));
        let address = place.download().unwrap()[0];
        run(&gpu, &heap, 1000, fill_long_row(address, 1000));
        std::mem::forget((rows, long));

        let (mut mirror, first) = timed(|| heap.mirror().unwrap());
        let again = timed(|| heap.refresh(&mut mirror).unwrap()).1;
        println!(
            "mirroring a million strings in {gibibytes} GiB: {first:.2?}, and again {again:.2?}"
        );
        let row = mirror.slice::<u64>(address, 1000).unwrap().unwrap();
        assert!(row.iter().copied().eq((0..1000).map(word)));
    }
}

//! Rows of any length, and an item for each thread.

use warpheap_device_kernels::results::{
    Shape, add_index, letter, make_strings, make_triples, triple,
};
use warpheap_launch::{Buffer, Error, Grid, Machine, PinnedLists, Rows};
use warpheap_tests::MIB;

use super::{THREADS, heap, machine, run};

const SHORT: Shape = Shape { every: 1, longest: 9 };

#[test]
fn rows_of_any_count_and_length_come_back_and_are_freed() {
    let (machine, heap) = (machine(), heap(256 * MIB));
    let many = THREADS as usize + 1;
    let counts = [0, 1, 63, 64, 65, 1000, many];
    let short = counts.map(|count| (count, 1, 20)).into_iter();
    let others = [(many, 1, 0), (many, 3, 1), (many, 5000, 3), (100, 2, 100_000), (1, 1, 3 * MIB)];
    // Through all the shapes, so that it grows and shrinks.
    let mut pinned = PinnedLists::default();
    for (count, every, longest) in short.chain(others) {
        let (shape, mut rows) =
            (Shape { every, longest }, Rows::new(&machine, &heap, count).unwrap());
        let items = |row| Some(Vec::from_iter((0..shape.length(row)?).map(|at| triple(row, at))));
        let expected = Vec::from_iter((0..count).map(items));
        for on_device in [false, true] {
            run(&machine, &heap, Grid::of(count as u32), make_triples(shape, rows.writer()));
            let lists = match on_device {
                true => rows.collect_on_device().unwrap().download().unwrap(),
                false => rows.collect().unwrap(),
            };
            assert!(lists.iter().eq(expected.iter().map(Option::as_deref)), "{count}, {shape:?}");
            assert_eq!((lists.offsets[0], lists.offsets[count]), (0, lists.values.len() as i64));
            assert_eq!(heap.audit().unwrap().blocks(), 0);
        }
        run(&machine, &heap, Grid::of(count as u32), make_triples(shape, rows.writer()));
        rows.collect_into(&mut pinned).unwrap();
        assert!(pinned.iter().eq(expected.iter().map(Option::as_deref)), "{count}, {shape:?}");
        assert_eq!(pinned.offsets[count], pinned.values.len() as i64);
        assert_eq!(heap.audit().unwrap().blocks(), 0);
        assert!(rows.collect().unwrap().iter().eq((0..count).map(|_| None)));
    }
}

#[test]
fn a_row_that_is_out_of_range_or_comes_twice_is_named_and_nothing_leaks() {
    let (machine, heap, grid) = (machine(), heap(8 * MIB), Grid::of(256));
    let mut rows = Rows::new(&machine, &heap, 255).unwrap();
    run(&machine, &heap, grid, make_strings(SHORT, rows.writer()));
    assert!(matches!(rows.collect(), Err(Error::NoRow { row: 255, count: 255, .. })));
    assert_eq!(heap.audit().unwrap().blocks(), 0);

    for every in [2, 1000] {
        run(&machine, &heap, grid, make_strings(Shape { every, ..SHORT }, rows.writer()));
    }
    assert!(matches!(rows.collect(), Err(Error::RowTwice { row: 0, .. })));
    assert_eq!(heap.audit().unwrap().blocks(), 0);

    run(&machine, &heap, grid, make_strings(Shape { every: 1000, ..SHORT }, rows.writer()));
    assert_eq!(rows.collect().unwrap().values, Vec::from_iter((0..9).map(|at| letter(0, at))));
}

#[test]
fn pinned_lists_outlive_their_machine_and_keep_no_old_rows_after_an_error() {
    let mut lists = PinnedLists::default();
    for threads in [255, 256] {
        {
            let (machine, heap) = (machine(), heap(8 * MIB));
            let mut rows = Rows::new(&machine, &heap, 255).unwrap();
            run(&machine, &heap, Grid::new(1, [threads, 1, 1]), make_strings(SHORT, rows.writer()));
            assert_eq!(rows.collect_into(&mut lists).is_ok(), threads == 255);
        }
        let first = (threads == 255).then(|| Vec::from_iter((0..9).map(|at| letter(0, at))));
        assert_eq!(lists.iter().next().flatten(), first.as_deref());
    }
    assert_eq!((lists.count(), lists.values.len()), (0, 0));
}

#[test]
fn rows_that_are_not_collected_are_freed() {
    let (machine, heap) = (machine(), heap(8 * MIB));
    let mut rows = Rows::new(&machine, &heap, 2560).unwrap();
    run(&machine, &heap, Grid::of(2560), make_strings(SHORT, rows.writer()));
    assert_eq!(heap.audit().unwrap().blocks(), 2304);
    drop(rows);
    assert_eq!(heap.audit().unwrap().blocks(), 0);
    assert!(matches!(Rows::<u8, _>::new(&machine, &heap, usize::MAX), Err(Error::NoRoom { .. })));
}

#[test]
#[should_panic = "only a kernel"]
fn the_host_cannot_hand_a_row_in() {
    let (machine, heap) = (machine(), heap(MIB));
    Rows::new(&machine, &heap, 1).unwrap().writer().put(0, [1u8]);
}

#[test]
fn each_thread_reads_and_writes_an_item_of_its_own() {
    let (machine, heap) = (machine(), heap(MIB));
    let mut items = machine.upload(&[[0.5, 1.0, 2.0]; 1000]).unwrap();
    run(&machine, &heap, Grid::new(10, [7, 5, 3]), add_index(items.per_thread()));
    let expected = (0..1000).map(|index| [0.5, 1.0, 2.0].map(|value| value + index as f32));
    assert_eq!(items.download().unwrap(), Vec::from_iter(expected));
}

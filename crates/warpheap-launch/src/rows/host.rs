use std::marker::PhantomData;
use std::{fmt, mem, ptr};

use bytemuck::Pod;
use warpheap::Allocator;
use warpheap::device::rows::{Collection, Problem, Step, Summary, Table};
use warpheap::policy::{Alignment, Creation};
use warpheap::reserve::CompatibleWith;

use super::lists::{DeviceLists, Lists, PinnedLists};
use super::step::warpheap_collect;
use super::writer::RowWriter;
use crate::machine::sealed::Buffer as _;
use crate::{Buffer, Error, Grid, Machine};

/// About as many as a large GPU runs at once.
const MOST_THREADS: usize = 1 << 18;
/// A thread should have this many bytes to copy.
const BYTES_OF_A_THREAD: usize = 128;

type Launch<'a> = Box<dyn Fn(Collection, Step, Grid) -> Result<(), Error> + 'a>;

/// An output with so many rows, each of any length, which a kernel's threads hand in.
///
/// Dropping it frees the rows that were not collected.
pub struct Rows<'a, T: Pod, M: Machine> {
    machine: &'a M,
    words: M::Buffer<u64>,
    count: usize,
    /// Only once a row has been handed in, since only then has somebody promised that the heap is the
    /// machine's. It borrows the allocator, so that no reset takes the rows' blocks away.
    launch: Launch<'a>,
    items: PhantomData<T>,
}

impl<'a, T: Pod, M: Machine> Rows<'a, T, M> {
    /// Makes `count` missing rows, for kernels that run on this machine and heap. Each takes 24 bytes.
    pub fn new<C: Creation, A: Alignment>(
        machine: &'a M,
        allocator: &'a Allocator<C, impl CompatibleWith<C>, A>,
        count: usize,
    ) -> Result<Self, Error> {
        const { assert!(size_of::<T>() > 0, "the items of a row must have a size") };
        let launch = Box::new(move |collection, step, grid: Grid| {
            let kernel = warpheap_collect(collection, step, align_of::<T>(), grid.threads());
            if matches!(step, Step::Clear) {
                // Reported after the last step, an old failure would take the result with it.
                allocator.synchronize()?;
            }
            // SAFETY: the promise of whoever ran the kernel that handed rows in. The steps come in
            // order, and only the last uses the heap, for which a GPU's module must be bound.
            unsafe {
                match step {
                    Step::Free if M::Buffer::<u64>::IS_ON_GPU => {
                        machine.run(allocator, grid, kernel)
                    }
                    _ => machine.launch(allocator.handle(), grid, kernel),
                }
            }
        });
        let words = machine.zeroed(Table::words_for(count))?;
        Ok(Self { machine, words, count, launch, items: PhantomData })
    }

    /// The argument for a kernel. Several kernels may each hand in some of the rows.
    pub fn writer(&mut self) -> RowWriter<'_, T> {
        RowWriter {
            table: self.table(),
            is_on_gpu: M::Buffer::<u64>::IS_ON_GPU,
            items: PhantomData,
        }
    }

    /// Waits for the kernels that were started, and brings all rows to the host. That frees their
    /// blocks, and leaves every row missing again. Like `run`, it binds the module to their heap.
    ///
    /// If there is no room for the result, the rows stay. If one was out of range or handed in
    /// twice, the error names it, and all are freed.
    pub fn collect(&mut self) -> Result<Lists<T>, Error> {
        let lists = self.pack()?.download()?;
        self.free().map(|()| lists)
    }

    /// [`collect`](Self::collect), in place of what `lists` holds. That is faster from the second
    /// time on, since their memory is used again. After an error they have no rows.
    pub fn collect_into(&mut self, lists: &mut PinnedLists<T>) -> Result<(), Error> {
        let mut filled = mem::take(lists);
        let packed = self.pack()?;
        packed.offsets.download_into(&mut filled.offsets)?;
        packed.values.download_into(&mut filled.values)?;
        packed.validity.download_into(&mut filled.validity)?;
        self.free().map(|()| *lists = filled)
    }

    /// [`collect`](Self::collect), into buffers of the machine.
    pub fn collect_on_device(&mut self) -> Result<DeviceLists<T, M>, Error> {
        let lists = self.pack()?;
        self.free().map(|()| lists)
    }

    fn pack(&self) -> Result<DeviceLists<T, M>, Error> {
        let (machine, table, summary) = (self.machine, self.table(), self.summary()?);
        if summary.problem != 0 {
            self.free()?;
            let (row, count) = (summary.problem_row as usize, self.count);
            let is_twice = summary.problem == Problem::Twice as u64;
            return Err(if is_twice {
                Error::RowTwice { row }
            } else {
                Error::NoRow { row, count }
            });
        }
        let offsets = machine.zeroed::<i64>(self.count + 1)?;
        let validity = machine.zeroed::<u8>(8 * table.groups())?;
        if summary.is_used == 0 {
            return Ok(DeviceLists { offsets, values: machine.zeroed(0)?, validity });
        }
        let collection = Collection {
            offsets: offsets.pointer(),
            validity: validity.pointer().cast(),
            ..self.without_arrays()
        };
        for step in [Step::Clear, Step::Measure, Step::Place] {
            (self.launch)(collection, step, grid_for(table.groups()))?;
        }
        let values = machine.zeroed::<T>(self.summary()?.items as usize)?;
        let grid = grid_for(values.length() * size_of::<T>() / BYTES_OF_A_THREAD);
        (self.launch)(
            Collection { values: values.pointer().cast(), ..collection },
            Step::Copy,
            grid,
        )?;
        Ok(DeviceLists { offsets, values, validity })
    }

    fn free(&self) -> Result<(), Error> {
        if self.summary()?.is_used == 0 {
            return Ok(());
        }
        (self.launch)(self.without_arrays(), Step::Free, grid_for(self.count))
    }

    fn table(&self) -> Table {
        Table { words: self.words.pointer(), rows: self.count, item_bytes: size_of::<T>() }
    }

    fn without_arrays(&self) -> Collection {
        let none = ptr::null_mut();
        Collection {
            table: self.table(),
            offsets: none,
            validity: none.cast(),
            values: none.cast(),
        }
    }

    fn summary(&self) -> Result<Summary, Error> {
        Ok(bytemuck::cast_slice(&self.words.download_first(Summary::WORDS)?)[0])
    }
}

fn grid_for(tasks: usize) -> Grid {
    Grid::of(tasks.min(MOST_THREADS) as u32)
}

impl<T: Pod, M: Machine> Drop for Rows<'_, T, M> {
    fn drop(&mut self) {
        _ = self.free();
    }
}

impl<T: Pod, M: Machine> fmt::Debug for Rows<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("count", &self.count).finish_non_exhaustive()
    }
}

//! The allocators under test, with their policies erased.

use std::path::Path;

use anyhow::{Context, Result};
use warpheap::policy::{Creation, DriverHeap, Pool};
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Bump, Checked, Counted, DriverMalloc, Error, Scatter};
use warpheap_bench_kernels::NamedSizes;
use warpheap_cuda::{CudaMalloc, CudaSetLimits, CudaVirtual};

use crate::library::{self, Library};

macro_rules! module {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

/// An allocator to measure.
#[derive(Clone, Copy)]
pub struct Subject {
    pub(crate) name: &'static str,
    /// What the names of its kernels start with.
    pub(crate) variant: &'static str,
    pub(crate) module: &'static [u8],
    pub(crate) source: Source,
    pub(crate) runs_by_default: bool,
}

type Create = fn(usize) -> Result<Box<dyn TestedHeap>, Error>;

#[derive(Clone, Copy)]
pub enum Source {
    Policy(Create),
    Library(&'static Library),
}

impl Subject {
    /// An allocator in CUDA C++, from a shared library that was built from `cuda/library.cu`.
    pub fn library(path: &Path) -> Result<Self> {
        let library =
            Library::open(path).with_context(|| format!("cannot use {}", path.display()))?;
        let (name, source) = (library.name, Source::Library(Box::leak(Box::new(library))));
        let module = module!("library");
        Ok(Self { name, variant: "library", module, source, runs_by_default: true })
    }

    /// A policy that reuses a pool. `module` has its `benchmark_kernels!` under `name`.
    pub fn pool<C: Creation<Memory = Pool>>(
        name: &'static str,
        module: &'static (impl AsRef<[u8]> + ?Sized),
    ) -> Self {
        Self::new(name, module, |bytes| Ok(Box::new(on_first_device::<C, CudaMalloc>(bytes)?)))
    }

    /// A policy whose pool must be reset between rounds, which is not timed.
    pub fn arena<C: Creation<Memory = Pool>>(
        name: &'static str,
        module: &'static (impl AsRef<[u8]> + ?Sized),
    ) -> Self {
        Self::new(name, module, |bytes| Ok(Box::new(Arena(on_first_device::<C, _>(bytes)?))))
    }

    /// A policy on the driver's own heap.
    pub fn driver_heap<C: Creation<Memory = DriverHeap>>(
        name: &'static str,
        module: &'static (impl AsRef<[u8]> + ?Sized),
    ) -> Self {
        Self::new(name, module, |bytes| Ok(Box::new(on_first_device::<C, CudaSetLimits>(bytes)?)))
    }

    /// Leaves it out unless `--allocator` names it.
    pub fn on_request(self) -> Self {
        Self { runs_by_default: false, ..self }
    }

    /// The name in its rows.
    pub fn name(&self) -> &'static str {
        self.name
    }

    fn new(
        name: &'static str,
        module: &'static (impl AsRef<[u8]> + ?Sized),
        create: Create,
    ) -> Self {
        let (module, source) = (module.as_ref(), Source::Policy(create));
        Self { name, variant: name, module, source, runs_by_default: true }
    }

    pub(crate) fn create(&self, bytes: usize) -> Result<Box<dyn TestedHeap>> {
        match self.source {
            Source::Policy(create) => Ok(create(bytes)?),
            Source::Library(library) => Ok(Box::new(library::Heap::new(library, bytes)?)),
        }
    }
}

/// `Scatter`, `Bump` and `DriverMalloc`; on request also `Scatter` with named sizes, an adaptor
/// or an elastic heap, whose limit is then the workload's size. `elastic_grown` starts at that limit.
pub fn built_in() -> Vec<Subject> {
    vec![
        Subject::pool::<Scatter>("scatter", module!("scatter")),
        Subject::arena::<Bump>("bump", module!("bump")),
        Subject::driver_heap::<DriverMalloc>("driver_malloc", module!("driver_malloc")),
        Subject::pool::<Scatter<NamedSizes>>("scatter_named", module!("scatter_named"))
            .on_request(),
        Subject::pool::<Counted<Scatter>>("counted", module!("counted")).on_request(),
        Subject::pool::<Checked<Scatter>>("checked", module!("checked")).on_request(),
        Subject {
            name: "elastic",
            ..Subject::new("scatter", module!("scatter"), elastic).on_request()
        },
        Subject {
            name: "elastic_grown",
            ..Subject::new("scatter", module!("scatter"), elastic_grown).on_request()
        },
    ]
}

fn elastic(limit: usize) -> Result<Box<dyn TestedHeap>, Error> {
    Ok(Box::new(Allocator::<Scatter, _>::elastic_up_to(CudaVirtual::default(), limit)?))
}

fn elastic_grown(limit: usize) -> Result<Box<dyn TestedHeap>, Error> {
    let mut allocator = Allocator::<Scatter, _>::elastic_up_to(CudaVirtual::default(), limit)?;
    allocator.grow_to(limit)?;
    Ok(Box::new(allocator))
}

fn on_first_device<C: Creation, R: CompatibleWith<C> + Default>(
    bytes: usize,
) -> Result<Allocator<C, R>, Error> {
    Allocator::new(R::default(), bytes)
}

pub trait TestedHeap {
    fn handle_bits(&self) -> u64;

    /// Called with no block live. Reports kernels that were built for other policies.
    fn end_round(&mut self) -> Result<()>;
}

impl<C: Creation, R: CompatibleWith<C>> TestedHeap for Allocator<C, R> {
    fn handle_bits(&self) -> u64 {
        self.handle().to_bits()
    }

    fn end_round(&mut self) -> Result<()> {
        Ok(self.synchronize()?)
    }
}

struct Arena<C: Creation<Memory = Pool>>(Allocator<C, CudaMalloc>);

impl<C: Creation<Memory = Pool>> TestedHeap for Arena<C> {
    fn handle_bits(&self) -> u64 {
        self.0.handle_bits()
    }

    fn end_round(&mut self) -> Result<()> {
        self.0.synchronize()?;
        Ok(self.0.reset()?)
    }
}

impl TestedHeap for library::Heap {
    fn handle_bits(&self) -> u64 {
        self.address
    }

    fn end_round(&mut self) -> Result<()> {
        Self::end_round(self)
    }
}

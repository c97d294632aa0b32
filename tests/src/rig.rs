//! Where a test runs.

use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{env, process, thread};

use warpheap::HostPool;
use warpheap::policy::Pool;
use warpheap::reserve::{ElasticReserve, Reserve};
use warpheap_launch::{Cpu, Machine};

/// A kind of machine, and the reserve policy whose memory its kernels can reach.
pub trait Rig {
    /// Runs the kernels.
    type Machine: Machine;
    /// Supplies the heaps.
    type Reserve: Reserve<Memory = Pool, Region: Sync> + Clone + Default;
    /// Supplies the heaps that grow.
    type Growing: ElasticReserve<Memory = Pool> + Default;

    /// A queue of its own for the kernels of one variant.
    fn machine(variant: &str) -> Self::Machine;

    /// A test's size on this rig.
    fn scaled<T>(on_cpu: T, on_gpu: T) -> T;
}

/// CPU threads.
#[derive(Debug)]
pub enum OnCpu {}

impl Rig for OnCpu {
    type Machine = Cpu;
    type Reserve = HostPool;
    type Growing = HostPool;

    fn machine(_: &str) -> Cpu {
        Cpu::default()
    }

    fn scaled<T>(on_cpu: T, _: T) -> T {
        on_cpu
    }
}

/// The first GPU.
#[cfg(feature = "cuda")]
#[derive(Debug)]
pub enum OnGpu {}

#[cfg(feature = "cuda")]
impl OnGpu {
    /// The kernels that have a global allocator.
    pub const COLLECTIONS_MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/collections"));
    /// The kernels that test `warpheap::device`.
    pub const DEVICE_MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/device"));
    /// Those of them that allocate nothing, in a module with no global allocator.
    pub const DEVICE_MODULE_WITHOUT_ALLOCATOR: &[u8] =
        include_bytes!(concat!(env!("OUT_DIR"), "/device_without_allocator"));

    /// As the driver counts them.
    pub fn free_bytes() -> usize {
        cust::memory::mem_get_info().unwrap().0
    }

    fn module(variant: &str) -> &'static [u8] {
        let modules: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/variants.rs"));
        modules.iter().find(|(name, _)| *name == variant).expect("a variant of kernels/tests").1
    }
}

#[cfg(feature = "cuda")]
impl Rig for OnGpu {
    type Machine = warpheap_launch::Gpu;
    type Reserve = warpheap_cuda::CudaMalloc;
    type Growing = warpheap_cuda::CudaVirtual;

    fn machine(variant: &str) -> Self::Machine {
        use std::collections::BTreeMap;

        static LOADED: Mutex<BTreeMap<String, warpheap_launch::Gpu>> = Mutex::new(BTreeMap::new());
        let load = || Self::Machine::load(Self::module(variant)).unwrap().variant(variant);
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        loaded.entry(variant.into()).or_insert_with(load).fork().unwrap()
    }

    fn scaled<T>(_: T, on_gpu: T) -> T {
        on_gpu
    }
}

/// Runs a test alone, since some take most of the memory, and ends the process if it hangs.
pub fn within<R>(seconds: u64, test: impl FnOnce() -> R) -> R {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let name = thread::current().name().unwrap_or("a test").to_owned();
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(Duration::from_secs(seconds)) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            // Past the test harness, which would keep the message to itself.
            _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("{name} hung\n").as_bytes(),
            );
            process::abort();
        }
    });
    test()
}

/// Starts this program again for the current test alone, and runs `test` there. The parent gets
/// what the child printed on standard error.
pub fn in_a_child_process(test: impl FnOnce()) -> Option<String> {
    const IS_CHILD: &str = "WARPHEAP_TEST_IS_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        within(120, test);
        return None;
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut child = process::Command::new(env::current_exe().unwrap());
    within(150, || {
        let output = child.args(["--exact", &name]).env(IS_CHILD, "1").output().unwrap();
        let [printed, errors] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        // A name that matched no test would succeed too.
        assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}{errors}");
        Some(errors.into_owned())
    })
}

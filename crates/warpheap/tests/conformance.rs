//! Every built-in creation policy against the conformance suite.

use warpheap::conformance::Suite;
use warpheap::policy::Alignment;
use warpheap::{
    Align, Bump, Checked, Counted, DefaultConfig, DriverMalloc, Failing, Scatter, ScatterConfig,
};

struct Pages<const BYTES: usize>;

impl<const BYTES: usize> ScatterConfig for Pages<BYTES> {
    const PAGE_BYTES: Option<usize> = Some(BYTES);
}

struct Exact;

impl ScatterConfig for Exact {
    const EXACT_SIZES: &'static [usize] = &[48, 528, 1040, 1056, 7952, 1 << 30];
}

fn scatter<Config: ScatterConfig, A: Alignment>() -> Suite<Scatter<Config>, A> {
    Suite::new()
        .with_audit()
        .with_full_reuse()
        .with_usable_size()
        .with_growth()
        .with_mirror()
        .rounds(24)
}

#[test]
fn scatter_with_its_defaults() {
    scatter::<DefaultConfig, Align<16>>().run();
}

#[test]
fn scatter_with_thousands_of_tiny_pages() {
    scatter::<Pages<256>, Align<16>>().heap_sizes([9_000, 40_000, 900_000]).seed(1).run();
}

#[test]
fn scatter_with_small_pages_and_a_large_alignment() {
    scatter::<Pages<4096>, Align<256>>().heap_sizes([30_000, 300_000, 5 << 20]).seed(2).run();
}

#[test]
fn scatter_with_a_few_large_pages_and_no_alignment() {
    scatter::<Pages<65536>, Align<1>>().heap_sizes([150_000, 1 << 20]).seed(3).run();
}

#[test]
fn scatter_with_the_largest_pages() {
    scatter::<Pages<1048576>, Align<64>>().heap_sizes([6 << 20]).seed(4).rounds(8).run();
}

#[test]
fn scatter_with_an_alignment_above_its_page_size() {
    scatter::<Pages<1024>, Align<4096>>().heap_sizes([20_000, 1 << 20]).seed(5).run();
}

#[test]
fn scatter_with_exact_sizes() {
    scatter::<Exact, Align<16>>().heap_sizes([100_000, 8 << 20]).seed(6).run();
}

#[test]
fn bump() {
    Suite::<Bump>::new().with_available().with_growth().run();
    Suite::<Bump, Align<1>>::new().with_available().seed(1).run();
    Suite::<Bump, Align<512>>::new().with_available().with_growth().seed(2).run();
}

#[test]
fn driver_malloc_over_the_c_library() {
    Suite::<DriverMalloc>::new().with_usable_size().heap_sizes([1 << 18]).run();
}

#[test]
fn counted_and_failing_scatter() {
    let suite = Suite::<Counted<Failing<Scatter>>>::new().with_audit().with_full_reuse();
    suite.with_usable_size().with_growth().with_mirror().run();
}

#[test]
fn checked_scatter() {
    Suite::<Checked<Scatter>>::new().with_audit().with_usable_size().with_mirror().run();
    Suite::<Counted<Checked<Bump>>, Align<1>>::new().seed(1).run();
}

#[test]
#[should_panic = "refuses one byte on every heap"]
fn a_run_that_gets_no_block_does_not_pass() {
    Suite::<Scatter>::new().heap_sizes([0, 1]).run();
}

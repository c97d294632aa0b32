//! How much of a small heap can be had, new or aged. The yardstick shows that each bar can be met.

use warpheap::Scatter;
use warpheap_bench_applications::{Figure, Outcome, on_best_fit, on_cpu_threads};

fn assert_meets(name: &str, bar: Figure, allocator: &str, outcome: Outcome) {
    let is_met = match (outcome.figure, bar) {
        (Figure::PercentLive(live), Figure::PercentLive(least)) => live >= least,
        (Figure::PercentRefused(refused), Figure::PercentRefused(most)) => refused <= most,
        _ => false,
    };
    assert!(outcome.is_valid, "{allocator} overwrote {} blocks in {name}", outcome.overlaps);
    assert!(is_met, "{allocator} has {} in {name}, and the bar is {bar}", outcome.figure);
}

macro_rules! bars {
    ($($test:ident: $name:literal, $figure:ident($bar:literal);)*) => {$(
        mod $test {
            use super::*;

            #[test]
            fn scatter() {
                let outcome = on_cpu_threads::<Scatter>($name).unwrap();
                assert_meets($name, Figure::$figure($bar), "Scatter", outcome);
            }

            #[test]
            fn best_fit() {
                assert_meets($name, Figure::$figure($bar), "best fit", on_best_fit($name).unwrap());
            }
        }
    )*};
}

bars! {
    smaller_blocks_among_survivors: "shift-256-4096-10-64-256@32", PercentLive(80.0);
    larger_blocks_among_survivors: "shift-256-4096-10-4096-32768@32", PercentLive(80.0);
    larger_blocks_among_tiny_survivors: "shift-64-512-5-512-4096@32", PercentLive(80.0);
    another_size_among_rare_survivors: "shift-256-256-1-1024-1024@32", PercentLive(80.0);

    // The bars fall with the heap, towards 75 % of a single MiB.
    mixed_fill_of_64_mib: "fill-8-4096@64", PercentLive(90.0);
    wide_fill_of_64_mib: "fill-8-65536@64", PercentLive(85.0);
    mixed_fill_of_8_mib: "fill-8-4096@8", PercentLive(85.0);
    mixed_fill_of_1_mib: "fill-8-4096@1", PercentLive(75.0);

    fill_with_16_bytes: "fill-16@16", PercentLive(97.0);
    fill_with_48_bytes: "fill-48@64", PercentLive(97.0);
    fill_with_1040_bytes: "fill-1040@64", PercentLive(94.0);
    fill_with_7200_bytes: "fill-7200@64", PercentLive(95.0);
    fill_with_66560_bytes: "fill-66560@64", PercentLive(93.0);

    // With thousands of blocks each, so that chance moves the load by a few points only.
    steady_small_blocks: "steady-8-4096-85@16", PercentRefused(0.0);
    steady_wide_mix: "steady-8-131072-70@256", PercentRefused(0.0);
    steady_wide_mix_in_a_small_heap: "steady-8-131072-70@64", PercentRefused(0.0);
    steady_large_blocks: "steady-4096-65536-80@64", PercentRefused(0.0);
}

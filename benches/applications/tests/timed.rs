//! The verdicts of the timed workloads. Their times mean nothing on a CPU.

use warpheap::Scatter;
use warpheap_bench_applications::{Figure, on_best_fit, on_cpu_threads};

#[test]
fn with_room_nothing_is_refused_and_without_it_the_row_is_invalid() {
    for name in [
        "wave-4096-8-8192-3",
        "churn-256-65536-2097152-2",
        "grow-32",
        "solo-524288-2097152",
        "apart-128-524288-1048576",
        "single-2097152",
        "extend-786432-524288",
    ] {
        let roomy = on_cpu_threads::<Scatter>(&format!("{name}@64")).unwrap();
        assert!(roomy.is_valid && roomy.nulls == 0, "{name}: {roomy:?}");
        let tight = on_best_fit(&format!("{name}@1")).unwrap();
        assert!(!tight.is_valid && tight.nulls > 0 && tight.overlaps == 0, "{name}: {tight:?}");
    }
}

#[test]
fn lists_give_their_nodes_back() {
    assert!(on_cpu_threads::<Scatter>("lists-24-3@1").unwrap().is_valid);
    assert!(!on_best_fit("lists-2097152-1@1").unwrap().is_valid);
}

#[test]
fn only_the_wave_into_the_holes_must_be_served() {
    let served = on_best_fit("holes-256-4096-10-1000-64-256@1").unwrap();
    assert!(served.is_valid && served.nulls == 0, "{served:?}");
    assert!(!on_best_fit("holes-256-4096-95-1000-64-256@1").unwrap().is_valid);
}

#[test]
fn a_request_fits_only_once_gaps_have_joined() {
    // The fill has 16 blocks and one refusal. A round's first request is refused, and its second
    // too unless the block freed between them had a gap on each side.
    let outcome = on_best_fit("gaps-65536-196608@1").unwrap();
    assert!(outcome.is_valid && (7..13).contains(&outcome.nulls), "{outcome:?}");
}

#[test]
fn room_is_what_very_large_blocks_can_still_have() {
    // 70 % are taken in one stretch, and 38 blocks of 1/128 fit behind it.
    let outcome = on_best_fit("newroom-1024-1024-70@8").unwrap();
    assert_eq!(outcome.figure, Figure::PercentLive(100.0 * 38.0 / 128.0));
}

#[test]
fn a_crowded_heap_may_refuse_and_a_set_up_does_not_count() {
    let crowded = on_best_fit("turnover-8-4096-100@1").unwrap();
    assert!(crowded.is_valid && crowded.nulls > 0, "{crowded:?}");
    for name in ["after-256-4096-10-128@1", "refuse-16-4096-50@1", "starve-16-4096-50@1"] {
        let outcome = on_best_fit(name).unwrap();
        assert!(outcome.nulls == 0 && outcome.figure != Figure::Microseconds(0.0), "{name}");
    }
}

//! The verdicts of the timed workloads. Their times mean nothing on a CPU.

use warpheap::Scatter;
use warpheap_bench_applications::{on_best_fit, on_cpu_threads};

#[test]
fn with_room_nothing_is_refused_and_without_it_the_row_is_invalid() {
    for name in [
        "wave-4096-8-8192-3",
        "churn-256-65536-2097152-2",
        "grow-32",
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

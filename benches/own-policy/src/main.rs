//! The benchmark harness, with one more policy.

use warpheap_bench::Subject;
use warpheap_own_policy_kernels::Slots;

fn main() -> anyhow::Result<()> {
    let module = include_bytes!(concat!(env!("OUT_DIR"), "/slots"));
    let own = Subject::pool::<Slots<256>>("slots", module);
    warpheap_bench::main(&[vec![own], warpheap_bench::built_in()].concat())
}

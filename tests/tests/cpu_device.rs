//! `warpheap::device` on CPU threads.

mod device_cases;

use warpheap::HostPool as Reserve;
use warpheap_launch::{Cpu, Router};

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

const THREADS: u32 = 1 << 14;

fn machine() -> Cpu {
    Cpu::default()
}

fn reserve() -> Reserve {
    Reserve::default()
}

//! Heaps in a program that has other streams, graphs, contexts and mappings.

mod contexts;
mod elastic;
mod streams;

use std::ptr;

use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use cust::sys::{self, CUresult};

#[track_caller]
fn succeeds(result: CUresult) {
    assert_eq!(result, CUresult::CUDA_SUCCESS);
}

fn new_stream() -> Stream {
    Stream::new(StreamFlags::DEFAULT, None).unwrap()
}

/// The graph of what `calls` put into the stream, unless they ruined the capture.
fn capture(stream: &Stream, calls: impl FnOnce()) -> Option<sys::CUgraph> {
    let (mode, mut graph) =
        (sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL, ptr::null_mut());
    // SAFETY: the stream is valid, and the result goes to a local variable.
    unsafe {
        succeeds(sys::cuStreamBeginCapture_v2(stream.as_inner(), mode));
        calls();
        let ended = sys::cuStreamEndCapture(stream.as_inner(), &mut graph);
        (ended == CUresult::CUDA_SUCCESS).then_some(graph)
    }
}

/// # Safety
///
/// All that the graph uses outlives the replays.
unsafe fn replay(graph: sys::CUgraph, stream: &Stream, times: u64) {
    let mut runnable = ptr::null_mut();
    // SAFETY: the caller's promise. The driver keeps the graph until its launches have ended.
    unsafe {
        succeeds(sys::cuGraphInstantiate_v2(
            &mut runnable,
            graph,
            ptr::null_mut(),
            ptr::null_mut(),
            0,
        ));
        (0..times).for_each(|_| succeeds(sys::cuGraphLaunch(runnable, stream.as_inner())));
        succeeds(sys::cuGraphExecDestroy(runnable));
    }
}

/// A kernel that idles, in a stream of its own in the current context.
struct Idler {
    stream: Stream,
    module: Module,
}

impl Idler {
    const PTX: &str = "
        .version 6.3
        .target sm_75
        .address_size 64
        .entry idle(.param .u64 nanoseconds, .param .u64 address) {
            .reg .u64 %end, %now, %at;
            .reg .pred %holds;
            ld.param.u64 %end, [nanoseconds];
            mov.u64 %now, %globaltimer;
            add.u64 %end, %end, %now;
        again:
            mov.u64 %now, %globaltimer;
            setp.lt.u64 %holds, %now, %end;
            @%holds bra again;
            ld.param.u64 %at, [address];
            setp.ne.u64 %holds, %at, 0;
            @%holds ld.volatile.u64 %now, [%at];
            ret;
        }";

    fn new() -> Self {
        let idler =
            Self { stream: new_stream(), module: Module::from_ptx(Self::PTX, &[]).unwrap() };
        // A kernel's first launch may wait for the device.
        idler.start(0, 0);
        idler.stream.synchronize().unwrap();
        idler
    }

    /// At its end the kernel reads `address`, unless that is null.
    fn start(&self, milliseconds: u64, address: u64) {
        let (idle, stream) = (self.module.get_function("idle").unwrap(), &self.stream);
        // SAFETY: those are its parameters, and a bad address only fails the test.
        unsafe { cust::launch!(idle<<<1, 1, 0, stream>>>(milliseconds * 1_000_000, address)) }
            .unwrap();
    }

    fn is_running(&self) -> bool {
        // SAFETY: the stream is valid.
        unsafe { sys::cuStreamQuery(self.stream.as_inner()) == CUresult::CUDA_ERROR_NOT_READY }
    }
}

//! Queued work, waits, and the capture of graphs.

use std::mem;

use super::contexts::CAPTURE_MODE;
use super::state::{Driver, Outcome, Stream, Work};
use crate::driver::types::{CAPTURE_MODE_RELAXED, Handle, LEGACY_STREAM};

const CAPTURE_UNSUPPORTED: u32 = 900;
pub const CAPTURE_IMPLICIT: u32 = 906;

impl Driver {
    pub fn create_stream(&mut self, context: Handle) -> Handle {
        let handle = self.new_handle();
        self.streams.insert(handle, Stream { context, ..Stream::default() });
        handle
    }

    pub fn create_blocking_stream(&mut self, context: Handle) -> Handle {
        let handle = self.create_stream(context);
        self.stream(handle).is_blocking = true;
        handle
    }

    pub fn launch(&mut self, stream: Handle, heap: Option<u64>) {
        self.enqueue(stream, Work::Kernel(heap)).unwrap();
    }

    pub fn is_busy(&mut self, stream: Handle) -> bool {
        !self.stream(stream).queue.is_empty()
    }

    /// In the global mode, which is the strictest and the default.
    pub fn begin_capture(&mut self, stream: Handle) {
        self.stream(stream).capture = Some(Ok(Vec::new()));
    }

    pub fn end_capture(&mut self, stream: Handle) -> Option<Vec<Work>> {
        self.stream(stream).capture.take().unwrap().ok()
    }

    pub fn replay(&mut self, graph: &[Work], stream: Handle) {
        self.stream(stream).queue.extend(graph);
    }

    fn stream(&mut self, handle: Handle) -> &mut Stream {
        self.streams.get_mut(&handle).unwrap()
    }

    /// A legacy stream is kept under its context's handle.
    pub(super) fn resolve(&mut self, handle: Handle) -> Outcome<(Handle, &mut Stream)> {
        if handle == LEGACY_STREAM {
            let context = self.current()?.0;
            let legacy = Stream { context, is_blocking: true, ..Stream::default() };
            return Ok((context, self.streams.entry(context).or_insert(legacy)));
        }
        if !self.streams.contains_key(&handle) {
            return self.misuse("used a stream that does not exist");
        }
        Ok((handle, self.stream(handle)))
    }

    /// Those that work in this stream is ordered with.
    pub(super) fn ordered_with(&mut self, handle: Handle) -> Outcome<Vec<Handle>> {
        let (key, _) = self.resolve(handle)?;
        Ok(self
            .select(|other, stream| other == key || (stream.context == key && stream.is_blocking)))
    }

    pub(super) fn select(&self, is_wanted: impl Fn(Handle, &Stream) -> bool) -> Vec<Handle> {
        let wanted = self.streams.iter().filter(|(handle, stream)| is_wanted(**handle, stream));
        wanted.map(|(handle, _)| *handle).collect()
    }

    fn ruin_captures(&mut self, streams: &[Handle], code: u32) -> Outcome {
        let mut outcome = Ok(());
        for &handle in streams {
            if let Some(capture) = &mut self.stream(handle).capture {
                (*capture, outcome) = (Err(()), Err(code));
            }
        }
        outcome
    }

    /// For the calls that a capture anywhere forbids to a thread in the default mode.
    pub(super) fn check_capture_mode(&mut self) -> Outcome {
        let is_strict = CAPTURE_MODE.get() != CAPTURE_MODE_RELAXED;
        self.ruin_captures(&self.select(|_, _| is_strict), CAPTURE_UNSUPPORTED)
    }

    pub(super) fn enqueue(&mut self, handle: Handle, work: Work) -> Outcome {
        if handle == LEGACY_STREAM {
            let streams = self.ordered_with(handle)?;
            self.ruin_captures(&streams, CAPTURE_IMPLICIT)?;
        }
        match self.resolve(handle)?.1 {
            Stream { capture: Some(graph), .. } => {
                graph.iter_mut().for_each(|graph| graph.push(work))
            }
            stream => stream.queue.push(work),
        }
        Ok(())
    }

    pub fn wait_for(&mut self, streams: &[Handle]) -> Outcome {
        self.ruin_captures(streams, CAPTURE_UNSUPPORTED)?;
        self.finish(streams)
    }

    /// The wait that some calls make by themselves, which no capture minds.
    pub(super) fn finish_context(&mut self, context: Handle) -> Outcome {
        self.finish(&self.select(|_, stream| stream.context == context))
    }

    fn finish(&mut self, streams: &[Handle]) -> Outcome {
        for &handle in streams {
            mem::take(&mut self.stream(handle).queue)
                .into_iter()
                .try_for_each(|work| self.run(work))?;
        }
        Ok(())
    }

    fn run(&mut self, work: Work) -> Outcome {
        let (Work::Copy { to, bytes, .. } | Work::Fill { to, bytes, .. }) = work else {
            return Ok(());
        };
        if self.whole_at(to).is_some_and(|(start, whole)| self.is_in_use(start, whole.bytes)) {
            return self.misuse("overwritten under a running kernel");
        }
        match work {
            Work::Copy { from, .. } => unsafe {
                (to as *mut u8).copy_from(from as *const u8, bytes)
            },
            Work::Fill { value, .. } => unsafe { (to as *mut u8).write_bytes(value, bytes) },
            Work::Kernel(_) => {}
        }
        Ok(())
    }

    pub(super) fn is_in_use(&self, start: u64, bytes: usize) -> bool {
        let mut work = self.streams.values().flat_map(|stream| &stream.queue);
        let range = start..start + bytes as u64;
        work.any(|work| matches!(work, Work::Kernel(Some(heap)) if range.contains(heap)))
    }
}

//! What an elastic heap does about tools under which it cannot rely on growing inside a kernel.

/// Nsight Compute holds up the driver's calls until the kernel has ended, and memcheck takes memory
/// that came during a kernel for no memory at all. Each sets one of these.
const TOOLS: [&[u8]; 2] =
    [b"NV_COMPUTE_PROFILER_PERFWORKS_DIR=", b"NV_SANITIZER_INJECTION_PORT_BASE="];
/// A debugger can stop the host's threads while a kernel goes on.
const TRACER: &[u8] = b"TracerPid:\t";
const SETTING: &[u8] = b"WARPHEAP_AHEAD_MIB=";

/// The rest is for the program's other buffers, and for the tool's copies of them all.
const SHARE_OF_FREE: usize = 4;
const MOST_BYTES: usize = 16 << 30;

/// How a heap is to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Precaution {
    /// It takes this much memory at once, or as much of it as there is, and keeps it.
    pub ahead_bytes: usize,
    /// Whether it must not get more inside kernels.
    pub is_closed: bool,
}

/// `WARPHEAP_AHEAD_MIB` is no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "std", derive(thiserror::Error))]
#[cfg_attr(feature = "std", error("WARPHEAP_AHEAD_MIB must be a whole number"))]
pub struct BadSetting;

impl Precaution {
    /// `process` has the lines of `/proc/self/status`, and each variable of the environment as
    /// `NAME=value` and a zero byte.
    #[inline(never)]
    pub fn of(process: &[u8], free_bytes: usize) -> Result<Self, BadSetting> {
        let (mut is_closed, mut is_traced, mut setting) = (false, false, None);
        for line in process.split(|byte| matches!(byte, 0 | b'\n')) {
            is_closed |= TOOLS.iter().any(|name| after(name, line).is_some());
            is_traced |= after(TRACER, line).is_some_and(|tracer| number(tracer) != Some(0));
            setting = after(SETTING, line).filter(|value| !value.is_empty()).or(setting);
        }
        let ahead_bytes = match setting {
            Some(value) => number(value).ok_or(BadSetting)?.saturating_mul(1 << 20),
            None if is_closed || is_traced => (free_bytes / SHARE_OF_FREE).min(MOST_BYTES),
            None => 0,
        };
        Ok(Self { ahead_bytes, is_closed })
    }
}

/// Not `strip_prefix`, which calls a `memcmp` that kernels lack.
fn after<'a>(name: &[u8], line: &'a [u8]) -> Option<&'a [u8]> {
    let (start, rest) = line.split_at_checked(name.len())?;
    start.iter().zip(name).all(|(this, that)| this == that).then_some(rest)
}

fn number(digits: &[u8]) -> Option<usize> {
    digits.iter().try_fold(0usize, |number, digit| {
        let digit = digit.is_ascii_digit().then(|| usize::from(digit - b'0'))?;
        Some(number.saturating_mul(10).saturating_add(digit))
    })
}

#[test]
fn tools_and_the_setting_decide_what_is_taken_ahead() {
    let of = |process: &str, free_gib: usize| {
        let found = Precaution::of(process.as_bytes(), free_gib << 30)?;
        Ok((found.ahead_bytes >> 20, found.is_closed))
    };
    assert_eq!(of("TracerPid:\t0\nA=NV_SANITIZER_INJECTION_PORT_BASE=1\0", 8), Ok((0, false)));
    assert_eq!(of("Name:\tx\nTracerPid:\t40\nWARPHEAP_AHEAD_MIB=\0", 8), Ok((2048, false)));
    assert_eq!(of("A=1\0NV_SANITIZER_INJECTION_PORT_BASE=1\0", 80), Ok((16384, true)));
    assert_eq!(
        of("WARPHEAP_AHEAD_MIB=70\0NV_COMPUTE_PROFILER_PERFWORKS_DIR=/\0", 8),
        Ok((70, true))
    );
    assert_eq!(of("WARPHEAP_AHEAD_MIB=2G\0", 8), Err(BadSetting));
}

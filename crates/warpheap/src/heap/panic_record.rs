//! What a kernel leaves for the host about a panic.

use core::fmt::{self, Write};

/// Both texts end at their first zero byte, as C's do.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct PanicRecord {
    /// One more than the thread's index, once all but the message is whole; until then zero.
    pub thread: u64,
    pub line: u32,
    /// The end of the path, if it is too long.
    pub file: [u8; 64],
    /// The start of the message, if it is too long.
    pub message: [u8; 140],
}

const CUT: &str = "...";

#[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code, reason = "a CPU has std's handler"))]
impl PanicRecord {
    pub const EMPTY: Self = Self { thread: 0, line: 0, file: [0; _], message: [0; _] };

    /// Starts an empty record.
    #[inline]
    pub fn write_place(&mut self, (file, line): (&str, u32)) {
        self.line = line;
        let room = self.file.len() - 1;
        let (cut, surplus) =
            if file.len() > room { (CUT, file.len() + CUT.len() - room) } else { ("", 0) };
        let mut path = Text { bytes: &mut self.file, length: 0 };
        path.push(cut);
        path.push(file.get(file.ceil_char_boundary(surplus)..).unwrap_or_default());
    }

    #[inline]
    pub fn write_message(&mut self, message: impl fmt::Display) {
        let mut text = Text { bytes: &mut self.message, length: 0 };
        if write!(text, "{message}").is_err() {
            text.push(CUT);
        }
    }
}

struct Text<'a> {
    bytes: &'a mut [u8],
    length: usize,
}

impl Text<'_> {
    #[inline]
    fn push(&mut self, text: &str) {
        for (place, byte) in self.bytes.iter_mut().skip(self.length).zip(text.bytes()) {
            *place = byte;
            self.length += 1;
        }
    }
}

impl Write for Text<'_> {
    /// Keeps room for the mark of a cut, and for the zero byte.
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.bytes.len().saturating_sub(self.length + CUT.len() + 1);
        self.push(text.get(..text.floor_char_boundary(room)).unwrap_or_default());
        if text.len() <= room { Ok(()) } else { Err(fmt::Error) }
    }
}

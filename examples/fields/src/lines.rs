//! A file of JSON lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use warpheap_fields_kernels::Span;

#[derive(Default)]
pub struct Lines {
    pub text: Vec<u8>,
    /// Of those that are not blank.
    pub spans: Vec<Span>,
    pub numbers: Vec<usize>,
}

impl Lines {
    pub fn read(path: &Path) -> io::Result<Self> {
        let (mut lines, mut start) = (Self::default(), 0);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.utf8_passthru(true).strip_bom(true);
        decoder.build(File::open(path)?).read_to_end(&mut lines.text)?;
        for (number, line) in (1..).zip(lines.text.split(|&byte| byte == b'\n')) {
            if !line.trim_ascii().is_empty() {
                lines.spans.push([start, start + line.len()]);
                lines.numbers.push(number);
            }
            start += line.len() + 1;
        }
        Ok(lines)
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let [start, end] = self.spans[index];
        &self.text[start..end]
    }
}

//! lz4_flex.

use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let text = trial.words(600);
    let packed = compress_prepend_size(text.as_bytes());
    assert_eq!(decompress_size_prepended(&packed).ok().as_deref(), Some(text.as_bytes()));
    trial.note(packed);
}

//! miniz_oxide, which keeps tens of KiB on the stack.

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let text = trial.words(600);
    let packed = compress_to_vec_zlib(text.as_bytes(), trial.u8(..=9));
    assert_eq!(decompress_to_vec_zlib(&packed).ok().as_deref(), Some(text.as_bytes()));
    trial.note(packed);
}

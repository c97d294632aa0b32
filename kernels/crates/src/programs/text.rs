//! `str` and `String`, and unicode-segmentation.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use unicode_segmentation::UnicodeSegmentation;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let text = trial.words(60);
    trial.note((text.to_lowercase(), text.to_uppercase(), text.replace("warp and", "—")));
    trial.note((
        text.find("of the"),
        text.rfind('東'),
        text.contains("Heap, "),
        text.chars().count(),
    ));
    trial.note((Vec::from_iter(text.lines().map(str::trim)).join("|"), format!("{text:^70?}")));
    trial.note((
        Vec::from_iter(text.unicode_words()),
        String::from_iter(text.graphemes(true).rev()),
    ));
    trial.note(String::from_utf16(&Vec::from_iter(text.encode_utf16())).ok());
    let mut bytes = text.into_bytes();
    trial.shuffle(&mut bytes);
    trial.note(String::from_utf8_lossy(&bytes));
}

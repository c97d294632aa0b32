//! Formatting and parsing numbers.

use alloc::format;

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let (x, whole, digits) = (trial.float(), trial.integer() as i128, trial.usize(..40));
    let narrow = x as f32;
    let texts = [format!("{x}"), format!("{x:e}"), format!("{x:.digits$}"), format!("{narrow:?}")];
    for text in texts {
        trial.note_float(text.parse::<f64>().expect("it is a number"));
        trial.note_float(text.parse::<f32>().expect("it is a number"));
        trial.note(text);
    }
    trial.note(format!("{whole:+050} {whole:#x} {:>9o} {:#?}", whole as u16, (x, [Some(whole)])));
    let text = format!("{whole}");
    trial.note((text.parse::<i128>().ok(), text.parse::<u32>().ok()));
}

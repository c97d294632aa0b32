//! libm.

use crate::Trial;

macro_rules! note_each {
    ($trial:ident, $arguments:tt: $($function:ident)*) => { $($trial.note_float(libm::$function $arguments);)* };
}

pub fn run(trial: &mut Trial) {
    let [x, y, z] = [(); 3].map(|()| trial.float());
    note_each!(trial, (x): sin cos tan asin atan tanh exp expm1 log log2 sqrt cbrt erf lgamma);
    note_each!(trial, (x): floor ceil round rint trunc);
    note_each!(trial, (x, y): pow atan2 hypot remainder);
    note_each!(trial, (x, y, z): fma);
    let [x, y] = [x as f32, y as f32];
    note_each!(trial, (x): sinf cosf tanf expf logf sqrtf roundf);
    note_each!(trial, (x, y): powf atan2f);
}

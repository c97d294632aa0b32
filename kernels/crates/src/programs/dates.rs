//! chrono.

use alloc::string::ToString;

use chrono::{DateTime, Datelike, Months, TimeDelta};

use crate::Trial;

pub fn run(trial: &mut Trial) {
    let (seconds, nanoseconds) = (trial.i64(-(1 << 35)..1 << 37), trial.u32(..1_000_000_000));
    let time = DateTime::from_timestamp(seconds, nanoseconds).expect("it is in range");
    let later = time + TimeDelta::milliseconds(trial.i64(0..1 << 40)) + Months::new(7);
    let text = later.to_rfc3339();
    trial.note((DateTime::parse_from_rfc3339(&text).ok(), text, later - time));
    trial.note((
        time.iso_week(),
        time.weekday(),
        time.format("%A, %e %B %Y, %I:%M %p").to_string(),
    ));
}

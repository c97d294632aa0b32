//! serde's derived code, through postcard.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::Trial;

#[derive(Debug, Deserialize, PartialEq, Serialize)]
enum Shape {
    Point(i128, u8),
    Label { text: String, next: Option<Box<Shape>> },
    Group(Vec<Shape>),
}

fn shape(trial: &mut Trial, depth: u32) -> Shape {
    match if depth == 0 { 0 } else { trial.u8(..3) } {
        0 => Shape::Point(trial.integer() as i128, trial.u8(..)),
        1 => Shape::Label { text: trial.words(3), next: Some(shape(trial, depth - 1).into()) },
        _ => Shape::Group(trial.some(4, |it| shape(it, depth - 1))),
    }
}

pub fn run(trial: &mut Trial) {
    let shape = shape(trial, 4);
    let bytes = postcard::to_allocvec(&shape).expect("the heap has room");
    assert_eq!(postcard::from_bytes(&bytes).as_ref(), Ok(&shape));
    trial.note((bytes, format!("{shape:#?}")));
}

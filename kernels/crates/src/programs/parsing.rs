//! nom, with a grammar that recurses.

use alloc::format;
use alloc::string::String;

use nom::branch::alt;
use nom::character::complete::{char, i64, one_of};
use nom::multi::many0;
use nom::sequence::delimited;
use nom::{IResult, Parser};

use crate::Trial;

fn expression(text: &str) -> IResult<&str, i64> {
    let (rest, (first, others)) = (term, many0((one_of("+-*"), term))).parse(text)?;
    let apply = |left: i64, (operator, right)| match operator {
        '+' => left.wrapping_add(right),
        '-' => left.wrapping_sub(right),
        _ => left.wrapping_mul(right),
    };
    Ok((rest, others.into_iter().fold(first, apply)))
}

fn term(text: &str) -> IResult<&str, i64> {
    alt((i64, delimited(char('('), expression, char(')')))).parse(text)
}

fn generate(trial: &mut Trial, depth: u32) -> String {
    if depth == 0 || trial.u8(..3) == 0 {
        return format!("{}", trial.i32(..));
    }
    let operator = ["+", "-", "*"][trial.usize(..3)];
    format!("({}{operator}{})", generate(trial, depth - 1), generate(trial, depth - 1))
}

pub fn run(trial: &mut Trial) {
    let text = generate(trial, 7);
    let cut = &text[..trial.usize(..text.len())];
    trial.note((expression(&text).expect("it is an expression"), expression(cut).ok()));
}

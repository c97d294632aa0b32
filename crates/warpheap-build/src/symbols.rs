//! The names of a module's functions.

use rustc_demangle::Demangle;

/// The directive and the symbol, if a function starts on this line.
pub fn header(line: &str) -> Option<(&str, &str)> {
    let kind = line.split_whitespace().take(2).find(|word| [".func", ".entry"].contains(word))?;
    Some((kind, name_after_result(line.split_once(kind)?.1)?))
}

/// The symbol or register that this line calls.
pub fn callee(line: &str) -> Option<&str> {
    let (instruction, operands) = line.trim_start().split_once(' ')?;
    ["call", "call.uni"].contains(&instruction).then(|| name_after_result(operands))?
}

pub fn demangle(symbol: &str) -> Demangle<'_> {
    // LLVM appends this and a number to tell copies apart.
    rustc_demangle::demangle(symbol.split("_$_").next().unwrap_or(symbol))
}

fn name_after_result(text: &str) -> Option<&str> {
    let rest = if text.trim_start().starts_with('(') { text.split_once(')')?.1 } else { text };
    rest.split(['(', ',', ' ', '\t']).find(|word| !word.is_empty())
}

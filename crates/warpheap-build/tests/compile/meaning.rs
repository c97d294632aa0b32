//! The PTX means what the Rust means, where LLVM by itself would make something else of it.

use std::collections::HashMap;

use crate::probe::{body, compile, instructions, write};

/// Runs a function of 64-bit integers that has no branch. Each address holds itself.
fn evaluate(code: &str, arguments: &[i64]) -> i64 {
    let mut values = HashMap::<&str, i64>::new();
    for line in code.lines().map(str::trim).filter(|it| it.ends_with(';') && !it.starts_with('.')) {
        let words =
            Vec::from_iter(line.split([' ', '\t', ',', ';', '[', ']']).filter(|it| !it.is_empty()));
        let term = |text: &str| match text.rsplit_once("_param_") {
            Some((_, index)) => arguments[index.parse::<usize>().unwrap()],
            None => text.parse().unwrap_or_else(|_| values[text]),
        };
        let operand = |index: usize| words[index + 2].split('+').map(term).sum::<i64>();
        let value = match words[0].split('.').collect::<Vec<_>>()[..] {
            ["st", "param", _] => return operand(0),
            ["ld" | "mov", ..] => operand(0),
            ["add", _] => operand(0) + operand(1),
            ["sub", _] => operand(0) - operand(1),
            ["mul", ..] => operand(0) * operand(1),
            ["xor", _] => operand(0) ^ operand(1),
            ["shl", _] => operand(0) << operand(1),
            ["selp", _] => operand(usize::from(operand(2) == 0)),
            ["setp", "ge", _] => (operand(0) >= operand(1)).into(),
            ["setp", "lt", _] => (operand(0) < operand(1)).into(),
            _ => panic!("`{line}` is not known here, in\n{code}"),
        };
        values.insert(words[1], value);
    }
    panic!("nothing is returned from\n{code}")
}

/// `core`'s sort has this pattern.
#[test]
fn addresses_that_follow_from_a_condition_and_from_its_opposite_are_right() {
    let function =
        "#[unsafe(no_mangle)] pub unsafe fn ends(base: *const u64, a: u64, b: u64) -> u64 {
        let took = a >= b;
        let right = base.wrapping_add(15).wrapping_sub(took as usize);
        let left = base.wrapping_add(11).wrapping_sub(!took as usize);
        unsafe { right.read() ^ left.read() }
    }";
    let ptx = compile(&write("addresses", function)).unwrap();
    for (a, b, right, left) in [(2, 1, 14, 11), (1, 2, 15, 10)] {
        let code = body(&ptx, "ends");
        assert_eq!(evaluate(code, &[1 << 20, a, b]), (8 * right) ^ (8 * left), "{code}");
    }
}

#[test]
fn arithmetic_without_an_instruction_is_done_by_rusts_own_routines() {
    let cases = [
        ("f64", "f64", "a % b", "fmod"),
        ("f32", "f32", "a % b", "fmodf"),
        ("[f32; 4]", "[f32; 4]", "core::array::from_fn(|it| a[it] % b[it])", "fmodf"),
        ("u128", "u128", "a.checked_div(b).unwrap_or(0)", "__udivti3"),
        ("u128", "u128", "a.checked_rem(b).unwrap_or(0)", "__umodti3"),
        ("i128", "i128", "a.checked_div(b).unwrap_or(0)", "__divti3"),
        ("i128", "i128", "a.checked_rem(b).unwrap_or(0)", "__modti3"),
        ("u128", "f32", "a as f32", "__floatuntisf"),
        ("i128", "f64", "a as f64", "__floattidf"),
        ("f32", "i128", "a as i128", "__fixsfti"),
        ("f64", "u128", "a as u128", "__fixunsdfti"),
        ("f64", "i128", "unsafe { a.to_int_unchecked() }", "__fixdfti"),
        ("f64", "f64", r#"unsafe extern "C" { safe fn sin(x: f64) -> f64; } sin(a)"#, "sin"),
    ];
    let functions = cases.iter().enumerate().map(|(index, (from, to, body, _))| {
        format!("#[allow(unused)] #[unsafe(no_mangle)] pub fn f{index}(a: {from}, b: {from}) -> {to} {{ {body} }}\n")
    });
    let ptx = compile(&write("arithmetic", &String::from_iter(functions))).unwrap();
    assert_eq!((ptx.warnings(), ptx.text().contains(".extern")), ("", false));
    for (index, (.., routine)) in cases.iter().enumerate() {
        let code = body(&ptx, &format!("f{index}"));
        assert!(
            code.contains(&format!(" {routine},")) && !code.contains("div."),
            "{routine}:\n{code}"
        );
    }
}

#[test]
fn cores_atomics_keep_their_ordering_and_work_on_the_stack() {
    let cases = [
        ("a.fetch_add(1, Relaxed)", "atom"),
        ("a.swap(1, Acquire)", "atom fence.acq_rel"),
        ("a.fetch_sub(1, Release)", "fence.acq_rel atom"),
        ("a.fetch_or(1, AcqRel)", "fence.acq_rel atom fence.acq_rel"),
        ("a.fetch_max(1, SeqCst)", "fence.sc atom fence.acq_rel"),
        ("a.compare_exchange(1, 2, AcqRel, Acquire).is_ok().into()", "atom.acq_rel"),
        ("compiler_fence(SeqCst); a.load(Acquire)", "ld.acquire"),
        ("a.store(1, Release); 0", "st.release"),
    ];
    let functions = cases.iter().enumerate().map(|(index, (call, _))| {
        format!("#[unsafe(no_mangle)] pub fn f{index}(a: &AtomicU32) -> u32 {{ {call} }}\n")
    });
    let source = "use core::sync::atomic::{AtomicU32, Ordering::*, compiler_fence};".to_owned()
        + &String::from_iter(functions);
    let ptx = compile(&write("atomics", &source)).unwrap();
    assert_eq!(ptx.warnings(), "");
    for (index, (call, expected)) in cases.iter().enumerate() {
        let all = Vec::from_iter(instructions(&ptx, &format!("f{index}")));
        let ordering = all.iter().filter_map(|it| match it.split_once(".sys") {
            Some((ordered, _)) => Some(ordered),
            None => it.starts_with("atom.").then_some("atom"),
        });
        assert_eq!(Vec::from_iter(ordering).join(" "), *expected, "{call}");
        assert!(all.contains(&"isspacep.local"), "{call}: {all:?}");
    }
}

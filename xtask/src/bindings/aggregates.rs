//! Leaves functions with only numbers as their parameters and results.
//!
//! A call must give a structure the alignment that the callee's heading has, and the compiler that
//! writes that heading chooses it by its version, architecture and flags. So a parameter is split into
//! its words, which stay in registers, and a result goes to an address on the caller's stack.

use anyhow::{Result, ensure};
use regex::Captures;

use super::function::{Function, Value, regex};

pub fn remove(name: &str, function: &mut Function) -> Result<()> {
    let call = regex(r"(?m)^\{\n(?:[^{}\n].*\n)*?call.*\n(?:[^{}\n].*\n)*\}$");
    let body = call.replace_all(&function.body, |found: &Captures| in_call(&found[0]));
    let unknown = regex(r"\.param \.align|st\.param\.v.*\[param");
    ensure!(!unknown.is_match(&body), "{name} has a call of an unknown form");

    let mut first_of = Vec::new();
    for value in std::mem::take(&mut function.parameters) {
        first_of.push(function.parameters.len());
        match value {
            Value::Bytes(bytes) => {
                function.parameters.extend(words(bytes).map(|_| Value::Bits(64)))
            }
            value => function.parameters.push(value),
        }
    }
    let body =
        regex(r"ld\.param\.b32 (%r\d+),\[(\w+_param_\d+)\+(\d+)\];").replace_all(&body, upper_half);
    // An offset that is left, or a parameter's address, is of no form that this knows.
    let access = regex(r"\[(\w+_param_)(\d+)(?:\+(\d+))?\]");
    let mut body = access.replace_all(&body, |found: &Captures| {
        let (first, offset) = (first_of[number(found, 2)], number(found, 3));
        format!("[{}{}{}]", &found[1], first + offset / 8, if offset % 8 == 0 { "" } else { "+" })
    });
    let unknown = regex(r"[^\[\w]\w+_param_|_param_\d+\+|ld\.param\.v.*_param_");
    ensure!(!unknown.is_match(&body), "{name} uses a parameter in an unknown way");

    if let Some(Value::Bytes(bytes)) = function.result.take_if(|it| matches!(it, Value::Bytes(_))) {
        ensure!(bytes <= 16, "{name} returns more than two words");
        let address = format!("ld.param.b64 result,[{name}_param_{}];", function.parameters.len());
        body =
            format!(".reg .b64 result;\n{address}\n{}", on_stack(&body, "func_retval0", "result"))
                .into();
        function.parameters.push(Value::Bits(64));
    }
    function.body = body.into_owned();
    Ok(())
}

/// Takes the upper half of a word from a load of all of it.
fn upper_half(load: &Captures) -> String {
    let (half, parameter, offset) = (&load[1], &load[2], number(load, 3));
    if offset % 8 != 4 {
        return load[0].into();
    }
    let whole = format!("ld.param.b64 whole,[{parameter}+{}];", offset - 4);
    format!("{{.reg .b64 whole;.reg .b32 lower;\n{whole}\nmov.b64 {{lower,{half}}},whole;}}")
}

fn in_call(call: &str) -> String {
    let mut changed = call.to_owned();
    for found in regex(r"\.param \.align \d+ \.b8 (\w+)\[(\d+)\];").captures_iter(call) {
        let (name, bytes) = (&found[1], number(&found, 2));
        changed = if name == "retval0" {
            let declarations = format!(
                ".local .align 8 .b8 returned[{bytes}];\n.param .b64 place;\n.reg .b64 address;\n\
                 mov.u64 address,returned;\nst.param.b64 [place],address;"
            );
            let changed = on_stack(&changed, name, "returned").replace(&found[0], &declarations);
            regex(r"\(retval0\),(\w+),\((.*)\);")
                .replace(&changed, "$1,($2,place);")
                .replace("(,", "(")
        } else {
            let parts = words(bytes).map(|offset| format!("{name}_{offset}")).collect::<Vec<_>>();
            let declarations: Vec<_> =
                parts.iter().map(|part| format!(".param .b64 {part};")).collect();
            let changed = changed.replace(&found[0], &declarations.join("\n"));
            let changed = changed.replace(&format!("[{name}]"), &format!("[{name}_0]"));
            let changed = changed.replace(&format!("[{name}+"), &format!("[{name}_"));
            let changed = words(bytes).fold(changed, |call, at| join_halves(&call, name, at));
            regex(&format!(r"\b{name}\b")).replace(&changed, parts.join(",")).into_owned()
        };
    }
    changed
}

/// Where a call stores the upper half of an argument's word by itself, stores all of the word at once.
fn join_halves(call: &str, name: &str, offset: usize) -> String {
    let (word, store) = (format!("{name}_{offset}"), |at| format!("st.param.b32 [{name}_{at}],"));
    if !call.contains(&store(offset + 4)) {
        return call.into();
    }
    let registers = format!(".reg .b32 {word}_low,{word}_high;\n.reg .b64 {word}_whole;");
    let joined = format!(
        "mov.b64 {word}_whole,{{{word}_low,{word}_high}};\nst.param.b64 [{word}],{word}_whole;"
    );
    let call = call
        .replacen('\n', &format!("\n{registers}\n"), 1)
        .replace(&store(offset), &format!("mov.b32 {word}_low,"))
        .replace(&store(offset + 4), &format!("mov.b32 {word}_high,"))
        .replacen("\ncall", &format!("\n{joined}\ncall"), 1);
    // A store may take the lower half of a wide register, and a move may not.
    regex(r"mov\.b32 (\w+,%rd)").replace_all(&call, "cvt.u32.u64 $1").into()
}

/// Turns the loads and stores of a parameter into ones of the stack at `place`.
fn on_stack(code: &str, parameter: &str, place: &str) -> String {
    let access = regex(&format!(r"\b(ld|st)\.param(\..*)\[{parameter}\b"));
    let code = access.replace_all(code, format!("$1.local$2[{place}"));
    // A stack that is aligned for two words at once takes a register more.
    let load = regex(&format!(r"ld\.local\.v2\.b64 \{{(.*),(.*)\}},\[{place}\];"));
    let store = regex(&format!(r"st\.local\.v2\.b64 \[{place}\],\{{(.*),(.*)\}};"));
    let code = load
        .replace_all(&code, format!("ld.local.b64 $1,[{place}];\nld.local.b64 $2,[{place}+8];"));
    store
        .replace_all(&code, format!("st.local.b64 [{place}],$1;\nst.local.b64 [{place}+8],$2;"))
        .into()
}

fn words(bytes: usize) -> impl Iterator<Item = usize> {
    (0..bytes).step_by(8)
}

fn number(found: &Captures, group: usize) -> usize {
    found.get(group).map_or(0, |digits| digits.as_str().parse().expect("a few digits"))
}

#[cfg(test)]
fn without_aggregates(body: &str) -> Result<Function> {
    let mut function = Function {
        is_exported: false,
        result: Some(Value::Bytes(8)),
        parameters: vec![Value::Bytes(16), Value::Bits(32)],
        body: body.into(),
        uses: Default::default(),
    };
    remove("f", &mut function).map(|()| function)
}

#[test]
fn caller_and_callee_agree_on_where_the_parts_of_structures_are() {
    let body = "ld.param.b64 %rd1,[f_param_0+8];\nld.param.b32 %r1,[f_param_1];\n{\n\
        .param .align 8 .b8 param0[16];\n.param .b32 param1;\n.param .align 8 .b8 retval0[16];\n\
        st.param.b64 [param0],1;\nst.param.b64 [param0+8],2;\ncall.uni (retval0),g,(param0,param1);\n\
        ld.param.v2.b32 {%r2,%r3},[retval0+8];\n}\nst.param.b32 [func_retval0+4],%r2;\n";
    let function = without_aggregates(body).unwrap();
    assert_eq!(function.result, None);
    assert_eq!(function.parameters, [64, 64, 32, 64].map(Value::Bits));
    for line in [
        "ld.param.b64 %rd1,[f_param_1];",
        "ld.param.b32 %r1,[f_param_2];",
        "st.param.b64 [param0_0],1;",
        "st.param.b64 [param0_8],2;",
        "call.uni g,(param0_0,param0_8,param1,place);",
        "ld.local.v2.b32 {%r2,%r3},[returned+8];",
        "ld.param.b64 result,[f_param_3];",
        "st.local.b32 [result+4],%r2;",
    ] {
        assert!(function.body.lines().any(|it| it == line), "no {line} in\n{}", function.body);
    }
}

#[test]
fn the_upper_half_of_a_word_is_taken_from_the_whole() {
    let body = without_aggregates("ld.param.b32 %r1,[f_param_0+12];").unwrap().body;
    assert!(body.contains("ld.param.b64 whole,[f_param_1];\nmov.b64 {lower,%r1},whole;"), "{body}");
}

#[test]
fn the_halves_of_an_argument_are_stored_as_one_word() {
    let call = "{\n.param .align 4 .b8 param0[12];\nst.param.b32 [param0+8],%r3;\n\
        st.param.b32 [param0+4],%r2;\nst.param.b32 [param0],%r1;\ncall.uni g,(param0);\n}\n";
    let body = without_aggregates(call).unwrap().body;
    let expected = "st.param.b32 [param0_8],%r3;\nmov.b32 param0_0_high,%r2;\n\
        mov.b32 param0_0_low,%r1;\nmov.b64 param0_0_whole,{param0_0_low,param0_0_high};\n\
        st.param.b64 [param0_0],param0_0_whole;\ncall.uni g,(param0_0,param0_8);";
    assert!(body.contains(expected), "{body}");
}

#[test]
fn a_use_that_is_not_of_whole_or_half_words_is_refused() {
    for body in [
        "mov.b64 %rd1,f_param_0;",
        "ld.param.b32 %r1,[f_param_0+2];",
        "ld.param.v2.b64 {%rd1,%rd2},[f_param_0];",
    ] {
        assert!(without_aggregates(body).is_err(), "{body}");
    }
}

//! Writes a module's functions as CUDA C++, each with its whole body in one `asm` statement.
//!
//! The compilers drop `asm` outside functions, so every PTX function needs a C++ one around it. A
//! helper keeps its name and its parameters, and bodies call it by that name. An exported function is
//! inlined, so its parameters and its result become operands.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, ensure};
use regex::Captures;

use super::function::{Function, Value, regex};
use super::module::{Constant, Module};

/// The shared word of `thread_local.rs`, which `support.h` declares.
const SHOWN: &str = "[warpheap_shown]";

/// Writes the functions and constants that have these names.
pub fn write(module: &Module, names: &BTreeSet<&str>) -> Result<String> {
    let functions = || module.functions.iter().filter(|(name, _)| names.contains(name.as_str()));
    let is_used = |name| module.functions.values().any(|it| it.uses.contains(name));
    let helpers = functions().filter(|(name, it)| !it.is_exported || is_used(*name));
    let mut text = String::new();
    for (name, constant) in
        module.constants.iter().filter(|(name, _)| names.contains(name.as_str()))
    {
        text += &declaration(name, constant);
    }
    for (name, function) in helpers.clone() {
        // Nothing calls those of `use_standard_calls!`, and ptxas must still see them.
        let kept = if is_used(name) { "" } else { "WARPHEAP_KEPT " };
        writeln!(text, "WARPHEAP_HELPER {kept}{};", heading(&helper_name(module, name), function))?;
    }
    for (name, function) in helpers {
        let own = |name: &str| format!("[{name}_param_");
        let body = body(module, function).replace(&own(name), &own(&helper_name(module, name)));
        writeln!(text, "\nWARPHEAP_HELPER {} {{", heading(&helper_name(module, name), function))?;
        text += &statement(module, function, &body, "");
        text += if function.result.is_some() { "  return hidden_one();\n}\n" } else { "}\n" };
    }
    for (name, function) in functions().filter(|(_, it)| it.is_exported) {
        text += &exported(module, name, function)?;
    }
    Ok(text)
}

/// Not `const`, which clang would put in constant memory.
pub fn declaration(name: &str, Constant { alignment, bytes }: &Constant) -> String {
    format!("alignas({alignment}) static __device__ unsigned char {name}{bytes}\n")
}

/// The header gives an exported function's own name to its C declaration.
fn helper_name(module: &Module, name: &str) -> String {
    format!("{name}{}", if module.functions[name].is_exported { "_again" } else { "" })
}

fn exported(module: &Module, name: &str, function: &Function) -> Result<String> {
    let first = usize::from(function.result.is_some());
    let load = regex(r"ld\.param\.b64 ([$\w]+),\[\w+_param_(\d)\]");
    let store = regex(r"st\.param\.b64 \[func_retval0\],([$\w]+)");
    let body = body(module, function);
    let body = load.replace_all(&body, |found: &Captures| {
        format!("mov.b64 {},%{}", &found[1], first + usize::from(found[2].as_bytes()[0] - b'0'))
    });
    let body = store.replace_all(&body, "mov.b64 %0,$1").replace("ret;", "bra $done;") + "$done:\n";
    ensure!(
        !body.contains("_param_") && !body.contains("func_retval"),
        "{name} has a parameter or result that is not one word"
    );
    let [before, output, after] = match function.result {
        Some(_) => ["  u64 result;\n", r#""=l"(result)"#, "  return result;\n"],
        None => [""; 3],
    };
    let heading = heading(&name.replacen("warpheap_", "rust_", 1), function);
    let statement = statement(module, function, &body, output);
    Ok(format!("\n__device__ __forceinline__ {heading} {{\n{before}{statement}{after}}}\n"))
}

fn heading(name: &str, function: &Function) -> String {
    let parameter = |(at, value): (usize, &Value)| format!("{} a{at}", type_of(*value));
    let parameters: Vec<_> = function.parameters.iter().enumerate().map(parameter).collect();
    let result = function.result.map_or("void", type_of);
    format!("{result} {name}({})", parameters.join(", "))
}

fn type_of(value: Value) -> &'static str {
    if value == Value::Bits(32) { "u32" } else { "u64" }
}

fn statement(module: &Module, function: &Function, body: &str, output: &str) -> String {
    let need = |name: &String| {
        let callee = &module.functions[name];
        let argument = |value: &Value| format!("{}(hidden_one())", type_of(*value));
        let arguments: Vec<_> = callee.parameters.iter().map(argument).collect();
        let call = format!("{}({})", helper_name(module, name), arguments.join(", "));
        let call = if callee.result.is_some() { format!("use({call})") } else { call };
        format!("  WARPHEAP_NEEDS({call});\n")
    };
    let needs: String = function.uses.iter().map(need).collect();
    // Also those of a helper, or the compiler would drop them as unused.
    let input = |(at, value): (usize, &Value)| {
        format!(r#""{}"(a{at})"#, if *value == Value::Bits(32) { 'r' } else { 'l' })
    };
    let mut inputs: Vec<_> = function.parameters.iter().enumerate().map(input).collect();
    let mut body = body.to_owned();
    for name in module.constants.keys() {
        let address = regex(&format!(r"\b{name}\b"));
        if address.is_match(&body) {
            let operand = usize::from(!output.is_empty()) + inputs.len();
            body = address.replace_all(&body, format!("%{operand}")).into_owned();
            inputs.push(format!(r#""l"(__cvta_generic_to_global({name}))"#));
        }
    }
    if body.contains(SHOWN) {
        body =
            body.replace(SHOWN, &format!("[%{}]", usize::from(!output.is_empty()) + inputs.len()));
        inputs.push(r#""r"(shown())"#.into());
    }
    let inputs = inputs.join(", ");
    format!("{needs}  asm volatile(R\"({{\n{body}}})\" : {output} : {inputs} : \"memory\");\n")
}

fn body(module: &Module, function: &Function) -> String {
    // With `%`, a register could hide one of the compiler's, which are the operands. With no mark, it
    // or a label could be taken for a variable of the user's.
    let register = regex(r"%((?:rd|rs|r|p|fd|f)[\d<]|SPL?\b)");
    let body = register.replace_all(&function.body, "$$$1").replace('%', "%%");
    let callee = regex(r"(call(?:\.uni)? (?:\(\w+\),)?)(\w+)");
    let body = callee.replace_all(&body, |found: &Captures| {
        format!("{}{}", &found[1], helper_name(module, &found[2]))
    });
    body.replace("$L__BB", "$L").replace("__local_depot", "$depot")
}

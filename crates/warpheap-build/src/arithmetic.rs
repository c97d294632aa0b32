//! Turns the arithmetic that a GPU has no instruction for into calls of Rust's `compiler_builtins`.
//!
//! On a CPU, LLVM makes these calls itself. For a GPU it fails instead, or approximates: it takes
//! `a % b` for `a - trunc(a / b) * b`.

use crate::llvm::{Builder, Module, Opcode, Value};

/// LLVM's intrinsics that have the name of a C function.
const MATHS: [&str; 16] = [
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp2", "log", "log10", "log2", "pow",
    "sin", "sinh", "tan", "tanh",
];

pub fn lower(module: &Module<'_>) {
    for function in module.functions() {
        let is_on_vectors = |it: &Value<'_>| it.type_of().name().starts_with('<');
        if calls_in(function).iter().any(|(instruction, _)| is_on_vectors(instruction)) {
            module.run("scalarizer", Some(function));
        }
        for (instruction, name) in calls_in(function) {
            let builtin = module.declare(&name, instruction.type_of(), &instruction.operands());
            Builder::replace(module, instruction, builtin);
        }
    }
}

fn calls_in(function: Value<'_>) -> Vec<(Value<'_>, String)> {
    function.instructions().into_iter().filter_map(|it| Some((it, builtin(it)?))).collect()
}

fn builtin(instruction: Value<'_>) -> Option<String> {
    let result = || element(instruction);
    let operand = || element(instruction.operands()[0]);
    let on_i128 = |name: &str| (result() == "i128").then(|| name.to_owned());
    let from_i128 = |sign| Some(format!("__float{sign}ti{}", mode(&result())?));
    let to_i128 = |sign| on_i128(&format!("__fix{sign}{}ti", mode(&operand())?));
    match instruction.opcode() {
        Opcode::UDIV => on_i128("__udivti3"),
        Opcode::SDIV => on_i128("__divti3"),
        Opcode::UREM => on_i128("__umodti3"),
        Opcode::SREM => on_i128("__modti3"),
        Opcode::FREM => Some(c_name("fmod", &result())),
        Opcode::UI_TO_FP if operand() == "i128" => from_i128("un"),
        Opcode::SI_TO_FP if operand() == "i128" => from_i128(""),
        Opcode::FP_TO_UI => to_i128("uns"),
        Opcode::FP_TO_SI => to_i128(""),
        Opcode::CALL => {
            match instruction.callee()?.name().strip_prefix("llvm.")?.split('.').next()? {
                // Rust's versions of these saturate.
                "fptoui" => to_i128("uns"),
                "fptosi" => to_i128(""),
                "powi" => Some(format!("__powi{}2", mode(&result())?)),
                name => MATHS.contains(&name).then(|| c_name(name, &result())),
            }
        }
        _ => None,
    }
}

/// The value's type, or that of a vector's elements.
fn element(value: Value<'_>) -> String {
    let name = value.type_of().name();
    name.trim_end_matches('>').rsplit(' ').next().unwrap_or_default().to_owned()
}

/// The letters for a type in the names of the builtins.
fn mode(float: &str) -> Option<&'static str> {
    match float {
        "float" => Some("sf"),
        "double" => Some("df"),
        _ => None,
    }
}

fn c_name(function: &str, float: &str) -> String {
    let suffix = match float {
        "half" => "f16",
        "float" => "f",
        "double" => "",
        _ => "f128",
    };
    [function, suffix].concat()
}

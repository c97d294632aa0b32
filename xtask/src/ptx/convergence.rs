//! Finds the warp operations that ptxas would compile wrongly.
//!
//! If two of them in one basic block have the same mask register, ptxas 13.0 takes the lanes to be
//! still together at the second, and omits its convergence check. It does so even across a call,
//! in which the lanes can drift apart. On an H100 that has corrupted blocks.

use std::collections::BTreeMap;

/// Each warp operation that reuses a mask register across a call, with its function and line.
pub fn hazards(ptx: &str) -> Vec<String> {
    // For each mask used in the current block: whether a call has come since.
    let (mut function, mut masks, mut found) = ("", BTreeMap::new(), Vec::new());
    for (number, line) in (1..).zip(ptx.lines()) {
        let line = line.split("//").next().unwrap_or_default();
        if let Some(name) = function_name(line) {
            function = name;
            masks.clear();
        }
        for mut statement in line.split([';', '{', '}']) {
            // One colon ends a label, and two are part of a qualifier.
            if let Some((_, rest)) = statement.split_once(':')
                && !rest.starts_with(':')
            {
                statement = rest;
                masks.clear();
            }
            let mut words = statement.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            let Some(opcode) = words.find(|word| !word.starts_with('@')) else { continue };
            match opcode.split('.').next().unwrap_or_default() {
                "bra" | "brx" | "ret" | "exit" => masks.clear(),
                "call" => masks.values_mut().for_each(|has_called| *has_called = true),
                _ if is_warp_operation(opcode) => {
                    let mask = words.next_back().filter(|mask| mask.starts_with('%'));
                    if mask.and_then(|mask| masks.insert(mask, false)) == Some(true) {
                        found.push(format!("line {number}, in {function}: {}", statement.trim()));
                    }
                }
                _ => {}
            }
        }
    }
    found
}

/// All of these have their mask as the last operand.
fn is_warp_operation(opcode: &str) -> bool {
    let families = ["bar.warp.", "elect.", "match.", "redux.", "shfl.", "vote."];
    families.iter().any(|family| opcode.starts_with(family)) && opcode.contains(".sync")
}

/// The function whose declaration or definition starts on a line.
fn function_name(line: &str) -> Option<&str> {
    let mut words = line.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty());
    words.find(|word| [".func", ".entry"].contains(word))?;
    words.next_back()
}

#[test]
fn a_mask_register_may_not_be_reused_across_a_call_in_one_block() {
    const CALL: &str = "{ // callseq 1, 0\n\tcall.uni (retval0), helper, (param0);\n}";
    let hazards_with = |between: &str, mask: &str| {
        hazards(&format!(
            ".func  (.param .b32 func_retval0) seek(\n)\n{{\n\tshfl.sync.idx.b32 %r2, %r3, %r4, 31, %r1;\n\
             {between}\n\t{{ .reg .pred vote; vote.sync.ballot.b32 %r5, vote, {mask}; }}\n}}"
        ))
    };
    let expected = ["line 8, in seek: vote.sync.ballot.b32 %r5, vote, %r1"];
    assert_eq!(hazards_with(CALL, "%r1"), expected);
    for between in ["bar.warp.sync %r9;", "ld.global.L1::no_allocate.b32 %r6, [%rd1];"] {
        assert_eq!(hazards_with(&format!("{CALL}\n{between}"), "%r1").len(), 1, "{between}");
    }

    assert!(hazards_with(CALL, "%r10").is_empty());
    assert!(hazards_with("add.s32 %r6, %r1, 1; // call helper;", "%r1").is_empty());
    for boundary in ["$L__BB0_2:", "@%p1 bra $L__BB0_2;", "}\n.visible .entry next(\n)\n{"] {
        assert!(hazards_with(&format!("{CALL}\n{boundary}"), "%r1").is_empty(), "{boundary}");
    }
}

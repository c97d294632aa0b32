//! Estimates from PTX the frame that ptxas will give each function.
//!
//! A frame has the function's variables, which the PTX declares, and the registers that are saved or
//! spilled there. Those are about as many as the values that the function has at one time.

use std::collections::HashMap;

/// For the return address, and for values that ptxas makes itself.
const OVERHEAD: usize = 32;
/// What a function has room for in its registers. ptxas seldom gives two spilled values one place, and
/// takes up to half as much again for them.
const IN_REGISTERS: usize = 192;

/// By symbol, in bytes.
pub fn frames(ptx: &str) -> HashMap<&str, usize> {
    let frame = |text| {
        let live = most_live_bytes(text);
        variables(text) + live + live.saturating_sub(IN_REGISTERS) / 2 + OVERHEAD
    };
    // A definition comes after any declaration, and so takes its place.
    functions(ptx).map(|(name, text)| (name, frame(text))).collect()
}

/// All of the text, in pieces that each start with a function's heading, but for the first.
pub fn functions(ptx: &str) -> impl Iterator<Item = (&str, &str)> {
    let pieces = ptx.split_inclusive(".func ").flat_map(|text| text.split_inclusive(".entry "));
    pieces.map(|text| (name(text).unwrap_or_default(), text))
}

fn name(function: &str) -> Option<&str> {
    let has_result = function.trim_start().starts_with('(');
    let rest = if has_result { function.split_once(')')?.1 } else { function };
    rest.split(['(', ' ', '\n']).find(|word| !word.is_empty())
}

fn variables(function: &str) -> usize {
    let bytes = |line: &str| {
        let declaration = line.trim().strip_prefix(".local .align ")?.strip_suffix("];")?;
        let alignment: usize = declaration.split_once(' ')?.0.parse().ok()?;
        Some(alignment + declaration.rsplit_once('[')?.1.parse::<usize>().ok()?)
    };
    function.lines().filter_map(bytes).sum()
}

fn most_live_bytes(function: &str) -> usize {
    let code = function.lines().filter_map(|line| line.split("//").next());
    let statements = Vec::from_iter(
        code.flat_map(|it| it.split(';')).map(str::trim).filter(|it| !it.is_empty()),
    );
    let predecessors = predecessors(&statements);
    let written = Vec::from_iter(statements.iter().map(|it| operands(it).0));
    let mut readers = HashMap::<_, Vec<_>>::new();
    for (index, statement) in statements.iter().enumerate() {
        registers(operands(statement).1).for_each(|it| readers.entry(it).or_default().push(index));
    }

    // A register is live from where it is read, back to where it was written.
    let mut live = vec![(0, ""); statements.len()];
    for (register, mut pending) in readers {
        while let Some(index) = pending.pop() {
            let (bytes, last_counted) = live[index];
            if last_counted != register {
                live[index] = (bytes + bytes_of(register), register);
                let keeps = |&&before: &&usize| registers(written[before]).all(|it| it != register);
                pending.extend(predecessors[index].iter().filter(keeps));
            }
        }
    }
    live.into_iter().map(|(bytes, _)| bytes).max().unwrap_or(0)
}

fn predecessors(statements: &[&str]) -> Vec<Vec<usize>> {
    let labels =
        (0..).zip(statements).filter_map(|(index, it)| Some((it.strip_suffix(':')?, index)));
    let labels: HashMap<_, usize> = labels.collect();
    let mut predecessors = vec![Vec::new(); statements.len() + 1];
    for (index, statement) in statements.iter().enumerate() {
        let targets =
            statement.split([' ', '\t', ',']).filter_map(|word| labels.get(word).copied());
        let leaves = ["bra", "brx", "ret", "exit"].iter().any(|it| statement.starts_with(it));
        targets.chain((!leaves).then_some(index + 1)).for_each(|it| predecessors[it].push(index));
    }
    predecessors
}

/// The text of what a statement writes, and of what it reads.
fn operands(statement: &str) -> (&str, &str) {
    let first = statement.find(['%', '[', '{']).map_or("", |start| &statement[start..]);
    let end = match first.chars().next() {
        Some('%') => first.find(','),
        Some('{') => first.find('}'),
        _ => None,
    };
    first.split_at(end.unwrap_or(0))
}

fn registers(text: &str) -> impl Iterator<Item = &str> {
    let names =
        text.split('%').skip(1).filter_map(|it| it.split(|c: char| !c.is_alphanumeric()).next());
    names.filter(|name| bytes_of(name) > 0)
}

fn bytes_of(register: &str) -> usize {
    match register.strip_suffix(char::is_numeric).map(|it| it.trim_end_matches(char::is_numeric)) {
        Some("rq") => 16,
        Some("rd") => 8,
        Some("r" | "rs") => 4,
        _ => 0,
    }
}

#[test]
fn a_frame_has_the_variables_and_the_values_that_are_live_at_once() {
    let frame = |body: &str| {
        frames(&format!(".func f\n()\n;\n.func (.param .b32 r) f()\n{{\n{body}"))["f"] - OVERHEAD
    };
    assert_eq!(frame(".local .align 8 .b8 \t__local_depot0[40];\n.reg .b64 %rd<99>;"), 48);

    let one_at_a_time = "mov.b64 %rd1, 1;\nst.b64 [a], %rd1;\nmov.b64 %rd2, 2;\nst.b64 [a], %rd2;";
    assert_eq!(frame(one_at_a_time), 8);
    assert_eq!(frame("ld.v2.b64 {%rd1, %rd2}, [a];\nmov.b32 %r1, 0;\nst [%rd1], {%rd2, %r1};"), 20);

    // The first is read again in the next round, so it is live beside the second.
    let round = "mov.b64 %rd1, 1;\n$L1:\nst.b64 [a], %rd1;\nmov.b32 %r1, 2;\nst.b32 [a], %r1;\n";
    assert_eq!(frame(round), 8);
    assert_eq!(frame(&format!("{round}@%p1 bra $L1;")), 12);
}

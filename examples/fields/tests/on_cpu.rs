//! The program on CPU threads.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Whether it succeeds, and what it prints on standard output and on standard error.
fn fields(name: &str, bytes: &[u8]) -> (bool, String, String) {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, bytes).unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_fields"));
    let output = program.arg(path).args(["name", "--cpu"]).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_file_gives_its_fields_however_it_was_saved() {
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let text = format!(
        "{{\"name\": \"Zoë\\n\", \"a\": {deep}}}\n\n{{\"a\": {{\"name\": 1}}}}\n[1]\n {{\"n\\u0061me\":[1, {{}}]}}"
    );
    let marked = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), marked.as_bytes(), &utf16] {
        let (is_ok, printed, errors) = fields("good.jsonl", bytes);
        assert_eq!((is_ok, &*printed), (true, "\"Zoë\\n\"\nnull\nnull\n[1, {}]\n"), "{errors}");
    }
    assert!(matches!(fields("empty.jsonl", b""), (true, printed, _) if printed.is_empty()));
}

#[test]
fn bad_lines_are_named_and_the_rest_are_kept() {
    let text = b"{\"name\":1}\n\n{\"name\":2\n{\"name\":\"\xe9\"}\nname\n{\"name\":3}\n";
    let (is_ok, printed, errors) = fields("bad.jsonl", text);
    assert_eq!((is_ok, &*printed), (false, "1\n3\n"));
    let named = errors.lines().filter_map(|line| Some(line.split_once(" is not JSON")?.0));
    assert_eq!(Vec::from_iter(named), ["line 3", "line 4", "line 5"]);
}

//! The program on CPU threads.

use std::process::Command;

#[test]
fn the_heap_grows_and_the_particles_match_the_reference() {
    for flags in [&["--cpu"][..], &["--cpu", "--checked"]] {
        let mut program = Command::new(env!("CARGO_BIN_EXE_particles"));
        let output = program.args(flags).args(["--steps", "100"]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{output:?}");
        let size = printed.split_once("grew to ").and_then(|(_, rest)| rest.split_once(" MiB"));
        // Each of the 4,096 cells has a frame of 7,952 bytes.
        assert!((32..200).contains(&size.unwrap().0.parse::<u32>().unwrap()), "{printed}");
        assert!(printed.contains("particles 409600\n"), "{printed}");
    }
}

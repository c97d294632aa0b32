//! The compiler's flags for a GPU architecture.

use crate::{Error, tools};

/// The oldest that CUDA 13 supports.
pub const DEFAULT: &str = "sm_75";

/// The first with ordered atomics.
const OLDEST: u32 = 70;

/// The first that needs PTX 7.0, the version that warpheap's instructions are written in.
const FIRST_ON_PTX_70: u32 = 80;

/// In the form of `CARGO_ENCODED_RUSTFLAGS`.
pub fn flags(name: &str) -> Result<String, Error> {
    let listing = tools::rustc_print("target-cpus")?;
    let mut known: Vec<_> = listing.split_whitespace().filter(|it| number(it) >= OLDEST).collect();
    if !known.contains(&name) {
        known.sort_by_key(|name| number(name));
        let supported = known.into_iter().map(String::from).collect();
        return Err(Error::UnknownArchitecture { name: name.to_owned(), supported });
    }
    // Left alone, LLVM takes the oldest version that has the architecture, as most drivers can read.
    let version = if number(name) < FIRST_ON_PTX_70 { "\x1f-Ctarget-feature=+ptx70" } else { "" };
    Ok(format!("-Ctarget-cpu={name}{version}"))
}

/// 90 for `sm_90a`, and 0 for what is no architecture.
fn number(name: &str) -> u32 {
    let digits = name.strip_prefix("sm_").unwrap_or_default().trim_end_matches(char::is_alphabetic);
    digits.parse().unwrap_or(0)
}

#[test]
fn every_supported_architecture_gets_a_ptx_version_that_fits() {
    let Err(Error::UnknownArchitecture { supported, .. }) = flags("sm_61") else { panic!() };
    assert_eq!(supported[0], "sm_70");
    for name in supported {
        // An empty crate, which needs no `core`.
        let output = std::process::Command::new("rustc")
            .args(["-", "--crate-type=lib", "--emit=asm=-", "--target", tools::TARGET])
            .args(["-Zcrate-attr=feature(no_core)", "-Zcrate-attr=no_core", "--out-dir"])
            .arg(std::env::temp_dir())
            .args(flags(&name).unwrap().split('\x1f'))
            .env("RUSTC_BOOTSTRAP", "1")
            .output()
            .unwrap();
        let ptx = tools::text(&output.stdout);
        let directive = |name| ptx.lines().find_map(|line| line.strip_prefix(name));
        assert_eq!(directive(".target "), Some(name.as_str()), "{output:?}");
        assert!(directive(".version ").unwrap().parse::<f32>().unwrap() >= 7.0, "{ptx}");
    }
}

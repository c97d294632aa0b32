//! A GPU architecture that the compiler knows.

use crate::{Error, tools};

/// The oldest that CUDA 13 supports.
pub const DEFAULT: &str = "sm_75";

/// The first with ordered atomics.
const OLDEST: u32 = 70;

#[derive(Clone, Debug)]
pub struct Architecture {
    pub name: String,
}

impl Architecture {
    pub fn named(name: &str) -> Result<Self, Error> {
        let listing = tools::rustc_print("target-cpus")?;
        let mut known =
            Vec::from_iter(listing.split_whitespace().filter(|it| number(it) >= OLDEST));
        if !known.contains(&name) {
            known.sort_by_key(|name| number(name));
            let supported = known.into_iter().map(String::from).collect();
            return Err(Error::UnknownArchitecture { name: name.to_owned(), supported });
        }
        Ok(Self { name: name.to_owned() })
    }

    /// The PTX version. Left alone, LLVM takes the oldest that has the architecture, as most drivers
    /// can read. warpheap's instructions need 7.0, which came with sm_80, and its stack checks need
    /// 7.3, which came after sm_86.
    pub fn features(&self, has_stack_checks: bool) -> &'static str {
        match number(&self.name) {
            ..=86 if has_stack_checks => "+ptx73",
            ..80 => "+ptx70",
            _ => "",
        }
    }
}

/// 90 for `sm_90a`, and 0 for what is no architecture.
fn number(name: &str) -> u32 {
    let digits = name.strip_prefix("sm_").unwrap_or_default().trim_end_matches(char::is_alphabetic);
    digits.parse().unwrap_or(0)
}

#[test]
fn every_supported_architecture_gets_a_ptx_version_that_fits() {
    use crate::llvm::{self, Module};

    let Err(Error::UnknownArchitecture { supported, .. }) = Architecture::named("sm_61") else {
        panic!()
    };
    assert_eq!(supported[0], "sm_70");
    // An empty crate, which needs no `core`.
    let output = std::process::Command::new("rustc")
        .args(["-", "--crate-type=lib", "--emit=llvm-bc=-", "--target", tools::TARGET])
        .args(["-Zcrate-attr=feature(no_core)", "-Zcrate-attr=no_core", "--out-dir"])
        .arg(std::env::temp_dir())
        .env("RUSTC_BOOTSTRAP", "1")
        .output()
        .unwrap();
    for name in supported {
        for (has_checks, least) in [(false, 7.0), (true, 7.3)] {
            let (bitcode, architecture) =
                (output.stdout.clone(), Architecture { name: name.clone() });
            let ptx = llvm::isolated(move |context| {
                let features = architecture.features(has_checks);
                Module::parse(context, &bitcode).to_ptx(&architecture.name, features)
            });
            let ptx = ptx.unwrap().unwrap();
            let directive = |name| ptx.lines().find_map(|line| line.strip_prefix(name));
            assert_eq!(directive(".target "), Some(name.as_str()));
            assert!(directive(".version ").unwrap().parse::<f32>().unwrap() >= least, "{ptx}");
        }
    }
}

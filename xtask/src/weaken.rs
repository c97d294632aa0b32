//! Weakens each ordering and warp barrier of Scatter in turn, and looks for a test that notices.
//!
//! It works on a copy of the crate in which an environment variable switches any one of them off,
//! so one build serves for all, and the product has no trace of it.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{root, shell};

/// The weakenings that no test notices, by the start of their names. `docs/correctness.md` says why.
const UNNOTICED: &[&str] = &[];

const SWITCH: &str = r#"
fn is_weakened(site: usize) -> bool {
    static SITE: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
    *SITE.get_or_init(|| std::env::var("WEAKENED").ok()?.parse().ok()) == Some(site)
}
"#;

/// Each ordering, with what can be taken from it and what is then left.
const ORDERINGS: [(&str, &[(&str, &str)]); 3] = [
    ("Order::Acquire", &[("acquire", "Relaxed")]),
    ("Order::Release", &[("release", "Relaxed")]),
    ("Order::AcqRel", &[("acquire", "Release"), ("release", "Acquire")]),
];

struct Test {
    program: PathBuf,
    name: String,
}

/// Tries the weakenings whose names contain any of `filters`, or all of them.
pub fn run(filters: &[String]) -> Result<()> {
    let sh = shell()?;
    let (copy, sites) = copy_with_switches(&sh)?;
    sh.change_dir(copy);
    sh.set_var("RUST_BACKTRACE", "0");
    let models = passing_tests(&sh, &["--lib"], "model_checks")?;
    let warps = passing_tests(&sh, &["--test", "warps"], "")?;
    let mut missed = Vec::new();
    for (site, name) in sites.iter().enumerate() {
        if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter)) {
            continue;
        }
        let _switch = sh.push_env("WEAKENED", site.to_string());
        // Loom's threads are warps of one lane.
        let models = if name.contains("barrier") { &[] } else { &models[..] };
        match models.iter().chain(&warps).find(|test| !test.passes(&sh)) {
            Some(test) => println!("{name}: caught by {}", test.name),
            None => {
                println!("{name}: NOT CAUGHT");
                missed.push(name);
            }
        }
    }
    missed.retain(|name| !UNNOTICED.iter().any(|known| name.starts_with(known)));
    ensure!(missed.is_empty(), "no test needs {missed:#?}");
    Ok(())
}

impl Test {
    fn passes(&self, sh: &Shell) -> bool {
        let Self { program, name } = self;
        cmd!(sh, "{program} --exact {name}").quiet().ignore_stdout().ignore_stderr().run().is_ok()
    }
}

/// Builds a test program and returns its tests, the quickest first.
fn passing_tests(sh: &Shell, target: &[&str], filter: &str) -> Result<Vec<Test>> {
    let folder = root().join("target");
    let build = cmd!(sh, "cargo test --no-run {target...} --target-dir {folder}");
    let program = (build.arg("--message-format=json-render-diagnostics").read()?.lines())
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no test program")?;
    let (list, mut timed) = (cmd!(sh, "{program} --list {filter}").read()?, Vec::new());
    for name in list.lines().filter_map(|line| line.strip_suffix(": test")) {
        let (test, start) = (Test { program: program.clone(), name: name.into() }, Instant::now());
        ensure!(test.passes(sh), "{name} fails with nothing weakened");
        timed.push((start.elapsed(), test));
    }
    timed.sort_by_key(|(time, _)| *time);
    Ok(timed.into_iter().map(|(_, test)| test).collect())
}

/// Returns the copy's workspace, and the name of each switch.
fn copy_with_switches(sh: &Shell) -> Result<(PathBuf, Vec<String>)> {
    let (copy, mut sites) = (root().join("target/weakened"), Vec::new());
    sh.remove_path(&copy)?;
    let files = cmd!(sh, "git ls-files --cached --others --exclude-standard crates/warpheap");
    for file in files.read()?.lines().filter(|file| sh.path_exists(file)) {
        let mut text = sh.read_file(file)?;
        match file.split_once("/creation/scatter/") {
            Some((_, name)) if !name.starts_with("model_checks") => {
                text = add_switches(name, &text, &mut sites);
            }
            _ if file.ends_with("src/lib.rs") => text += SWITCH,
            _ => {}
        }
        // At another depth than the original, or Cargo would take one's build for the other's.
        sh.write_file(copy.join(Path::new(file).strip_prefix("crates")?), text)?;
    }
    let manifest = sh.read_file("Cargo.toml")?;
    let (_, settings) = manifest.split_once("[workspace.package]").context("no shared settings")?;
    let head = "[workspace]\nresolver = '3'\nmembers = ['warpheap']\n[workspace.package]";
    sh.write_file(copy.join("Cargo.toml"), format!("{head}{settings}"))?;
    sh.copy_file("Cargo.lock", &copy)?;
    Ok((copy, sites))
}

fn add_switches(file: &str, source: &str, sites: &mut Vec<String>) -> String {
    let (mut function, mut switched) = ("", String::new());
    for (number, line) in (1..).zip(source.lines()) {
        let code = line.split("//").next().unwrap_or_default();
        if let Some((_, rest)) = code.split_once("fn ") {
            function = rest.split(['(', '<']).next().unwrap_or_default();
        }
        let mut switch = |what: &str| {
            sites.push(format!("{file} {function} {what} (line {number})"));
            format!("crate::is_weakened({})", sites.len() - 1)
        };
        let mut code = code.to_owned();
        if code.contains(".sync(") {
            code = format!("if !{} {{ {code} }}", switch("barrier"));
        }
        if let Some((order, parts)) = ORDERINGS.iter().find(|(order, _)| code.contains(order)) {
            let mut choice = String::new();
            for (part, rest) in *parts {
                choice += &format!("if {} {{ Order::{rest} }} else ", switch(part));
            }
            code = code.replace(order, &format!("{choice}{{ {order} }}"));
        }
        switched += &(code + "\n");
    }
    switched
}

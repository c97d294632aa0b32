//! Weakens each ordering and warp barrier of Scatter in turn, and looks for a test that notices.
//!
//! It works on a copy of the crate in which an environment variable switches any one of them off,
//! so one build serves for all, and the product has no trace of it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;
use std::{iter, thread};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::workspace::{artifacts, root, shell};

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
    let models = passing_tests(&sh, &["--lib"], "model_checks")?;
    let warps = passing_tests(&sh, &["--test", "warps"], "")?;
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|it| name.contains(it));
    let queue = Mutex::new(sites.iter().enumerate().filter(|(_, name)| is_wanted(name)));
    let missed = Mutex::new(Vec::new());
    let work = || {
        for (site, name) in iter::from_fn(|| queue.lock().unwrap().next()) {
            // Loom's threads are warps of one lane.
            let can_tell =
                |test: &&Test| !name.contains("barrier") || test.name.contains("::lanes");
            match models.iter().filter(can_tell).chain(&warps).find(|test| !test.passes(Some(site)))
            {
                Some(test) => println!("{name}: caught by {}", test.name),
                None => {
                    println!("{name}: NOT CAUGHT");
                    missed.lock().unwrap().push(name);
                }
            }
        }
    };
    let cores = thread::available_parallelism()?.get();
    thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    let missed = missed.into_inner().unwrap();
    ensure!(missed.is_empty(), "no test needs {missed:#?}");
    Ok(())
}

impl Test {
    fn passes(&self, weakened: Option<usize>) -> bool {
        let mut command = Command::new(&self.program);
        command.args(["--exact", &self.name]).env("RUST_BACKTRACE", "0");
        command.envs(weakened.map(|site| ("WEAKENED", site.to_string())));
        command.output().expect("a test program that starts").status.success()
    }
}

/// Builds a test program and returns its tests, the quickest first.
fn passing_tests(sh: &Shell, target: &[&str], filter: &str) -> Result<Vec<Test>> {
    let folder = root().join("target");
    let build = cmd!(sh, "cargo test --no-run {target...} --target-dir {folder}");
    let messages = build.arg("--message-format=json-render-diagnostics").read()?;
    let program = artifacts(messages.as_bytes()).find_map(|artifact| artifact.executable);
    let program = PathBuf::from(program.context("cargo built no test program")?);
    let (list, mut timed) = (cmd!(sh, "{program} --list {filter}").read()?, Vec::new());
    for name in list.lines().filter_map(|line| line.strip_suffix(": test")) {
        let (test, start) = (Test { program: program.clone(), name: name.into() }, Instant::now());
        ensure!(test.passes(None), "{name} fails with nothing weakened");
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
            let name = format!("{file} {function} {what}");
            let nth = sites.iter().filter(|site| site.starts_with(&name)).count() + 1;
            sites.push(format!("{name} {nth} (line {number})"));
            format!("crate::is_weakened({})", sites.len() - 1)
        };
        let (mut code, comment) = (code.to_owned(), &line[code.len()..]);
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
        switched += &(code + comment + "\n");
    }
    switched
}

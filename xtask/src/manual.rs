//! The manual's programs in C++, CMake and Python. Those in Rust are the tests of `docs/doctests`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use xshell::cmd;

use crate::workspace::shell;

/// The code blocks of a language, each with a name of its own.
pub fn blocks(language: &str) -> Result<Vec<(String, String)>> {
    let (sh, mut found) = (shell()?, Vec::new());
    let block = Regex::new(&format!("(?ms)^```{language}\n(.*?)^```$"))?;
    for page in sh.read_dir("docs")?.into_iter().chain(["README.md".into()]) {
        if page.extension().is_some_and(|it| it == "md") {
            let (text, stem) =
                (sh.read_file(&page)?, page.file_stem().context("no name")?.display());
            let blocks = block.captures_iter(&text).zip(1..);
            found.extend(blocks.map(|(code, number)| (format!("{stem}_{number}"), code[1].into())));
        }
    }
    ensure!(!found.is_empty(), "the manual has no program in {language}");
    Ok(found)
}

/// Writes each program to a file, and beside it what its comments say that it prints.
pub fn extract(language: &str, extension: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let (sh, printed) = (shell()?, Regex::new(r"(?m)^ *print.*\);? +(?:#|//) (.*\n)")?);
    let write = |(name, code): (String, String)| {
        let expected: String =
            printed.captures_iter(&code).map(|line| line[1].to_owned()).collect();
        let path = folder.join(name).with_extension(extension);
        sh.write_file(path.with_added_extension("expected"), expected)?;
        Ok(sh.write_file(&path, code).map(|()| path)?)
    };
    blocks(language)?.into_iter().map(write).collect()
}

/// Compiles them. They run where there is a GPU, from the bundle.
pub fn check(scratch: &Path) -> Result<()> {
    let sh = shell()?;
    for program in extract("cpp", "cu", scratch)? {
        let flags = ["-arch=sm_90", "-Werror=all-warnings", "-Ibindings/cpp/include"];
        cmd!(sh, "nvcc {flags...} {program} -o {program}.out").run()?;
    }
    let programs = extract("python", "py", scratch)?;
    let mypy = cmd!(sh, "mypy --ignore-missing-imports --cache-dir=target/mypy {programs...}");
    Ok(mypy.env("MYPYPATH", "bindings/python").run()?)
}

//! Installs the Python package from a wheel and from git, and tests what is installed.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::workspace::shell;

pub fn check(scratch: &Path, url: &str) -> Result<()> {
    let (sh, wheels) = (shell()?, &scratch.join("wheels"));
    cmd!(sh, "python3 -m pip wheel --quiet --no-deps ./bindings/python --wheel-dir {wheels}")
        .run()?;
    let wheel = sh.read_dir(wheels)?.pop().context("pip has built no wheel")?;
    let from_git = format!("git+{url}#subdirectory=bindings/python");
    for (name, source) in [("wheel", wheel.as_os_str()), ("git", from_git.as_ref())] {
        let site = &scratch.join(format!("site-from-{name}"));
        cmd!(sh, "python3 -m pip install --quiet --target {site} {source}").run()?;
        cmd!(sh, "python3 bindings/python/tests/test_package.py").env("PYTHONPATH", site).run()?;
    }
    Ok(())
}

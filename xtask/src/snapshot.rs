use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::workspace::shell;

/// Commits what users depend on, as it is, to a new repository, and returns the URL of that.
pub fn snapshot(scratch: &Path) -> Result<String> {
    let (sh, repository) = (shell()?, scratch.join("repository"));
    cmd!(sh, "git init --quiet --initial-branch=main {repository}").quiet().run()?;
    let git = || {
        cmd!(sh, "git --git-dir {repository}/.git --work-tree . -c commit.gpgsign=false").quiet()
    };
    git().args(["add", "Cargo.toml", "README.md", "bindings", "crates", "LICENSE-*"]).run()?;
    git()
        .args(["-c", "user.name=xtask", "-c", "user.email=", "commit", "-qm", "Snapshot"])
        .run()?;
    Ok(format!("file://{}", repository.display()))
}

//! Where the project is, and what Cargo says of it.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::{Artifact, Message};
use xshell::Shell;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// A shell in the workspace's root, with the environment as it is now.
pub fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    Ok(sh)
}

/// What Cargo has built, from its messages.
pub fn artifacts(messages: &[u8]) -> impl Iterator<Item = Artifact> {
    Message::parse_stream(messages).flatten().filter_map(|message| match message {
        Message::CompilerArtifact(artifact) => Some(artifact),
        _ => None,
    })
}

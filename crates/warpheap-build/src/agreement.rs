//! Checks that the kernels were compiled with the host's warpheap.

use std::path::Path;

use serde_json::Value;

use crate::Error;
use crate::host::{Host, Package};

const NAME: &str = "warpheap";

/// The copies of warpheap among Cargo's build messages.
pub fn compiled(messages: &[Value]) -> impl Iterator<Item = Package<'_>> {
    messages.iter().filter(|message| message["target"]["name"] == NAME).map(Package)
}

/// `manifest` is the kernel crate's.
pub fn check(host: &Host, manifest: &Path, messages: &[Value]) -> Result<(), Error> {
    let mut hosts = host.dependencies(NAME);
    if hosts.is_empty() {
        // A package may compile kernels only for another one to launch.
        hosts.extend(host.named(NAME));
    }
    let is_shared = |theirs: &Package| hosts.iter().any(|ours| ours.is_at(theirs.manifest()));
    let (Some(ours), Some(theirs)) = (hosts.first(), compiled(messages).find(|it| !is_shared(it)))
    else {
        return Ok(());
    };
    let (source, version) = (ours.field("source"), ours.field("version"));
    // Only a git source has a commit.
    let (source, precise) = source.split_once('#').unwrap_or((source, version));
    let id = theirs.field("package_id");
    let (their_source, their_version) = id.split_once('#').unwrap_or_default();
    let their_version = their_version.trim_start_matches("warpheap@");
    let command = (source == their_source).then(|| {
        let manifest = manifest.display();
        format!(
            "cargo update --manifest-path \"{manifest}\" {NAME}@{their_version} --precise {precise}"
        )
    });
    Err(Error::DifferentWarpheap {
        manifest: manifest.into(),
        host: format!("{version} ({})", ours.folder().display()),
        kernels: format!("{their_version} ({})", theirs.folder().display()),
        command,
    })
}

//! Checks that the kernels were compiled with the host's warpheap.

use std::path::Path;

use cargo_metadata::Artifact;

use crate::Error;
use crate::host::{Host, folder_of, is_at};

const NAME: &str = "warpheap";

/// The copies of warpheap among what Cargo built.
pub fn compiled(artifacts: &[Artifact]) -> impl Iterator<Item = &Artifact> {
    artifacts.iter().filter(|artifact| artifact.target.name == NAME)
}

/// `manifest` is the kernel crate's.
pub fn check(host: &Host, manifest: &Path, artifacts: &[Artifact]) -> Result<(), Error> {
    let mut hosts = host.dependencies(NAME);
    if hosts.is_empty() {
        // A package may compile kernels only for another one to launch.
        hosts.extend(host.named(NAME));
    }
    let is_shared =
        |theirs: &Artifact| hosts.iter().any(|ours| is_at(ours, theirs.manifest_path.as_ref()));
    let (Some(ours), Some(theirs)) = (hosts.first(), compiled(artifacts).find(|it| !is_shared(it)))
    else {
        return Ok(());
    };
    let (source, version) =
        (ours.source.as_ref().map_or("", |it| &it.repr), ours.version.to_string());
    // Only a git source has a commit.
    let (source, precise) = source.split_once('#').unwrap_or((source, &version));
    let (their_source, their_version) = theirs.package_id.repr.split_once('#').unwrap_or_default();
    let their_version = their_version.trim_start_matches("warpheap@");
    let command = (source == their_source).then(|| {
        let manifest = manifest.display();
        format!(
            "cargo update --manifest-path \"{manifest}\" {NAME}@{their_version} --precise {precise}"
        )
    });
    Err(Error::DifferentWarpheap {
        manifest: manifest.into(),
        host: format!("{version} ({})", folder_of(&ours.manifest_path).display()),
        kernels: format!("{their_version} ({})", folder_of(&theirs.manifest_path).display()),
        command,
    })
}

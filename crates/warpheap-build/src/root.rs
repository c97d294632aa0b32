//! Decides which package Cargo builds, and so which lock file the kernels follow.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use cargo_metadata::{Dependency, Package};

use crate::generated::{self, quoted};
use crate::host::{Host, folder_of};
use crate::{Error, tools};

pub struct Root {
    pub manifest: PathBuf,
    /// The folder of its workspace, from which the compiler counts relative paths.
    pub workspace: PathBuf,
    /// The kernel crate's features, as Cargo's command line names them.
    pub features: Vec<String>,
    /// Whether its lock file is part of a package, and must not change.
    pub is_locked: bool,
    /// Whether it is this crate's own work, and so no input.
    pub is_generated: bool,
}

impl Root {
    /// `manifest` is the kernel crate's.
    pub fn of(
        manifest: &Path,
        features: &[String],
        host: Option<&Host>,
        target_dir: &Path,
    ) -> Result<Self, Error> {
        let is_packaged = is_packaged(manifest);
        if let Some(host) = host
            && let Some(package) = host.package_at(manifest)
            && !host.is_member(package)
            && (is_packaged || package.source.is_some())
        {
            return Self::around(package, features, host, target_dir);
        }
        let mut workspace = tools::workspace(manifest)?;
        workspace.pop();
        let lock = workspace.join("Cargo.lock");
        if let Some(host) = host.filter(|_| !is_packaged && !lock.exists()) {
            start_from_hosts_versions(host, &lock)?;
        }
        let (manifest, features) = (manifest.to_owned(), features.to_vec());
        Ok(Self { manifest, workspace, features, is_locked: is_packaged, is_generated: false })
    }

    /// A downloaded crate's folder is not ours to write in, and its lock file is not the user's to
    /// update. So it is built as a dependency of a new package, with the host's lock file.
    fn around(
        package: &Package,
        features: &[String],
        host: &Host,
        target_dir: &Path,
    ) -> Result<Self, Error> {
        let workspace = target_dir.join("packages").join(key(package.manifest_path.as_std_path()));
        let (name, folder) = (&package.name, quoted(folder_of(&package.manifest_path)));
        let patches: String = patches(host).into_iter().collect();
        let dependency = format!("kernels = {{ package = '{name}', path = {folder} }}\n{patches}");
        let source = "#![no_std]\nextern crate kernels;\n";
        generated::package(&workspace, &format!("{name}-for-gpu"), &dependency, source)?;
        start_from_hosts_versions(host, &workspace.join("Cargo.lock"))?;
        Ok(Self {
            manifest: workspace.join("Cargo.toml"),
            workspace,
            features: features.iter().map(|feature| format!("kernels/{feature}")).collect(),
            is_locked: false,
            is_generated: true,
        })
    }
}

/// `cargo package` keeps the author's manifest beside the one that it writes.
pub fn is_packaged(manifest: &Path) -> bool {
    manifest.with_file_name("Cargo.toml.orig").exists()
}

/// A short name for a package's place, or for a build of it.
pub fn key(identity: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Cargo keeps the versions that it finds in a lock file, and drops the entries that it does not need.
fn start_from_hosts_versions(host: &Host, lock: &Path) -> Result<(), Error> {
    // `fs::copy` would keep a read-only file so.
    let versions = fs::read(host.lock_file()).map_err(Error::at(host.lock_file()))?;
    fs::write(lock, versions).map_err(Error::at(lock))
}

/// The host's `[patch]` tables, which show as packages that are not from where they were asked for.
fn patches(host: &Host) -> BTreeSet<String> {
    let patch = |dependency: &Dependency| {
        let (name, source) = (&dependency.name, &dependency.source.as_ref()?.repr);
        if host
            .named(name)
            .flat_map(|package| &package.source)
            .any(|it| it.repr.starts_with(source))
        {
            return None;
        }
        let folder = quoted(folder_of(&host.named(name).next()?.manifest_path));
        let url = source.trim_start_matches("registry+").trim_start_matches("git+");
        Some(format!("[patch.{}.{name}]\npath = {folder}\n", quoted(url.split('?').next()?)))
    };
    host.packages().flat_map(|package| &package.dependencies).filter_map(patch).collect()
}

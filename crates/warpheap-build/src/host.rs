//! The host: the package whose build script is running, in the build that Cargo was asked for.

use std::path::{Path, PathBuf};
use std::{env, fs};

use cargo_metadata::camino::Utf8Path;
use cargo_metadata::{Metadata, MetadataCommand, Package};
use same_file::is_same_file;

use crate::tools;

pub fn folder_of(manifest: &Utf8Path) -> &Path {
    manifest.parent().unwrap_or(manifest).as_std_path()
}

pub fn is_at(package: &Package, manifest: &Path) -> bool {
    is_same_file(&package.manifest_path, manifest).unwrap_or(false)
}

pub struct Host {
    /// Where to run Cargo so that it has the outer build's configuration.
    pub folder: PathBuf,
    manifest: PathBuf,
    metadata: Metadata,
}

impl Host {
    /// `None` outside a build script. An error is the reason why the build was not found.
    pub fn find() -> Option<Result<Self, String>> {
        // `cargo run` and `cargo test` set the others too.
        env::var_os("CARGO_CFG_TARGET_ARCH")?;
        let manifest = PathBuf::from(env::var_os("CARGO_MANIFEST_PATH")?);
        let (name, target) = (env::var("CARGO_PKG_NAME").ok()?, env::var("TARGET").ok()?);

        // Cargo does not say which workspace it builds, and a dependency lies outside that.
        let clues = ["OUT_DIR", "PWD", "CARGO_MANIFEST_DIR"].map(env::var_os);
        let mut tried = Vec::new();
        let mut failure = None;
        for root in clues.iter().flatten().flat_map(|clue| Path::new(clue).ancestors()) {
            if locks(root, &name) && !tried.contains(&root) {
                tried.push(root);
                match Self::read(root, &manifest, &target) {
                    Ok(host) if host.package_at(&manifest).is_some() => return Some(Ok(host)),
                    Ok(_) => {}
                    Err(reason) => failure = Some(reason),
                }
            }
        }
        Some(Err(failure.unwrap_or_else(|| {
            format!("no Cargo.lock lists `{name}`; start Cargo from the workspace's folder")
        })))
    }

    fn read(root: &Path, manifest: &Path, target: &str) -> Result<Self, String> {
        let folder = manifest.parent().filter(|own| own.starts_with(root)).unwrap_or(root);
        let output = tools::run(
            tools::cargo(folder)
                .args(["metadata", "--format-version=1", "--locked", "--all-features"])
                .args(["--filter-platform", target, "--filter-platform", tools::TARGET])
                .args([Path::new("--manifest-path"), &root.join("Cargo.toml")]),
        );
        let output = output.map_err(|error| error.to_string())?;
        let metadata = MetadataCommand::parse(tools::text(&output.stdout)).map_err(|_| {
            let (root, reason) = (root.display(), tools::text(&output.stderr));
            format!("`cargo metadata` failed in {root}; run `cargo fetch` there\n{reason}")
        })?;
        Ok(Self { folder: folder.into(), manifest: manifest.into(), metadata })
    }

    pub fn lock_file(&self) -> PathBuf {
        self.metadata.workspace_root.join("Cargo.lock").into()
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        self.metadata.packages.iter()
    }

    pub fn package_at(&self, manifest: &Path) -> Option<&Package> {
        self.packages().find(|package| is_at(package, manifest))
    }

    pub fn is_member(&self, package: &Package) -> bool {
        self.metadata.workspace_members.contains(&package.id)
    }

    /// The host's own dependencies on the package called `name`.
    pub fn dependencies(&self, name: &str) -> Vec<&Package> {
        let own = self.package_at(&self.manifest).map(|package| &package.id);
        let nodes = self.metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
        let ids =
            Vec::from_iter(nodes.filter(|it| Some(&it.id) == own).flat_map(|it| &it.dependencies));
        self.named(name).filter(|package| ids.contains(&&package.id)).collect()
    }

    /// Every package of the build that is called `name`.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Package> {
        self.packages().filter(move |package| package.name == name)
    }
}

fn locks(root: &Path, name: &str) -> bool {
    let lock = fs::read_to_string(root.join("Cargo.lock")).unwrap_or_default();
    lock.contains(&format!("\nname = \"{name}\""))
}

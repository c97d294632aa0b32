//! What a kernel crate was compiled from, so that a build script can run again when that changes.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use cargo_metadata::Artifact;
use walkdir::WalkDir;

use crate::cargo::Built;
use crate::host::folder_of;
use crate::root::Root;
use crate::{Error, library};

/// How rustc and build scripts each start a line that names a variable they have read.
const VARIABLE_PREFIXES: [&str; 3] =
    ["# env-dep:", "cargo:rerun-if-env-changed=", "cargo::rerun-if-env-changed="];

/// Cargo's variables that change the code, and that this crate does not set itself.
const SETTINGS: [&str; 4] = [
    "CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL",
    "CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS",
    library::VARIABLE,
];

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub paths: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

impl Inputs {
    /// Cargo ran in `folder`.
    pub fn of(root: &Root, built: &Built, folder: &Path, target_dir: &Path) -> Result<Self, Error> {
        let mut inputs = Self::default();
        inputs.paths.extend(["Cargo.toml", "Cargo.lock"].map(|file| root.workspace.join(file)));
        inputs.add_configuration(folder);
        inputs.add_files_read(&built.archive)?;
        inputs.add_variables_read(target_dir);
        for artifact in built.artifacts.iter().filter(|it| it.package_id.repr.starts_with("path+"))
        {
            inputs.add_package(artifact);
            if let Some(script) =
                built.scripts.iter().find(|it| it.package_id == artifact.package_id)
            {
                inputs.add_all_of(folder_of(&artifact.manifest_path), script.out_dir.as_ref());
            }
        }
        inputs.paths.retain(|path| !(root.is_generated && path.starts_with(&root.workspace)));
        Ok(inputs)
    }

    fn add_configuration(&mut self, folder: &Path) {
        let home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
        let folders = folder.ancestors().map(|folder| folder.join(".cargo")).chain(home);
        self.add_existing(folders.flat_map(|it| [it.join("config.toml"), it.join("config")]));
        self.variables.extend(SETTINGS.map(String::from));
    }

    fn add_package(&mut self, artifact: &Artifact) {
        let root = artifact.target.src_path.as_std_path();
        // A package's own folder may hold the build's output, which always changes.
        let folder = root.parent().filter(|folder| !folder.join("Cargo.toml").exists());
        self.paths.insert(folder.unwrap_or(root).to_owned());
        // It may inherit dependencies and their features from a workspace above it.
        let folders = folder_of(&artifact.manifest_path).ancestors();
        self.add_existing(folders.map(|it| it.join("Cargo.toml")));
    }

    /// A script that names no input depends on its whole package, and Cargo does not say which do.
    fn add_all_of(&mut self, package: &Path, out_dir: &Path) {
        let entries = WalkDir::new(package).min_depth(1).max_depth(1).into_iter();
        let shown =
            entries.flatten().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
        let is_output = |it: &PathBuf| out_dir.starts_with(it) || it.join("CACHEDIR.TAG").exists();
        self.add_existing(shown.map(|entry| entry.into_path()).filter(|it| !is_output(it)));
    }

    /// Cargo lists every local file in a rule for `make`, beside the library.
    fn add_files_read(&mut self, archive: &Path) -> Result<(), Error> {
        let file = archive.with_extension("d");
        let rule = fs::read_to_string(&file).map_err(Error::at(file))?.replace("\\ ", "\0");
        self.paths.extend(rule.split_whitespace().skip(1).map(|it| it.replace('\0', " ").into()));
        Ok(())
    }

    /// Cargo's messages lack the variables. They are in rustc's own rules and in what scripts have
    /// printed, wherever Cargo keeps those.
    fn add_variables_read(&mut self, target_dir: &Path) {
        let files = WalkDir::new(target_dir).into_iter().flatten().map(|it| it.into_path());
        let texts =
            files.filter(|it| it.extension().is_none_or(|it| it == "d")).flat_map(File::open);
        // A program ends at its first line that is not text.
        for line in texts.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok)) {
            let setting = VARIABLE_PREFIXES.iter().find_map(|prefix| line.strip_prefix(prefix));
            self.variables.extend(setting.and_then(|it| it.split('=').next()).map(String::from));
        }
    }

    /// Cargo would run the script in every build for a file that is missing.
    fn add_existing(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.paths.extend(paths.filter(|path| path.exists()));
    }
}

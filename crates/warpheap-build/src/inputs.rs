//! What a kernel crate was compiled from, so that a build script can run again when that changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use walkdir::WalkDir;

use crate::cargo::Built;
use crate::host::Package;
use crate::root::Root;
use crate::{Error, library, tools};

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
        inputs.add_dependency_lists(&built.archive, target_dir)?;
        for message in &built.messages {
            inputs.add_script(message, &built.messages)?;
            if is_local(message) {
                inputs.add_package(message);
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

    fn add_package(&mut self, message: &Value) {
        if let Some(root) = message["target"]["src_path"].as_str().map(Path::new) {
            // A package's own folder may hold the build's output, which always changes.
            let folder = root.parent().filter(|folder| !folder.join("Cargo.toml").exists());
            self.paths.insert(folder.unwrap_or(root).to_owned());
            // It may inherit dependencies and their features from a workspace above it.
            self.add_existing(
                Package(message).folder().ancestors().map(|it| it.join("Cargo.toml")),
            );
        }
    }

    fn add_script(&mut self, message: &Value, messages: &[Value]) -> Result<(), Error> {
        let Some(out_dir) = message["out_dir"].as_str().map(Path::new) else { return Ok(()) };
        let output = read(&out_dir.with_file_name("output"))?;
        self.add_variables(&output);
        // A script that names no input depends on its whole package.
        let is_its_package = |it: &&Value| it["package_id"] == message["package_id"];
        if is_local(message)
            && !output.contains(":rerun-if-")
            && let Some(package) = messages.iter().find(is_its_package).map(Package)
        {
            let entries = WalkDir::new(package.folder()).min_depth(1).max_depth(1).into_iter();
            let shown =
                entries.flatten().filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
            let is_output =
                |it: &PathBuf| out_dir.starts_with(it) || it.join("CACHEDIR.TAG").exists();
            self.add_existing(shown.map(|entry| entry.into_path()).filter(|it| !is_output(it)));
        }
        Ok(())
    }

    /// Cargo lists every local file beside the library, but only rustc's lists have the variables.
    fn add_dependency_lists(&mut self, archive: &Path, target_dir: &Path) -> Result<(), Error> {
        let rule = read(&archive.with_extension("d"))?.replace("\\ ", "\0");
        self.paths.extend(rule.split_whitespace().skip(1).map(|it| it.replace('\0', " ").into()));
        // Build scripts and macros are compiled for the host, into a folder of their own.
        let folders = [target_dir.join(tools::TARGET), target_dir.join("release")];
        for entry in folders.into_iter().flat_map(WalkDir::new).flatten() {
            if entry.file_type().is_file() && entry.path().extension().is_some_and(|it| it == "d") {
                self.add_variables(&read(entry.path())?);
            }
        }
        Ok(())
    }

    fn add_variables(&mut self, text: &str) {
        for line in text.lines() {
            let setting = VARIABLE_PREFIXES.iter().find_map(|prefix| line.strip_prefix(prefix));
            self.variables.extend(setting.and_then(|it| it.split('=').next()).map(String::from));
        }
    }

    /// Cargo would run the script in every build for a file that is missing.
    fn add_existing(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.paths.extend(paths.filter(|path| path.exists()));
    }
}

fn is_local(message: &Value) -> bool {
    Package(message).field("package_id").starts_with("path+")
}

fn read(file: &Path) -> Result<String, Error> {
    Ok(tools::text(&fs::read(file).map_err(Error::at(file))?))
}

//! What a kernel crate was compiled from, so that a build script can run again when that changes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Error;

/// How rustc and build scripts each start a line that names a variable they have read.
const VARIABLE_PREFIXES: [&str; 3] =
    ["# env-dep:", "cargo:rerun-if-env-changed=", "cargo::rerun-if-env-changed="];

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub paths: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

impl Inputs {
    /// `messages` are Cargo's, from compiling the crate of `manifest`.
    pub fn of(manifest: &Path, messages: &[Value]) -> Result<Self, Error> {
        let mut inputs = Self::default();
        inputs.add_workspace(manifest);
        for message in messages {
            if let Some(out_dir) = message["out_dir"].as_str() {
                inputs.add_variables(&Path::new(out_dir).with_file_name("output"))?;
            }
            if message["package_id"].as_str().is_some_and(|id| id.starts_with("path+")) {
                inputs.add_package(message);
            }
            if message["target"]["crate_types"][0] == "staticlib"
                && let Some(library) = message["filenames"][0].as_str()
            {
                inputs.add_dependency_lists(Path::new(library))?;
            }
        }
        Ok(inputs)
    }

    fn add_workspace(&mut self, manifest: &Path) {
        let mut locks = manifest.ancestors().map(|folder| folder.join("Cargo.lock"));
        if let Some(lock) = locks.find(|lock| lock.is_file()) {
            self.paths.extend([lock.with_extension("toml"), lock]);
        }
    }

    fn add_package(&mut self, message: &Value) {
        if let Some(manifest) = message["manifest_path"].as_str()
            && let Some(root) = message["target"]["src_path"].as_str().map(Path::new)
        {
            // A package's own folder may hold the build's output, which always changes.
            let folder = root.parent().filter(|folder| !folder.join("Cargo.toml").exists());
            self.paths.extend([manifest.into(), folder.unwrap_or(root).to_owned()]);
        }
    }

    /// Cargo lists every local file beside the library, but only rustc's lists have the variables.
    fn add_dependency_lists(&mut self, library: &Path) -> Result<(), Error> {
        let rule = read(&library.with_extension("d"))?.replace("\\ ", "\0");
        self.paths.extend(rule.split_whitespace().skip(1).map(|it| it.replace('\0', " ").into()));
        let folder = library.with_file_name("deps");
        for entry in fs::read_dir(&folder).map_err(Error::at(&folder))? {
            let path = entry.map_err(Error::at(&folder))?.path();
            if path.extension().is_some_and(|extension| extension == "d") {
                self.add_variables(&path)?;
            }
        }
        Ok(())
    }

    fn add_variables(&mut self, file: &Path) -> Result<(), Error> {
        for line in read(file)?.lines() {
            let setting = VARIABLE_PREFIXES.iter().find_map(|prefix| line.strip_prefix(prefix));
            self.variables.extend(setting.and_then(|it| it.split('=').next()).map(String::from));
        }
        Ok(())
    }
}

fn read(file: &Path) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&fs::read(file).map_err(Error::at(file))?).into_owned())
}

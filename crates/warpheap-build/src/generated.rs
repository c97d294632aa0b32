//! Writes the small packages that steer Cargo.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::Error;

/// A library that is its own workspace. `dependencies` may end with further tables.
pub fn package(folder: &Path, name: &str, dependencies: &str, source: &str) -> Result<(), Error> {
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
         [dependencies]\n{dependencies}\n"
    );
    fs::create_dir_all(folder).map_err(Error::at(folder))?;
    for (file, text) in [("Cargo.toml", manifest.as_str()), ("lib.rs", source)] {
        let path = folder.join(file);
        // Writing the same text again would make Cargo compile again.
        if !fs::read_to_string(&path).is_ok_and(|old| old == text) {
            fs::write(&path, text).map_err(Error::at(&path))?;
        }
    }
    Ok(())
}

/// A string for a manifest. JSON's escapes are TOML's too.
pub fn quoted(text: impl AsRef<Path>) -> String {
    Value::from(text.as_ref().to_string_lossy()).to_string()
}

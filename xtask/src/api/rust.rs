//! Lists the published crates: their features, and the items that each feature brings.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{Listing, Listings};
use crate::shell;

const CRATES: [&str; 4] = ["warpheap", "warpheap-build", "warpheap-cuda", "warpheap-launch"];
/// Each compiler has its own format for the documentation that the listing is made from.
const COMPILER: &str = concat!(env!("CARGO_PKG_RUST_VERSION"), ".0");

pub fn list() -> Result<Listings> {
    let sh = shell()?;
    let metadata = cmd!(sh, "cargo metadata --no-deps --format-version=1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let list = |name: &str| {
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["name"] == name).context(name.to_owned())?;
        let features = serde_json::from_value(package["features"].clone())?;
        Ok((format!("{name}.txt"), list_crate(&sh, name, &features)?))
    };
    CRATES.into_iter().map(list).collect()
}

fn list_crate(sh: &Shell, name: &str, features: &BTreeMap<String, Vec<String>>) -> Result<Listing> {
    let always = items(sh, name, "")?;
    let with = features.keys().map(|feature| Ok((feature, items(sh, name, feature)?)));
    let with = with.collect::<Result<BTreeMap<_, _>>>()?;
    let mut listing = always.clone();
    for (feature, enables) in features {
        let enabled: Vec<_> = enables.iter().filter(|other| with.contains_key(other)).collect();
        listing.insert(format!("feature {feature}"));
        listing.extend(enabled.iter().map(|other| format!("feature {feature} enables {other}")));
        let brought = with[feature].difference(&always);
        let own = brought.filter(|item| !enabled.iter().any(|other| with[other].contains(*item)));
        listing.extend(own.map(|item| format!("[{feature}] {item}")));
    }
    Ok(listing)
}

fn items(sh: &Shell, name: &str, feature: &str) -> Result<Listing> {
    let is_current = cmd!(sh, "rustc --version").read()?.contains(&format!(" {COMPILER} "));
    let cargo = if is_current {
        cmd!(sh, "cargo")
    } else {
        cmd!(sh, "rustup run --install {COMPILER} cargo")
    };
    let documentation = format!("target/api/doc/{}.json", name.replace('-', "_"));
    // All sets of features share this file, so Cargo could take another's for up to date.
    sh.remove_path(&documentation)?;
    cargo
        .args(["doc", "--quiet", "--no-deps", "--target-dir=target/api", "--package", name])
        .args(["--no-default-features", "--features", feature])
        .env("RUSTC_BOOTSTRAP", "1")
        .env(
            "RUSTDOCFLAGS",
            "-Zunstable-options --output-format=json --document-hidden-items -Awarnings",
        )
        // Lets cust be documented without CUDA.
        .env("DOCS_RS", "1")
        .run()
        .with_context(|| {
            format!("cannot document {name}, which takes Rust {COMPILER} or rustup")
        })?;
    let listing =
        cmd!(sh, "cargo run --quiet -p warpheap-api-listing -- {documentation}").read()?;
    Ok(listing.lines().map(String::from).collect())
}

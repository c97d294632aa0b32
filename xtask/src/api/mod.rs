//! Lists what the project offers in `api/`, and holds that against each release's frozen record.

mod commands;
mod compare;
mod header;
mod ptx_exports;
mod released;
mod rust;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use crate::{bindings, ptx, root, shell};

/// Facts that each make sense alone, so that their order means nothing.
type Listing = BTreeSet<String>;
/// By file name.
type Listings = BTreeMap<String, Listing>;

pub fn write() -> Result<()> {
    let (sh, offered) = (shell()?, offered()?);
    for (file, listing) in &offered {
        sh.write_file(format!("api/{file}"), text(listing))?;
    }
    released::check(root(), &offered)
}

pub fn check() -> Result<()> {
    let (sh, offered) = (shell()?, offered()?);
    released::check(root(), &offered)?;
    for (file, listing) in &offered {
        ensure!(
            sh.read_file(format!("api/{file}"))? == text(listing),
            "what is offered differs from api/{file}; if that is meant, run `cargo xtask api`"
        );
    }
    Ok(())
}

fn offered() -> Result<Listings> {
    let mut listings = rust::list()?;
    let header = shell()?.read_file(bindings::LINKED_HEADER)?;
    listings.insert("header.txt".into(), header::list(&header)?);
    listings.insert("header-host.txt".into(), header::list_host_calls()?);
    listings
        .insert("ptx.txt".into(), ptx_exports::list(ptx::compile(bindings::CALLS, &[])?.text()));
    listings.insert("commands.txt".into(), commands::list()?);
    Ok(listings)
}

fn text(listing: &Listing) -> String {
    listing.iter().map(|line| format!("{line}\n")).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
fn listing(text: &str) -> Listing {
    text.lines().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
}

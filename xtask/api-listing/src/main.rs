//! Lists a crate's public API from its JSON documentation, one fact a line. Apart from xtask, to
//! keep that quick to build.

mod details;
mod paths;

use std::collections::{BTreeSet, HashMap};
use std::fs;

use anyhow::{Context, Result};
use public_api::PublicItem;
use serde_json::Value;

use crate::paths::Paths;

/// Stable Rust cannot ask for these traits, nor rely on the absence of one.
const UNOBSERVABLE: [&str; 4] =
    ["::Freeze for", "::TrivialClone for", "::UnsafeUnpin for", " !core::"];

fn main() -> Result<()> {
    let file = std::env::args_os().nth(1).context("name a crate's JSON documentation")?;
    let api = public_api::Builder::from_rustdoc_json(&file).omit_blanket_impls(true).build()?;
    let documentation: Value = serde_json::from_slice(&fs::read(&file)?)?;
    let index = &documentation["index"];
    let item_at = |id: u32| &index[id.to_string()];
    let is_in_module = |item: &PublicItem| {
        item.parent_id().is_none_or(|parent| item_at(parent.0)["inner"]["module"].is_object())
    };
    let nameable = api.items().filter(|item| is_in_module(item));
    let paths = Paths::new(&documentation, nameable.map(|item| item.id().0).collect())?;
    let texts: HashMap<_, _> = api.items().map(|item| (item.id(), item.to_string())).collect();

    let mut lines = BTreeSet::new();
    for item in api.items() {
        let (text, json) = (item.to_string(), item_at(item.id().0));
        let inner = &json["inner"];
        let in_impl = item.parent_id().filter(|id| item_at(id.0)["inner"]["impl"].is_object());
        match in_impl {
            _ if UNOBSERVABLE.iter().any(|part| text.contains(part)) => {}
            _ if inner["impl"].is_object() && inner["impl"]["trait"].is_null() => {}
            // The trait has the signatures of its methods and constants.
            Some(parent)
                if item_at(parent.0)["inner"]["impl"]["trait"].is_object()
                    && inner["assoc_type"].is_null() => {}
            // The bounds of an `impl` hold for each item in it.
            Some(parent) => {
                lines.insert(paths.shorten(&format!("{text} in {}", texts[&parent])));
            }
            None if is_in_module(item) => {
                lines.insert(paths.shorten_all_but_the_first(&text));
                lines.extend(details::macro_rules(json).map(|rule| format!("{text} {rule}")));
            }
            None => _ = lines.insert(paths.shorten(&text)),
        }
        let mut facts = details::conveniences(json);
        if let Some(members) = details::members_that_users_name(json, index, &paths) {
            facts.extend(members.iter().map(|member| format!("demands {member}")));
            facts.push("is closed".to_owned());
        }
        for fact in facts {
            let owner = paths.shorten(paths.first(&text).context("an item has no path")?);
            lines.insert(format!("{owner} {fact}"));
        }
    }
    lines.iter().for_each(|line| println!("{line}"));
    Ok(())
}

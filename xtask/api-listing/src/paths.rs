//! Takes modules out of the paths that a line refers to, so that moving private code changes none.

use std::collections::HashSet;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde_json::Value;

pub struct Paths<'a> {
    documentation: &'a Value,
    own_crate: &'a str,
    nameable: Vec<u32>,
    names: HashSet<&'a str>,
    /// A crate, its modules, and a capitalised name.
    type_path: Regex,
    any_path: Regex,
}

impl<'a> Paths<'a> {
    pub fn new(documentation: &'a Value, nameable: Vec<u32>) -> Result<Self> {
        let root = &documentation["index"][documentation["root"].to_string()];
        let name_of = |id: &u32| documentation["index"][id.to_string()]["name"].as_str();
        Ok(Self {
            own_crate: root["name"].as_str().context("the crate has no name")?,
            names: nameable.iter().filter_map(name_of).collect(),
            nameable,
            documentation,
            type_path: Regex::new(r"\b([a-z]\w*)(?:::[a-z_]\w*)*::([A-Z]\w*)")?,
            any_path: Regex::new(r"\w+(?:::\w+)+")?,
        })
    }

    /// Whether an id is that of an item of this crate that has no public path.
    pub fn is_out_of_reach(&self, id: &Value) -> bool {
        self.documentation["paths"][id.to_string()]["crate_id"] == 0
            && !self.nameable.iter().any(|nameable| id == nameable)
    }

    pub fn first<'t>(&self, line: &'t str) -> Option<&'t str> {
        self.any_path.find(line).map(|path| path.as_str())
    }

    /// A type that users cannot name becomes `_`.
    pub fn shorten(&self, line: &str) -> String {
        let short = |path: &Captures<'_>| match (&path[1], &path[2]) {
            (crate_name, name) if crate_name == self.own_crate && !self.names.contains(name) => {
                "_".to_owned()
            }
            (crate_name, name) => format!("{crate_name}::{name}"),
        };
        self.type_path.replace_all(line, short).into_owned()
    }

    /// For a declaration, whose own path is what users import.
    pub fn shorten_all_but_the_first(&self, line: &str) -> String {
        let (own, rest) = line.split_at(self.any_path.find(line).map_or(0, |path| path.end()));
        own.to_owned() + &self.shorten(rest)
    }
}

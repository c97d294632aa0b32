//! One function of a PTX module.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use regex::Regex;

pub struct Function {
    pub is_exported: bool,
    pub result: Option<Value>,
    pub parameters: Vec<Value>,
    /// Without comments, indentation or the outer braces.
    pub body: String,
    /// The functions that it calls, or takes the address of.
    pub uses: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Bits(u32),
    Bytes(usize),
}

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are this program's own")
}

impl Value {
    pub fn read(declaration: &str) -> Result<Self> {
        match declaration.split_whitespace().nth(1) {
            Some(".b32") => Ok(Self::Bits(32)),
            Some(".b64") => Ok(Self::Bits(64)),
            Some(".align") => {
                Ok(Self::Bytes(declaration.rsplit(['[', ']']).nth(1).unwrap_or_default().parse()?))
            }
            _ => bail!("an unknown kind of parameter: {declaration}"),
        }
    }
}

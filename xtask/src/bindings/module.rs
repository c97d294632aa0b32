//! Reads the PTX that rustc writes into functions and constants, with short and stable names.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use regex::Captures;

use super::aggregates;
use super::function::{Function, Value, regex};

pub struct Module {
    pub functions: BTreeMap<String, Function>,
    pub constants: BTreeMap<String, Constant>,
}

pub struct Constant {
    pub alignment: String,
    /// The part of its declaration after the name, which C++ writes in the same way.
    pub bytes: String,
}

impl Module {
    pub fn read(ptx: &str) -> Result<Self> {
        let ptx = &with_short_names(ptx);
        let definition = regex(
            r"(?ms)^(\.visible )?\.func +(?:\(([^)]*)\) )?(\w+)\(([^)]*)\)\n(?:\.noreturn\n)?\{\n(.*?)\n\}$",
        );
        let (name, mut functions) = (regex(r"\bwarpheap_\w+"), BTreeMap::new());
        for found in definition.captures_iter(ptx) {
            let parameters = found[4].split(',').filter(|text| !text.trim().is_empty());
            let body = without_unused_numbers(&tidy(&found[5]));
            let mut function = Function {
                is_exported: found.get(1).is_some(),
                result: found.get(2).map(|text| Value::read(text.as_str())).transpose()?,
                parameters: parameters.map(Value::read).collect::<Result<_>>()?,
                uses: name.find_iter(&body).map(|name| name.as_str().to_owned()).collect(),
                body,
            };
            aggregates::remove(&found[3], &mut function)?;
            functions.insert(found[3].to_owned(), function);
        }
        let defined: Vec<_> = functions.keys().cloned().collect();
        for (own, function) in &mut functions {
            // A call of itself would look like recursion, of which nvlink warns.
            function.uses.retain(|name| name != own && defined.contains(name));
        }
        let constant = regex(r"(?m)^\.global \.align (\d+) \.b8 (\w+)(\[.*)$");
        let constants = constant.captures_iter(ptx).map(|found| {
            (found[2].into(), Constant { alignment: found[1].into(), bytes: found[3].into() })
        });
        Ok(Self { functions, constants: constants.collect() })
    }

    /// The names of some exports, and of the functions and constants that they need.
    pub fn needed_by(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let functions = || self.functions.iter().map(|(name, it)| (name.as_str(), it));
        let wanted = functions().filter(|(name, it)| it.is_exported && is_wanted(name));
        let (mut next, mut needed) = (Vec::from_iter(wanted.map(|it| it.0)), BTreeSet::new());
        while let Some(name) = next.pop() {
            if needed.insert(name) {
                next.extend(self.functions[name].uses.iter().map(String::as_str));
            }
        }
        // Those of `use_standard_calls!` go with the functions whose addresses they take.
        let markers = functions().filter(|(name, it)| {
            let has_caller = self.functions.values().any(|caller| caller.uses.contains(*name));
            !it.is_exported && !has_caller && it.uses.iter().all(|used| needed.contains(&**used))
        });
        needed.extend(Vec::from_iter(markers.map(|it| it.0)));
        let constants = self.constants.keys().map(String::as_str).filter(|constant| {
            let mention = regex(&format!(r"\b{constant}\b"));
            needed.iter().any(|name| mention.is_match(&self.functions[*name].body))
        });
        needed.extend(Vec::from_iter(constants));
        needed
    }
}

/// Rust's symbols hold hashes, which would change every line that has one with every build.
pub fn with_short_names(ptx: &str) -> String {
    let symbol = regex(r"\b((?:_R|anon_\$_)[\w$]+?)(_param_\d+)?\b([^\w$])");
    let (mut given, mut uses) = (BTreeMap::new(), BTreeMap::new());
    let renamed = symbol.replace_all(ptx, |found: &Captures| {
        let name = given.entry(found[1].to_owned()).or_insert_with(|| {
            let stem = stem(&found[1]);
            let number = uses.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(0);
            format!("warpheap_{stem}_{number}")
        });
        format!("{name}{}{}", found.get(2).map_or("", |it| it.as_str()), &found[3])
    });
    let unnumbered = regex(r"(\$L__BB)\d+_|(__local_depot)\d+");
    unnumbered.replace_all(&renamed, "$1$2").into_owned()
}

/// The last part of a function's path.
fn stem(symbol: &str) -> String {
    let Ok(name) = rustc_demangle::try_demangle(symbol.split("_$_").next().unwrap_or(symbol))
    else {
        return "constant".into();
    };
    let mut depth = 0;
    let outside_brackets = |letter: &char| {
        depth += i32::from(*letter == '<') - i32::from(*letter == '>');
        depth == 0
    };
    let path: String =
        format!("{name:#}").replace("->", "").chars().filter(outside_brackets).collect();
    let is_plain = |part: &&str| part.starts_with(|letter: char| letter.is_ascii_lowercase());
    path.rsplit("::").find(is_plain).unwrap_or("function").into()
}

/// `Context::lanes` leaves its caller's line number in a register, and a comment would move that.
fn without_unused_numbers(body: &str) -> String {
    let (register, mut mentions) = (regex(r"%r\d+"), BTreeMap::new());
    register.find_iter(body).for_each(|it| *mentions.entry(it.as_str()).or_insert(0) += 1);
    let keep_if_used = |found: &Captures| {
        if mentions[&found[1]] > 1 { found[0].to_owned() } else { String::new() }
    };
    regex(r"(?m)^mov\.b32 (%r\d+),-?\d+;\n").replace_all(body, keep_if_used).into_owned()
}

/// One statement or label a line, with single spaces.
pub fn tidy(code: &str) -> String {
    let lines = code.lines().map(|line| line.split("//").next().unwrap_or_default());
    let lines = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).map(|line| line.replace(", ", ",") + "\n").collect()
}

#[test]
fn only_a_number_that_nothing_reads_is_dropped() {
    let kept = "mov.b32 %r10,7;\nactivemask.b32 %r2;\nadd.s32 %r3,%r10,1;\n";
    assert_eq!(without_unused_numbers(&format!("mov.b32 %r1,725876904;\n{kept}")), kept);
}

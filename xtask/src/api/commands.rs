//! Lists the commands and their flags, from what the programs say of themselves.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::Listing;
use crate::shell;

const PROGRAMS: [&str; 4] = ["bench", "graph", "particles", "words"];

pub fn list() -> Result<Listing> {
    let (sh, xtask) = (shell()?, std::env::current_exe()?);
    let mut listing = Listing::new();
    let overview = cmd!(sh, "{xtask} -h").read()?;
    for task in entries(&overview, "Commands:").iter().filter_map(|entry| entry.split(' ').next()) {
        listing
            .extend(from_help(&format!("xtask {task}"), &cmd!(sh, "{xtask} help {task}").read()?));
    }
    for name in PROGRAMS {
        let help = cmd!(sh, "cargo run --quiet --package=warpheap-{name} -- -h").read()?;
        listing.extend(from_help(name, &help));
    }
    for (what, request) in [("workload", "?"), ("--allocator", "--allocator=?")] {
        let names = names_in_refusal(&sh, request)?;
        listing.extend(names.iter().map(|name| format!("bench {what} accepts {name}")));
    }
    let labels = include_str!("../run.sh").lines().filter_map(|line| line.split_once(')'));
    let tasks = labels.filter(|(label, _)| label.chars().all(|c| c.is_alphabetic() || c == '-'));
    listing.extend(tasks.map(|(task, _)| format!("bundle/run {task}")));
    Ok(listing)
}

/// The bench program answers an unknown name with those that it knows.
fn names_in_refusal(sh: &Shell, request: &str) -> Result<Vec<String>> {
    let run = cmd!(sh, "cargo run --quiet --package=warpheap-bench -- {request}");
    let refusal = run.env("RUST_BACKTRACE", "0").ignore_status().read_stderr()?;
    let (_, names) =
        refusal.split_once(" are ").with_context(|| format!("no names in {refusal}"))?;
    let names = names.split([';', '\n']).next().unwrap_or_default();
    Ok(names.split(',').map(|name| name.trim().to_owned()).collect())
}

fn from_help(command: &str, help: &str) -> Listing {
    let mut facts = vec!["is closed".to_owned()];
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap_or_default();
    let required = usage.split(' ').filter(|word| word.starts_with("--"));
    facts.extend(required.map(|flag| format!("demands {flag}")));

    for (position, entry) in (1..).zip(entries(help, "Arguments:")) {
        let name = format!("argument {position}");
        facts.extend(entry.starts_with('<').then(|| format!("demands {name}")));
        facts.extend(details(&name, &entry));
        facts.push(name);
    }
    for entry in entries(help, "Options:") {
        let syntax = entry.split("  ").next().unwrap_or_default();
        let value = if syntax.contains('<') { " VALUE" } else { "" };
        let flags = syntax.split([' ', ',']).filter(|word| word.starts_with('-'));
        let flags: Vec<_> = flags.collect();
        let Some((name, aliases)) = flags.split_last() else { continue };
        facts.push(format!("{name}{value}"));
        facts.extend(aliases.iter().map(|alias| format!("{alias} means {name}")));
        facts.extend(details(name, &entry));
    }
    facts.iter().map(|fact| format!("{command} {fact}")).collect()
}

fn details(name: &str, entry: &str) -> Vec<String> {
    let note = |label| Some(entry.split_once(label)?.1.split_once(']')?.0);
    let repeats = entry.split("  ").next().is_some_and(|syntax| syntax.ends_with("..."));
    let values = note("[possible values: ").into_iter().flat_map(|values| values.split(", "));
    values
        .map(|value| format!("{name} accepts {value}"))
        .chain(note("[default: ").map(|value| format!("{name} defaults to {value}")))
        .chain(repeats.then(|| format!("{name} repeats")))
        .collect()
}

/// Each entry under a heading on one line, with two spaces or more before its description.
fn entries(help: &str, heading: &str) -> Vec<String> {
    const DESCRIPTION_INDENT: &str = "        ";
    let section = help.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries = Vec::<String>::new();
    for line in section.take_while(|line| line.is_empty() || line.starts_with(' ')) {
        match entries.last_mut() {
            Some(entry) if line.is_empty() || line.starts_with(DESCRIPTION_INDENT) => {
                *entry += line
            }
            _ => entries.push(line.trim().to_owned()),
        }
    }
    entries
}

#[test]
fn flags_are_listed_with_their_values_and_without_their_descriptions() {
    use clap::{Command, arg};

    let expected = "x is closed
        x demands --out
        x demands argument 1
        x argument 1
        x argument 2
        x argument 2 repeats
        x --out VALUE
        x --policy VALUE
        x -p means --policy
        x --policy accepts a
        x --policy accepts b
        x --policy defaults to a
        x --cpu";
    for next_line_help in [false, true] {
        let command = Command::new("x").disable_help_flag(true).next_line_help(next_line_help);
        let mut command = command.args([
            arg!(<FILE> "Not --this"),
            arg!([MORE]...),
            arg!(--out <DIR>).required(true),
            arg!(-p --policy <NAME> "Which").value_parser(["a", "b"]).default_value("a"),
            arg!(--cpu "Takes no <VALUE>"),
        ]);
        assert_eq!(from_help("x", &command.render_help().to_string()), super::listing(expected));
    }
}

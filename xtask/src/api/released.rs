//! The frozen records in `api/released`, a folder for each release. Nothing here writes to them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::{Listing, Listings, compare};

const RECORDS: &str = "api/released";

pub fn check(checkout: &Path, offered: &Listings) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(checkout);
    check_history(&sh)?;
    let releases = sh.read_dir(RECORDS)?;
    let records = releases.iter().map(|release| sh.read_dir(release));
    let records = records.collect::<Result<Vec<_>, _>>()?.concat();
    ensure!(!records.is_empty(), "{RECORDS} has no record of a release");

    let mut breaks = Vec::new();
    for record in records {
        let released = sh.read_file(&record)?.lines().map(String::from).collect();
        let file = record.file_name().context("a record has no name")?.to_string_lossy();
        let found = compare::breaks(&released, offered.get(&*file).unwrap_or(&Listing::new()));
        let record = record.strip_prefix(checkout)?.display();
        breaks.extend(found.iter().map(|fault| format!("{record}: {fault}")));
    }
    ensure!(breaks.is_empty(), "this breaks users of a release:\n{}", breaks.join("\n"));
    Ok(())
}

/// Each record must be as it was in every commit that added one.
fn check_history(sh: &Shell) -> Result<()> {
    let log = cmd!(sh, "git log --full-history --no-renames --diff-filter=A --format=%H");
    let additions = log.args(["--", RECORDS]).ignore_stderr().read().unwrap_or_default();
    if additions.is_empty() {
        println!("Edits to {RECORDS}: NOT CHECKED, since git has no history of it here.");
    }
    for commit in additions.lines() {
        let edited =
            cmd!(sh, "git diff --no-renames --diff-filter=a --name-only {commit} -- {RECORDS}")
                .read()?;
        ensure!(edited.is_empty(), "records are frozen, but these differ from {commit}:\n{edited}");
    }
    Ok(())
}

#[test]
fn editing_a_record_does_not_excuse_a_removal() -> Result<()> {
    let sh = Shell::new()?;
    let checkout = sh.create_temp_dir()?;
    sh.change_dir(checkout.path());
    let commit = || {
        cmd!(sh, "git add --all").quiet().run()?;
        cmd!(sh, "git -c user.name=xtask -c user.email= -c commit.gpgsign=false commit -qm Step")
            .quiet()
            .run()
    };
    let verdict = |offered| {
        let offered = Listings::from([("a.txt".into(), super::listing(offered))]);
        check(checkout.path(), &offered).map_or_else(|error| error.to_string(), |()| "ok".into())
    };
    let record = "api/released/1/a.txt";
    sh.write_file(record, "malloc\nfree\n")?;
    assert!(verdict("malloc").ends_with("1/a.txt: removed or changed: free"));

    cmd!(sh, "git init --quiet").quiet().run()?;
    commit()?;
    assert_eq!(verdict("malloc\nfree\ncalloc"), "ok");
    sh.write_file(record, "malloc\n")?;
    assert!(verdict("malloc").starts_with("records are frozen"));
    commit()?;
    assert!(verdict("malloc").starts_with("records are frozen"));
    cmd!(sh, "git mv api/released/1 api/released/2").quiet().run()?;
    commit()?;
    assert!(verdict("malloc").starts_with("records are frozen"));
    Ok(())
}

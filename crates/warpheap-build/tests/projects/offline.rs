//! Every project here is built offline. These lack something that only their kernels need.

use crate::project::{Project, write_warpheap};

#[test]
fn a_dependency_that_was_not_fetched_is_an_error_whose_advice_works() {
    let repository = Project::empty("never-fetched");
    // The commit is new in each run, and so not in Cargo's cache.
    write_warpheap(&repository.folder, "0.1.0", "fetched");
    repository.write("time", &format!("{:?}", std::time::SystemTime::now()));
    let commit = repository.commit();
    let dependency = repository.as_git().replace(" }", &format!(", rev = '{commit}' }}"));
    let mut project = Project::new("unfetched", "", &format!("warpheap = {dependency}"));
    let error = project.fails("cargo run", "are not available");

    project.variables.push(("CARGO_NET_OFFLINE", "false"));
    project.follow(&error, "cargo fetch");
    project.variables.clear();
    project.succeeds("cargo run --frozen", "warpheap_fetched");
}

#[test]
fn a_dependency_that_was_not_vendored_is_an_error_with_advice() {
    for (name, dependency) in [("no-crate", "absent = '1'"), ("no-version", "warpheap = '9'")] {
        Project::new(name, "", dependency).fails("cargo run", "cargo vendor --sync");
    }
}

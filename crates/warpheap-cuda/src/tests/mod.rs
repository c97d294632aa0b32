//! The real host code over a stand-in for the driver.

mod bindings;
mod contexts;
mod failures;
mod helpers;
mod huge_sizes;
pub mod stand_in;
mod streams;
mod transfers;
mod workspaces;

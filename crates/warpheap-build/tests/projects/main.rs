//! Builds whole projects whose build scripts compile kernels, as a user does.

mod agreement;
mod offline;
mod packaging;
mod project;
mod rebuild;

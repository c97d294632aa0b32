//! Compiles small kernel crates. It needs Rust's library sources and the CUDA toolkit, which
//! `cargo xtask test` sets up.

mod building;
mod machine_code;
mod meaning;
mod probe;
mod stack;

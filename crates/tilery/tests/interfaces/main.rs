//! The interfaces that need no Python: the Rust API and the command.

mod builder;
#[cfg(feature = "command")]
mod command;
mod kernels;
mod top_level;

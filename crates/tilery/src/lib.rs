//! A polyhedral compiler for stencils and affine loop nests.
//!
//! A [`Jit`] compiles a NumPy function on demand and runs it. Its [`Caller`] supplies the function
//! and the arguments, and builds what is returned. [`pipeline`] has the stages in between.

#![warn(clippy::undocumented_unsafe_blocks)]

mod caller;
mod cells;
mod error;
mod frame;
mod jit;
pub mod pipeline;

pub use caller::{Caller, Made};
pub use error::Error;
pub use jit::{Jit, Options};
pub use pipeline::Target;
pub use tilery_front as front;
pub use tilery_program::{DType, Scalar};
pub use tilery_runtime::{Listener, MAX_THREADS, Progress, RunError, Signal};

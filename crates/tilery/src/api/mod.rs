//! Kernels for Rust programs, on `ndarray` views.

mod argument;
mod builder;
mod element;
mod expr;
mod kernel;
mod listing;
mod output;

pub use self::argument::{Argument, Arguments};
pub use self::builder::Builder;
pub use self::element::Element;
pub use self::expr::{Expr, Operand};
pub use self::kernel::Kernel;
pub use self::output::{FromOutput, Output};

//! Reading, verifying and printing MLIR's text, with `mlir-opt-22` as the oracle if it is installed.

mod built;
mod cases;
mod errors;
mod llvm;
mod mutation;
mod oracle;

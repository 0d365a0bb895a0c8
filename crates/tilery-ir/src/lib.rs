//! MLIR's affine expressions and typed operations, with no LLVM to install.

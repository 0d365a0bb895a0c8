//! Modules are compiled and run on every instruction set that this CPU has, with gcc and with
//! clang. `TILERY_LONG_TESTS=1` adds every vector length up to two registers, and runs under the
//! sanitizer for undefined behaviour.

#[cfg(target_arch = "x86_64")]
mod assembly;
mod cases;
mod harness;
mod lanewise;
mod lowering;
mod random_vectors;
mod structure;
mod vectors;

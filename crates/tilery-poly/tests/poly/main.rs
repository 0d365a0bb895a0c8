//! Tests of the public interface, most of them against brute-force enumeration.

mod expressions;
mod loops;
mod maps;
mod random;
mod sets;
mod stencil_tiles;

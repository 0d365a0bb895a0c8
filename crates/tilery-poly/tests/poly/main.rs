//! Tests of the public interface, most of them against brute-force enumeration.

mod conformance;
mod expressions;
mod flow;
mod loops;
mod maps;
mod notation;
mod random;
mod sets;
mod stencil_tiles;

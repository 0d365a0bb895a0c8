//! Tests of the public interface, most of them against brute-force enumeration.

mod conformance;
mod expressions;
mod flow;
mod loops;
mod maps;
mod notation;
mod plans;
mod random;
mod scans;
mod sets;
mod stencil_tiles;

//! Tests of the public interface, most of them against brute-force enumeration.

mod calculator;
mod conformance;
mod expressions;
mod flow;
mod functions;
mod huge;
mod loops;
mod maps;
mod notation;
mod plans;
mod points;
mod random;
mod scans;
mod scheduler;
mod sets;
mod stencil_tiles;

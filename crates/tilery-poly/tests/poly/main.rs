//! Tests of the public interface, most of them against brute-force enumeration.

mod maps;
mod random;
mod sets;

//! Tilery's back ends: vector IR to C.

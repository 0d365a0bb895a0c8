//! Tilery's optimiser: array programs to fused, tiled, vectorised IR.

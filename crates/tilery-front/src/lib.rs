//! Tilery's front ends: NumPy source to array programs.

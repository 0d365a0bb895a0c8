//! A polyhedral compiler for stencils and affine loop nests.

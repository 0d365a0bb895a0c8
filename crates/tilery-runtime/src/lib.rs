//! Tilery's runtime: the C compiler, the kernel cache and the thread team.

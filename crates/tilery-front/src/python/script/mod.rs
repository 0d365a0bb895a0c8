//! A file's top level, for callers that have no Python to run it.

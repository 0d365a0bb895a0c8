//! Python bindings for Tilery.

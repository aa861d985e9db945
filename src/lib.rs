//! Finds a model and opens a backend by name.

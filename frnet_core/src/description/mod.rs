//! What a model needs beside its weights: its view, its classes and their defaults. Each value is
//! a parameter, and comes from the first [`Origin`] that has it. docs/reference/descriptions.md
//! lists them.

mod keys;
mod messages;
mod metadata;
mod resolved;
mod shapes;
mod stated;

pub use resolved::Description;
pub use stated::{Origin, StatedValues};

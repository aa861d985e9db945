//! Autoware's parameters and ours, by name, each with a default.

mod class_defaults;
pub mod declaration;
mod giving;
mod lidars;
mod names;
mod roles;
mod settings;
mod table;
mod value;
pub(crate) mod yaml;

pub use lidars::Lidar;
pub(crate) use names::nearest;
pub use settings::Settings;
pub use table::Parameters;
pub use value::Value;
pub use yaml::parse_yaml;

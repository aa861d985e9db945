//! The things that stand in a street, each made of solids on a [`Site`].

mod buildings;
mod fences;
mod furniture;
mod people;
mod plants;
mod site;
mod two_wheelers;
mod vehicles;

pub use fences::Fence;
pub use plants::Leaves;
pub use site::Site;

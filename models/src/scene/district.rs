//! The kinds of place through which a street runs.

use super::dice::Dice;

#[derive(Clone, Copy)]
pub struct District {
    pub built_up: bool,
    pub widest_road: f32,
    /// The chances that a plot has a building, a boundary of some kind, and a guard rail.
    pub buildings: f32,
    pub boundaries: f32,
    pub rails: f32,
    pub deepest_garden: f32,
    pub tallest_building: f32,
    /// Plants for every ten metres of street.
    pub plants: f32,
    /// The chance that a parking place is taken.
    pub parking: f32,
    /// The most vehicles on the road, and the most groups of people on each side of it.
    pub traffic: u32,
    pub people: u32,
}

const SUBURB: District = District {
    built_up: true,
    widest_road: 7.5,
    buildings: 0.85,
    boundaries: 0.75,
    rails: 0.0,
    deepest_garden: 10.0,
    tallest_building: 10.0,
    plants: 4.5,
    parking: 0.45,
    traffic: 6,
    people: 10,
};
const CITY: District = District {
    widest_road: 13.0,
    buildings: 0.95,
    boundaries: 0.25,
    deepest_garden: 3.0,
    tallest_building: 22.0,
    plants: 1.0,
    parking: 0.8,
    traffic: 26,
    people: 20,
    ..SUBURB
};
const COUNTRY: District = District {
    built_up: false,
    buildings: 0.2,
    boundaries: 0.4,
    rails: 0.15,
    deepest_garden: 25.0,
    plants: 8.0,
    parking: 0.08,
    people: 4,
    ..SUBURB
};
const HIGHWAY: District = District {
    widest_road: 14.0,
    buildings: 0.05,
    rails: 0.8,
    parking: 0.0,
    traffic: 14,
    people: 0,
    ..COUNTRY
};
const PARK: District =
    District { widest_road: 2.5, boundaries: 0.2, rails: 0.0, traffic: 0, people: 14, ..COUNTRY };

impl District {
    pub fn random(dice: &mut Dice) -> Self {
        match dice.up_to(19) {
            0..=8 => SUBURB,
            9..=13 => CITY,
            14..=16 => COUNTRY,
            17 | 18 => HIGHWAY,
            _ => PARK,
        }
    }
}

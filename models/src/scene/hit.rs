//! What a ray can meet.

/// The classes that scenes contain, under Autoware's ids. A rider has the class of the two-wheeler.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Road = 0,
    Terrain = 1,
    Sidewalk = 2,
    Manmade = 3,
    Vegetation = 4,
    Car = 5,
    Bus = 6,
    Truck = 9,
    Motorcycle = 15,
    Bicycle = 16,
    Pedestrian = 17,
}

/// Where a ray ended.
#[derive(Clone, Copy)]
pub struct Hit {
    pub distance: f32,
    pub class: Class,
    /// The light that comes back, where a white wall that faces the sensor gives 1.
    pub echo: f32,
}

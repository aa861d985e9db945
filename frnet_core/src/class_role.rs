//! What a class stands for in Autoware's stack.

/// Autoware's ids for the `class_id` of XYZCPE.
pub(crate) const AUTOWARE_IDS: [(&str, u8); 13] = [
    ("CAR", 0),
    ("TRUCK", 1),
    ("BUS", 2),
    ("MOTORCYCLE", 3),
    ("BICYCLE", 4),
    ("PEDESTRIAN", 5),
    ("ANIMAL", 6),
    ("HAZARD", 7),
    ("FLAT_SURFACE", 8),
    ("STRUCTURE", 9),
    ("VEGETATION", 10),
    ("NOISE", 11),
    ("INVALID", 255),
];

/// What becomes of one of the model's classes in the merged clouds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ClassRole {
    pub(crate) is_obstacle: bool,
    pub(crate) autoware_id: u8,
    /// Whether its id is INVALID only because nothing gave it one.
    pub(crate) is_unmapped: bool,
}

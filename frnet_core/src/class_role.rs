//! What a class stands for in Autoware's stack.

use crate::is_same_class;

const FLAT_SURFACE: u8 = 8;
const NOISE: u8 = 11;
const INVALID: u8 = 255;

/// Autoware's ids for the `class_id` of XYZCPE. Each is for the class of its own name, and for those
/// listed: of Autoware's models, then of nuScenes, SemanticKITTI and usual groups. Any other is INVALID.
#[rustfmt::skip]
pub(crate) const AUTOWARE_IDS: [(&str, u8, &[&str]); 13] = [
    ("CAR", 0, &["emergency_vehicle", "kart", "vehicle"]),
    ("TRUCK", 1, &[
        "tractor_unit", "semi_trailer", "construction_vehicle", "forklift", "trailer",
        "other-vehicle",
    ]),
    ("BUS", 2, &["train"]),
    ("MOTORCYCLE", 3, &["motorcyclist"]),
    ("BICYCLE", 4, &["bicyclist"]),
    ("PEDESTRIAN", 5, &["personal_mobility", "stroller", "person"]),
    ("ANIMAL", 6, &[]),
    ("HAZARD", 7, &["pushable_pullable", "traffic_cone", "debris"]),
    ("FLAT_SURFACE", FLAT_SURFACE, &[
        "drivable_surface", "other_flat_surface", "sidewalk", "driveable_surface", "other_flat",
        "terrain", "road", "parking", "other-ground", "lane-marking", "ground",
    ]),
    ("STRUCTURE", 9, &[
        "manmade", "other_stuff", "barrier", "vertical_thin", "building", "fence", "pole",
        "traffic-sign",
    ]),
    ("VEGETATION", 10, &["trunk"]),
    ("NOISE", NOISE, &["noise+ghost_point"]),
    ("INVALID", INVALID, &[]),
];

/// What becomes of one of the model's classes in the merged clouds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ClassRole {
    pub(crate) is_obstacle: bool,
    pub(crate) autoware_id: u8,
    /// Whether its id is INVALID only because nothing gave it one.
    pub(crate) is_unmapped: bool,
}

impl ClassRole {
    pub(crate) fn default_for(class: &str) -> Self {
        let found = AUTOWARE_IDS.into_iter().find(|(name, _, others)| {
            name.eq_ignore_ascii_case(class)
                || others.iter().any(|other| is_same_class(other, class))
        });
        Self {
            is_obstacle: found.is_none_or(|(_, id, _)| id != FLAT_SURFACE && id != NOISE),
            autoware_id: found.map_or(INVALID, |(_, id, _)| id),
            is_unmapped: found.is_none() && class != "unknown",
        }
    }

    /// A class of an unknown name, such as `floor`, is ground if it is said to be no obstacle.
    pub(crate) fn is_ground(&self) -> bool {
        !self.is_obstacle && (self.autoware_id == FLAT_SURFACE || self.is_unmapped)
    }
}

/// As [`Want::groups`](crate::Want::groups). Empty if no two classes share an id.
pub(crate) fn groups_by_id(roles: &[ClassRole]) -> Vec<u8> {
    let first_like = |role: &ClassRole| {
        roles.iter().take_while(|other| other.autoware_id != role.autoware_id).count() as u8
    };
    let groups = Vec::from_iter(roles.iter().map(first_like));
    let any_shares = groups.iter().zip(0..=u8::MAX).any(|(&group, class)| group != class);
    if any_shares { groups } else { vec![] }
}

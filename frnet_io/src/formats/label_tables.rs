//! The ids that other tools give to classes, each with the class names that stand for it.

pub type Table = &'static [(u32, &'static [&'static str])];

/// Each raw id of SemanticKITTI with its own name, and then the nearest classes of other FRNets.
pub const SEMANTIC_KITTI: Table = &[
    (0, &["unlabeled", "unknown"]),
    (1, &["outlier", "noise+ghost_point", "noise"]),
    (10, &["car"]),
    (11, &["bicycle"]),
    (13, &["bus"]),
    (15, &["motorcycle"]),
    (16, &["on-rails", "train"]),
    (18, &["truck", "tractor_unit"]),
    (
        20,
        &[
            "other-vehicle",
            "emergency_vehicle",
            "semi_trailer",
            "trailer",
            "construction_vehicle",
            "forklift",
            "kart",
            "personal_mobility",
        ],
    ),
    (30, &["person", "pedestrian"]),
    (31, &["bicyclist"]),
    (32, &["motorcyclist"]),
    (40, &["road", "drivable_surface", "driveable_surface"]),
    (44, &["parking"]),
    (48, &["sidewalk"]),
    (49, &["other-ground", "other_flat_surface", "other_flat"]),
    (50, &["building", "manmade"]),
    (51, &["fence", "barrier"]),
    (52, &["other-structure"]),
    (60, &["lane-marking"]),
    (70, &["vegetation"]),
    (71, &["trunk"]),
    (72, &["terrain"]),
    (80, &["pole", "vertical_thin"]),
    (81, &["traffic-sign"]),
    (
        99,
        &[
            "other-object",
            "animal",
            "pushable_pullable",
            "traffic_cone",
            "debris",
            "stroller",
            "other_stuff",
        ],
    ),
];

/// The indices of nuScenes-lidarseg's 32 categories. Its tools ignore 0.
pub const NUSCENES: Table = &[
    (0, &["noise", "noise+ghost_point", "outlier", "unknown", "unlabeled", "ignore"]),
    (1, &["animal"]),
    (2, &["pedestrian", "person"]),
    (5, &["personal_mobility"]),
    (7, &["stroller"]),
    (9, &["barrier"]),
    (10, &["debris"]),
    (11, &["pushable_pullable"]),
    (12, &["traffic_cone"]),
    (14, &["bicycle", "bicyclist"]),
    (16, &["bus", "train", "on-rails"]),
    (17, &["car", "kart"]),
    (18, &["construction_vehicle", "forklift"]),
    (19, &["emergency_vehicle"]),
    (21, &["motorcycle", "motorcyclist"]),
    (22, &["trailer", "semi_trailer"]),
    (23, &["truck", "tractor_unit", "other-vehicle"]),
    (24, &["driveable_surface", "drivable_surface", "road", "parking", "lane-marking"]),
    (25, &["other_flat", "other_flat_surface", "other-ground"]),
    (26, &["sidewalk"]),
    (27, &["terrain"]),
    (28, &["manmade", "building", "fence", "pole", "traffic-sign", "vertical_thin"]),
    (29, &["other_stuff", "other-object", "other-structure"]),
    (30, &["vegetation", "trunk"]),
];

/// The standard classes of LAS: ground, high vegetation, building, noise and road surface.
pub const ASPRS: Table = &[
    (
        2,
        &[
            "ground",
            "other_flat_surface",
            "other_flat",
            "other-ground",
            "sidewalk",
            "terrain",
            "parking",
        ],
    ),
    (5, &["vegetation", "trunk"]),
    (6, &["manmade", "building", "structure"]),
    (7, &["noise", "noise+ghost_point", "outlier"]),
    (11, &["road", "drivable_surface", "driveable_surface", "lane-marking"]),
];
/// For a point that was looked at and got no class.
pub const ASPRS_UNCLASSIFIED: u32 = 1;
/// The first code that LAS leaves to users.
pub const ASPRS_FIRST_FREE: u32 = 64;

pub fn id_in(table: Table, class: &str) -> Option<u32> {
    let knows = |names: &[&str]| names.iter().any(|name| frnet_core::is_same_class(name, class));
    table.iter().find(|(_, names)| knows(names)).map(|&(id, _)| id)
}

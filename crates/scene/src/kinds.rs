//! What a model's classes are, as far as a drive's arithmetic cares.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Ground,
    Vehicle,
    /// Bicycles and motorcycles, and those who ride them.
    Rider,
    /// People, and whatever is of their size and moves with them.
    Person,
    /// Poles, trunks, signs and cones, which a vote must not erase.
    Thin,
    /// Whatever else stands still.
    Static,
    /// Returns from nothing solid. No map holds them.
    Noise,
    /// No label. Such a point casts no vote, keeps its label, and is in no map.
    Unlabelled,
}

/// The classes of Autoware, nuScenes, SemanticKITTI and PandaSet, and the groups that we score.
#[rustfmt::skip]
const NAMES: [(Kind, &[&str]); 7] = [
    (Kind::Ground, &[
        "ground", "road", "drivable_surface", "driveable_surface", "flat", "flat_surface",
        "other_flat", "other_flat_surface", "sidewalk", "terrain", "parking", "other_ground",
        "lane_marking", "driveway", "lane_line_marking", "stop_line_marking", "other_road_marking",
    ]),
    (Kind::Vehicle, &[
        "vehicle", "car", "van", "kart", "bus", "truck", "train", "tram", "on_rails", "trailer",
        "semi_trailer", "tractor_unit", "forklift", "emergency_vehicle", "construction_vehicle",
        "other_vehicle", "pickup_truck", "medium_sized_truck", "semi_truck", "towed_object",
        "uncommon_vehicle", "trolley", "tram_or_subway",
    ]),
    (Kind::Rider, &[
        "rider", "bicycle", "bicyclist", "cyclist", "motorcycle", "motorcyclist", "pedicab",
        "personal_mobility", "personal_mobility_device", "motorized_scooter",
    ]),
    (Kind::Person, &[
        "person", "pedestrian", "human", "pedestrian_with_object", "stroller", "wheelchair",
        "animal", "other_animal",
    ]),
    (Kind::Thin, &[
        "pole", "trunk", "vertical_thin", "traffic_sign", "traffic_light", "traffic_cone",
        "trafficcone", "sign", "construction_sign", "cone", "pylon",
    ]),
    (Kind::Noise, &[
        "noise", "noise+ghost_point", "ghost_point", "outlier", "smoke", "exhaust", "spray_or_rain",
        "reflection", "bird",
    ]),
    (Kind::Unlabelled, &["unknown", "unlabeled", "unlabelled", "ignore", "ignored", "void"]),
];

impl Kind {
    /// The kind of the class with this name, or `Static` for a name that we do not know.
    ///
    /// Case does not count, and `-`, `_` and a space are alike. In a name such as nuScenes'
    /// `vehicle.bus.rigid`, the last part that we know decides.
    pub fn of_name(name: &str) -> Self {
        let name = name.trim().to_ascii_lowercase().replace(['-', ' '], "_");
        let known = |part: &str| NAMES.iter().find(|(_, names)| names.contains(&part));
        let name = name.strip_prefix("moving_").unwrap_or(&name);
        name.rsplit('.').find_map(known).map_or(Self::Static, |&(kind, _)| kind)
    }

    /// Whether things of this kind can move, and so get ids and stay out of maps.
    pub fn is_movable(self) -> bool {
        matches!(self, Self::Vehicle | Self::Rider | Self::Person)
    }
}

/// A kind for each class id. Ids past the model's last are `Unlabelled`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kinds {
    by_class: [Kind; 256],
    /// The classes of the commonest vehicles and people, if their names tell.
    commonest: Vec<u8>,
}

impl Default for Kinds {
    fn default() -> Self {
        Self { by_class: [Kind::Unlabelled; 256], commonest: vec![] }
    }
}

impl Kinds {
    pub fn from_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut kinds = Self::default();
        for (class, name) in (0..=u8::MAX).zip(names) {
            let name = name.as_ref().to_ascii_lowercase();
            kinds.set(class, Kind::of_name(&name));
            if matches!(name.rsplit('.').next(), Some("car" | "pedestrian" | "person" | "adult")) {
                kinds.commonest.push(class);
            }
        }
        kinds
    }

    #[inline]
    pub fn of(&self, class: u8) -> Kind {
        self.by_class[usize::from(class)]
    }

    pub fn set(&mut self, class: u8, kind: Kind) {
        self.by_class[usize::from(class)] = kind;
    }

    /// The class for something of which only the kind is known.
    pub(crate) fn likeliest(&self, kind: Kind) -> Option<u8> {
        self.commonest.iter().copied().chain(0..=u8::MAX).find(|&class| self.of(class) == kind)
    }
}

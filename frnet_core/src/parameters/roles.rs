//! What each class becomes in the merged clouds: `obstacles.remove` and `segmented.classes`.

use super::Parameters;
use super::names::class_ids;
use crate::class_role::{AUTOWARE_IDS, ClassRole};
use crate::{Classes, Error, Result, is_same_class};

/// By default, the classes with these ids are no obstacles.
const NO_OBSTACLES: [&str; 2] = ["FLAT_SURFACE", "NOISE"];

/// The classes of Autoware's models, then those of nuScenes and SemanticKITTI and of usual groups.
/// A class that has one of Autoware's own names, such as `car`, needs no entry. Any other is INVALID.
#[rustfmt::skip]
const AUTOWARE_NAMES: [(&str, &[&str]); 11] = [
    ("FLAT_SURFACE", &[
        "drivable_surface", "other_flat_surface", "sidewalk", "driveable_surface", "other_flat",
        "terrain", "road", "parking", "other-ground", "lane-marking", "ground",
    ]),
    ("STRUCTURE", &[
        "manmade", "other_stuff", "barrier", "vertical_thin", "building", "fence", "pole",
        "traffic-sign",
    ]),
    ("CAR", &["emergency_vehicle", "kart", "vehicle"]),
    ("TRUCK", &[
        "tractor_unit", "semi_trailer", "construction_vehicle", "forklift", "trailer",
        "other-vehicle",
    ]),
    ("BUS", &["train"]),
    ("MOTORCYCLE", &["motorcyclist"]),
    ("BICYCLE", &["bicyclist"]),
    ("PEDESTRIAN", &["personal_mobility", "stroller", "person"]),
    ("HAZARD", &["pushable_pullable", "traffic_cone", "debris"]),
    ("VEGETATION", &["trunk"]),
    ("NOISE", &["noise+ghost_point"]),
];
const INVALID: u8 = 255;

impl Parameters {
    /// One for each class.
    pub(super) fn roles(&self, classes: &Classes) -> Result<Vec<ClassRole>> {
        let names = classes.names();
        let mut roles: Vec<_> = names.iter().map(|name| default_role(name)).collect();
        if let Some(removed) = &self.obstacles_remove {
            let removed = class_ids("obstacles.remove", removed, names)?;
            for (class, role) in (0..=u8::MAX).zip(&mut roles) {
                role.is_obstacle = !removed.contains(&class);
            }
        }
        for entry in self.segmented_classes.iter().flatten().filter(|entry| !entry.is_empty()) {
            let pair = entry
                .rsplit_once('=')
                .and_then(|(class, id)| Some((class, autoware_id(id.trim())?)));
            let Some((class, id)) = pair else {
                let ids = AUTOWARE_IDS.map(|(name, _)| name).join(", ");
                return Err(Error::Parameter(format!(
                    "segmented.classes has `{entry}`; write CLASS=ID, where ID is one of {ids}"
                )));
            };
            for class in class_ids("segmented.classes", &[class.trim().into()], names)? {
                roles[usize::from(class)].autoware_id = id;
                roles[usize::from(class)].is_unmapped = false;
            }
        }
        Ok(roles)
    }
}

pub(super) fn default_role(class: &str) -> ClassRole {
    let lists_it =
        |(_, classes): &&(_, &[&str])| classes.iter().any(|name| is_same_class(name, class));
    let name = AUTOWARE_NAMES.iter().find(lists_it).map_or(class, |(name, _)| name);
    ClassRole {
        is_obstacle: !NO_OBSTACLES.iter().any(|removed| removed.eq_ignore_ascii_case(name)),
        autoware_id: autoware_id(name).unwrap_or(INVALID),
        is_unmapped: autoware_id(name).is_none() && name != "unknown",
    }
}

fn autoware_id(name: &str) -> Option<u8> {
    AUTOWARE_IDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, id)| id)
}

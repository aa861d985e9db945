//! What each class becomes in the merged clouds: `obstacles.remove` and `segmented.classes`.

use super::Parameters;
use super::settings::class_ids;
use crate::merged::{AUTOWARE_IDS, ClassRole};
use crate::{Classes, Error, Result};

const NO_OBSTACLES: [&str; 4] =
    ["drivable_surface", "other_flat_surface", "sidewalk", "noise+ghost_point"];

/// A class that has one of Autoware's own names, such as `car`, needs no entry. Any other is INVALID.
const AUTOWARE_NAMES: [(&str, &[&str]); 8] = [
    ("FLAT_SURFACE", &["drivable_surface", "other_flat_surface", "sidewalk"]),
    ("STRUCTURE", &["manmade", "other_stuff"]),
    ("CAR", &["emergency_vehicle", "kart"]),
    ("TRUCK", &["tractor_unit", "semi_trailer", "construction_vehicle", "forklift"]),
    ("BUS", &["train"]),
    ("PEDESTRIAN", &["personal_mobility", "stroller"]),
    ("HAZARD", &["pushable_pullable", "traffic_cone", "debris"]),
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
                .split_once('=')
                .and_then(|(class, id)| Some((class, autoware_id(id.trim())?)));
            let Some((class, id)) = pair else {
                let ids = AUTOWARE_IDS.map(|(name, _)| name).join(", ");
                return Err(Error::Parameter(format!(
                    "segmented.classes has `{entry}`; write CLASS=ID, where ID is one of {ids}"
                )));
            };
            for class in class_ids("segmented.classes", &[class.trim().into()], names)? {
                roles[usize::from(class)].autoware_id = id;
            }
        }
        Ok(roles)
    }
}

fn default_role(class: &str) -> ClassRole {
    let listed = AUTOWARE_NAMES.iter().find(|(_, classes)| classes.contains(&class));
    let autoware_id = autoware_id(listed.map_or(class, |(name, _)| name)).unwrap_or(INVALID);
    ClassRole { is_obstacle: !NO_OBSTACLES.contains(&class), autoware_id }
}

fn autoware_id(name: &str) -> Option<u8> {
    AUTOWARE_IDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, id)| id)
}

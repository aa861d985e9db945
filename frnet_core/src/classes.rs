//! Class names and colours.

use crate::{Error, Label, Result};

#[rustfmt::skip]
const AUTOWARE: [(&str, [u8; 3]); 27] = [
    ("drivable_surface", [255, 0, 255]), ("other_flat_surface", [139, 137, 137]),
    ("sidewalk", [75, 0, 75]), ("manmade", [230, 230, 250]), ("vegetation", [0, 175, 0]),
    ("car", [0, 150, 245]), ("bus", [255, 255, 0]), ("emergency_vehicle", [199, 21, 133]),
    ("train", [0, 139, 139]), ("truck", [160, 32, 240]), ("tractor_unit", [184, 134, 11]),
    ("semi_trailer", [135, 60, 0]), ("construction_vehicle", [0, 255, 255]),
    ("forklift", [128, 128, 0]), ("kart", [124, 252, 0]), ("motorcycle", [255, 127, 0]),
    ("bicycle", [255, 192, 203]), ("pedestrian", [255, 0, 0]),
    ("personal_mobility", [210, 105, 30]), ("animal", [189, 183, 107]),
    ("pushable_pullable", [153, 50, 204]), ("traffic_cone", [255, 240, 150]),
    ("debris", [70, 130, 180]), ("stroller", [210, 180, 140]), ("other_stuff", [188, 143, 143]),
    ("noise+ghost_point", [64, 224, 208]), ("unknown", [0, 0, 0]),
];

/// A name and a colour for each class id. The default is Autoware's 27.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Classes {
    names: Vec<String>,
    colours: Vec<[u8; 3]>,
    unknown: Option<u8>,
}

impl Default for Classes {
    fn default() -> Self {
        let (names, colours) = AUTOWARE.iter().map(|&(name, rgb)| (name.to_owned(), rgb)).unzip();
        Self { names, colours, unknown: Some(Self::AUTOWARE_COUNT as u8 - 1) }
    }
}

impl Classes {
    /// The range of a cloud's `class_id` field.
    pub const MAX: usize = 256;
    pub(crate) const AUTOWARE_COUNT: usize = AUTOWARE.len();

    /// `palette` is flat: red, green and blue for each class. The last class stands for "no label".
    pub fn new(names: Vec<String>, palette: &[u8]) -> Result<Self> {
        let count = names.len();
        if !(1..=Self::MAX).contains(&count) {
            let limit = Self::MAX;
            return Err(Error::Parameter(format!(
                "class_names has {count} names; give 1 to {limit}"
            )));
        }
        if palette.len() != 3 * count {
            return Err(Error::Parameter(format!(
                "palette has {} values for {count} class_names; give three (R, G, B) for each",
                palette.len()
            )));
        }
        let unknown = Some((count - 1) as u8);
        Ok(Self { names, colours: palette.as_chunks().0.to_vec(), unknown })
    }

    pub(crate) fn with_unknown(self, unknown: Option<u8>) -> Self {
        Self { unknown, ..self }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn colours(&self) -> &[[u8; 3]] {
        &self.colours
    }

    /// The id for a point that has no label, where every point needs one: that of the model's
    /// `unknown_class`, or [`Label::NO_CLASS`] if it has none.
    pub fn no_label(&self) -> u8 {
        self.unknown.unwrap_or(Label::NO_CLASS)
    }

    /// The highest id. Among Autoware's classes, it is also [`Classes::no_label`].
    pub fn last(&self) -> u8 {
        (self.names.len() - 1) as u8
    }
}

/// Whether two names mean one class. Case does not count, and `-`, `_` and a space are alike.
pub fn is_same_class(a: &str, b: &str) -> bool {
    let plain = |byte: u8| if b"- ".contains(&byte) { b'_' } else { byte.to_ascii_lowercase() };
    a.bytes().map(plain).eq(b.bytes().map(plain))
}

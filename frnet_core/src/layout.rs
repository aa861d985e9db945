//! The layout of the filtered cloud, and how an input point is copied into it.

use std::{fmt, str::FromStr};

use crate::FieldType::{self, F32, F64, U8, U16, U32};
use crate::{Cloud, Error, Field, Point, Result};

/// Autoware's point layouts, packed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Xyzi,
    Xyzirc,
    Xyziradrt,
    Xyzircaedt,
}

/// f32 `x`, `y` and `z`, and then these (name, type, count), without padding.
pub(crate) fn after_xyz<'a>(
    rest: impl IntoIterator<Item = (&'a str, FieldType, u32)>,
) -> Vec<Field> {
    let mut end = 0u32;
    let place = |(name, datatype, count)| {
        let field = Field { count, ..Field::new(name, end, datatype) };
        end = end.saturating_add(field.bytes() as u32);
        field
    };
    [("x", F32, 1), ("y", F32, 1), ("z", F32, 1)].into_iter().chain(rest).map(place).collect()
}

impl Layout {
    const ALL: [Self; 4] = [Self::Xyzi, Self::Xyzirc, Self::Xyziradrt, Self::Xyzircaedt];

    pub fn fields(self) -> Vec<Field> {
        let irc = [("intensity", U8), ("return_type", U8), ("channel", U16)];
        let aedt = [("azimuth", F32), ("elevation", F32), ("distance", F32), ("time_stamp", U32)];
        let rest = match self {
            Self::Xyzi => vec![("intensity", F32)],
            Self::Xyzirc => irc.to_vec(),
            Self::Xyzircaedt => [&irc[..], &aedt].concat(),
            Self::Xyziradrt => vec![
                ("intensity", F32),
                ("ring", U16),
                ("azimuth", F32),
                ("distance", F32),
                ("return_type", U8),
                ("time_stamp", F64),
            ],
        };
        after_xyz(rest.into_iter().map(|(name, datatype)| (name, datatype, 1)))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            Self::ALL.into_iter().find(|layout| layout.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::Parameter(format!(
                "`{name}` is not a layout; use xyzi, xyzirc, xyziradrt or xyzircaedt, or leave it \
                 empty to keep the input's"
            ))
        })
    }
}

/// The input's own layout: Autoware's if it has those fields in any order, else its fields packed.
fn own_fields(cloud: &Cloud) -> Vec<Field> {
    let has =
        |wanted: &Field| cloud.field(&wanted.name).is_some_and(|f| f.datatype == wanted.datatype);
    let mut known = Layout::ALL.into_iter().map(Layout::fields);
    if let Some(fields) = known.find(|f| f.len() == cloud.fields.len() && f.iter().all(has)) {
        return fields;
    }
    // Fields that overlap could make a point any size, so they share the room that one has.
    let mut room = cloud.point_step as usize;
    let mut names = std::collections::HashSet::from(["x", "y", "z", "_"].map(String::from));
    let carried = cloud.fields.iter().filter(|field| {
        let fits = field.offset as usize + field.bytes() <= cloud.point_step as usize;
        let wanted = fits && field.bytes() <= room && names.insert(field.name.to_lowercase());
        room -= if wanted { field.bytes() } else { 0 };
        wanted
    });
    after_xyz(carried.map(|field| (field.name.as_str(), field.datatype, field.count.max(1))))
}

#[derive(Debug)]
enum Step {
    Copy { from: usize, to: usize, bytes: usize },
    Swap { from: usize, to: usize, bytes: usize, size: usize },
    Convert { from: usize, to: usize, source: FieldType, target: FieldType },
}

/// Rewrites one cloud's points in the filtered layout.
#[derive(Debug, Default)]
pub(crate) struct Repacker {
    pub(crate) fields: Vec<Field>,
    steps: Vec<Step>,
    big_endian: bool,
    intensity: Option<(usize, FieldType)>,
}

impl Repacker {
    pub(crate) fn new(cloud: &Cloud, layout: Option<Layout>) -> Result<Self> {
        let fields = layout.map_or_else(|| own_fields(cloud), Layout::fields);
        let mut repacker = Self { big_endian: cloud.is_bigendian, ..Self::default() };
        let intensity = cloud.intensity_field();
        // An empty cloud may have no fields, and has nothing to copy.
        for field in fields.iter().filter(|_| cloud.point_count() > 0) {
            let source = match (field.name.as_str(), layout) {
                ("intensity", Some(_)) if intensity.is_none() => continue,
                ("intensity", Some(_)) => intensity,
                (name, _) => cloud.field(name),
            };
            let Some(source) = source else {
                return Err(Error::Cloud(format!(
                    "filter.output_format needs the field `{}`, which the cloud lacks; use xyzi, \
                     or leave it empty to keep the input's layout",
                    field.name
                )));
            };
            if Some(source) == intensity {
                repacker.intensity = Some((field.offset as usize, field.datatype));
            }
            repacker.add_step(cloud.locate(source)?, field);
        }
        Ok(Self { fields, ..repacker })
    }

    fn add_step(&mut self, (from, source): (usize, FieldType), field: &Field) {
        let (to, bytes, target) = (field.offset as usize, field.bytes(), field.datatype);
        match self.steps.last_mut() {
            _ if source != target => self.steps.push(Step::Convert { from, to, source, target }),
            _ if self.big_endian => {
                self.steps.push(Step::Swap { from, to, bytes, size: target.size() })
            }
            Some(Step::Copy { from: start, to: out, bytes: run })
                if *start + *run == from && *out + *run == to =>
            {
                *run += bytes;
            }
            _ => self.steps.push(Step::Copy { from, to, bytes }),
        }
    }

    #[inline]
    pub(crate) fn measured(&self, record: &[u8], out: &mut [u8]) {
        // Constant lengths compile to one or two moves.
        match (self.steps.as_slice(), out.len()) {
            ([Step::Copy { from: 0, bytes: 16, .. }], 16) => {
                out[..16].copy_from_slice(&record[..16])
            }
            ([Step::Copy { from: 0, bytes: 32, .. }], 32) => {
                out[..32].copy_from_slice(&record[..32])
            }
            _ => self.run_steps(record, out),
        }
    }

    fn run_steps(&self, record: &[u8], out: &mut [u8]) {
        out.fill(0);
        for step in &self.steps {
            match *step {
                Step::Copy { from, to, bytes } => {
                    out[to..][..bytes].copy_from_slice(&record[from..][..bytes])
                }
                Step::Swap { from, to, bytes, size } => {
                    out[to..][..bytes].copy_from_slice(&record[from..][..bytes]);
                    out[to..][..bytes].chunks_mut(size).for_each(<[u8]>::reverse);
                }
                Step::Convert { from, to, source, target } => {
                    target.write(source.read(&record[from..], self.big_endian), &mut out[to..]);
                }
            }
        }
    }

    /// Writes a new point into zeroed bytes; its other fields stay zero.
    #[inline]
    pub(crate) fn interpolated(&self, point: &Point, out: &mut [u8]) {
        out[..12].copy_from_slice(&xyz_bytes(point));
        if let Some((at, datatype)) = self.intensity {
            datatype.write(point[3].into(), &mut out[at..]);
        }
    }
}

#[inline]
pub(crate) fn xyz_bytes(&[x, y, z, _]: &Point) -> [u8; 12] {
    bytemuck::cast([x.to_le_bytes(), y.to_le_bytes(), z.to_le_bytes()])
}

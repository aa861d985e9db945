//! The clouds that Autoware and Nav2 take: `obstacles` and `ground` as XYZIRC, and `segmented` as XYZCPE.

use crate::FieldType::{F32, U8};
use crate::class_role::ClassRole;
use crate::layout::xyz_bytes;
use crate::{Cloud, Field, Layout, Pose, Result, Segmentation};

/// What drivers call the number of a point's beam, in order of preference.
const CHANNEL_NAMES: [&str; 6] = ["channel", "ring", "line", "laser_id", "laser_number", "beam"];

#[derive(Debug, Clone, Copy)]
struct MergedPoint {
    position: [f32; 3],
    probability: f32,
    entropy: f32,
    channel: u16,
    intensity: u8,
    return_type: u8,
    role: ClassRole,
}

/// Measured points of one sensor or several, in one frame, with all that the merged clouds need.
#[derive(Debug, Clone, Default)]
pub struct MergedPoints {
    points: Vec<MergedPoint>,
}

impl Segmentation {
    /// The measured points. `to_frame` takes the input, in metres, into the merged clouds' frame.
    pub fn points_to_merge(&self, input: &Cloud, to_frame: &Pose) -> Result<MergedPoints> {
        let reader = input.reader()?;
        self.check_input(input)?;
        let to_frame = Pose::scaling(self.placement.unit_scale).then(to_frame);
        let located = |name: &&str| input.locate(input.field(name)?).ok();
        let return_type = located(&"return_type");
        let channel = CHANNEL_NAMES.iter().find_map(located);

        let intensity_to_byte = 255.0 / self.intensity_max;

        let measured = self.sources().iter().zip(self.points()).zip(&self.labels).enumerate();
        let points = measured.map(|(index, ((&source, point), label))| {
            let record = reader.record(source as usize);
            let value = |field: Option<(usize, crate::FieldType)>| {
                field.map_or(0.0, |(at, datatype)| datatype.read(&record[at..], input.is_bigendian))
            };
            MergedPoint {
                position: to_frame.apply(reader.precise(source as usize).0).map(|axis| axis as f32),
                probability: self.id_probability.get(index).copied().unwrap_or(label.score),
                entropy: self.entropy.get(index).copied().unwrap_or(f32::NAN),
                channel: value(channel) as u16,
                intensity: (point[3] * intensity_to_byte + 0.5) as u8,
                return_type: value(return_type) as u8,
                role: self.roles[usize::from(label.class_id)],
            }
        });
        Ok(MergedPoints { points: points.collect() })
    }
}

impl MergedPoints {
    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    pub fn move_by(&mut self, motion: &Pose) {
        for point in &mut self.points {
            point.position = motion.apply(point.position.map(f64::from)).map(|axis| axis as f32);
        }
    }

    /// Appends another sensor's points, moved by `motion` if there is one.
    pub fn append(&mut self, mut other: Self, motion: Option<&Pose>) {
        if let Some(motion) = motion {
            other.move_by(motion);
        }
        if self.points.is_empty() {
            *self = other;
        } else {
            self.points.append(&mut other.points);
        }
    }

    /// The points whose label is not in `obstacles.remove`, as XYZIRC.
    pub fn write_obstacles(&self, output: &mut Cloud<'_>) {
        self.write_xyzirc(output, |role| role.is_obstacle);
    }

    /// The other points, less noise and whatever else is no ground, as XYZIRC.
    pub fn write_ground(&self, output: &mut Cloud<'_>) {
        self.write_xyzirc(output, ClassRole::is_ground);
    }

    fn write_xyzirc(&self, output: &mut Cloud<'_>, is_kept: impl Fn(&ClassRole) -> bool) {
        write_records(
            output,
            Layout::Xyzirc.fields(),
            self.points.iter().filter(|point| is_kept(&point.role)),
            |point, record: &mut [u8; 16]| {
                record[12] = point.intensity;
                record[13] = point.return_type;
                record[14..].copy_from_slice(&point.channel.to_le_bytes());
            },
        );
    }

    /// Every point, as XYZCPE with Autoware's class ids.
    pub fn write_segmented(&self, output: &mut Cloud<'_>) {
        let places = [
            ("x", 0, F32),
            ("y", 4, F32),
            ("z", 8, F32),
            ("class_id", 12, U8),
            ("probability", 16, F32),
            ("entropy", 20, F32),
        ];
        let fields = places.map(|(name, offset, datatype)| Field::new(name, offset, datatype));
        write_records(output, fields.into(), self.points.iter(), |point, record: &mut [u8; 24]| {
            record[12] = point.role.autoware_id;
            record[16..20].copy_from_slice(&point.probability.to_le_bytes());
            record[20..].copy_from_slice(&point.entropy.to_le_bytes());
        });
    }
}

/// Each record begins with the position, and `fill` writes the rest.
fn write_records<'a, const STEP: usize>(
    output: &mut Cloud<'_>,
    fields: Vec<Field>,
    points: impl Iterator<Item = &'a MergedPoint>,
    fill: impl Fn(&MergedPoint, &mut [u8; STEP]),
) {
    let data = output.data.to_mut();
    data.clear();
    for point in points {
        let [x, y, z] = point.position;
        let mut record = [0; STEP];
        record[..12].copy_from_slice(&xyz_bytes(&[x, y, z, 0.0]));
        fill(point, &mut record);
        data.extend_from_slice(&record);
    }
    output.describe_one_row(fields, STEP, true);
}

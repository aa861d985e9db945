//! A map's points as a cloud.

use frnet_core::FieldType::{F32, F64, U8};
use frnet_core::{Cloud, Field};
use frnet_scene::MapPoint;

/// In metres. Nearer the origin, 32 bits move no point by over half a millimetre.
const FARTHEST_NARROW: f64 = 16_384.0;

/// `x y z intensity class_id probability`, with coordinates of 64 bits if they need them.
pub fn map_cloud(points: &[MapPoint]) -> Cloud<'static> {
    let is_far = |point: &MapPoint| point.position.iter().any(|it| it.abs() >= FARTHEST_NARROW);
    cloud_of(points, points.iter().any(is_far))
}

pub fn cloud_of(points: &[MapPoint], is_wide: bool) -> Cloud<'static> {
    let axis = if is_wide { F64 } else { F32 };
    let columns = [
        ("x", axis),
        ("y", axis),
        ("z", axis),
        ("intensity", F32),
        ("class_id", U8),
        ("probability", F32),
    ];
    let mut point_step = 0;
    let fields = columns.map(|(name, datatype)| {
        point_step += datatype.size() as u32;
        Field::new(name, point_step - datatype.size() as u32, datatype)
    });
    let mut data = vec![0; points.len() * point_step as usize];
    for (row, point) in data.chunks_exact_mut(point_step as usize).zip(points) {
        let MapPoint { position: [x, y, z], intensity, class, share } = *point;
        let values = [x, y, z, intensity.into(), class.into(), share.into()];
        for (field, value) in fields.iter().zip(values) {
            field.datatype.write(value, &mut row[field.offset as usize..]);
        }
    }
    let (fields, width, row_step) = (fields.into(), points.len() as u32, data.len() as u32);
    Cloud { fields, width, point_step, row_step, data: data.into(), ..Cloud::from_points(&[]) }
}

//! The ego crop box, as a marker for RViz.

use frnet_core::CropBox;
use r2r::geometry_msgs::msg::{Point, Vector3};
use r2r::std_msgs::msg::{ColorRGBA, Header};
use r2r::visualization_msgs::msg::Marker;

use crate::logging::without_nul;

/// It lacks only its stamp.
pub fn marker(bounds: CropBox, frame: &str) -> Marker {
    const LINE_LIST: i32 = 5;
    const EDGE_ENDS: [usize; 24] =
        [0, 1, 1, 2, 2, 3, 3, 0, 4, 5, 5, 6, 6, 7, 7, 4, 0, 4, 1, 5, 2, 6, 3, 7];
    let (min, max) = (bounds.min.map(f64::from), bounds.max.map(f64::from));
    let corner = |index: usize| Point {
        x: [max, min, min, max][index % 4][0],
        y: [max, max, min, min][index % 4][1],
        z: [min, max][index / 4][2],
    };
    let mut marker = Marker {
        header: Header { frame_id: without_nul(frame), ..Header::default() },
        ns: "ego_crop_box".into(),
        type_: LINE_LIST,
        scale: Vector3 { x: 0.05, y: 0.0, z: 0.0 },
        color: ColorRGBA { r: 0.0, g: 1.0, b: 0.0, a: 1.0 },
        points: EDGE_ENDS.map(corner).into(),
        ..Marker::default()
    };
    marker.pose.orientation.w = 1.0;
    marker
}

//! `frnet_core`, from a cloud's bytes to the plan.

use std::borrow::Cow;

use frnet_core::{
    Cloud, CropBox, Error, FEATURES, Field, FieldType, Grid, Layout, MAX_POINTS, Plan, Point,
    PointReader, Scan, Sensor, SensorModel, Transform, TransformTree,
};

#[test]
fn field_types_have_the_codes_and_sizes_of_ros() {
    for code in 1..=10 {
        let datatype = FieldType::from_code(code).unwrap();
        let size = match datatype {
            FieldType::I8 | FieldType::U8 => 1,
            FieldType::I16 | FieldType::U16 => 2,
            FieldType::I32 | FieldType::U32 | FieldType::F32 => 4,
            FieldType::F64 | FieldType::I64 | FieldType::U64 => 8,
        };
        assert_eq!((datatype as u8, datatype.size()), (code, size));
    }
    assert_eq!(FieldType::from_code(0), None);
}

#[test]
fn a_cloud_built_by_hand_is_read() {
    let mut data = [0; 13];
    for (bytes, value) in data.chunks_exact_mut(4).zip([1.0, 2.0, 3.0]) {
        FieldType::F32.write(value, bytes);
    }
    FieldType::U8.write(40.0, &mut data[12..]);
    let intensity =
        Field { name: "intensity".into(), offset: 12, datatype: FieldType::U8, count: 1 };
    let float = |name, offset| Field::new(name, offset, FieldType::F32);
    let cloud = Cloud {
        fields: vec![float("x", 0), float("y", 4), float("z", 8), intensity.clone()],
        width: 1,
        height: 1,
        point_step: 13,
        row_step: 13,
        is_bigendian: false,
        is_dense: true,
        data: Cow::Borrowed(&data),
    };
    assert_eq!(cloud.point_count(), 1);
    assert_eq!(cloud.field("z").unwrap().offset, 8);
    assert_eq!(cloud.intensity_field(), Some(&intensity));
    let reader: PointReader = cloud.reader().unwrap();
    assert!(reader.has_intensity());
    assert_eq!(reader.values().len(), 1);
    assert_eq!(reader.values().next(), Some([1.0, 2.0, 3.0, 40.0]));

    let too_wide = Cloud { width: MAX_POINTS as u32 + 1, ..cloud };
    assert!(matches!(too_wide.reader(), Err(Error::Cloud(_))));
}

#[test]
fn layouts_parse_and_list_their_fields() {
    for name in ["xyzi", "xyzirc", "xyziradrt", "xyzircaedt"] {
        let layout: Layout = name.parse().unwrap();
        let fields = match layout {
            Layout::Xyzi => 4,
            Layout::Xyzirc => 6,
            Layout::Xyziradrt => 9,
            Layout::Xyzircaedt => 10,
        };
        assert_eq!((layout.to_string().as_str(), layout.fields().len()), (name, fields));
    }
}

#[test]
fn sensors_have_their_grids() {
    let grid = Grid { rows: 128, columns: 256 };
    let qt128 = Sensor {
        fov_up_deg: 52.6,
        fov_down_deg: -52.6,
        frustum: grid,
        interpolation: Grid::new(128, 1024),
    };
    assert_eq!(SensorModel::Qt128.sensor(), qt128);
    assert_eq!(SensorModel::with_grid(grid), Some(SensorModel::Qt128));
    assert_eq!("ot128".parse(), Ok(SensorModel::Ot128));
    assert_eq!(SensorModel::ALL[0].to_string(), "ot128");
    assert_eq!(grid.reduced(2).to_string(), "64 x 128");
    assert_eq!(grid.reduced_pixel(2 * 256 + 7, 2), 128 + 3);
    assert!(grid.pixels() <= Grid::MAX_PIXELS && grid.columns <= Grid::MAX_SIDE);
}

#[test]
fn transforms_chain() {
    let no_turn = [0.0, 0.0, 0.0, 1.0];
    let mut tree = TransformTree::default();
    tree.set("base_link", "kit", [1.0, 0.0, 0.0], no_turn).unwrap();
    tree.set("kit", "lidar", [0.0, 0.0, 2.0], no_turn).unwrap();
    let expected = Transform([[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 2.0]]);
    assert_eq!(tree.lookup("lidar", "base_link"), Some(expected));
    assert_eq!(tree.lookup("lidar", "map"), None);
    assert_eq!(Transform::from_quaternion([1.0, 0.0, 2.0], no_turn), Ok(expected));
    assert_eq!(Transform::from_euler([0.0; 3], [0.0; 3]), Ok(Transform::IDENTITY));
}

#[test]
fn a_scan_crops_and_sorts_into_cells() {
    let ahead: Point = [10.0, 0.0, 0.0, 1.0];
    let further: Point = [12.0, 0.0, 0.0, 2.0];
    let left: Point = [0.0, 10.0, 0.0, 3.0];
    let cloud = Cloud::from_points(&[ahead, [f32::NAN; 4], [0.5, 0.0, 0.0, 0.0], left, further]);
    let vehicle = CropBox { min: [-1.0; 3], max: [1.0; 3] };
    let sensor = SensorModel::Qt128.sensor();
    let mut scan = Scan::default();
    scan.prepare(&cloud, &sensor, 1.0, Some((&vehicle, &Transform::IDENTITY))).unwrap();
    assert_eq!((scan.input_points(), scan.unusable_points(), scan.cropped_points()), (5, 1, 1));
    assert_eq!(scan.points(), [ahead, left, further]);
    assert_eq!(scan.sources(), [0, 3, 4]);

    let plan: &Plan = scan.plan();
    assert_eq!(plan.grid(), sensor.frustum);
    assert_eq!(plan.points(), [left, ahead, further]);
    assert_eq!(plan.cells(), [64 * 256 + 64, 64 * 256 + 128]);
    assert_eq!(plan.starts(), [0, 1, 3]);
    assert_eq!(plan.rows(), [1, 0, 2]);
    assert_eq!(plan.cell_rows(1), 1..3);
    let features: Vec<[f32; FEATURES]> = plan.features(1..2).collect();
    assert_eq!(features[0], [10.0, 0.0, 0.0, 1.0, 10.0, -1.0, 0.0, 0.0]);
}

//! Labels, and the three clouds byte for byte.

use frnet_core::FieldType::{F32, F64, U8, U16, U32};
use frnet_core::{ClassFilter, Cloud, Label, Layout, Point, Transform};

use crate::support::{XYZ, cloud, labeller};

/// A dual return and a neighbour, with a gap of one pixel between them.
const POINTS: [Point; 3] =
    [[20.0, 0.015, -1.0, 0.0], [30.0, 0.0225, -1.5, 21.0], [20.01, -0.046, -1.0, 100.0]];
const NEW: Point = [25.0, -0.011_741_638, -1.25, 60.5];

fn xyz(point: Point) -> Vec<u8> {
    point[..3].iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// With the interpolated points in its outputs.
fn as_autoware(layout: Option<Layout>) -> crate::support::Labeller {
    labeller(|parameters| {
        parameters.publish_interpolated = true;
        parameters.output_format = layout;
    })
}

fn filtered(input: &Cloud, layout: Option<Layout>) -> frnet_core::Result<Cloud<'static>> {
    let (mut labeller, mut output) = (as_autoware(layout), Cloud::default());
    labeller.segment(input, None)?.write_filtered(input, &mut output).map(|()| output)
}

#[test]
fn the_farther_return_makes_the_new_point_and_every_output_has_it() {
    let (mut labeller, mut output) = (as_autoware(None), Cloud::default());
    let frame = labeller.segment(&Cloud::from_points(&POINTS), None).unwrap();
    let all = [POINTS[0], POINTS[1], POINTS[2], NEW];
    assert_eq!(frame.points(), all);
    assert_eq!(frame.scan().plan().cells(), [57 * 1024 + 511, 57 * 1024 + 512]);

    frame.write_segmentation(&mut output);
    let record =
        |(point, class)| [xyz(point), vec![class], 0.75f32.to_le_bytes().to_vec()].concat();
    assert_eq!(
        *output.data,
        all.into_iter().zip([0, 21, 19, 6]).flat_map(record).collect::<Vec<_>>()
    );
    assert_eq!((output.width, output.height, output.point_step, output.row_step), (4, 1, 17, 68));
    let names: Vec<_> =
        output.fields.iter().map(|f| (f.name.as_str(), f.offset, f.datatype)).collect();
    assert_eq!(names[3..], [("class_id", 12, U8), ("probability", 13, F32)]);

    frame.write_visualization(&mut output);
    let colours = [0xFF00FF_u32, 0xFFF096, 0xBDB76B, 0xFFFF00];
    let record = |(point, rgb): (Point, u32)| [xyz(point), rgb.to_le_bytes().to_vec()].concat();
    assert_eq!(*output.data, all.into_iter().zip(colours).flat_map(record).collect::<Vec<_>>());
}

#[test]
fn the_filtered_cloud_keeps_measured_fields_and_zeroes_those_of_new_points() {
    let irc = [("intensity", 12, U8), ("return_type", 13, U8), ("channel", 14, U16)];
    // A simulator sends these two the other way round.
    let aedt = [
        ("elevation", 16, F32),
        ("azimuth", 20, F32),
        ("distance", 24, F32),
        ("time_stamp", 28, U32),
    ];
    let input = cloud(&[XYZ, &irc, &aedt].concat(), 32, &POINTS);

    let own = filtered(&input, None).unwrap();
    assert_eq!(own.fields, Layout::Xyzircaedt.fields());
    assert_eq!(own.data[16..24], [20f32.to_le_bytes(), 16f32.to_le_bytes()].concat());
    assert_eq!(own.data[64..], [xyz(NEW), vec![60], vec![0; 19]].concat());
    let short = filtered(&input, Some(Layout::Xyzirc)).unwrap();
    assert_eq!(short.data[..16], [xyz(POINTS[1]), vec![21, 13, 14, 0]].concat());
    let plain = filtered(&input, Some(Layout::Xyzi)).unwrap();
    assert_eq!(plain.data, Cloud::from_points(&[POINTS[1], POINTS[2], NEW]).data);
    let error = filtered(&input, Some(Layout::Xyziradrt)).unwrap_err();
    assert!(error.to_string().contains("needs the field `ring`"));
}

#[test]
fn the_padded_xyziradrt_is_written_packed() {
    let rest = [
        ("intensity", 12, F32),
        ("ring", 16, U16),
        ("azimuth", 20, F32),
        ("distance", 24, F32),
        ("return_type", 28, U8),
        ("time_stamp", 32, F64),
    ];
    let output = filtered(&cloud(&[XYZ, &rest].concat(), 40, &POINTS), None).unwrap();
    assert_eq!((output.point_step, &output.fields), (35, &Layout::Xyziradrt.fields()));
    assert_eq!(output.data[26..35], [&[28][..], &32f64.to_le_bytes()].concat());
}

#[test]
fn new_points_are_withheld_by_default_and_one_beyond_fp16_is_discarded() {
    let mut withholding = labeller(|_| {});
    assert_eq!(withholding.segment(&Cloud::from_points(&POINTS), None).unwrap().points(), POINTS);
    let bright = POINTS.map(|[x, y, z, _]| [x, y, z, 40_000.0]);
    assert_eq!(
        as_autoware(None).segment(&Cloud::from_points(&bright), None).unwrap().points(),
        bright
    );
}

#[test]
fn the_box_removes_what_is_strictly_inside_it_in_its_own_frame() {
    let turned =
        Transform::from_quaternion([0.0; 3], [0.0, 0.0, 0.5f64.sqrt(), 0.5f64.sqrt()]).unwrap();
    let points = [[5.0, 0.0, 1.0, 1.0], [0.0, -5.0, 1.0, 2.0], [1.0, 0.0, 3.1, 3.0]];
    for (transform, classes) in [(Transform::IDENTITY, [26, 2, 3]), (turned, [1, 26, 3])] {
        let mut labeller = labeller(|_| {});
        let frame = labeller.segment(&Cloud::from_points(&points), Some(&transform)).unwrap();
        assert_eq!(frame.input_classes(), classes);
    }
}

#[test]
fn a_failed_frame_gives_nothing_and_leaves_nothing_in_the_next() {
    let mut labeller = labeller(|_| {});
    labeller.segment(&Cloud::from_points(&POINTS), None).unwrap();
    assert!(labeller.segment(&Cloud::from_points(&[[9.0, 0.0, 0.0, 13.0]]), None).is_err());
    let frame = labeller.segment(&Cloud::from_points(&POINTS[2..]), None).unwrap();
    assert_eq!((frame.points(), frame.input_classes()), (&POINTS[2..], vec![19]));
}

#[test]
fn the_first_maximum_wins_nan_never_does_and_the_threshold_is_inclusive() {
    let decide =
        |row: &[f32]| Label::decide(row, &ClassFilter { classes: vec![0], threshold: 0.05 });
    assert_eq!(decide(&[0.05, 0.4, 0.4]), Label { class_id: 1, score: 0.4, keep: false });
    assert_eq!(decide(&[0.049, f32::NAN, 0.2]), Label { class_id: 2, score: 0.2, keep: true });
    assert_eq!(decide(&[f32::NAN; 4]), Label { class_id: 3, score: -1e9, keep: true });
}

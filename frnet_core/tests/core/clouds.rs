//! What drivers send.

use frnet_core::FieldType::{self, F32, F64, I16, U8, U16, U32};
use frnet_core::{Cloud, Field, Layout, Point};
use proptest::prelude::*;

use crate::support::{Fields, XYZ, cloud, labeller};

const POINTS: [Point; 4] =
    [[10.0, 1.0, -2.0, 5.0], [-3.0, 7.0, 1.0, 200.0], [4.0, -9.0, 0.0, 1.0], [8.0, 8.0, -1.0, 0.0]];

fn read(cloud: &Cloud) -> Vec<Point> {
    labeller(|_| {}).segment(cloud, None).unwrap().points().to_vec()
}

fn refusal(cloud: &Cloud) -> String {
    labeller(|_| {}).segment(cloud, None).unwrap_err().to_string()
}

#[test]
fn every_drivers_layout_gives_the_same_points_in_either_byte_order() {
    let layouts: [(&str, Fields, u32); 9] = [
        (
            "a wider type",
            &[("intensity", 12, U8), ("return_type", 13, U8), ("channel", 14, U16)],
            32,
        ),
        ("PCL", &[("intensity", 16, F32)], 32),
        ("Ouster", &[("intensity", 16, F32), ("t", 20, U32), ("reflectivity", 24, U16)], 48),
        ("Velodyne", &[("intensity", 12, F32), ("ring", 16, U16)], 18),
        ("Livox", &[("intensity", 12, F32), ("tag", 16, U8), ("timestamp", 18, F64)], 26),
        ("i", &[("I", 12, U16)], 14),
        ("reflectivity", &[("Reflectivity", 12, U8)], 13),
        ("remission", &[("remission", 13, F64)], 21),
        ("CloudCompare", &[("scalar_Intensity", 12, F32)], 16),
    ];
    let backwards =
        cloud(&[("intensity", 0, U8), ("Z", 1, I16), ("y", 3, F64), ("X", 11, F32)], 15, &POINTS);
    let all = layouts.map(|(name, rest, step)| (name, cloud(&[XYZ, rest].concat(), step, &POINTS)));
    for (name, mut cloud) in all.into_iter().chain([("backwards", backwards)]) {
        assert_eq!(read(&cloud), POINTS, "{name}");
        for record in cloud.data.to_mut().chunks_mut(cloud.point_step as usize) {
            for field in &cloud.fields {
                record[field.offset as usize..][..field.datatype.size()].reverse();
            }
        }
        cloud.is_bigendian = true;
        assert_eq!(read(&cloud), POINTS, "{name}, big-endian");
    }
}

#[test]
fn the_first_element_of_a_field_counts() {
    let mut cloud = cloud(&[XYZ, &[("intensity", 12, U16)]].concat(), 18, &POINTS);
    for count in [0, 3] {
        cloud.fields[3].count = count;
        assert_eq!(read(&cloud), POINTS);
    }
}

#[test]
fn row_step_is_believed_only_where_the_data_bears_it_out() {
    let square = Cloud { width: 2, height: 2, ..Cloud::from_points(&POINTS) };
    for row_step in [0, 32, 64] {
        assert_eq!(read(&Cloud { row_step, ..square.clone() }), POINTS, "{row_step}");
    }
    let data = [&square.data[..32], &[9; 8], &square.data[32..], &[9; 8]].concat().into();
    assert_eq!(read(&Cloud { row_step: 40, data, ..square }), POINTS);
}

#[test]
fn missing_returns_are_dropped_whatever_is_dense_says() {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let bad =
        [[nan; 4], [inf, 0.0, 0.0, 1.0], [-0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 1.0, nan], [1e30; 4]];
    let cloud = Cloud { is_dense: true, ..Cloud::from_points(&[&bad[..], &POINTS[..1]].concat()) };
    let mut labeller = labeller(|_| {});
    let frame = labeller.segment(&cloud, None).unwrap();
    assert_eq!((frame.points(), frame.scan().unusable_points()), (&POINTS[..1], 5));
    assert_eq!(frame.input_classes(), [26, 26, 26, 26, 26, 5]);
}

#[test]
fn a_header_that_the_data_does_not_bear_out_is_refused() {
    let good = Cloud::from_points(&POINTS);
    for (cloud, words) in [
        (Cloud { width: 5, ..good.clone() }, "cut short"),
        (Cloud { width: 0, ..good.clone() }, "must set width"),
        (Cloud { width: u32::MAX, height: u32::MAX, ..good.clone() }, "over the limit"),
        (Cloud { point_step: 12, ..good.clone() }, "past the point_step"),
        (Cloud { fields: good.fields[1..].to_vec(), ..good.clone() }, "no field `x`"),
    ] {
        assert!(refusal(&cloud).contains(words), "{}", refusal(&cloud));
    }
    assert!(read(&Cloud::default()).is_empty());
}

#[test]
fn of_fields_with_one_name_the_filtered_cloud_keeps_the_first_that_fits() {
    let sound = Field { count: 4, ..Field::new("ring", 12, U8) };
    let others = [
        Field { count: 9, ..Field::new("ring", 15, U8) },
        Field { count: 9, ..Field::new("ring", 11, U8) },
        Field::new("ring", 99, U16),
    ];
    let mut labeller = labeller(|parameters| {
        parameters.class_probability_threshold = 1.0;
        parameters.publish_interpolated = false;
    });
    for other in others {
        for rings in [[other.clone(), sound.clone()], [sound.clone(), other]] {
            let mut input = Cloud::from_points(&POINTS);
            input.fields.splice(3.., rings);
            let mut output = Cloud::default();
            labeller.segment(&input, None).unwrap().write_filtered(&input, &mut output).unwrap();
            assert_eq!(output.fields[3..], *std::slice::from_ref(&sound), "{:?}", input.fields);
            assert_eq!(output.data, input.data, "{:?}", input.fields);
        }
    }
}

prop_compose! {
    fn any_field()(
        name in prop::sample::select(vec!["x", "y", "z", "X", "intensity", "i", "ring", "_", ""]),
        offset in prop_oneof![9 => 0..24u32, 1 => any::<u32>()],
        code in 1..=10u8,
        count in prop_oneof![9 => 0..3u32, 1 => any::<u32>()],
    ) -> Field {
        Field { count, ..Field::new(name, offset, FieldType::from_code(code).unwrap()) }
    }
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn any_cloud_is_refused_or_gives_consistent_outputs(
        (mut fields, sound) in (prop::collection::vec(any_field(), 0..5), prop::bool::weighted(0.8)),
        (width, height, point_step, row_step) in (0..4u32, 0..3u32, 0..40u32, 0..130u32),
        data in prop::collection::vec(any::<u8>(), 0..300),
        (is_bigendian, layout) in (any::<bool>(), prop::option::of(Just(Layout::Xyzi))),
    ) {
        fields.extend(Layout::Xyzi.fields().into_iter().take(3 * usize::from(sound)));
        let data = data.into();
        let input = Cloud { fields, width, height, point_step, row_step, is_bigendian, is_dense: true, data };
        let mut labeller = labeller(|parameters| {
            (parameters.output_format, parameters.interpolation_width) = (layout, Some(8));
            parameters.frustum_width = Some(8);
        });
        if let Ok(frame) = labeller.segment(&input, None) {
            let mut output = Cloud::default();
            frame.write_filtered(&input, &mut output).unwrap();
            let kept = frame.labels().iter().filter(|label| label.keep).count();
            prop_assert_eq!(output.reader().unwrap().values().len(), kept);
            prop_assert!(frame.points().as_flattened().iter().all(|value| value.is_finite()));
        }
    }
}

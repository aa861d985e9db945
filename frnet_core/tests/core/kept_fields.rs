//! The cloud that keeps the input's fields, and selecting points by label.

use frnet_core::FieldType::{F32, F64, U8, U16, U64};
use frnet_core::{Cloud, Field, Parameters, Point, Result, Transform};

use crate::support::{XYZ, cloud, labeller};

/// A car, a point that is not finite, a pedestrian, and a point in the crop box.
const POINTS: [Point; 4] = [
    [20.0, 1.0, -1.0, 5.0],
    [f32::NAN, 0.0, 0.0, 1.0],
    [9.0, 7.0, -1.0, 17.0],
    [1.0, 0.0, 1.0, 3.0],
];
const CLASSES: [u8; 4] = [5, 255, 17, 255];

fn select(parameters: &mut Parameters, only: &str, without: &str) {
    let list = |names: &str| Some(names.split(',').map(String::from).collect());
    parameters.only = list(only);
    parameters.without = list(without);
}

fn labelled(input: &Cloud, only: &str, without: &str) -> Result<Cloud<'static>> {
    let mut labeller = labeller(|parameters| {
        parameters.keep_fields = true;
        select(parameters, only, without);
    });
    let mut output = Cloud::default();
    labeller.segment(input, Some(&Transform::IDENTITY))?.write_labelled(input, &mut output)?;
    Ok(output)
}

fn names(cloud: &Cloud) -> String {
    Vec::from_iter(cloud.fields.iter().map(|field| field.name.as_str())).join(" ")
}

#[test]
fn every_row_is_kept_bit_for_bit_whatever_the_byte_order_and_padding() {
    let fields = [("intensity", 0, U16), ("x", 4, F64), ("y", 12, F32), ("z", 16, F32)];
    let mut input = cloud(&[&fields[..], &[("_", 20, U8), ("t", 24, U64)]].concat(), 36, &POINTS);
    let mut expected = Vec::new();
    for (row, class) in input.data.to_mut().chunks_mut(36).zip(CLASSES) {
        // No float holds this time.
        row[24..32].copy_from_slice(&(u64::MAX - 2).to_le_bytes());
        let probability: f32 = if class == 255 { 0.0 } else { 0.75 };
        expected.extend(
            [&row[..2], &row[4..20], &row[24..32], &[class], &probability.to_le_bytes()].concat(),
        );
    }
    let output = labelled(&input, "", "").unwrap();
    assert_eq!(names(&output), "intensity x y z t class_id probability");
    assert_eq!((output.point_step, &*output.data), (31, &expected[..]));

    let mut organised = Cloud { width: 2, height: 2, row_step: 75, is_bigendian: true, ..input };
    for row in organised.data.to_mut().chunks_mut(36) {
        for field in &organised.fields {
            row[field.offset as usize..][..field.datatype.size()].reverse();
        }
    }
    organised.data.to_mut().splice(72..72, [0xEE; 3]);
    let shaped = Cloud { width: 2, height: 2, row_step: 62, ..output };
    assert_eq!(labelled(&organised, "", "").unwrap(), shaped);
}

#[test]
fn repeated_names_and_earlier_labels_are_kept_under_new_names() {
    let rest = ["intensity", "ring", "ring", "ring_2", "class_id", "", "probability", "x"];
    let mut input = cloud(XYZ, 20, &POINTS);
    input.fields.extend((12..).zip(rest).map(|(offset, name)| Field::new(name, offset, U8)));
    let once = labelled(&input, "", "").unwrap();
    let own = "x y z intensity ring ring_3 ring_2 input_class_id unnamed input_probability x_2";
    assert_eq!(names(&once), format!("{own} class_id probability"));
    assert_eq!(
        names(&labelled(&once, "", "").unwrap()),
        format!("{own} input_class_id_2 input_probability_2 class_id probability")
    );
}

#[test]
fn a_field_that_cannot_be_kept_is_an_error_and_an_empty_cloud_is_not() {
    let mut input = Cloud::from_points(&POINTS);
    input.fields.push(Field { count: 3, ..Field::new("normal", 8, F32) });
    assert!(labelled(&input, "", "").unwrap_err().to_string().contains("`normal` ends at byte 20"));
    input.fields[4].offset = 0;
    assert_eq!(labelled(&input, "", "").unwrap().point_step, 33);
    input.fields.push(input.fields[4].clone());
    assert!(labelled(&input, "", "").unwrap_err().to_string().contains("overlap"));
    assert_eq!(names(&labelled(&Cloud::default(), "", "").unwrap()), "x y z class_id probability");
}

#[test]
fn a_selection_gives_the_same_rows_while_labelling_and_afterwards() {
    let input = Cloud::from_points(&POINTS);
    let whole = labelled(&input, "", "").unwrap();
    for (only, without, expected) in [
        ("Car,pedestrian", "", &[5, 17][..]),
        ("", "car", &[255, 17, 255]),
        ("", "car,unlabelled", &[17]),
        ("car", "car", &[]),
    ] {
        let chosen = labelled(&input, only, without).unwrap();
        assert_eq!(chosen.class_ids().unwrap(), expected);
        let labeller = labeller(|parameters| {
            parameters.keep_fields = true;
            select(parameters, only, without);
        });
        assert_eq!(labeller.0.settings().selection.apply(&whole).unwrap(), chosen);
    }
    let mut parameters = Parameters::default();
    select(&mut parameters, "cars", "");
    assert!(parameters.settings().unwrap_err().to_string().contains("the nearest is `car`"));
}

#[test]
fn a_selection_applies_to_all_three_clouds() {
    let road = [15.0, -4.0, -2.0, 0.0];
    let input = Cloud::from_points(&[POINTS[0], road, POINTS[2]]);
    let mut labeller = labeller(|parameters| select(parameters, "", "car"));
    let frame = labeller.segment(&input, None).unwrap();
    let mut output = Cloud::default();
    let xs = |cloud: &Cloud| Vec::from_iter(cloud.reader().unwrap().values().map(|p| p[0]));
    frame.write_labelled(&input, &mut output).unwrap();
    assert_eq!(output.class_ids().unwrap(), [0, 17]);
    frame.write_visualization(&mut output);
    assert_eq!(xs(&output), [15.0, 9.0]);
    frame.write_filtered(&input, &mut output).unwrap();
    assert_eq!(xs(&output), [9.0]);
}

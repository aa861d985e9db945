use frnet_models::{Lidar, street_sweep};

use super::*;
use crate::{
    Cloud, Parameters, Placement, Pose, Preprocessor, Settings, StampedTransform, TransformBuffer,
};

fn settings(values: &[(&str, &str)]) -> Settings {
    let mut parameters = Parameters::default();
    for (name, value) in values {
        parameters.set(name, &value.parse().unwrap()).unwrap();
    }
    parameters.settings().unwrap()
}

fn review(
    hints: &mut Hints,
    cloud: &Cloud,
    settings: &Settings,
    placement: &Placement,
) -> Vec<String> {
    let sweep = Preprocessor::new(settings.clone()).prepare(cloud, placement.clone()).unwrap();
    hints.review(&Evidence { cloud, scan: sweep.scan(), settings, placement })
}

fn warnings(cloud: &Cloud, values: &[(&str, &str)]) -> Vec<String> {
    let settings = settings(values);
    let placement = settings.frames.complete(Placement::default()).unwrap();
    review(&mut Hints::default(), cloud, &settings, &placement)
}

fn street(seed: u64) -> Vec<Point> {
    street_sweep(&Lidar::ot128().with_azimuth_steps(60), seed).points
}

fn moved(points: &[Point], pose: &Pose) -> Cloud<'static> {
    let apply = |&[x, y, z, intensity]: &Point| {
        let [x, y, z] = pose.apply([x, y, z].map(f64::from)).map(|value| value as f32);
        [x, y, z, intensity]
    };
    Cloud::from_points(&points.iter().map(apply).collect::<Vec<_>>())
}

#[test]
fn each_suspicious_input_is_named_once_and_ordinary_input_never() {
    let cases = [
        (-1.0, 80.0, true, None),
        (-1.0, 0.0, false, Some("its fields are [x, y, z]")),
        (-1.0, 0.0, true, Some("no intensity")),
        (-1.0, 0.9, true, Some("to 255")),
        (-1.0, 5100.0, true, Some("to 0.05")),
        (9.0, 80.0, true, Some("100 % of the points lie outside")),
    ];
    let settings = settings(&[]);
    for (z, intensity, has_intensity, expected) in cases {
        let points: Vec<_> = (0..100).map(|k| [10.0, k as f32 * 0.1, z, intensity]).collect();
        let mut cloud = Cloud::from_points(&points);
        cloud.fields.truncate(3 + usize::from(has_intensity));
        let mut hints = Hints::default();
        let given = review(&mut hints, &cloud, &settings, &Placement::default());
        assert_eq!(given.len(), usize::from(expected.is_some()), "{given:?}");
        assert!(expected.is_none_or(|text| given[0].contains(text)), "{given:?}");
        assert!(review(&mut hints, &cloud, &settings, &Placement::default()).is_empty());
    }
}

#[test]
fn the_advice_on_intensity_follows_the_models_range_and_the_scale_in_use() {
    // The model's range, the scale, the cloud's own intensity, and the scale to be advised.
    let cases = [
        ("1", "1", 0.9, None),
        ("1", "1", 0.002, None),
        ("1", "1", 200.0, Some("0.00392")),
        ("1", "0.004", 255.0, None),
        ("1", "0.004", 0.9, Some("1")),
        ("1", "255", 0.9, Some("1")),
        ("100", "1", 0.9, Some("100")),
        ("255", "1", 9.0, None),
        ("255", "255", 0.9, None),
        ("255", "255", 200.0, Some("1")),
    ];
    for (range, scale, intensity, advised) in cases {
        let points: Vec<_> = (0..100).map(|k| [10.0, k as f32 * 0.1, -1.0, intensity]).collect();
        let values = [("intensity_max", range), ("intensity_scale", scale)];
        let given = warnings(&Cloud::from_points(&points), &values);
        let found = Vec::from_iter(given.iter().filter_map(|text| text.rsplit(") to ").next()));
        assert_eq!(found, Vec::from_iter(advised), "{values:?}, {intensity}: {given:?}");
        assert!(given.iter().all(|text| text.contains(&format!("expects 0..{range};"))));
    }
}

#[test]
fn the_usual_height_is_the_models() {
    let from_a_mast = moved(&street(1), &"0,0,-5,0,0,0".parse().unwrap());
    let about_height = |cloud: &Cloud, model_height| {
        let given = warnings(cloud, &[("model_height", model_height), ("fov_down_deg", "-80")]);
        given.iter().any(|text| text.contains("above the ground"))
    };
    assert!(about_height(&from_a_mast, "2") && !about_height(&from_a_mast, "7"));
    assert!(about_height(&Cloud::from_points(&street(1)), "9"));
}

#[test]
fn a_photon_count_is_passed_over_for_the_reflectivity_beside_it() {
    let mut cloud = Cloud::from_points(&street(1));
    cloud.fields.truncate(3);
    cloud.fields.push(crate::Field::new("intensity", 14, FieldType::U16));
    cloud.fields.push(crate::Field::new("reflectivity", 15, FieldType::U8));
    let given = warnings(&cloud, &[]);
    assert!(given.len() == 1 && given[0].contains("`reflectivity` is within that"), "{given:?}");
    assert_eq!(warnings(&cloud, &[("intensity_field", "reflectivity")]), [""; 0]);
}

#[test]
fn each_wrong_pose_gets_one_warning_and_its_remedy_none() {
    let cases = [
        ("0.9,0,2,0,0,0", "sensor_frame", "sensor_pose"),
        ("20,-9,0,0,0,1", "centred", "sensor_pose"),
        ("3000,-900,40,0,0,1", "centred", "sensor_pose"),
        ("0,0,-30,0,0,0", "--sensor-pose", "sensor_pose"),
        ("2e6,0,0,0,0,0", "1,000 km", ""),
        ("0,0,0,0,0.5236,0", "tilted by", "level"),
        // On its side, a house front can pass for ground at the wrong height.
        ("0,0,0,1.5708,0,0", "--level", "level"),
        ("0,0,0,3.1416,0,0", "upside down", "level"),
    ];
    for seed in 0..8 {
        let points = street(seed);
        assert_eq!(warnings(&Cloud::from_points(&points), &[]), [""; 0], "street {seed}");
        for (text, words, remedy) in cases {
            let pose: Pose = text.parse().unwrap();
            let cloud = moved(&points, &pose);
            let given = warnings(&cloud, &[]);
            assert!(
                given.len() == 1 && given[0].contains(words),
                "{text}, street {seed}: {given:?}"
            );

            let mounting = pose.inverse().then(&Pose::shift([0.0, 0.0, 2.0])).to_string();
            let mended = match remedy {
                "sensor_pose" => warnings(&cloud, &[("sensor_pose", text)]),
                "level" => warnings(&cloud, &[("level", "true"), ("extrinsics", &mounting)]),
                _ => continue,
            };
            assert_eq!(mended, [""; 0], "{text}, street {seed}");
        }
    }
}

#[test]
fn wrong_units_are_named_in_both_directions() {
    let in_millimetres = moved(&street(1), &Pose::scaling(1000.0));
    let given = warnings(&in_millimetres, &[]);
    assert!(given.len() == 1 && given[0].contains("0.001 for millimetres"), "{given:?}");
    assert_eq!(warnings(&in_millimetres, &[("unit_scale", "0.001")]), [""; 0]);
    assert_eq!(warnings(&in_millimetres, &[("check_pose", "false")]), [""; 0]);
    let given = warnings(&Cloud::from_points(&street(1)), &[("unit_scale", "0.001")]);
    assert!(given.len() == 1 && given[0].contains("correct unit_scale"), "{given:?}");
}

#[test]
fn frames_names_and_transforms_count_where_no_ground_is_in_view() {
    let mut buffer = TransformBuffer::default();
    for (parent, child, rotation) in [
        ("map", "base_link", [0.0, 0.0, 0.0, 1.0]),
        ("base_link", "pitched", [0.0, 0.258_819, 0.0, 0.965_926]),
        ("base_link", "turned", [0.0, 0.0, 1.0, 0.0]),
    ] {
        let translation = [0.0, 0.0, 2.0];
        buffer
            .insert(&StampedTransform { parent, child, stamp_ns: None, translation, rotation })
            .unwrap();
    }
    let pole: Vec<_> = (0..100).map(|k| [20.0, 0.0, k as f32 * 0.02, 9.0]).collect();
    let settings = settings(&[("filter.ego_crop_box.enabled", "false")]);
    for (points, frame, expected) in [
        (&pole, "base_link", Some("is in `base_link`")),
        (&pole, "pitched", Some("by its transform, the sensor is tilted by 30")),
        (&pole, "turned", None),
        // Its ground shows that only the name is the vehicle's.
        (&street(1), "base_link", None),
        (&street(1), "map", Some("is in `map`")),
    ] {
        let placement = settings.frames.place(&buffer, frame, 1).unwrap();
        let given =
            review(&mut Hints::default(), &Cloud::from_points(points), &settings, &placement);
        assert_eq!(given.len(), usize::from(expected.is_some()), "{frame}: {given:?}");
        assert!(expected.is_none_or(|text| given[0].contains(text)), "{frame}: {given:?}");
    }
}

#[test]
fn levelling_does_not_hide_a_cloud_in_the_vehicles_frame() {
    let settings = settings(&[("level", "true")]);
    let placement = settings.frames.place(&TransformBuffer::default(), "base_link", 1).unwrap();
    let cloud = moved(&street(1), &Pose::shift([3.0, 0.0, 2.0]));
    let given = review(&mut Hints::default(), &cloud, &settings, &placement);
    assert!(given.len() == 1 && given[0].contains("set sensor_frame"), "{given:?}");
}

#[test]
fn a_pose_warning_stands_until_ten_sound_frames_in_a_row() {
    let sound = Cloud::from_points(&street(1));
    let inverted = moved(&street(1), &"0,0,0,3.14,0,0".parse().unwrap());
    let settings = settings(&[]);
    let mut hints = Hints::default();
    let mut stands_after = |cloud| {
        review(&mut hints, cloud, &settings, &Placement::default());
        hints.pose_warning().is_some()
    };
    assert!(!stands_after(&sound) && stands_after(&inverted));
    assert!((0..9).all(|_| stands_after(&sound)) && stands_after(&inverted));
    assert!((0..9).all(|_| stands_after(&sound)) && !stands_after(&sound));
}

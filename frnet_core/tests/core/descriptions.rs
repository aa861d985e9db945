//! What a model states, and who overrules whom.

use frnet_core::{
    Description, Grid, Label, Origin, Parameters, Result, SensorModel, Settings, StatedValues,
    Value,
};

type Pairs<'a> = &'a [(&'a str, &'a str)];
/// Rows, columns and classes.
type Shape = (usize, usize, usize);

const OWN_SHAPE: Shape = (16, 64, 3);
const OWN: Pairs = &[
    ("frnet.fov_up_deg", "15"),
    ("frnet.fov_down_deg", "-15.0"),
    ("frnet.interpolation_height", "16"),
    ("frnet.interpolation_width", "512"),
    ("frnet.class_names", r#"["ground", "vehicle", "shelf"]"#),
];

fn given(values: Pairs) -> Parameters {
    crate::support::parameters(values).unwrap()
}

/// `file` is the inside of an `ml_package` file's section, if there is such a file.
fn describe(shape: Shape, metadata: Pairs, file: &str, user: &Parameters) -> Result<Description> {
    let (rows, columns, classes) = shape;
    let entries = Vec::from_iter(metadata.iter().map(|&(key, text)| (key.into(), text.into())));
    let mut stated = StatedValues::from_metadata(&entries)?;
    if !file.is_empty() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ml_package_m.param.yaml");
        std::fs::write(&path, format!("/**: {{ros__parameters: {{{file}}}}}")).unwrap();
        stated.add_file(&path)?;
    }
    Description::new(Grid::new(rows, columns), classes, &stated, user)
}

fn own(metadata: Pairs, file: &str, user: &Parameters) -> Result<Settings> {
    describe(OWN_SHAPE, &[OWN, metadata].concat(), file, user)?.settings()
}

fn undescribed(shape: Shape) -> Description {
    describe(shape, &[], "", &Parameters::default()).unwrap()
}

#[test]
fn the_user_wins_over_the_file_and_the_file_over_the_metadata() {
    let metadata = [("frnet.intensity_scale", "255"), ("frnet.filter.classes", r#"["shelf"]"#)];
    let in_effect = |file, user: &Parameters| {
        let settings = own(&metadata, file, user).unwrap();
        (settings.intensity_scale, settings.filter.classes)
    };
    let file = "intensity_scale: 2, filter: {classes: [vehicle]}";
    assert_eq!(in_effect("", &given(&[])), (255.0, vec![2]));
    assert_eq!(in_effect(file, &given(&[])), (2.0, vec![1]));
    assert_eq!(in_effect("intensity_scale: 1, filter.classes: []", &given(&[])), (1.0, vec![]));

    let mut by_name = given(&[("intensity_scale", "1"), ("filter.classes", "[]")]);
    assert_eq!(in_effect(file, &by_name), (1.0, vec![]));
    by_name.unset("intensity_scale");
    assert_eq!(in_effect(file, &by_name), (2.0, vec![]));

    let mut by_field = Parameters::default();
    by_field.intensity_scale = 3.0;
    by_field.filter_classes = vec!["ground".into()];
    assert_eq!(in_effect(file, &by_field), (3.0, vec![0]));

    let vehicle = given(&[("lidars.a.intensity_scale", "1"), ("lidars.b.topic", "/b")]);
    let scales =
        vehicle.lidars().unwrap().into_iter().map(|lidar| in_effect("", &lidar.parameters).0);
    assert_eq!(Vec::from_iter(scales), [1.0, 255.0]);
}

#[test]
fn every_key_is_taken_from_the_metadata_and_no_default_hides_it() {
    let rest = [
        ("frnet.frustum_height", "16"),
        ("frnet.frustum_width", "64"),
        ("frnet.palette", "[1, 2, 3, 4, 5, 6, 7, 8, 9]"),
        ("frnet.unknown_class", r#""shelf""#),
        ("frnet.filter.classes", "[]"),
        ("frnet.filter.class_probability_threshold", "5e-1"),
        ("frnet.obstacles.remove", r#"["shelf"]"#),
        ("frnet.segmented.classes", r#"["shelf=STRUCTURE"]"#),
        ("frnet.intensity_scale", "0.5"),
        ("frnet.intensity_max", "1"),
        ("frnet.model_height", "0.4"),
        ("frnet.trained_tilt_deg", "20"),
        ("frnet.trained_heights", "[0.3, 0.5]"),
        ("frnet.max_range", "60"),
    ];
    let description = describe(OWN_SHAPE, &[OWN, &rest].concat(), "", &given(&[])).unwrap();
    let stated = description.entries().filter(|(.., origin)| **origin == Origin::Metadata);
    assert_eq!(Vec::from_iter(stated.map(|(key, ..)| key)), Description::KEYS);
    assert_eq!(description.warnings(), [""; 0]);

    let settings = description.settings().unwrap();
    assert_eq!(settings.sensor.interpolation, Grid::new(16, 512));
    assert_eq!((settings.sensor.fov_up_deg, settings.sensor.fov_down_deg), (15.0, -15.0));
    assert_eq!((settings.classes.colours()[2], settings.classes.no_label()), ([7, 8, 9], 2));
    assert_eq!((settings.filter.classes.len(), settings.filter.threshold), (0, 0.5));
    assert_eq!(Vec::from_iter(settings.removed_from_obstacles()), ["shelf"]);
    assert_eq!(settings.segmented_ids()[2], 9);
    assert_eq!((settings.intensity_scale, settings.intensity_max), (0.5, 1.0));
    let frames = settings.frames;
    assert_eq!((frames.model_height, frames.trained_heights), (0.4, [0.3, 0.5]));
    assert_eq!((frames.trained_tilt_deg, settings.max_range), (20.0, 60.0));
}

#[test]
fn the_known_shapes_run_and_say_what_was_assumed() {
    let kitti_ground = "road parking sidewalk other-ground terrain";
    let nuscenes_ground = "driveable_surface other_flat sidewalk terrain";
    let newer_ground = "drivable_surface other_flat_surface noise";
    // The top of the view, the interpolation grid, the intensity's range, the filtered class, the
    // id for no label, and what is no obstacle.
    let cases = [
        ((128, 1024, 15), (15.0, (128, 4096), 255.0, 8, 255), newer_ground),
        ((128, 256, 15), (52.6, (128, 1024), 255.0, 8, 255), newer_ground),
        ((32, 480, 15), (10.0, (32, 1920), 255.0, 8, 255), newer_ground),
        ((32, 480, 17), (10.0, (32, 1920), 255.0, 10, 16), nuscenes_ground),
        ((64, 512, 20), (3.0, (64, 2048), 1.0, 8, 19), kitti_ground),
        ((32, 360, 20), (3.0, (64, 2048), 1.0, 8, 19), kitti_ground),
    ];
    for (shape, expected, ground) in cases {
        let description = undescribed(shape);
        let settings = description.settings().unwrap();
        let Settings { sensor, intensity_max, filter, classes, .. } = &settings;
        let interpolation = (sensor.interpolation.rows, sensor.interpolation.columns);
        let found = (
            sensor.fov_up_deg,
            interpolation,
            *intensity_max,
            filter.classes[0],
            classes.no_label(),
        );
        assert_eq!(found, expected, "{shape:?}");
        assert_eq!(Vec::from_iter(settings.removed_from_obstacles()).join(" "), ground);
        let has_no_id = |id: &usize| settings.segmented_ids()[*id] == 255;
        let mut without_id = (0..shape.2).filter(has_no_id);
        assert!(without_id.all(|id| id == usize::from(classes.no_label())), "{shape:?}");
        assert_eq!(std::collections::HashSet::<_>::from_iter(classes.colours()).len(), shape.2);

        let warnings = description.warnings();
        let told = format!("assuming fov_up_deg {:?}", expected.0);
        assert!(warnings.len() == 1 && warnings[0].starts_with(&told), "{warnings:?}");
        // Both forms of the parameters stand for the same settings without the model.
        assert_eq!(description.parameters().settings().unwrap(), settings);
        assert_eq!(description.into_completed().settings().unwrap(), settings);
    }
}

#[test]
fn a_released_model_needs_nothing_and_adds_nothing_to_the_parameters() {
    let description = undescribed((128, 256, 27));
    let only_the_sensor = given(&[("sensor_model", "qt128")]);
    assert_eq!(description.settings(), only_the_sensor.settings());
    assert_eq!(description.entries().count(), Description::KEYS.len());
    assert_eq!(description.warnings(), [""; 0]);
    assert!(description.notes()[0].ends_with("as for qt128"), "{:?}", description.notes());
    assert_eq!(description.into_completed(), only_the_sensor);
}

#[test]
fn what_a_description_leaves_out_follows_from_the_rest_with_a_warning() {
    let file = "fov_up_deg: 9, fov_down_deg: -9, class_names: [floor, shelf, Person]";
    let description = describe(OWN_SHAPE, &[], file, &given(&[])).unwrap();
    let settings = description.settings().unwrap();
    assert_eq!(settings.sensor.interpolation, Grid::new(16, 256));
    assert_eq!((settings.classes.no_label(), settings.segmented_ids()[2]), (Label::NO_CLASS, 5));
    let warnings = description.warnings().join("\n");
    for words in ["interpolation_width 256", "filter.classes removes", "obstacles.remove removes"] {
        assert!(warnings.contains(words), "{warnings}");
    }

    // As the first release took them.
    let grid = [("frustum_height", "16"), ("frustum_width", "64")];
    let description = describe((16, 64, 27), &[], "", &given(&grid)).unwrap();
    assert_eq!(description.settings().unwrap().sensor.fov_up_deg, 15.0);
    assert!(description.warnings()[0].contains("fov_down_deg -25.0, as for ot128"));
    let with_sensor = given(&[grid[0], grid[1], ("sensor_model", "qt128")]);
    let settings = describe((16, 64, 27), &[], "", &with_sensor).unwrap().settings().unwrap();
    assert_eq!(settings.sensor.interpolation, SensorModel::Qt128.sensor().interpolation);
}

#[test]
fn no_class_for_no_label_can_be_stated() {
    let stated =
        describe((128, 256, 27), &[("frnet.unknown_class", r#""""#)], "", &given(&[])).unwrap();
    assert_eq!(stated.parameters().get("unknown_class"), Some(Value::String(String::new())));
    assert_eq!(stated.settings().unwrap().classes.no_label(), Label::NO_CLASS);
}

#[test]
fn a_wrong_description_is_refused_by_its_key_and_source() {
    let in_metadata = [
        ("frnet.fov_up_deg", "1", "`frnet.fov_up_deg` is given twice"),
        ("frnet.filter.classes", "['ground']", "as JSON"),
        ("frnet.unknown_class", "shelf", "as JSON"),
        ("frnet.model_height", "null", "as JSON"),
        ("frnet.model_height", "[2]", "give a finite number"),
        ("frnet.palette", "[0, 0, 256]", "0 to 255"),
        ("frnet.palette", "[0, 0, 0]", "palette from the ONNX metadata"),
        ("frnet.frustum_width", "128", "frustum_width is 16 x 128"),
        ("frnet.intensity_max", "0", "intensity_max from the ONNX metadata"),
        ("frnet.unknown_class", r#""void""#, "unknown_class has `void`"),
    ];
    for (key, text, words) in in_metadata {
        let error = own(&[(key, text)], "", &given(&[])).unwrap_err().to_string();
        assert!(error.contains(words), "{key}: {error}");
    }
    for file in
        ["class_names: [a, b]", "obstacles.remove: [grund]", "fov_down_deg: 20", "palette: red"]
    {
        let error = own(&[], file, &given(&[])).unwrap_err().to_string();
        let key = file.split(':').next().unwrap();
        assert!(error.contains(key) && error.contains("ml_package_m.param.yaml"), "{error}");
    }
    let error = undescribed(OWN_SHAPE).settings().unwrap_err().to_string();
    assert!(error.contains("give fov_up_deg, fov_down_deg, class_names in"), "{error}");
}

#[test]
fn a_sensor_that_is_not_the_models_is_never_passed_over() {
    let user = given(&[("sensor_model", "ot128")]);
    let error = describe((32, 480, 17), &[], "", &user).unwrap().settings().unwrap_err();
    assert!(error.to_string().contains("the sensor's is 128 x 1024"), "{error}");
    let described = describe(OWN_SHAPE, OWN, "", &user).unwrap();
    assert_eq!(described.settings(), own(&[], "", &given(&[])));
    assert!(described.warnings()[0].contains("sensor_model ot128"));
}

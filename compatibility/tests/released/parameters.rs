//! Parameters by name, by field and from the released file.

use std::path::Path;

use frnet_core::{ClassFilter, CropBox, Layout, Parameters, SensorModel, Settings, Value};

/// `all.param.yaml`: every parameter that needs no file.
pub fn released_parameters() -> Parameters {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("4af799b/all.param.yaml");
    let mut parameters = Parameters::default();
    parameters.load_file(&file, Some("/lidar_frnet")).unwrap();
    parameters
}

/// The file's values over the defaults. Setting each field pins its name and its type.
fn by_field() -> Parameters {
    let mut p = Parameters::default();
    p.onnx_path = Some("demo".to_owned());
    p.sensor_model = Some(SensorModel::Qt128);
    p.trt_precision = "fp16".to_owned();
    p.build_only = false;
    p.use_sim_time = false;
    p.class_probability_threshold = 0.1f64;
    p.filter_classes = vec!["drivable_surface".to_owned(), "sidewalk".to_owned()];
    p.output_format = Some(Layout::Xyzi);
    p.crop_enabled = true;
    p.reference_frame = "base_link".to_owned();
    [p.min_x, p.min_y, p.min_z] = [-1f64, -1.0, 0.0];
    [p.max_x, p.max_y, p.max_z] = [3f64, 1.0, 2.0];
    p.max_allowed_processing_time_ms = 200f64;
    p.max_acceptable_consecutive_delay_ms = 1000f64;
    p.validation_callback_interval_ms = 100f64;
    [p.fov_up_deg, p.fov_down_deg] = [Some(52.6f64), Some(-52.6)];
    [p.frustum_width, p.frustum_height] = [Some(256usize), Some(128)];
    [p.interpolation_width, p.interpolation_height] = [Some(1024usize), Some(128)];
    p.num_points = Some(vec![5000usize, 80_000, 120_000]);
    p.num_unique_coors = Some(vec![3000usize, 30_000, 60_000]);
    p.class_names = None::<Vec<String>>;
    p.palette = None::<Vec<u8>>;
    p.backend = "cpu".to_owned();
    p.precision = "precise".to_owned();
    p.threads = 1usize;
    p.intensity_scale = 1f64;
    p.publish_interpolated = false;
    p.queue_depth = 2usize;
    p.max_age_ms = 500f64;
    p.input_timeout_ms = 1000f64;
    p.input_reliability = "reliable".to_owned();
    p.output_reliability = "reliable".to_owned();
    p.onnxruntime_provider = "cpu".to_owned();
    p.p150_device_id = 0u32;
    p.p150_timeout_ms = Some(5000f64);
    p.p150_dispatch = "worker".to_owned();
    p.p150_point_capacity = Some(320_000usize);
    p.p150_recipe = None::<String>;
    p.p150_profile = None::<String>;
    p
}

#[test]
fn the_released_file_loads_whole() {
    let parameters = released_parameters();
    assert_eq!(parameters, by_field());

    let settings: Settings = parameters.settings().unwrap();
    assert_eq!(settings.sensor, SensorModel::Qt128.sensor());
    assert_eq!(settings.classes.names().len(), 27);
    assert_eq!(settings.filter, ClassFilter { classes: vec![0, 2], threshold: 0.1 });
    assert_eq!(settings.crop_box, Some(CropBox { min: [-1.0, -1.0, 0.0], max: [3.0, 1.0, 2.0] }));
    assert_eq!(settings.output_format, Some(Layout::Xyzi));
    assert_eq!((settings.intensity_scale, settings.publish_interpolated), (1.0, false));
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Integer(_) => "integer",
        Value::Double(_) => "double",
        Value::String(_) => "string",
        Value::List(_) => "list",
    }
}

/// With the file's, these are all of the released names.
#[test]
fn parameters_are_set_and_read_by_name() {
    let mut parameters = Parameters::default();
    for (name, text, expected_kind) in [
        ("build_only", "true", "bool"),
        ("threads", "3", "integer"),
        ("intensity_scale", "2.5", "double"),
        ("p150.recipe", "recipe.json", "string"),
        ("p150.profile", "profile.json", "string"),
        ("class_names", "[road]", "list"),
        ("palette", "[1, 2, 3]", "list"),
    ] {
        let value: Value = text.parse().unwrap();
        assert_eq!(kind(&value), expected_kind);
        assert!(Parameters::NAMES.contains(&name));
        parameters.set(name, &value).unwrap();
        assert_eq!(parameters.get(name), Some(value));
    }
    parameters.fill_from(&released_parameters()).unwrap();
    assert_eq!(parameters.get("frustum_width").unwrap().to_string(), "256");
    assert_eq!(parameters.threads, 3);
}

use frnet_core::SensorModel;

use crate::support::parameters;

#[test]
fn a_sensor_overrides_the_shared_values_whichever_was_set_first() {
    let values = [
        ("lidars.top.topic", "/top/points"),
        ("lidars.left.intensity_scale", "2"),
        ("lidars.left.filter.classes", "[car]"),
        ("lidars.rear", ""),
        ("intensity_scale", "9"),
    ];
    let lidars = parameters(&values).unwrap().lidars().unwrap();
    let outline = lidars
        .iter()
        .map(|l| (l.name.as_deref().unwrap(), l.topic.as_deref(), l.parameters.intensity_scale));
    assert!(outline.eq([
        ("top", Some("/top/points"), 9.0),
        ("left", None, 2.0),
        ("rear", None, 9.0)
    ]));
    assert_eq!(lidars[1].parameters.filter_classes, ["car"]);
    assert_eq!(parameters(&[]).unwrap().lidars().unwrap()[0].name, None);
}

#[test]
fn a_sensor_of_another_kind_does_not_inherit_the_shared_models_file_or_grid() {
    let values = [
        ("onnx_path", "/models/frnet_ot128.onnx"),
        ("frustum_width", "1024"),
        ("lidars.top.sensor_model", "ot128"),
        ("lidars.left.sensor_model", "qt128"),
    ];
    let [top, left] = &parameters(&values).unwrap().lidars().unwrap()[..] else { panic!() };
    assert_eq!(top.parameters.frustum_width, Some(1024));
    assert_eq!(left.parameters.onnx_path.as_deref(), Some("/models/frnet_qt128.onnx"));
    assert_eq!(left.parameters.settings().unwrap().sensor, SensorModel::Qt128.sensor());
}

#[test]
fn what_cannot_be_a_sensors_is_refused() {
    for (name, value, words) in [
        ("lidars.front-left.topic", "/a", "letters, digits and _"),
        ("lidars.top.merge.frame", "map", "all sensors together"),
        ("lidars.top.level", "sideways", "true or false"),
        ("lidars.top", "/points", "lidars.top.topic"),
        ("lidars", "[top]", "lidars.top.topic"),
    ] {
        let error = parameters(&[(name, value)]).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(words), "{error}");
    }
}

#[test]
fn two_sensors_cannot_inherit_one_place() {
    for (key, value) in
        [("sensor_frame", "top"), ("sensor_pose", "0,0,2,0,0,0"), ("extrinsics", "0,0,2,0,0,0")]
    {
        let mut values = vec![(key, value), ("lidars.top", "")];
        assert!(parameters(&values).unwrap().lidars().is_ok());
        values.push(("lidars.rear", ""));
        let error = parameters(&values).unwrap().lidars().unwrap_err().to_string();
        assert!(error.contains(&format!("lidars.NAME.{key}")), "{error}");
    }
}

#[test]
fn a_typed_value_reaches_a_sensor_with_another_model() {
    let file = [
        ("onnx_path", "m/frnet_ot128.onnx"),
        ("fov_down_deg", "-25.0"),
        ("lidars.left.sensor_model", "qt128"),
    ];
    let typed = |name: &str, value: &str| {
        let mut parameters = crate::support::parameters(&file).unwrap();
        parameters.insist(name, &value.parse().unwrap()).unwrap();
        parameters.lidars().unwrap().swap_remove(0).parameters
    };
    let left = typed("fov_up_deg", "10.0");
    assert_eq!((left.fov_up_deg, left.fov_down_deg), (Some(10.0), None));
    assert_eq!(typed("sensor_model", "qt128").onnx_path.unwrap(), "m/frnet_qt128.onnx");
}

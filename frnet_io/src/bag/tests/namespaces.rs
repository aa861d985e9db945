//! Whose transforms a cloud gets in the bag of a fleet.

use std::sync::Arc;

use frnet_core::{Cloud, Transforms};

use crate::ros::{Link, encode_transforms};
use crate::{Bag, BagTransforms, BagWriter, Channel, Header, Hooks, Message, ReadOptions, Record};

/// A topic, a child frame and its x. The parent of `lidar` is `base_link`, and any other's is `odom`.
type Published<'a> = (&'a str, &'a str, f64);

/// The x of `lidar` in `frame` for the clouds on `topic`, or the conflict.
fn x_in(frame: &str, topic: &str, published: &[Published]) -> Result<Option<f64>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = BagWriter::create(file.path(), &Hooks::default()).unwrap();
    let cloud = Message::from_cloud(
        &Channel::for_clouds(topic.into()),
        1,
        &Header::new(5, "lidar"),
        &Cloud::default(),
    );
    writer.write(&Record::Message(cloud.clone())).unwrap();
    for &(topic, child, x) in published {
        let parent = if child == "lidar" { "base_link" } else { "odom" }.into();
        let (translation, rotation) = ([x, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]);
        let link = Link { stamp_ns: 5, parent, child: child.into(), translation, rotation };
        let type_name = "tf2_msgs/msg/TFMessage".into();
        let channel =
            Arc::new(Channel { topic: topic.into(), type_name, ..Channel::clone(&cloud.channel) });
        let data = encode_transforms([&link].into_iter());
        writer.write(&Record::Message(Message { channel, data, ..cloud.clone() })).unwrap();
    }
    writer.finish().unwrap();
    let bag = Bag::open(file.path(), &ReadOptions::default()).unwrap();
    let mut transforms = BagTransforms::new(&bag, &bag.topics().unwrap(), topic, &Hooks::default());
    bag.messages().for_each(|message| transforms.observe(&message.unwrap()));
    let x = transforms.at("lidar", frame, 5).ok().map(|pose| pose.apply([0.0; 3])[0]);
    let prepared = |extrinsics: Option<&str>| {
        let mut settings = frnet_core::Parameters::default();
        settings.sensor_model = Some(frnet_core::SensorModel::Qt128);
        let mut settings = settings.settings().unwrap();
        settings.frames.extrinsics = extrinsics.map(|pose| pose.parse().unwrap());
        let mut preprocessor = frnet_core::Preprocessor::new(settings);
        let placement = preprocessor.place(&transforms, "lidar", 5).unwrap();
        preprocessor.prepare(&Cloud::from_points(&[[9.0; 4]]), placement)
    };
    prepared(Some("0,0,2,0,0,0")).unwrap();
    prepared(None).map(|_| x).map_err(|conflict| conflict.to_string())
}

#[test]
fn each_frame_comes_from_the_namespace_nearest_to_the_cloud() {
    let fleet = [
        ("/robot2/tf", "base_link", 78.0),
        ("/robot1/tf", "base_link", 10.0),
        ("/robot10/tf", "base_link", 30.0),
        ("/tf_static", "lidar", 1.0),
        ("/robot2/tf_static", "lidar", 2.0),
    ];
    assert_eq!(x_in("odom", "/robot1/front/points", &fleet), Ok(Some(11.0)));
    assert_eq!(x_in("odom", "robot2/points", &fleet), Ok(Some(80.0)));
    assert_eq!(x_in("odom", "/robot3/points", &fleet), Ok(None));
    assert_eq!(x_in("base_link", "/robot3/points", &fleet), Ok(Some(1.0)));
    let apart = [("/tf_static", "lidar", 1.0), ("/vehicle/tf", "base_link", 10.0)];
    assert_eq!(x_in("odom", "/sensing/points", &apart), Ok(Some(11.0)));
}

#[test]
fn only_a_disagreement_about_the_clouds_own_frames_is_a_conflict() {
    let with =
        |child, x| [("/a/tf_static", "lidar", 1.0), ("/a/tf", child, 10.0), ("/b/tf", child, x)];
    let conflict = x_in("odom", "/points", &with("base_link", 78.0)).unwrap_err();
    assert!(conflict.contains("/a and /b disagree on the frame `base_link`"), "{conflict}");
    assert_eq!(x_in("odom", "/points", &with("base_link", 10.0)), Ok(Some(11.0)));
    assert_eq!(x_in("base_link", "/points", &with("arm", 78.0)), Ok(Some(1.0)));
}

//! Any bytes, as a message of each type that is decoded, and as a ROS 1 definition and message.

#![no_main]

use frnet_io::{Bag, BagWriter, Hooks, ReadOptions, Record};

/// The first byte of the input chooses one.
const TYPES: [(&str, &str); 11] = [
    ("sensor_msgs/msg/PointCloud2", "cdr"),
    ("sensor_msgs/PointCloud2", "ros1"),
    ("point_cloud_interfaces/msg/CompressedPointCloud2", "cdr"),
    ("livox_ros_driver2/msg/CustomMsg", "cdr"),
    ("livox_ros_driver/CustomMsg", "ros1"),
    ("foxglove.PointCloud", "protobuf"),
    ("foxglove.FrameTransform", "protobuf"),
    ("foxglove.FrameTransforms", "protobuf"),
    ("tf2_msgs/msg/TFMessage", "cdr"),
    ("tf2_msgs/TFMessage", "ros1"),
    (CUSTOM, "ros1"),
];
/// Its definition precedes its message, up to a zero byte.
const CUSTOM: &str = "demo/Custom";

/// An MCAP file with one schema, one channel and one message.
fn mcap_of(type_name: &str, encoding: &str, definition: &[u8], message: &[u8]) -> Vec<u8> {
    let text = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let record = |opcode: u8, parts: &[&[u8]]| {
        let body = parts.concat();
        [&[opcode][..], &(body.len() as u64).to_le_bytes(), &body].concat()
    };
    let id = 1u16.to_le_bytes();
    [
        b"\x89MCAP0\r\n".to_vec(),
        record(3, &[&id, &text(type_name.as_bytes()), &text(b""), &text(definition)]),
        record(4, &[&id, &id, &text(b"/tf_static"), &text(encoding.as_bytes()), &text(b"")]),
        record(5, &[&id, &[0; 20], message]),
    ]
    .concat()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, mut bytes)) = input.split_first() else { return };
    let (type_name, encoding) = TYPES[usize::from(choice) % TYPES.len()];
    let end = bytes.iter().position(|&byte| byte == 0).filter(|_| type_name == CUSTOM);
    let definition = end.and_then(|end| bytes.split_off(..=end)?.strip_suffix(&[0]));
    let file = mcap_of(type_name, encoding, definition.unwrap_or_default(), bytes);
    for message in Bag::from_bytes("fuzzed", file, &ReadOptions::default()).messages().flatten() {
        if let Ok((_, cloud)) = message.cloud()
            && let Ok(reader) = cloud.reader()
        {
            assert_eq!(reader.values().count(), cloud.point_count());
        }
        let _ = message.transforms();
        if encoding == "ros1" {
            // Never finished, so it leaves no file.
            let path = std::env::temp_dir().join("frnet-fuzz.mcap");
            let mut writer =
                BagWriter::create(&path, &Hooks::default()).expect("a writable folder");
            writer.write(&Record::Message(message)).expect("a message is converted or left out");
        }
    }
});

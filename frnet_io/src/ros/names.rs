//! The names of message types and frames, which ROS 1 and ROS 2 spell differently.

pub const POINT_CLOUD: &str = "sensor_msgs/PointCloud2";
pub const TRANSFORMS: &str = "tf2_msgs/TFMessage";

/// `package/Type`, from either generation's spelling.
pub fn short_name(type_name: &str) -> String {
    match type_name.replace("::", "/").replacen("/msg/", "/", 1) {
        name if name == "tf/tfMessage" => TRANSFORMS.into(),
        name => name,
    }
}

/// `package/msg/Type`, from `package/Type`.
pub fn long_name(type_name: &str) -> String {
    type_name.replacen('/', "/msg/", 1)
}

/// ROS 1 allows them in the name of a frame, and ROS 2's tf2 refuses them.
pub fn without_leading_slashes(frame: &[u8]) -> &[u8] {
    &frame[frame.iter().take_while(|&&byte| byte == b'/').count()..]
}

//! The peer of `tests/benchmarks/node_overhead.py`: an ordinary r2r node that only echoes clouds.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use r2r::QosProfile;
use r2r::sensor_msgs::msg::PointCloud2;

fn main() -> anyhow::Result<()> {
    let stop = std::sync::Arc::default();
    signal_hook::flag::register(signal_hook::consts::SIGINT, std::sync::Arc::clone(&stop))?;
    let mut node = r2r::Node::create(r2r::Context::create()?, "lidar_frnet", "")?;
    let qos = QosProfile::sensor_data();
    let mut input = node.subscribe::<PointCloud2>("~/input/pointcloud", qos.clone())?;
    let output = node.create_publisher("~/output/pointcloud/segmentation", qos)?;
    while !stop.load(std::sync::atomic::Ordering::Relaxed) {
        node.spin_once(Duration::from_millis(100));
        while let Some(Some(cloud)) = input.next().now_or_never() {
            output.publish(&cloud)?;
        }
    }
    Ok(())
}

//! Where results go: the three clouds, the marker and the timing topics.

use std::time::Instant;

use anyhow::Result;
use frnet_core::{Cloud, Segmentation};
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::visualization_msgs::msg::Marker;
use r2r::{Node, Publisher, QosProfile};

use crate::clock::{Clock, milliseconds_between};
use crate::diagnostics::FrameTimes;
use crate::ego_box::EgoBox;
use crate::float64_stamped::Float64Stamped;
use crate::native_cloud::{self, InputCloud};
use crate::time::milliseconds;
use crate::topics::{self, subscribers};

const CLOUDS: [&str; 3] = ["segmentation", "visualization", "filtered"];
const TIMINGS: [&str; 6] = [
    "cyclic_time_ms",
    "pipeline_latency_ms",
    "processing_time/total_ms",
    "processing_time/preprocess_ms",
    "processing_time/inference_ms",
    "processing_time/postprocess_ms",
];

/// What the inference thread needs of the outside world.
pub trait Sink {
    fn is_wanted(&self) -> bool;
    /// Builds the clouds that have a subscriber.
    fn build(&mut self, input: &InputCloud, result: &Segmentation) -> frnet_core::Result<()>;
    /// Publishes what [`Sink::build`] made.
    fn publish(&mut self, input: &InputCloud, ego_box: Option<&EgoBox>) -> r2r::Result<()>;
    fn publish_times(&mut self, input: &InputCloud, times: FrameTimes) -> r2r::Result<()>;
}

struct CloudOutput {
    /// After remapping.
    topic: String,
    publisher: Publisher<PointCloud2>,
    /// Reused between frames, to avoid allocating.
    cloud: Cloud<'static>,
    is_built: bool,
}

impl CloudOutput {
    fn new(node: &mut Node, topic: &str, qos: &QosProfile) -> Result<Self> {
        Ok(Self {
            topic: topics::resolve(node, topic)?,
            publisher: node.create_publisher(topic, qos.clone())?,
            cloud: Cloud::default(),
            is_built: false,
        })
    }
}

pub struct Outputs {
    clouds: [CloudOutput; 3],
    marker: Publisher<Marker>,
    /// In the order of [`TIMINGS`]; empty where Autoware's messages are not installed.
    timings: Vec<Publisher<Float64Stamped>>,
    clock: Clock,
    previous_frame: Instant,
}

impl Outputs {
    pub fn new(node: &mut Node, cloud_qos: &QosProfile, clock: Clock) -> Result<Self> {
        let marker = node.create_publisher("~/debug/ego_crop_box_marker", QosProfile::default())?;
        let mut timings = Vec::new();
        for name in TIMINGS {
            timings.extend(Float64Stamped::publisher(node, &format!("~/debug/{name}"))?);
        }
        if timings.is_empty() {
            log::info!(
                "autoware_internal_debug_msgs is not installed, so there are no timing topics; \
                 stage times are in /diagnostics"
            );
        }
        let [segmentation, visualization, filtered] = CLOUDS
            .map(|name| CloudOutput::new(node, &format!("~/output/pointcloud/{name}"), cloud_qos));
        let clouds = [segmentation?, visualization?, filtered?];
        Ok(Self { clouds, marker, timings, clock, previous_frame: Instant::now() })
    }

    pub fn cloud_topics(&self) -> Vec<String> {
        self.clouds.iter().map(|output| output.topic.clone()).collect()
    }

    pub fn cloud_publishers(&self) -> Vec<Publisher<PointCloud2>> {
        self.clouds.iter().map(|output| output.publisher.clone()).collect()
    }
}

impl Sink for Outputs {
    fn is_wanted(&self) -> bool {
        self.clouds.iter().any(|output| subscribers(&output.publisher) > 0)
    }

    fn build(&mut self, input: &InputCloud, result: &Segmentation) -> frnet_core::Result<()> {
        let [segmentation, visualization, filtered] = self.clouds.each_mut().map(|output| {
            output.is_built = subscribers(&output.publisher) > 0;
            output.is_built.then_some(&mut output.cloud)
        });
        if let Some(cloud) = segmentation {
            result.write_labelled(&input.view(), cloud)?;
        }
        if let Some(cloud) = visualization {
            result.write_visualization(cloud);
        }
        filtered.map_or(Ok(()), |cloud| result.write_filtered(&input.view(), cloud))
    }

    fn publish(&mut self, input: &InputCloud, ego_box: Option<&EgoBox>) -> r2r::Result<()> {
        let stamp = input.stamp();
        for output in self.clouds.iter().filter(|output| output.is_built) {
            native_cloud::publish(&output.publisher, &stamp, input.frame_id(), &output.cloud)?;
        }
        match ego_box.filter(|_| subscribers(&self.marker) > 0) {
            Some(ego_box) => self.marker.publish(&ego_box.marker(stamp)),
            None => Ok(()),
        }
    }

    fn publish_times(&mut self, input: &InputCloud, times: FrameTimes) -> r2r::Result<()> {
        let now = self.clock.now();
        let cycle = std::mem::replace(&mut self.previous_frame, Instant::now()).elapsed();
        let values = [
            milliseconds(cycle),
            milliseconds_between(&input.stamp(), &now),
            times.total,
            times.preprocess,
            times.inference,
            times.postprocess,
        ];
        let mut topics = self.timings.iter().zip(values);
        topics.try_for_each(|(topic, value)| topic.publish(&Float64Stamped::new(&now, value)))
    }
}

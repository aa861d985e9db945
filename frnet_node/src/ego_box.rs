//! The ego crop box's ROS side: its transform from TF, and its marker.

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use frnet_core::{CropBox, Error, Transform, TransformTree};
use futures::{FutureExt, StreamExt};
use r2r::builtin_interfaces::msg::Time;
use r2r::geometry_msgs::msg::{Point, Vector3};
use r2r::std_msgs::msg::{ColorRGBA, Header};
use r2r::tf2_msgs::msg::TFMessage;
use r2r::visualization_msgs::msg::Marker;
use r2r::{Node, QosProfile};

use crate::locking::lock;
use crate::throttle::Throttle;
use crate::topics::Task;

pub struct EgoBox {
    bounds: CropBox,
    frame: String,
    tree: Mutex<TransformTree>,
}

impl EgoBox {
    pub fn new(bounds: CropBox, frame: &str) -> Self {
        Self { bounds, frame: frame.into(), tree: Mutex::default() }
    }

    pub fn listen(self: &Arc<Self>, node: &mut Node) -> r2r::Result<Vec<Task>> {
        let mut tasks = Vec::new();
        let qos = QosProfile::default().keep_last(100);
        for (topic, qos) in [("/tf", qos.clone()), ("/tf_static", qos.transient_local())] {
            let ego_box = self.clone();
            let mut throttle = Throttle::default();
            let task = node.subscribe::<TFMessage>(topic, qos)?.for_each(move |message| {
                if let Err(warning) = ego_box.learn(&message)
                    && throttle.allows(&warning, Instant::now())
                {
                    log::warn!("{warning}");
                }
                ready(())
            });
            tasks.push(task.boxed_local());
        }
        Ok(tasks)
    }

    /// Keeps every valid transform; the error is that of the last invalid one.
    fn learn(&self, message: &TFMessage) -> Result<(), String> {
        let mut tree = lock(&self.tree);
        let mut result = Ok(());
        for stamped in &message.transforms {
            let (parent, child) = (&stamped.header.frame_id, &stamped.child_frame_id);
            let t = &stamped.transform.translation;
            let q = &stamped.transform.rotation;
            if let Err(error) = tree.set(parent, child, [t.x, t.y, t.z], [q.x, q.y, q.z, q.w]) {
                result =
                    Err(format!("Ignoring the transform from `{child}` to `{parent}`: {error}"));
            }
        }
        result
    }

    /// The latest transform from a cloud's frame into the box's.
    pub fn transform_from(&self, frame_id: &str) -> Result<Transform, Error> {
        lock(&self.tree).lookup(frame_id, &self.frame).ok_or_else(|| {
            Error::Cloud(format!(
                "waiting for the transform from `{frame_id}` to `{}`; publish it on /tf_static, or \
                 turn the box off with crop_box:=false or six zeros in filter.ego_crop_box",
                self.frame
            ))
        })
    }

    pub fn marker(&self, stamp: Time) -> Marker {
        const LINE_LIST: i32 = 5;
        const EDGE_ENDS: [usize; 24] =
            [0, 1, 1, 2, 2, 3, 3, 0, 4, 5, 5, 6, 6, 7, 7, 4, 0, 4, 1, 5, 2, 6, 3, 7];
        let (min, max) = (self.bounds.min.map(f64::from), self.bounds.max.map(f64::from));
        let corner = |index: usize| Point {
            x: [max, min, min, max][index % 4][0],
            y: [max, max, min, min][index % 4][1],
            z: [min, max][index / 4][2],
        };
        let mut marker = Marker {
            header: Header { stamp, frame_id: self.frame.clone() },
            ns: "ego_crop_box".into(),
            type_: LINE_LIST,
            scale: Vector3 { x: 0.05, y: 0.0, z: 0.0 },
            color: ColorRGBA { r: 0.0, g: 1.0, b: 0.0, a: 1.0 },
            points: EDGE_ENDS.map(corner).into(),
            ..Marker::default()
        };
        marker.pose.orientation.w = 1.0;
        marker
    }
}

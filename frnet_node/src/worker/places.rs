//! Where TF puts one cloud: for the network, and in the merged clouds.

use frnet_core::{Error, Frames, MissingTransform, Placement, TransformBuffer};
use frnet_runtime::{MergePlacement, MergeSettings};

use crate::native_cloud::InputCloud;

pub struct Places {
    placement: Result<Placement, MissingTransform>,
    /// `None` if the cloud is not to be merged.
    pub in_merged: Option<Result<MergePlacement, MissingTransform>>,
}

impl Places {
    pub fn find(
        buffer: &TransformBuffer,
        cloud: &InputCloud,
        frames: &Frames,
        merge: Option<&MergeSettings>,
    ) -> Self {
        let frame_id = cloud.frame_id().to_string_lossy();
        let stamp_ns = cloud.stamp_ns();
        Self {
            placement: frames.place(buffer, &frame_id, stamp_ns),
            in_merged: merge.map(|merge| merge.place(frames, buffer, &frame_id, stamp_ns)),
        }
    }

    /// Whether a transform is missing that a short wait might bring.
    pub fn may_improve(&self) -> bool {
        let for_network = self.placement.as_ref().map_or_else(Some, Placement::missing_for_box);
        let for_merging = self
            .in_merged
            .as_ref()
            .and_then(|place| place.as_ref().map_or_else(Some, MergePlacement::missing_motion));
        [for_network, for_merging].into_iter().flatten().any(MissingTransform::may_arrive)
    }

    /// A cloud that the box cannot reach is refused, or else the vehicle would be its own obstacle.
    pub fn for_network(&self) -> Result<Placement, Error> {
        let placement =
            self.placement.clone().map_err(|missing| Error::Cloud(missing.to_string()))?;
        match placement.missing_for_box().filter(|missing| !missing.is_connected()) {
            Some(missing) => Err(Error::Cloud(format!(
                "{missing}, or turn the box off with crop_box:=false or six zeros in \
                 filter.ego_crop_box"
            ))),
            None => Ok(placement),
        }
    }
}

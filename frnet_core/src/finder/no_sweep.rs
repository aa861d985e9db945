//! Why a cloud is not one sweep of one LiDAR.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum NoSweep {
    /// It has one point in each voxel that is so many metres wide.
    Voxels(f64),
    /// Its points crowd nowhere, although no grid shows.
    EvenlyThinned,
    DepthCamera,
    /// All its points lie in one plane.
    Flat,
    /// Its rings are those of several sensors, or of several sweeps.
    Merged,
    /// It has rings, but more points than one turn gives.
    TooDense,
    /// It has no rings, and was not seen from its origin.
    NoViewpoint,
}

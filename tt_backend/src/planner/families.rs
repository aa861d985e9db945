//! A frame's time by family of kernels, estimated and measured.

use serde::Serialize;

use super::cost::constants::CYCLES_PER_MS;
use super::{Workload, cost};
use crate::device_plan::{DevicePlan, Family, Sample};
use crate::frame::Tables;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct FamilyTime {
    /// Its folder in `kernels/p150/`.
    pub family: &'static str,
    pub programs: usize,
    pub estimated_ms: f64,
    /// The sum of each program's slowest core.
    pub measured_ms: f64,
}

/// `samples` are by program, and then by core.
pub(crate) fn family_times(
    plan: &DevicePlan,
    tables: &Tables,
    samples: &[Vec<Sample>],
) -> Vec<FamilyTime> {
    let costs = cost::estimate(plan, &Workload::new(plan, tables));
    let families = [
        (Family::PointChain, "point_chain"),
        (Family::SegmentMaximum, "segment_maximum"),
        (Family::Convolution, "convolution"),
        (Family::Resize, "resize"),
    ];
    let time_of = |(family, name)| {
        let mut time =
            FamilyTime { family: name, programs: 0, estimated_ms: 0.0, measured_ms: 0.0 };
        for ((program, cost), cores) in plan.programs.iter().zip(&costs).zip(samples) {
            if program.family == family {
                let slowest = cores.iter().map(Sample::cycles).fold(0, u32::max);
                time.programs += 1;
                time.estimated_ms += cost.cycles / CYCLES_PER_MS;
                time.measured_ms += f64::from(slowest) / CYCLES_PER_MS;
            }
        }
        time
    };
    families.map(time_of).into()
}

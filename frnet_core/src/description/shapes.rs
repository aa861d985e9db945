//! The published FRNets, which a grid and a class count tell apart. Width and depth play no part.

use crate::{Classes, Grid, Parameters, Sensor, SensorModel};

#[rustfmt::skip]
const AUTOWARE_ML_CLASSES: [&str; 15] = [
    "car", "truck", "bus", "bicycle", "pedestrian", "traffic_cone", "barrier", "debris",
    "drivable_surface", "other_flat_surface", "vegetation", "manmade", "vertical_thin",
    "other_stuff", "noise",
];

#[rustfmt::skip]
const NUSCENES_CLASSES: [&str; 17] = [
    "barrier", "bicycle", "bus", "car", "construction_vehicle", "motorcycle", "pedestrian",
    "traffic_cone", "trailer", "truck", "driveable_surface", "other_flat", "sidewalk", "terrain",
    "manmade", "vegetation", "unknown",
];

#[rustfmt::skip]
const SEMANTIC_KITTI_CLASSES: [&str; 20] = [
    "car", "bicycle", "motorcycle", "truck", "other-vehicle", "person", "bicyclist", "motorcyclist",
    "road", "parking", "sidewalk", "other-ground", "building", "fence", "vegetation", "trunk",
    "terrain", "pole", "traffic-sign", "unlabeled",
];

const NUSCENES: Sensor = Sensor {
    fov_up_deg: 10.0,
    fov_down_deg: -30.0,
    frustum: Grid::new(32, 480),
    interpolation: Grid::new(32, 1920),
};

const SEMANTIC_KITTI: Sensor = Sensor {
    fov_up_deg: 3.0,
    fov_down_deg: -25.0,
    frustum: Grid::new(64, 512),
    interpolation: Grid::new(64, 2048),
};

/// Fast-FRNet shrinks the network's grid. We take the rest to be its data set's.
const FAST_FRNET: Sensor = Sensor { frustum: Grid::new(32, 360), ..SEMANTIC_KITTI };

pub(super) const AUTOWARE: &str = "Autoware's released models";

/// The name and the values of the published model with this shape, other than the released two.
pub(super) fn known(grid: Grid, classes: usize) -> Option<(&'static str, Parameters)> {
    let ot128 = SensorModel::Ot128.sensor();
    let qt128 = SensorModel::Qt128.sensor();
    // The last number is `intensity_max`.
    let shapes: [(&str, Sensor, &[&str], f64); 6] = [
        ("autoware-ml's ot128 model", ot128, &AUTOWARE_ML_CLASSES, 255.0),
        ("autoware-ml's qt128 model", qt128, &AUTOWARE_ML_CLASSES, 255.0),
        ("autoware-ml's model on the nuScenes grid", NUSCENES, &AUTOWARE_ML_CLASSES, 255.0),
        ("the nuScenes model", NUSCENES, &NUSCENES_CLASSES, 255.0),
        ("the SemanticKITTI model", SEMANTIC_KITTI, &SEMANTIC_KITTI_CLASSES, 1.0),
        ("Fast-FRNet on SemanticKITTI", FAST_FRNET, &SEMANTIC_KITTI_CLASSES, 1.0),
    ];
    let (name, sensor, class_names, intensity_max) = shapes
        .into_iter()
        .find(|(_, sensor, names, _)| sensor.frustum == grid && names.len() == classes)?;
    let mut values = view_of(&sensor);
    values.class_names = Some(class_names.iter().map(|&name| name.into()).collect());
    values.intensity_max = Some(intensity_max);
    Some((name, values))
}

/// A sensor's field of view and interpolation grid. The network's grid is the graph's to say.
pub(super) fn view_of(sensor: &Sensor) -> Parameters {
    let mut values = Parameters::default();
    values.fov_up_deg = Some(sensor.fov_up_deg);
    values.fov_down_deg = Some(sensor.fov_down_deg);
    values.interpolation_height = Some(sensor.interpolation.rows);
    values.interpolation_width = Some(sensor.interpolation.columns);
    values
}

/// Autoware's names, for a model with that many classes.
pub(super) fn released_names(classes: usize) -> Parameters {
    let mut values = Parameters::default();
    values.class_names =
        Some(Classes::default().names().to_vec()).filter(|names| names.len() == classes);
    values
}

/// The greatest tilt and the heights of the generated sensors from which the demo models learned.
pub(super) const DEMO_MOUNTING: (f64, [f64; 2]) = (6.0, [0.3, 3.5]);

pub(super) fn mounting((tilt, heights): (f64, [f64; 2])) -> Parameters {
    let mut values = Parameters::default();
    values.trained_tilt_deg = Some(tilt);
    values.trained_heights = Some(heights.into());
    values
}

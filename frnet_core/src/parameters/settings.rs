//! Parameters checked against each other, in the form that the pipeline uses.

use super::declaration::Declaration;
use super::names::class_ids;
use super::{Parameters, class_defaults};
use crate::class_role::ClassRole;
use crate::error::WrongValues;
use crate::{
    ClassFilter, Classes, CropBox, Error, Frames, Grid, Label, Layout, Level, Result, Selection,
    Sensor, SensorModel,
};

/// In `only` and `without`, the points that `keep_fields` gives no label.
const UNLABELLED: &str = "unlabelled";

/// What the pipeline needs. Made by [`Parameters::settings`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    pub sensor: Sensor,
    pub classes: Classes,
    pub filter: ClassFilter,
    /// `None` while the box is off.
    pub crop_box: Option<CropBox>,
    pub output_format: Option<Layout>,
    pub intensity_scale: f32,
    /// Whether `intensity_scale` is set, and so is not to be found.
    pub(crate) states_intensity_scale: bool,
    /// In metres.
    pub max_range: f32,
    /// The top of the range that the network expects, after scaling.
    pub intensity_max: f32,
    pub publish_interpolated: bool,
    /// Whether [`write_labelled`](crate::Segmentation::write_labelled) keeps the input's fields.
    pub keep_fields: bool,
    /// The labels whose points the output clouds keep.
    pub selection: Selection,
    /// Whether results hold every class's probability. Such frames do not overlap on a device.
    pub keep_probabilities: bool,
    /// Whether results hold what the `segmented` cloud needs: each point's entropy, and the
    /// probability of its Autoware id.
    pub keep_entropy: bool,
    pub intensity_field: Option<String>,
    pub frames: Frames,
    /// The sensor's name among several, which begins its warnings.
    pub name: Option<String>,
    /// For each class.
    pub(crate) roles: Vec<ClassRole>,
    /// Whether a cloud file keeps the input's fields although nobody asked for that.
    files_keep_fields: bool,
    /// A file's coordinates get 64 bits where they need them, and a topic's do not.
    pub(crate) is_for_files: bool,
}

impl Settings {
    /// These settings, for results that go to cloud files and not to topics. A file keeps the
    /// input's fields, unless `keep_fields` is set to `false` or interpolated points are wanted.
    #[must_use]
    pub fn for_files(self) -> Self {
        Self { keep_fields: self.keep_fields || self.files_keep_fields, is_for_files: true, ..self }
    }

    /// What begins this sensor's lines in the log.
    pub(crate) fn log_prefix(&self) -> String {
        self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default()
    }

    /// The classes that `obstacles` leaves out: `obstacles.remove`, or its default for this model.
    pub fn removed_from_obstacles(&self) -> impl Iterator<Item = &str> {
        let classes = self.classes.names().iter().zip(&self.roles);
        classes.filter(|(_, role)| !role.is_obstacle).map(|(name, _)| name.as_str())
    }

    /// The part of `selection` that the `obstacles` cloud has.
    pub fn obstacle_selection(&self) -> Selection {
        self.selection.narrowed(self.roles.iter().map(|role| role.is_obstacle))
    }

    /// The part of `selection` that the `ground` cloud has.
    pub fn ground_selection(&self) -> Selection {
        self.selection.narrowed(self.roles.iter().map(ClassRole::is_ground))
    }

    /// Each class's id in the `segmented` cloud.
    pub fn segmented_ids(&self) -> Vec<u8> {
        self.roles.iter().map(|role| role.autoware_id).collect()
    }

    /// For whoever writes the `segmented` cloud: the classes that it cannot name, with the remedy.
    pub fn segmented_warning(&self) -> Option<String> {
        let classes = (0..=u8::MAX).zip(self.classes.names()).zip(&self.roles);
        let unmapped = classes
            .filter(|((id, _), role)| role.is_unmapped && *id != self.classes.no_label())
            .map(|((_, name), _)| name.as_str());
        let names = Vec::from_iter(unmapped);
        let first = names.first()?;
        Some(format!(
            "in the segmented cloud, points of these classes have the id INVALID: {}; give each an \
             id in segmented.classes, such as {first}=STRUCTURE",
            names.join(", ")
        ))
    }

    /// Checks that these settings suit a network with this grid and this many classes.
    pub fn check_shape(&self, grid: Grid, classes: usize) -> Result<()> {
        let (own_grid, names) = (self.sensor.frustum, self.classes.names().len());
        if grid != own_grid {
            return Err(Error::Parameter(format!(
                "the model's grid is {grid}, but the sensor's is {own_grid}; choose the model's sensor \
                 ({}, or the parameter sensor_model), or give its ml_package file",
                crate::wording::option("sensor")
            )));
        }
        if classes != names {
            return Err(Error::Parameter(format!(
                "the model has {classes} classes, but class_names has {names}; give its ml_package file"
            )));
        }
        Ok(())
    }
}

type Checked<T> = Result<T, WrongValues>;

fn require(holds: bool, name: &'static str, message: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err(WrongValues::new(&[name], message)) }
}

impl Parameters {
    /// A car's roof, in metres.
    pub(super) const MODEL_HEIGHT: f64 = 2.0;
    pub(super) const INTENSITY_MAX: f64 = 255.0;
    /// In metres. The longest ranges on vehicles are about 500.
    pub(super) const MAX_RANGE: f64 = 1000.0;

    /// Checks every parameter. Sensor values that are not set are those of `sensor_model`, or ot128's.
    pub fn settings(&self) -> Result<Settings> {
        self.checked_settings().map_err(|wrong| Error::Parameter(wrong.message))
    }

    /// Whether `level` is true, or is `auto` and can come into play.
    pub fn may_level(&self) -> bool {
        self.level || self.check_pose && !self.is_set("level")
    }

    pub(crate) fn checked_settings(&self) -> Checked<Settings> {
        self.check_ranges()?;
        let sensor = self.sensor();
        sensor.check()?;
        let classes = self.classes()?;
        let crop_box = self.crop_box()?;
        Ok(Settings {
            sensor,
            filter: self.filter(&classes)?,
            selection: self.selection(&classes)?,
            roles: self.roles(&classes)?,
            // With 256 classes, no id is free to mark a row without a label.
            files_keep_fields: !self.is_set("keep_fields")
                && !self.publish_interpolated
                && classes.names().len() < Classes::MAX,
            is_for_files: false,
            classes,
            crop_box,
            output_format: self.output_format,
            intensity_scale: self.intensity_scale as f32,
            states_intensity_scale: self.is_set("intensity_scale"),
            max_range: self.max_range.unwrap_or(Self::MAX_RANGE) as f32,
            intensity_max: self.intensity_max.unwrap_or(Self::INTENSITY_MAX) as f32,
            publish_interpolated: self.publish_interpolated,
            keep_fields: self.keep_fields,
            keep_probabilities: false,
            keep_entropy: false,
            intensity_field: self.intensity_field.clone(),
            frames: self.frames(crop_box.is_some())?,
            name: None,
        })
    }

    fn frames(&self, crops: bool) -> Checked<Frames> {
        let (trained_tilt_deg, trained_heights) = self.trained_mounting()?;
        Ok(Frames {
            vehicle_frame: self.reference_frame.clone(),
            sensor_frame: self.sensor_frame.clone(),
            output_frame: self.output_frame.clone(),
            sensor_pose: self.sensor_pose,
            extrinsics: self.extrinsics,
            level: match self.level {
                true => Level::Always,
                false if self.is_set("level") => Level::Never,
                false => Level::Auto,
            },
            model_height: self.model_height.unwrap_or(Self::MODEL_HEIGHT),
            trained_tilt_deg,
            trained_heights,
            unit_scale: self.unit_scale,
            states_unit: self.is_set("unit_scale"),
            check_pose: self.check_pose,
            crops,
        })
    }

    /// The tilt and the heights. Those that are not set are the sensor's, or go with `model_height`.
    pub(crate) fn trained_mounting(&self) -> Checked<(f64, [f64; 2])> {
        let (tilt, heights) = self.sensor_model.unwrap_or(SensorModel::Ot128).trained_mounting();
        let heights = match (self.trained_heights.as_deref(), self.model_height) {
            (Some(&[least, most]), _) if least <= most => [least, most],
            (Some(_), _) => {
                let why =
                    "trained_heights must be the least and the greatest height, such as [1.2, 2.6]";
                return Err(WrongValues::new(&["trained_heights"], why));
            }
            (None, Some(usual)) => heights.map(|height| height * usual / Self::MODEL_HEIGHT),
            (None, None) => heights,
        };
        Ok((self.trained_tilt_deg.unwrap_or(tilt), heights))
    }

    fn check_ranges(&self) -> Checked<()> {
        for declared @ Declaration { name, .. } in Self::DECLARATIONS {
            if let Some(Err(why)) = self.get(name).map(|value| declared.check(&value)) {
                return Err(WrongValues::new(&[name], format!("parameter {name} is {why}")));
            }
        }
        let no_frame = "merge.frame is empty; name a frame, such as base_link";
        require(!self.merge_frame.is_empty(), "merge.frame", no_frame)
    }

    fn sensor(&self) -> Sensor {
        let built_in = self.sensor_model.unwrap_or(SensorModel::Ot128).sensor();
        let grid = |rows: Option<usize>, columns: Option<usize>, default: Grid| {
            Grid::new(rows.unwrap_or(default.rows), columns.unwrap_or(default.columns))
        };
        Sensor {
            fov_up_deg: self.fov_up_deg.unwrap_or(built_in.fov_up_deg),
            fov_down_deg: self.fov_down_deg.unwrap_or(built_in.fov_down_deg),
            frustum: grid(self.frustum_height, self.frustum_width, built_in.frustum),
            interpolation: grid(
                self.interpolation_height,
                self.interpolation_width,
                built_in.interpolation,
            ),
        }
    }

    fn classes(&self) -> Checked<Classes> {
        let names = self.class_names.clone().unwrap_or_else(|| Classes::default().names().to_vec());
        let palette = self.palette.clone().unwrap_or_else(|| class_defaults::palette(&names));
        let classes = Classes::new(names, &palette)
            .map_err(|error| WrongValues::new(&["class_names", "palette"], error))?;
        let unknown = match self.is_set("unknown_class") {
            true => self.unknown_class.clone(),
            false => class_defaults::unknown_class(classes.names()),
        };
        let unknown = class_ids("unknown_class", &[unknown], classes.names())?.pop();
        let no_id =
            "with 256 classes, no id is free for a point without a label; set unknown_class";
        require(unknown.is_some() || classes.names().len() < Classes::MAX, "unknown_class", no_id)?;
        Ok(classes.with_unknown(unknown))
    }

    fn filter(&self, classes: &Classes) -> Checked<ClassFilter> {
        let wanted = match self.is_set("filter.classes") {
            true => self.filter_classes.clone(),
            false => class_defaults::filter_classes(classes.names()),
        };
        let classes = class_ids("filter.classes", &wanted, classes.names())?;
        Ok(ClassFilter { classes, threshold: self.class_probability_threshold as f32 })
    }

    fn selection(&self, classes: &Classes) -> Checked<Selection> {
        let mut names = classes.names().to_vec();
        let marks_unlabelled = names.len() < Classes::MAX;
        let no_id = "keep_fields marks points without a label as class 255, which this model uses; unset it";
        require(marks_unlabelled || !self.keep_fields, "keep_fields", no_id)?;
        if marks_unlabelled {
            names.resize(usize::from(Label::NO_CLASS), String::new());
            names.push(UNLABELLED.into());
        }
        let only = class_ids("only", self.only.as_deref().unwrap_or_default(), &names)?;
        let mut without =
            class_ids("without", self.without.as_deref().unwrap_or_default(), &names)?;
        // A point with no label may be of an unwanted class, so it stays only on request.
        let wants_unlabelled = self.keep_fields || only.contains(&Label::NO_CLASS);
        if marks_unlabelled && !without.is_empty() && !wants_unlabelled {
            without.push(Label::NO_CLASS);
        }
        Ok(Selection::new(&only, &without))
    }

    /// The corners that Autoware's own filter takes from `vehicle_info`.
    fn vehicle_bounds(&self) -> Option<[[f64; 3]; 2]> {
        let half_tread = self.wheel_tread? / 2.0;
        let front = self.wheel_base? + self.front_overhang?;
        Some([
            [-self.rear_overhang?, -half_tread - self.right_overhang?, 0.0],
            [front, half_tread + self.left_overhang?, self.vehicle_height?],
        ])
    }

    fn crop_box(&self) -> Checked<Option<CropBox>> {
        let bounds = [[self.min_x, self.min_y, self.min_z], [self.max_x, self.max_y, self.max_z]];
        let names = ["min_x", "min_y", "min_z", "max_x", "max_y", "max_z"];
        let is_missing = |name: &&str| !self.is_set(&format!("filter.ego_crop_box.{name}"));
        let missing = Vec::from_iter(names.into_iter().filter(is_missing));
        let [min, max] = match missing.len() {
            _ if !self.crop_enabled => return Ok(None),
            6 => self.vehicle_bounds().unwrap_or_default(),
            0 => bounds,
            _ => {
                let why = format!(
                    "filter.ego_crop_box lacks {}; give all six bounds",
                    missing.join(", ")
                );
                return Err(WrongValues::new(&["filter.ego_crop_box"], why));
            }
        };
        if [min, max] == [[0.0; 3]; 2] {
            return Ok(None);
        }
        for (axis, (min, max)) in ["x", "y", "z"].into_iter().zip(min.iter().zip(max)) {
            let why = format!("min_{axis} ({min}) is above max_{axis} ({max}); exchange them");
            require(*min <= max, "filter.ego_crop_box", &format!("filter.ego_crop_box.{why}"))?;
        }
        Ok(Some(CropBox { min: min.map(|v| v as f32), max: max.map(|v| v as f32) }))
    }
}

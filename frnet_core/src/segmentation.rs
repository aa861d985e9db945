//! A labelled sweep, and the clouds made from it.

use std::time::Duration;

use crate::FieldType::{F32, U8};
use crate::class_role::ClassRole;
use crate::frames::View;
use crate::layout::{Repacker, after_xyz, xyz_bytes};
use crate::{
    Classes, Cloud, Error, Field, Label, Layout, PlacementReport, Point, Result, Scan, Selection,
    Settings,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StageTimes {
    pub preprocess: Duration,
    /// The host's time in the backend.
    pub inference: Duration,
    /// Putting labels back in the scan's order. Whoever builds clouds adds that time.
    pub postprocess: Duration,
}

/// A labelled sweep. It borrows nothing, so it can be kept, or sent to another thread.
///
/// The `write_` methods replace a cloud that the caller keeps, so that its buffer is reused.
/// Every output is packed and little-endian, and holds only the points of the settings' selection.
#[derive(Debug, Clone, Default)]
pub struct Segmentation {
    pub(crate) scan: Scan,
    pub(crate) labels: Vec<Label>,
    /// The backend's labels, in the plan's order. Kept only to reuse the buffer.
    pub(crate) labels_by_row: Vec<Label>,
    pub(crate) probabilities: Option<Vec<f32>>,
    /// For each label, or empty.
    pub(crate) entropy: Vec<f32>,
    /// For each label, the probability of all the classes with its Autoware id. It may be empty.
    pub(crate) id_probability: Vec<f32>,
    /// For each point of the input.
    pub(crate) instances: Option<Vec<u32>>,
    pub(crate) times: StageTimes,
    pub(crate) view: View,
    /// The scan's points in the outputs' coordinates, or empty where those are the network's.
    pub(crate) output_points: Vec<Point>,
    pub(crate) pose_warning: Option<String>,
    pub(crate) roles: Vec<ClassRole>,
    pub(crate) placement: PlacementReport,
    pub(crate) intensity_max: f32,
    output_format: Option<Layout>,
    pub(crate) classes: Classes,
    pub(crate) keep_fields: bool,
    pub(crate) selection: Selection,
    is_dense: bool,
    input_step: u32,
}

impl Segmentation {
    /// Records what the outputs need to know about the input and the model.
    pub(crate) fn describe(&mut self, input: &Cloud, settings: &Settings) {
        self.roles.clone_from(&settings.roles);
        self.output_format = settings.output_format;
        if self.classes != settings.classes {
            self.classes = settings.classes.clone();
        }
        self.intensity_max = settings.intensity_max;
        self.keep_fields = settings.keep_fields;
        self.selection.clone_from(&settings.selection);
        self.instances = None;
        self.is_dense = input.is_dense;
        self.input_step = input.point_step;
    }

    pub fn scan(&self) -> &Scan {
        &self.scan
    }

    /// The points of the outputs: measured ones, then interpolated ones unless those are withheld.
    /// They are in the input's frame and units, or in `output_frame` and metres.
    pub fn points(&self) -> &[Point] {
        let points = if self.view.is_unmoved() { self.scan.points() } else { &self.output_points };
        &points[..self.labels.len()]
    }

    /// Where the sensor was found to be, the cloud's unit and intensity scale, and what was done.
    pub fn placement(&self) -> &PlacementReport {
        &self.placement
    }

    /// Why the stream has had to settle its placement again. It stands for ten clouds after that.
    pub fn pose_warning(&self) -> Option<&str> {
        self.pose_warning.as_deref()
    }

    /// A label for each of [`Segmentation::points`].
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// For each of the first labels, the index of its point in the input. Any further labels are
    /// those of interpolated points.
    pub fn sources(&self) -> &[u32] {
        self.scan.sources()
    }

    /// A label for each point of the input. One that is not finite, at the origin or cropped has none.
    pub fn input_labels(&self) -> Vec<Option<Label>> {
        let mut labels = vec![None; self.scan.input_points()];
        for (&source, &label) in self.sources().iter().zip(&self.labels) {
            labels[source as usize] = Some(label);
        }
        labels
    }

    /// For each label, a row with every class's probability, if
    /// [`Settings::keep_probabilities`] was set.
    pub fn probabilities(&self) -> Option<&[f32]> {
        self.probabilities.as_deref()
    }

    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    pub fn times(&self) -> StageTimes {
        self.times
    }

    /// A class for each point of the input; a dropped or cropped point gets [`Classes::no_label`].
    pub fn input_classes(&self) -> Vec<u8> {
        let class =
            |label: Option<Label>| label.map_or(self.classes.no_label(), |label| label.class_id);
        self.input_labels().into_iter().map(class).collect()
    }

    /// `x y z class_id probability`, and `instance_id` if there are [instances](Self::instances).
    pub fn write_segmentation(&self, output: &mut Cloud<'_>) {
        let fields = after_xyz([("class_id", U8, 1), ("probability", F32, 1)]);
        let records = self.shape(output, fields, self.labels.len()).as_chunks_mut::<17>().0;
        for ((record, point), label) in records.iter_mut().zip(self.points()).zip(&self.labels) {
            record[..12].copy_from_slice(&xyz_bytes(point));
            record[12] = label.class_id;
            record[13..].copy_from_slice(&label.score.to_le_bytes());
        }
        let rows = self.sources().iter().map(|&row| Some(row as usize));
        self.append_instances(output, rows.chain(std::iter::repeat(None)));
        self.retain_selected(output, |_| true);
    }

    /// `x y z rgb`, in the palette's colours.
    pub fn write_visualization(&self, output: &mut Cloud<'_>) {
        let mut colours = [[0; 4]; Classes::MAX];
        for (packed, &[red, green, blue]) in colours.iter_mut().zip(self.classes.colours()) {
            *packed = [blue, green, red, 0];
        }
        let fields = after_xyz([("rgb", F32, 1)]);
        let records = self.shape(output, fields, self.labels.len()).as_chunks_mut::<16>().0;
        for ((record, point), label) in records.iter_mut().zip(self.points()).zip(&self.labels) {
            record[..12].copy_from_slice(&xyz_bytes(point));
            record[12..].copy_from_slice(&colours[usize::from(label.class_id)]);
        }
        self.retain_selected(output, |_| true);
    }

    /// The points that pass the class filter, with the fields of `input`, which must be the cloud
    /// that was labelled.
    pub fn write_filtered(&self, input: &Cloud, output: &mut Cloud<'_>) -> Result<()> {
        let reader = input.reader()?;
        self.check_input(input)?;
        let (measured, interpolated) = self.labels.split_at(self.scan.sources().len());
        let kept = self.labels.iter().filter(|label| label.keep).count();
        let intensity = input.chosen_intensity(self.placement.intensity_field.as_deref())?;
        let repacker = Repacker::new(input, self.output_format, intensity)?;
        let step = packed_step(&repacker.fields);
        let data = self.shape(output, repacker.fields.clone(), kept);

        // Every point is written and only a kept one advances, which avoids a branch on the label.
        let mut end = 0;
        for ((&source, label), point) in self.sources().iter().zip(measured).zip(self.points()) {
            let Some(out) = data.get_mut(end..end + step) else { break };
            repacker.measured(reader.record(source as usize), out);
            if self.view.moves_outputs() {
                out[..12].copy_from_slice(&xyz_bytes(point));
            }
            end += step * usize::from(label.keep);
        }
        data[end..].fill(0);
        for (&[x, y, z, intensity], label) in
            self.points()[measured.len()..].iter().zip(interpolated)
        {
            let Some(out) = data.get_mut(end..end + step) else { break };
            let as_given =
                intensity / self.placement.intensity_scale - self.placement.intensity_offset;
            repacker.interpolated(&[x, y, z, as_given], out);
            end += step * usize::from(label.keep);
        }
        self.retain_selected(output, |label| label.keep);
        Ok(())
    }

    pub(crate) fn check_input(&self, input: &Cloud) -> Result<()> {
        if (input.point_count(), input.point_step) != (self.scan.input_points(), self.input_step) {
            return Err(Error::Cloud("this output needs the input that was labelled".into()));
        }
        Ok(())
    }

    /// Sets the header for one row of points, and returns their bytes.
    pub(crate) fn shape<'a>(
        &self,
        output: &'a mut Cloud<'_>,
        fields: Vec<Field>,
        points: usize,
    ) -> &'a mut [u8] {
        let step = packed_step(&fields);
        output.data.to_mut().resize(points * step, 0);
        output.describe_one_row(fields, step, self.is_dense);
        output.data.to_mut()
    }

    /// Applies the selection to a cloud that has a point for each label that `is_written`.
    fn retain_selected(&self, cloud: &mut Cloud<'_>, is_written: fn(&Label) -> bool) {
        let written = self.labels().iter().filter(|label| is_written(label));
        self.selection.retain(cloud, written.map(|label| label.class_id));
    }
}

fn packed_step(fields: &[Field]) -> usize {
    fields.iter().map(Field::bytes).sum()
}

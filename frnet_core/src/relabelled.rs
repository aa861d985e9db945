//! What a whole drive changes in a labelled sweep: its labels, and the objects that its points are of.

use crate::FieldType::{self, U32};
use crate::{ClassFilter, Cloud, Error, Field, Result, Segmentation};

const INSTANCE_FIELD: &str = "instance_id";

impl Segmentation {
    /// Takes a class and a score for each point of the input. A point whose class changes passes
    /// `filter` by its new class alone. Probabilities and entropies stay the network's, and so does
    /// the probability of an Autoware id that has not changed, unless the new score is higher.
    pub fn relabel(&mut self, classes: &[u8], scores: &[f32], filter: &ClassFilter) -> Result<()> {
        self.check_label_counts(classes, scores)?;
        let mut id_probabilities = self.id_probability.iter_mut();
        for (&row, label) in self.scan.sources().iter().zip(&mut self.labels) {
            let (class, score) = (classes[row as usize], scores[row as usize]);
            if class > self.classes.last() {
                return Err(Error::Cloud(format!("the model has no class {class}")));
            } else if class != label.class_id {
                label.keep = !filter.classes.contains(&class);
            }
            if let Some(sum) = id_probabilities.next() {
                let id_of = |class: u8| self.roles[usize::from(class)].autoware_id;
                *sum = if id_of(class) == id_of(label.class_id) { sum.max(score) } else { score };
            }
            (label.class_id, label.score) = (class, score);
        }
        Ok(())
    }

    /// For each point of the input, the id of its object or 0. `None` unless they were set.
    pub fn instances(&self) -> Option<&[u32]> {
        self.instances.as_deref()
    }

    /// The labelled cloud then ends with the field `instance_id`.
    pub fn set_instances(&mut self, ids: Vec<u32>) -> Result<()> {
        let points = self.scan.input_points();
        if ids.len() != points {
            return Err(Error::Cloud(format!("give an instance id for all {points} points")));
        }
        self.instances = Some(ids);
        Ok(())
    }

    /// Adds the ids, if there are any, to a packed cloud. `rows` are its points' places in the input.
    pub(crate) fn append_instances(
        &self,
        cloud: &mut Cloud<'_>,
        rows: impl Iterator<Item = Option<usize>>,
    ) {
        let Some(ids) = &self.instances else { return };
        let mut free_name = INSTANCE_FIELD.to_owned();
        while cloud.field(&free_name).is_some() {
            free_name.insert_str(0, "input_");
        }
        if let Some(own) = cloud.fields.iter_mut().find(|field| field.name == INSTANCE_FIELD) {
            own.name = free_name;
        }
        cloud.append(INSTANCE_FIELD, U32, rows.map(|row| row.map_or(0, |row| ids[row]).into()));
    }
}

impl Cloud<'_> {
    /// Each point's first element of a field. `None` if there is no such field.
    pub fn values_of(&self, name: &str) -> Result<Option<Vec<f64>>> {
        let reader = self.reader()?;
        let Some(field) = self.field(name) else { return Ok(None) };
        let (offset, datatype) = self.locate(field)?;
        let value = |index| datatype.read(&reader.record(index)[offset..], self.is_bigendian);
        Ok(Some((0..self.point_count()).map(value).collect()))
    }

    /// This cloud with a last field of these values, in place of any field of that name.
    pub fn with_values(
        &self,
        name: &str,
        datatype: FieldType,
        values: impl Iterator<Item = f64>,
    ) -> Result<Cloud<'static>> {
        let Cloud { data, mut fields, row_step, .. } = self.without_row_padding()?;
        fields.retain(|field| !field.name.eq_ignore_ascii_case(name));
        let mut cloud = Cloud { data: data.into_owned().into(), fields, row_step, ..*self };
        cloud.append(name, datatype, values);
        Ok(cloud)
    }

    fn append(&mut self, name: &str, datatype: FieldType, values: impl Iterator<Item = f64>) {
        let (step, size) = (self.point_step as usize, datatype.size());
        let mut data = Vec::with_capacity(self.point_count() * (step + size));
        for (record, value) in self.data.chunks_exact(step.max(1)).zip(values) {
            let mut bytes = [0; size_of::<f64>()];
            datatype.write(value, &mut bytes);
            if self.is_bigendian {
                bytes[..size].reverse();
            }
            data.extend_from_slice(record);
            data.extend_from_slice(&bytes[..size]);
        }
        self.fields.push(Field::new(name, self.point_step, datatype));
        self.point_step = self.point_step.saturating_add(size as u32);
        self.row_step = self.width.saturating_mul(self.point_step);
        self.data = data.into();
    }
}

//! Choosing points by their label.

use crate::{Classes, Cloud, Error, Result};

/// The labels whose points the output clouds keep, from the parameters `only` and `without`. The
/// default keeps every point.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    wanted: [bool; Classes::MAX],
}

impl Default for Selection {
    fn default() -> Self {
        Self { wanted: [true; Classes::MAX] }
    }
}

impl Selection {
    /// An empty `only` stands for every class.
    pub(crate) fn new(only: &[u8], without: &[u8]) -> Self {
        let wanted = std::array::from_fn(|class| {
            let class = class as u8;
            (only.is_empty() || only.contains(&class)) && !without.contains(&class)
        });
        Self { wanted }
    }

    /// `is_kept` has a value for each of the model's classes, so points with no label go too.
    pub(crate) fn narrowed(&self, mut is_kept: impl Iterator<Item = bool>) -> Self {
        Self { wanted: self.wanted.map(|is_wanted| is_kept.next().unwrap_or(false) && is_wanted) }
    }

    /// Whether points of this class are kept. `Label::NO_CLASS` stands for those with no label.
    pub fn contains(&self, class_id: u8) -> bool {
        self.wanted[usize::from(class_id)]
    }

    /// Whether every point is kept.
    pub fn is_everything(&self) -> bool {
        !self.wanted.contains(&false)
    }

    /// The chosen points of a cloud that has a `class_id` field already, with its fields where
    /// they were and no padding between rows.
    pub fn apply<'a>(&self, labelled: &Cloud<'a>) -> Result<Cloud<'a>> {
        let classes = labelled.class_ids()?;
        let packed_bytes = classes.len() * labelled.point_step as usize;
        if self.is_everything() && labelled.data.len() == packed_bytes {
            return Ok(labelled.clone());
        }
        let reader = labelled.reader()?;
        let chosen = (0..classes.len()).filter(|&index| self.contains(classes[index]));
        let data = Vec::from_iter(chosen.clone().map(|index| reader.record(index))).concat();
        Ok(Cloud {
            fields: labelled.fields.clone(),
            width: chosen.count() as u32,
            height: 1,
            row_step: data.len() as u32,
            data: data.into(),
            ..*labelled
        })
    }

    /// Drops the other points from a cloud without padding. `classes` has one id for each point.
    pub(crate) fn retain(&self, cloud: &mut Cloud<'_>, classes: impl Iterator<Item = u8>) {
        if self.is_everything() {
            return;
        }
        let step = cloud.point_step as usize;
        let data = cloud.data.to_mut();
        let mut kept = 0;
        for (index, class) in classes.enumerate() {
            if self.contains(class) {
                data.copy_within(index * step..(index + 1) * step, kept * step);
                kept += 1;
            }
        }
        data.truncate(kept * step);
        cloud.width = kept as u32;
        cloud.height = 1;
        cloud.row_step = (kept * step) as u32;
    }
}

impl Cloud<'_> {
    /// The `class_id` field of each point of a cloud that was labelled earlier.
    pub fn class_ids(&self) -> Result<Vec<u8>> {
        let reader = self.reader()?;
        if self.point_count() == 0 {
            return Ok(Vec::new());
        }
        let field = self.field("class_id").ok_or_else(|| {
            Error::Cloud("the cloud has no field `class_id`; label it with the model first".into())
        })?;
        let (offset, datatype) = self.locate(field)?;
        let class_of = |index| {
            let value = datatype.read(&reader.record(index)[offset..], self.is_bigendian);
            if f64::from(value as u8) == value {
                return Ok(value as u8);
            }
            Err(Error::Cloud(format!(
                "point {index} has the class_id {value}, but ids are whole numbers from 0 to 255; \
                 label the cloud with the model instead"
            )))
        };
        (0..self.point_count()).map(class_of).collect()
    }
}

use frnet_core::{
    Backend, ClassFilter, Cloud, Error, Field, FieldType, Info, Label, Output, Parameters,
    Placement, Plan, Point, Preprocessor, Result, Segmentation, Settings, StampedTransform,
    Transform, Want,
};

/// The class is the intensity, and intensity 13 is a fault of the device.
#[derive(Default)]
pub struct ByIntensity(ClassFilter);

impl Backend for ByIntensity {
    fn info(&self) -> Info {
        Info::new("by intensity")
    }

    fn submit(&mut self, _: &Plan, want: &Want) -> Result<()> {
        self.0 = want.filter.clone();
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
        out.clear();
        for point in plan.points() {
            if point[3] == 13.0 {
                return Err(Error::Backend("unlucky".into()));
            }
            let mut probabilities = [0.0; 27];
            probabilities[point[3] as usize % 27] = 0.75;
            out.labels.push(Label::decide(&probabilities, &self.0));
        }
        Ok(())
    }
}

/// The crop box of Autoware's parameter file.
pub fn set_bus(parameters: &mut Parameters) {
    [parameters.min_x, parameters.min_y, parameters.min_z] = [-1.53, -1.15, -0.1];
    [parameters.max_x, parameters.max_y, parameters.max_z] = [6.1, 1.15, 3.1];
}

/// From names and YAML values.
pub fn parameters(values: &[(&str, &str)]) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    for (name, value) in values {
        parameters.set(name, &value.parse()?)?;
    }
    Ok(parameters)
}

pub fn label(
    settings: Settings,
    cloud: &Cloud,
    placement: impl Into<Placement>,
) -> Result<Segmentation> {
    let mut backend = ByIntensity::default();
    let mut sweep = Preprocessor::new(settings).prepare(cloud, placement)?;
    sweep.start(&mut backend)?;
    sweep.finish(&mut backend)
}

/// A turn of `yaw` radians and a shift. With no stamp it is static.
pub fn link<'a>(
    parent: &'a str,
    child: &'a str,
    stamp_ns: Option<i64>,
    translation: [f64; 3],
    yaw: f64,
) -> StampedTransform<'a> {
    let rotation = [0.0, 0.0, (yaw / 2.0).sin(), (yaw / 2.0).cos()];
    StampedTransform { parent, child, stamp_ns, translation, rotation }
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: [f64; 3]) {
    assert!(
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
        "{found:?} is not {expected:?}"
    );
}

pub type Fields<'a> = &'a [(&'a str, u32, FieldType)];

pub const XYZ: Fields =
    &[("x", 0, FieldType::F32), ("y", 4, FieldType::F32), ("z", 8, FieldType::F32)];

/// One row of points. A field that is not x, y or z holds the intensity if it is the first such,
/// and otherwise its own offset. Padding is not zero.
pub fn cloud(fields: Fields, step: u32, points: &[Point]) -> Cloud<'static> {
    let mut data = vec![0xAB; points.len() * step as usize];
    for (record, point) in data.chunks_mut(step as usize).zip(points) {
        let mut intensity = Some(point[3]);
        for &(name, offset, datatype) in fields {
            let axis = "xyz".find(&name.to_lowercase()).map(|axis| point[axis]);
            let value = axis.or_else(|| intensity.take()).unwrap_or(offset as f32);
            datatype.write(value.into(), &mut record[offset as usize..]);
        }
    }
    Cloud {
        fields: fields.iter().map(|&(name, at, datatype)| Field::new(name, at, datatype)).collect(),
        width: points.len() as u32,
        height: 1,
        point_step: step,
        row_step: data.len() as u32,
        data: data.into(),
        ..Cloud::default()
    }
}

/// One sensor on Autoware's bus, whose buffers serve sweep after sweep.
pub struct Labeller(pub Preprocessor);

pub fn labeller(change: impl FnOnce(&mut Parameters)) -> Labeller {
    let mut parameters = Parameters::default();
    set_bus(&mut parameters);
    change(&mut parameters);
    Labeller(Preprocessor::new(parameters.settings().unwrap()))
}

impl Labeller {
    pub fn segment(&mut self, cloud: &Cloud, to_box: Option<&Transform>) -> Result<Segmentation> {
        let mut backend = ByIntensity::default();
        let mut sweep = self.0.prepare(cloud, to_box)?;
        sweep.start(&mut backend)?;
        sweep.finish(&mut backend).inspect(|result| self.0.recycle(result.clone()))
    }
}

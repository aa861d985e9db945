//! A cloud with any fields and any header, through the pipeline, each of its outputs and each
//! format that holds fields.

#![no_main]

use frnet_core::{
    Backend, Cloud, Field, FieldType, Info, Label, Layout, Output, Parameters, Plan, Preprocessor,
    SensorModel, Want,
};
use frnet_io::{Format, ReadOptions, WriteOptions};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

const NAMES: &str = "x y z X intensity return_type channel ring azimuth elevation distance \
    time_stamp class_id probability red gps_time _ ring_2 a\"b";

/// Takes a point's class from its place in the plan.
struct Counting;

impl Backend for Counting {
    fn info(&self) -> Info {
        Info::new("counting")
    }

    fn submit(&mut self, _: &Plan, _: &Want) -> frnet_core::Result<()> {
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> frnet_core::Result<()> {
        let label = |row: usize| Label { score: 0.5, class_id: row as u8 % 27, keep: row % 3 < 2 };
        out.labels = (0..plan.points().len()).map(label).collect();
        Ok(())
    }
}

/// Mostly up to `usual`, and now and then anything.
fn number(input: &mut Unstructured, usual: u32) -> Result<u32> {
    if input.int_in_range(0..=31)? == 31 {
        input.arbitrary()
    } else {
        input.int_in_range(0..=usual)
    }
}

fn any_parameters(input: &mut Unstructured) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    parameters.sensor_model = Some(SensorModel::Qt128);
    // Tiny grids are quick, and let a few points leave gaps to interpolate.
    (parameters.frustum_height, parameters.frustum_width) = (Some(2), Some(8));
    (parameters.interpolation_height, parameters.interpolation_width) = (Some(2), Some(8));
    let layouts = [Layout::Xyzi, Layout::Xyzirc, Layout::Xyziradrt, Layout::Xyzircaedt];
    parameters.output_format = layouts.get(input.int_in_range(0..=7)?).copied();
    parameters.keep_fields = input.arbitrary()?;
    parameters.without = input.arbitrary::<bool>()?.then(|| vec!["sidewalk".into()]);
    parameters.unit_scale = *input.choose(&[1.0, 0.001])?;
    Ok(parameters)
}

fn any_cloud(input: &mut Unstructured) -> Result<Cloud<'static>> {
    let names = Vec::from_iter(NAMES.split(' '));
    let mut fields = Vec::new();
    for place in 0..input.int_in_range(3..=12)? {
        let name = if place < 3 { names[place] } else { input.choose(&names)? };
        let datatype = FieldType::from_code(input.int_in_range(1..=10)?).expect("ten types");
        let offset = number(input, 32)?;
        fields.push(Field { count: number(input, 2)?, ..Field::new(name, offset, datatype) });
    }
    Ok(Cloud {
        fields,
        width: number(input, 8)?,
        height: number(input, 3)?,
        point_step: number(input, 48)?,
        row_step: number(input, 400)?,
        is_bigendian: input.arbitrary()?,
        is_dense: input.arbitrary()?,
        data: input.bytes(input.len())?.to_vec().into(),
    })
}

fn check_formats(cloud: &Cloud) {
    for format in Format::all().filter(Format::holds_fields) {
        let name = format.extension();
        let Ok(file) = format.encode_cloud(cloud, &WriteOptions::default()) else { continue };
        let read = format.decode(&file, &ReadOptions::default());
        let read = read.unwrap_or_else(|error| panic!("{name}: {error}: {:?}", cloud.fields));
        assert_eq!(read.point_count(), cloud.point_count(), "{name}");
    }
}

fn run(mut input: Unstructured) -> Result<()> {
    let settings = any_parameters(&mut input)?.settings().expect("sound parameters");
    let cloud = any_cloud(&mut input)?;
    check_formats(&cloud);
    let Ok(mut sweep) = Preprocessor::new(settings).prepare(&cloud, None) else { return Ok(()) };
    let Ok(frame) = &sweep.start(&mut Counting).and_then(|()| sweep.finish(&mut Counting)) else {
        return Ok(());
    };
    assert_eq!(frame.input_classes().len(), cloud.point_count());
    let mut output = Cloud::default();
    frame.write_visualization(&mut output);
    output.reader().expect("a sound cloud");
    for write in
        [frnet_core::Segmentation::write_filtered, frnet_core::Segmentation::write_labelled]
    {
        if write(frame, &cloud, &mut output).is_ok() {
            assert_eq!(output.data.len(), output.point_count() * output.point_step as usize);
            check_formats(&output);
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = run(Unstructured::new(bytes));
});

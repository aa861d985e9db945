//! The clouds for Autoware's stack, byte by byte.

use frnet_core::FieldType::{F32, U8, U16};
use frnet_core::{
    Backend, ClassFilter, Classes, Cloud, Info, Label, MergedPoints, Output, Plan, Pose,
    Preprocessor, Segmentation, Want, normalised_entropy,
};

use crate::support::{XYZ, cloud, label, parameters};

/// Road, sidewalk, a car, a cone, noise and `unknown`, with ring 16 and return type 18.
fn points(values: &[(&str, &str)]) -> MergedPoints {
    let fields =
        [XYZ, &[("intensity", 12, F32), ("ring", 16, U16), ("return_type", 18, U8)]].concat();
    let input = cloud(
        &fields,
        20,
        &[0.0, 2.0, 5.0, 21.0, 25.0, 26.0].map(|class| [9.0, class, 0.0, class]),
    );
    let result = label(parameters(values).unwrap().settings().unwrap(), &input, None).unwrap();
    result.points_to_merge(&input, &"1,0,2,0,0,0".parse().unwrap()).unwrap()
}

fn column(cloud: &Cloud, offset: usize) -> Vec<u8> {
    cloud.data.chunks(cloud.point_step as usize).map(|record| record[offset]).collect()
}

#[test]
fn obstacles_are_xyzirc_without_the_ground_and_noise() {
    let mut output = Cloud::default();
    points(&[]).write_obstacles(&mut output);
    let car = [[10f32, 5.0, 2.0].map(f32::to_le_bytes).concat(), vec![5, 18, 16, 0]].concat();
    assert_eq!((output.width, output.row_step, &output.data[..16]), (3, 48, &car[..]));
    assert_eq!(column(&output, 12), [5, 21, 26]);

    points(&[("obstacles.remove", "[car, unknown]")]).write_obstacles(&mut output);
    assert_eq!(column(&output, 12), [0, 2, 21, 25]);
}

#[test]
fn ground_is_what_obstacles_leaves_out_of_flat_surfaces_and_of_classes_with_no_id() {
    let intensities = |values: &[(&str, &str)]| {
        let mut output = Cloud::default();
        points(values).write_ground(&mut output);
        column(&output, 12)
    };
    assert_eq!(intensities(&[]), [0, 2]);
    assert_eq!(intensities(&[("obstacles.remove", "[sidewalk, car, unknown]")]), [2]);
    let names = format!("[floor{}]", ", car".repeat(26));
    let own =
        [("class_names", &*names), ("filter.classes", "[floor]"), ("obstacles.remove", "[floor]")];
    assert_eq!(intensities(&own), [0]);
}

/// It takes every point for a truck, split over two classes.
struct SplitTruck(Want);

impl Backend for SplitTruck {
    fn info(&self) -> Info {
        Info::new("split truck")
    }

    fn submit(&mut self, _: &Plan, want: &Want) -> frnet_core::Result<()> {
        assert!(!want.probabilities);
        self.0 = want.clone();
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> frnet_core::Result<()> {
        let classes = Classes::default();
        let probability = |name: &String| match name.as_str() {
            "truck" => 0.25,
            "semi_trailer" | "car" | "bus" | "manmade" | "sidewalk" | "vegetation" => 0.125,
            _ => 0.0,
        };
        let row = Vec::from_iter(classes.names().iter().map(probability));
        out.set_from(row.repeat(plan.rows().len()), row.len(), &self.0);
        Ok(())
    }
}

#[test]
fn segmented_sums_the_classes_of_an_id() {
    let input = Cloud::from_points(&[[9.0; 4], [-9.0, 9.0, 0.0, 9.0]]);
    let written = |result: &Segmentation| {
        let mut output = Cloud::default();
        result.points_to_merge(&input, &Pose::IDENTITY).unwrap().write_segmented(&mut output);
        (column(&output, 12), output.values_of("probability").unwrap().unwrap())
    };
    let mut preprocessor = Preprocessor::new(parameters(&[]).unwrap().settings().unwrap());
    preprocessor.keep_entropy(true);
    let mut sweep = preprocessor.prepare(&input, None).unwrap();
    let mut backend = SplitTruck(Want::default());
    sweep.start(&mut backend).unwrap();
    let mut result = sweep.finish(&mut backend).unwrap();
    assert_eq!(written(&result), (vec![1, 1], vec![0.375, 0.375]));
    assert!(result.labels()[0].score == 0.25 && result.probabilities().is_none());

    let (truck, car) = (result.labels()[0].class_id, 5);
    result.relabel(&[truck, car], &[0.25, 0.25], &ClassFilter::default()).unwrap();
    assert_eq!(written(&result), (vec![1, 0], vec![0.375, 0.25]));
}

#[test]
fn segmented_is_xyzcpe_with_autowares_ids() {
    let mut merged = points(&[]);
    merged.append(
        points(&[("segmented.classes", "[unknown=hazard, 'sidewalk = STRUCTURE']")]),
        Some(&Pose::IDENTITY),
    );
    let mut output = Cloud::default();
    merged.write_segmented(&mut output);
    assert_eq!(column(&output, 12), [8, 8, 0, 7, 11, 255, 8, 9, 0, 7, 11, 7]);
    let floats = output.data[..24].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let [x, _, z, _, probability, entropy] = floats.collect::<Vec<_>>()[..] else { panic!() };
    assert!([x, z, probability] == [10.0, 2.0, 0.75] && entropy.is_nan());

    for (value, words) in [("[car=LORRY]", "FLAT_SURFACE"), ("[cra=CAR]", "nearest is `car`")] {
        let error = parameters(&[("segmented.classes", value)]).unwrap().settings().unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn entropy_runs_from_certain_to_uniform() {
    assert_eq!(normalised_entropy(&[0.0, 1.0, 0.0]).to_bits(), 0);
    assert!((normalised_entropy(&[0.5, 0.5, 0.0, 0.0]) - 0.5).abs() < 1e-6);
    assert!((normalised_entropy(&[1.0 / 27.0; 27]) - 1.0).abs() < 1e-6);
}

#[test]
fn a_model_that_gives_no_numbers_is_an_error() {
    struct Broken;
    impl Backend for Broken {
        fn info(&self) -> Info {
            Info::new("broken")
        }

        fn submit(&mut self, _: &Plan, _: &Want) -> frnet_core::Result<()> {
            Ok(())
        }

        fn collect(&mut self, _: &Plan, out: &mut Output) -> frnet_core::Result<()> {
            out.labels = vec![Label::decide(&[f32::NAN; 27], &ClassFilter::default())];
            Ok(())
        }
    }
    let mut preprocessor = Preprocessor::new(parameters(&[]).unwrap().settings().unwrap());
    let mut sweep = preprocessor.prepare(&Cloud::from_points(&[[9.0; 4]]), None).unwrap();
    sweep.start(&mut Broken).unwrap();
    assert!(sweep.finish(&mut Broken).unwrap_err().to_string().contains("not finite for 1 of 1"));
}

#[test]
fn a_layout_that_the_cloud_cannot_fill_refuses_only_the_filtered_cloud() {
    let input = Cloud::from_points(&[[9.0; 4]]);
    let settings = parameters(&[("filter.output_format", "xyzirc")]).unwrap().settings().unwrap();
    let error =
        label(settings, &input, None).unwrap().write_filtered(&input, &mut Cloud::default());
    assert!(error.unwrap_err().to_string().contains("needs the field `return_type`"));
}

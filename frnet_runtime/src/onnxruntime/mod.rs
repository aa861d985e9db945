//! ONNX Runtime as a backend. It runs the model's own graph, so it shares neither the loader nor
//! any arithmetic with our backends, and can judge them. Its library is loaded at run time.

mod library;
mod nvidia;
mod provider;
mod session;
mod tensorrt;

use std::fmt::Display;
use std::path::PathBuf;

use frnet_core::{Backend, Error, Info, Output, Plan, Result, Want};
use frnet_network::reference::softmax;
use ort::session::Session;
use ort::value::{Tensor, TensorRef};

pub(crate) use self::library::load_library;
pub use self::provider::uses_tensorrt_fp16;
pub(crate) use self::provider::{Provider, prepare_environment, with_true_precision};
use crate::Model;
use crate::backends::onnx::KIND;

pub(crate) struct OnnxRuntime {
    session: Session,
    provider: Provider,
    /// Where TensorRT keeps this model's engines.
    engine_folder: Option<PathBuf>,
    classes: usize,
    ends_in_logits: bool,
    /// What the frame in flight wants.
    want: Option<Want>,
}

impl OnnxRuntime {
    pub(crate) fn open(model: &Model, provider: Provider) -> Result<Self> {
        let (session, engine_folder) = session::open(model, provider)?;
        Ok(Self {
            session,
            provider,
            engine_folder,
            classes: model.network.classes(),
            ends_in_logits: model.ends_in_logits(),
            want: None,
        })
    }

    fn run_or_advise(&mut self, plan: &Plan) -> Result<Vec<f32>> {
        self.run(plan).map_err(|error| match &self.engine_folder {
            // The engines of a partitioned graph are read only at the first frame.
            Some(folder) => failed("on a frame")(format!(
                "{error}; if its engines are damaged or of another TensorRT, remove {}",
                folder.display()
            )),
            None => failed("on a frame")(error),
        })
    }

    fn run(&mut self, plan: &Plan) -> ort::Result<Vec<f32>> {
        let points = plan.points().len();
        let cells = plan.cells().len();
        let columns = plan.grid().columns as i64;
        let position = |cell: i64| {
            let pixel = i64::from(plan.cells()[cell as usize]);
            [0, pixel / columns, pixel % columns]
        };
        let inverse_map: Vec<_> =
            (0..cells).flat_map(|cell| plan.cell_rows(cell).map(move |_| cell as i64)).collect();
        let coors: Vec<_> = inverse_map.iter().copied().flat_map(position).collect();
        let voxel_coors: Vec<_> = (0..cells as i64).flat_map(position).collect();
        let outputs = self.session.run(ort::inputs![
            "points" => TensorRef::from_array_view(([points, 4], plan.points().as_flattened()))?,
            "coors" => Tensor::from_array(([points, 3], coors))?,
            "voxel_coors" => Tensor::from_array(([cells, 3], voxel_coors))?,
            "inverse_map" => Tensor::from_array(([points], inverse_map))?,
        ])?;
        let output = outputs.values().next().ok_or_else(|| ort::Error::new("it has no output"))?;
        let (shape, values) = output.try_extract_tensor::<f32>()?;
        if **shape != [points as i64, self.classes as i64] {
            return Err(ort::Error::new(format!("{points} points gave an output of {shape}")));
        }
        Ok(match self.ends_in_logits {
            true => values.chunks(self.classes).flat_map(softmax).collect(),
            false => values.to_vec(),
        })
    }
}

impl Backend for OnnxRuntime {
    fn info(&self) -> Info {
        Info::new(KIND.name).with_arithmetic(self.provider.arithmetic())
    }

    fn submit(&mut self, _: &Plan, want: &Want) -> Result<()> {
        self.want = Some(want.clone());
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
        let want = Want::take(&mut self.want)?;
        out.set_from(self.run_or_advise(plan)?, self.classes, &want);
        Ok(())
    }
}

fn failed<E: Display>(when: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::Backend(format!("ONNX Runtime failed {when}: {error}"))
}

#[cfg(test)]
mod tests {
    use frnet_core::{Parameters, SensorModel};
    use frnet_network::conformance::check_conformance;

    use super::*;
    use crate::WhenMissing;

    fn demo(provider: &str) -> (Model, Parameters) {
        let mut parameters = Parameters::default();
        parameters.onnx_path = Some("demo".into());
        parameters.sensor_model = Some(SensorModel::Qt128);
        parameters.backend = "onnxruntime".into();
        parameters.onnxruntime_provider = provider.into();
        (Model::find(&parameters, WhenMissing::Refuse).unwrap(), parameters)
    }

    #[test]
    #[ignore = "needs ONNX Runtime's library in ORT_DYLIB_PATH; scripts/test runs it"]
    fn it_passes_the_conformance_suite() {
        let (model, _) = demo("cpu");
        let mut backend = OnnxRuntime::open(&model, Provider::Cpu).unwrap();
        check_conformance(&model.network, &mut backend, 2e-3);
    }

    #[test]
    fn an_unknown_provider_is_refused_by_name() {
        let (model, parameters) = demo("rocm");
        let error = crate::Engine::open(&model, &parameters).err().unwrap().to_string();
        assert!(error.contains("`rocm`; use cpu, cuda or tensorrt"), "{error}");
    }

    #[test]
    fn completed_parameters_give_the_precision_that_tensorrt_runs_in() {
        let (model, mut parameters) = demo("tensorrt");
        assert_eq!(model.complete(&parameters).unwrap().trt_precision, "fp32");
        parameters.set("trt_precision", &frnet_core::Value::String("fp16".into())).unwrap();
        assert!(uses_tensorrt_fp16(&model.complete(&parameters).unwrap()));
    }
}

//! ONNX Runtime as a backend. It runs the model's own graph, so it shares neither the loader nor
//! any arithmetic with our backends, and can judge them. Its library is loaded at run time.

mod library;
mod nvidia;
mod provider;
mod session;
mod tensorrt;

use std::path::{Path, PathBuf};

use frnet_core::{Backend, Info, Output, Plan, Result, Want};
use frnet_network::reference::softmax;
use ort::session::Session;
use ort::value::{Tensor, TensorRef};

pub use self::library::load_library;
pub use self::provider::uses_tensorrt_fp16;
pub use self::provider::{NAME, Provider, prepare_environment, with_true_precision};
pub use self::session::Graph;
use self::session::failed;

pub struct OnnxRuntime {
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
    /// TensorRT keeps its engines below `caches`.
    pub fn open(model: Graph, provider: Provider, caches: &Path) -> Result<Self> {
        let (session, engine_folder) = session::open(model, provider, caches)?;
        Ok(Self {
            session,
            provider,
            engine_folder,
            classes: model.network.classes(),
            ends_in_logits: model.ends_in_logits,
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
        Info::new(NAME).with_arithmetic(self.provider.arithmetic())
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

#[cfg(test)]
mod tests {
    use frnet_models::DEMO_QT128;
    use frnet_network::Network;
    use frnet_network::conformance::check_conformance;

    use super::*;

    #[test]
    #[ignore = "needs ONNX Runtime's library in ORT_DYLIB_PATH; scripts/test runs it"]
    fn it_passes_the_conformance_suite() {
        let network = &Network::from_onnx(DEMO_QT128).unwrap();
        let graph = Graph { bytes: DEMO_QT128, network, ends_in_logits: false };
        let mut backend = OnnxRuntime::open(graph, Provider::Cpu, "unused".as_ref()).unwrap();
        check_conformance(network, &mut backend, 2e-3);
    }
}

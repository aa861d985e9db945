//! ONNX Runtime as a backend. It runs the model's own graph, so it shares neither the loader nor
//! any arithmetic with our backends, and can judge them. Its library is loaded at run time.

mod library;
mod nvidia;
mod provider;
mod tensorrt;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use frnet_core::{Backend, Error, Info, Output, Plan, Result, Want};
use frnet_network::Network;
use frnet_network::reference::softmax;
use ort::ep::{self, ExecutionProviderDispatch};
use ort::logging::LogLevel;
use ort::session::Session;
use ort::value::{Tensor, TensorRef};

pub use self::library::load_library;
pub use self::provider::{
    NAME, Provider, prepare_environment, uses_tensorrt_fp16, with_true_precision,
};

/// An ONNX file, and what the loader has found in it.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    pub bytes: &'a [u8],
    pub network: &'a Network,
    pub ends_in_logits: bool,
}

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
    /// A provider that cannot start is an error, never a fall-back. TensorRT keeps its engines
    /// below `caches`.
    pub fn open(model: Graph, provider: Provider, caches: &Path) -> Result<Self> {
        let library = load_library()?;
        let open = |providers: &[_]| open_session(model, provider.name(), providers);
        // By default, Ampere and later round the products of "fp32" to TF32's 10 bits.
        let cuda = || ep::CUDA::default().with_tf32(false).build().error_on_failure();
        let (session, engine_folder) = match provider {
            Provider::Cpu => (open(&[])?, None),
            Provider::Cuda => {
                nvidia::preload(&library, false);
                (open(&[cuda()])?, None)
            }
            Provider::TensorRt { fp16 } => {
                let mut options = tensorrt::Options::new(fp16, model.network.grid.pixels());
                nvidia::preload(&library, true);
                options.cache_below(caches, model.bytes);
                let session = options.open_session(|options| {
                    open(&[options.provider().build().error_on_failure(), cuda()])
                })?;
                (session, options.engine_folder())
            }
        };
        let (classes, ends_in_logits) = (model.network.classes(), model.ends_in_logits);
        Ok(Self { session, provider, engine_folder, classes, ends_in_logits, want: None })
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
        let probabilities = self.run(plan).map_err(|error| match &self.engine_folder {
            // The engines of a partitioned graph are read only at the first frame.
            Some(folder) => format!(
                "{error}; if its engines are damaged or of another TensorRT, remove {}",
                folder.display()
            ),
            None => error.to_string(),
        });
        out.set_from(probabilities.map_err(failed("on a frame"))?, self.classes, &want);
        Ok(())
    }
}

fn open_session(
    model: Graph,
    name: &str,
    providers: &[ExecutionProviderDispatch],
) -> Result<Session> {
    let cannot_use = |error: ort::Error<_>| {
        let also = if name == "tensorrt" { " and the TensorRT that it was built for" } else { "" };
        Error::Backend(format!(
            "ONNX Runtime cannot use the {name} provider ({}); install NVIDIA's driver and, in \
             place of onnxruntime, the package `onnxruntime-gpu[cuda,cudnn]`{also}, or choose the \
             cpu provider",
            error.to_string().trim()
        ))
    };
    Session::builder()
        .map_err(failed("to start"))?
        .with_log_level(LogLevel::Error)
        .map_err(failed("to start"))?
        // More threads race where cells share a pixel, which moves up to 1 % of the labels.
        .with_intra_threads(1)
        .map_err(failed("to start"))?
        .with_execution_providers(providers)
        .map_err(cannot_use)?
        .commit_from_memory(model.bytes)
        .map_err(failed("to load the model"))
}

fn failed<E: Display>(when: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::Backend(format!("ONNX Runtime failed {when}: {error}"))
}

#[cfg(test)]
mod tests {
    use frnet_models::DEMO_QT128;
    use frnet_network::conformance::check_conformance;

    use super::*;

    #[test]
    #[ignore = "is slow, and needs ONNX Runtime's library in ORT_DYLIB_PATH"]
    fn slow_it_passes_the_conformance_suite() {
        let network = &Network::from_onnx(DEMO_QT128).unwrap();
        let graph = Graph { bytes: DEMO_QT128, network, ends_in_logits: false };
        let mut backend = OnnxRuntime::open(graph, Provider::Cpu, "unused".as_ref()).unwrap();
        check_conformance(network, &mut backend, 2e-3);
    }
}

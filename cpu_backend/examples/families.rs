//! Prints, as JSON, each layer family's cost and this machine's peak rate of multiply-adds.
//!
//! Usage: `families MODEL.onnx CLOUD.bin THREADS`. benchmarks/speed.py runs it.

use std::hint::black_box;
use std::time::Instant;

use cpu_backend::CpuBackend;
use frnet_core::{Backend, ClassFilter, Cloud, Network, Scan, SensorModel};

const RUNS: u32 = 5;

/// Multiply-adds a second on independent registers.
struct Peak;

impl pulp::WithSimd for Peak {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> f64 {
        const STEPS: usize = 40_000_000;
        let (factor, mut sums) = black_box((simd.splat_f32s(0.5), [simd.splat_f32s(1.0); 12]));
        let clock = Instant::now();
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(factor, factor, *sum);
            }
        }
        black_box(sums);
        (STEPS * 12 * S::F32_LANES) as f64 / clock.elapsed().as_secs_f64()
    }
}

fn peak(threads: usize) -> f64 {
    std::thread::scope(|scope| {
        let all: Vec<_> =
            (0..threads).map(|_| scope.spawn(|| pulp::Arch::new().dispatch(Peak))).collect();
        all.into_iter().filter_map(|thread| thread.join().ok()).sum()
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [model, cloud, threads] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: families MODEL.onnx CLOUD.bin THREADS".into());
    };
    let network = Network::from_onnx(&std::fs::read(model)?)?;
    let threads = threads.parse()?;
    let sensor = SensorModel::with_grid(network.grid).ok_or("the model has no sensor's grid")?;
    let points: Vec<_> =
        std::fs::read(cloud)?.chunks_exact(16).map(bytemuck::pod_read_unaligned).collect();
    let mut scan = Scan::default();
    scan.prepare(&Cloud::from_points(&points), &sensor.sensor(), 1.0, None)?;

    let mut backend = CpuBackend::new(&network, threads)?;
    let mut labels = vec![];
    backend.finish(scan.plan(), &ClassFilter::default(), &mut labels)?;
    let mut least = backend.costs().to_vec();
    for _ in 0..RUNS {
        backend.finish(scan.plan(), &ClassFilter::default(), &mut labels)?;
        for (least, cost) in least.iter_mut().zip(backend.costs()) {
            least.time = least.time.min(cost.time);
        }
    }
    let entry = |cost: &cpu_backend::FamilyCost| {
        format!("{:?}: [{}, {}]", cost.name, cost.time.as_secs_f64(), cost.multiply_adds)
    };
    let families = least.iter().map(entry).collect::<Vec<_>>().join(", ");
    let peak = (0..3).map(|_| peak(threads)).fold(0.0, f64::max);
    println!("{{\"peak\": {peak}, \"families\": {{{families}}}}}");
    Ok(())
}

//! Prints, as JSON, where a frame's time goes. The benchmarks run it.
//!
//! - `profile families MODEL.onnx CLOUD.bin THREADS`: each family of layers, and this machine's peak
//!   rate of multiply-adds.
//! - `profile tasks MODEL.onnx CLOUD.bin THREADS`: each task's seconds on one thread, with the work
//!   divided as for `THREADS`.
//!
//! A last argument `fast` chooses that precision.

use std::hint::black_box;
use std::time::{Duration, Instant};

use cpu_backend::{CpuBackend, FamilyCost, ThreadPool};
use frnet_core::{Backend, Plan, Result, Scan, SensorModel, Want};
use frnet_network::Network;

/// Each time is the least of this many warm frames.
const RUNS: u32 = 3;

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

fn families(mut backend: CpuBackend, plan: &Plan, threads: usize) -> Result<String> {
    <dyn Backend>::run(&mut backend, plan, &Want::default())?;
    let mut least = backend.costs().to_vec();
    for _ in 0..RUNS {
        <dyn Backend>::run(&mut backend, plan, &Want::default())?;
        for (least, cost) in least.iter_mut().zip(backend.costs()) {
            least.time = least.time.min(cost.time);
        }
    }
    let entry = |cost: &FamilyCost| {
        format!("{:?}: [{}, {}]", cost.name, cost.time.as_secs_f64(), cost.multiply_adds)
    };
    let families = least.iter().map(entry).collect::<Vec<_>>().join(", ");
    let peak = (0..3).map(|_| peak(threads)).fold(0.0, f64::max);
    Ok(format!(r#"{{"peak": {peak}, "families": {{{families}}}}}"#))
}

fn tasks(mut backend: CpuBackend, plan: &Plan, threads: usize) -> Result<String> {
    let mut least = backend.time_tasks(plan, threads)?;
    for _ in 0..RUNS {
        let times = backend.time_tasks(plan, threads)?;
        least.serial = least.serial.min(times.serial);
        let old = least.passes.iter_mut().flat_map(|(_, tasks)| tasks);
        for (least, time) in old.zip(times.passes.into_iter().flat_map(|(_, tasks)| tasks)) {
            *least = time.min(*least);
        }
    }
    let entry = |(family, tasks): &(&str, Vec<Duration>)| {
        format!("[{family:?}, {:?}]", Vec::from_iter(tasks.iter().map(Duration::as_secs_f64)))
    };
    let passes = least.passes.iter().map(entry).collect::<Vec<_>>().join(", ");
    Ok(format!(r#"{{"serial": {}, "passes": [{passes}]}}"#, least.serial.as_secs_f64()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const USAGE: &str = "usage: profile families|tasks MODEL.onnx CLOUD.bin THREADS [fast]";
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    let is_fast = arguments.pop_if(|last| last == "fast").is_some();
    let [report, model, cloud, threads] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let threads = threads.parse()?;
    let network = Network::from_onnx(&std::fs::read(model)?)?;
    let sensor = SensorModel::with_grid(network.grid).ok_or("the model has no sensor's grid")?;
    let points: Vec<_> =
        std::fs::read(cloud)?.chunks_exact(16).map(bytemuck::pod_read_unaligned).collect();
    let scan = Scan::of_points(&points, &sensor.sensor())?;
    let open = if is_fast { CpuBackend::fast_on_pool } else { CpuBackend::on_pool };
    let backend = |threads| open(&network, &ThreadPool::new(threads)?);
    let json = match report.as_str() {
        "families" => families(backend(threads)?, scan.plan(), threads)?,
        "tasks" => tasks(backend(1)?, scan.plan(), threads)?,
        _ => return Err(USAGE.into()),
    };
    println!("{json}");
    Ok(())
}

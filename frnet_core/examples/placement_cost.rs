//! Times placement on one sweep of float32 x, y, z and intensity, for tests/benchmarks.
//!
//! Usage: `placement_cost CLOUD.bin`. It prints JSON. Each time is the calling thread's CPU time.

use std::error::Error;
use std::time::Duration;

use frnet_core::{
    Backend, Cloud, Info, Label, Output, Parameters, Plan, Point, Preprocessor, Result,
    SensorModel, TransformBuffer, Want,
};
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 7;
const SWEEPS_A_SECOND: i64 = 10;
/// The longest time from one check to the next.
const SECONDS: i64 = 3;
/// Enough for a check to end before the next is due, as it does when sweeps come in real time.
const PAUSE: Duration = Duration::from_millis(60);

/// It lets a sweep finish, so that its buffers are reused as in any stream.
struct NoNetwork;

impl Backend for NoNetwork {
    fn info(&self) -> Info {
        Info::new("none")
    }

    fn submit(&mut self, _: &Plan, _: &Want) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
        out.clear();
        out.labels.resize(plan.points().len(), Label::default());
        Ok(())
    }
}

fn now_ms() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// Of the milliseconds that the rounds give.
fn median(mut round: impl FnMut() -> Result<f64>) -> Result<f64> {
    let rounds = (0..ROUNDS).inspect(|_| std::thread::sleep(PAUSE)).map(|_| round());
    let mut times = rounds.collect::<Result<Vec<_>>>()?;
    Ok(frnet_core::median(&mut times, f64::total_cmp).unwrap_or_default())
}

pub fn main() -> Result<(), Box<dyn Error>> {
    let bytes = std::fs::read(std::env::args().nth(1).ok_or("name a .bin")?)?;
    let points: Vec<Point> = bytes.chunks_exact(16).map(bytemuck::pod_read_unaligned).collect();
    let on_a_roof = points.iter().map(|&[x, y, z, intensity]| [x + 1.2, y, z + 1.8, intensity]);
    let (own, moved) =
        (Cloud::from_points(&points), Cloud::from_points(&Vec::from_iter(on_a_roof)));
    let mut parameters = Parameters::default();
    parameters.sensor_model = Some(SensorModel::Ot128);
    let settings = parameters.settings()?;

    let settle = |cloud| {
        let start = now_ms();
        Preprocessor::new(settings.clone()).placement_of(cloud, Default::default())?;
        Ok(now_ms() - start)
    };
    let (own_ms, moved_ms) = (median(|| settle(&own))?, median(|| settle(&moved))?);

    let (mut stream, no_tf) = (Preprocessor::new(settings.clone()), TransformBuffer::default());
    let mut stamps = (1..).map(|sweep| sweep * 1_000_000_000 / SWEEPS_A_SECOND);
    let mut spend = |only_places: bool| {
        let mut spent = 0.0;
        for stamp_ns in stamps.by_ref().take((SECONDS * SWEEPS_A_SECOND) as usize) {
            if stamp_ns % 1_000_000_000 == 0 {
                std::thread::sleep(PAUSE);
            }
            let placement = stream.place(&no_tf, "lidar", stamp_ns).unwrap_or_default();
            let start = now_ms();
            if only_places {
                stream.placement_of(&own, placement)?;
                spent += now_ms() - start;
            } else {
                let mut sweep = stream.prepare(&own, placement)?;
                spent += now_ms() - start;
                sweep.start(&mut NoNetwork)?;
                stream.recycle(sweep.finish(&mut NoNetwork)?);
            }
        }
        Ok(spent)
    };
    let (preprocess_ms, checks_ms) = (median(|| spend(false))?, median(|| spend(true))?);
    let figures = serde_json::json!({
        "points": points.len(),
        "own_ms": own_ms,
        "moved_ms": moved_ms,
        "preprocess_ms": preprocess_ms,
        "checks_ms": checks_ms,
    });
    println!("{figures}");
    Ok(())
}

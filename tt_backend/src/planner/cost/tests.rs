//! Derives the estimates of [`CALIBRATION`]. The port's operations are rebuilt from its report's
//! description, so their number is itself an estimate.

use super::CALIBRATION;
use super::constants::*;
use super::machine::{Core, Phase, Resource, Route, Transfer};
use crate::device_plan::TILE;
use crate::matrix_unit::Fidelity;

const CORES: usize = 120;
/// The port runs its whole capacity, whatever the frame holds.
const POINTS: usize = 160_000;
const CELLS: usize = 60_000;
const PIXELS: usize = 128 * 1024;
const BF16: usize = 2;
const FP32: usize = 4;
/// NoC table: DRAM's rates in the slow directions, which are reads on NoC 1 and writes on NoC 0.
/// TT-NN's 1D matmul uses them, and our kernels do not.
const SLOW_DRAM_READ_RATE: f64 = 179.0;
const SLOW_DRAM_WRITE_RATE: f64 = 130.0;
/// ISA: a scalar maximum with its accumulator in L1 is two loads of 8, a compare, and a store of 5.
const SCALAR_MAXIMUM: f64 = 22.0;

/// Each point layer's gathered inputs (one term), the parts of its fp32 inputs, and its outputs.
const POINT_LAYERS: [(usize, &[usize], usize); 16] = [
    (0, &[8], 64),
    (0, &[64], 128),
    (0, &[128], 256),
    (0, &[256], 256),
    (128, &[256], 128),
    (128, &[128], 128),
    (128, &[128], 128),
    (128, &[128], 128),
    (128, &[128], 128),
    (0, &[128; 5], 256),
    (0, &[256], 128),
    (128, &[], 128),
    (0, &[128], 256),
    (0, &[256], 128),
    (0, &[128], 64),
    (0, &[64], 27),
];
const SKIPS: [usize; 4] = [128, 256, 128, 64];
const MAXIMA: [usize; 6] = [256, 128, 128, 128, 128, 128];

/// How many 3 x 3 convolutions have each output stride, inputs and outputs.
const CONVOLUTIONS: [(usize, usize, usize, usize); 11] = [
    (1, 1, 16, 64),
    (1, 1, 64, 128),
    (9, 1, 128, 128),
    (3, 1, 256, 128),
    (1, 1, 640, 256),
    (10, 2, 128, 128),
    (1, 2, 256, 128),
    (14, 4, 128, 128),
    (1, 4, 256, 128),
    (8, 8, 128, 128),
    (1, 8, 256, 128),
];

fn estimates_ms() -> [f64; 6] {
    let [mut matmuls, mut adds, mut casts, mut gathers] = [0.0; 4];
    for (gathered, parts, outputs) in POINT_LAYERS {
        let mut products = 0;
        if gathered > 0 {
            gathers += gather(gathered);
            matmuls += 2.0 * matmul(gathered, outputs);
            products += 2;
        }
        for &inputs in parts {
            // A split rounds, widens, subtracts and rounds again.
            casts += 2.0 * elementwise(inputs, &[FP32], BF16) + elementwise(inputs, &[BF16], FP32);
            adds += elementwise(inputs, &[FP32; 2], FP32);
            matmuls += 3.0 * matmul(inputs, outputs);
            products += 3;
        }
        adds += f64::from(products - 1) * elementwise(outputs, &[FP32; 2], FP32);
    }
    adds += SKIPS.iter().map(|&width| elementwise(width, &[FP32; 2], FP32)).sum::<f64>();
    let convolutions = CONVOLUTIONS.iter().map(|&(count, stride, inputs, outputs)| {
        count as f64 * convolution(PIXELS / (stride * stride), inputs, outputs)
    });
    let maxima = MAXIMA.map(segment_maximum).iter().sum();
    [matmuls, adds, casts, maxima, gathers, convolutions.sum()].map(|cycles| cycles / CYCLES_PER_MS)
}

/// One program whose equal steps are shared out over all cores.
fn program(steps: usize, step: impl Fn(&mut Core)) -> f64 {
    let mut core = Core::new(4, 2);
    (0..steps.div_ceil(CORES)).for_each(|_| step(&mut core));
    Phase::new(&[core], CORES as f64).cycles + PROGRAM_GAP
}

/// The port's units are taken to take turns.
fn send_output(core: &mut Core, pack: f64, transfers: &[Transfer]) {
    core.packer = core.compute;
    core.send_output(pack, transfers);
    core.compute = core.packer;
}

fn tiles(count: usize, value_bytes: usize) -> [Transfer; 1] {
    [Transfer::runs(Route::Dram, count, TILE * TILE * value_bytes)]
}

/// A tile's time in the packer or unpacker grows with its bytes.
fn scaled(cycles: f64, value_bytes: usize) -> f64 {
    cycles * (value_bytes / BF16) as f64
}

fn elementwise(channels: usize, operands: &[usize], result: usize) -> f64 {
    let width = channels.div_ceil(TILE);
    program(POINTS / TILE, |core| {
        for &operand in operands {
            core.receive_input(
                &[&tiles(width, operand)],
                width as f64 * scaled(UNPACK_TILE, operand),
            );
        }
        core.spend(Resource::Sfpu, (width * sfpu::ROUND_TERM) as f64 * SFPU_PASS);
        send_output(core, width as f64 * scaled(PACK_TILE, result), &tiles(width, result));
    })
}

/// TT-NN's 1D matmul reads and writes in the NoCs' slow directions. As everywhere in this model,
/// reads and writes overlap. If they did not, the matmuls would take 54 ms.
fn matmul(inputs: usize, outputs: usize) -> f64 {
    let depth = inputs.div_ceil(TILE);
    let width = outputs.div_ceil(TILE);
    let in_fast_directions = program(POINTS / TILE, |core| {
        core.receive_input(&[&tiles(depth, BF16)], 0.0);
        core.multiply(Fidelity::HiFi4, depth, width);
        send_output(core, width as f64 * scaled(PACK_TILE, FP32), &tiles(width, FP32));
    });
    let reading = (POINTS * depth * TILE * BF16) as f64 / SLOW_DRAM_READ_RATE;
    let writing = (POINTS * width * TILE * FP32) as f64 / SLOW_DRAM_WRITE_RATE;
    in_fast_directions.max(reading.max(writing) + PROGRAM_GAP)
}

/// TT-NN's embedding kernel waits on a barrier after every row, so each pays DRAM's latency.
fn gather(channels: usize) -> f64 {
    let width = channels / TILE;
    let row = [Transfer::rows(Route::Dram, 1, channels * BF16)];
    program(POINTS / TILE, |core| {
        (1..TILE).for_each(|_| core.read(Resource::Reader, &row));
        core.receive_input(&[&row], width as f64 * UNPACK_TILE);
        send_output(core, width as f64 * PACK_TILE, &tiles(width, BF16));
    })
}

/// The port's kernel compares value by value on a RISC-V core.
fn segment_maximum(channels: usize) -> f64 {
    let rows = POINTS.div_ceil(CELLS);
    program(CELLS, |core| {
        core.read(Resource::Reader, &[Transfer::rows(Route::Dram, rows, channels * FP32)]);
        core.spend(Resource::Reader, (POINTS * channels / CELLS) as f64 * SCALAR_MAXIMUM);
        core.write(Resource::Reader, &[Transfer::rows(Route::Dram, 1, channels * FP32)]);
    })
}

/// The kernels alone: the report times their slicing and halos apart, so the input is in L1.
fn convolution(pixels: usize, inputs: usize, outputs: usize) -> f64 {
    let depth = 9 * inputs.div_ceil(TILE);
    let width = outputs / TILE;
    program(pixels / TILE, |core| {
        let window = Transfer::runs(Route::Local, 3 * TILE, 3 * inputs * BF16);
        core.receive_input(&[&[window]], depth as f64 * (UNPACK_TILE + PACK_TILE));
        core.multiply(Fidelity::HiFi4, depth, width);
        send_output(core, width as f64 * scaled(PACK_TILE, FP32), &[]);
    })
}

#[test]
fn the_stored_rows_are_what_the_model_gives() {
    assert_eq!(CALIBRATION.map(|row| row.estimated_ms), estimates_ms());
}

/// Worked by hand: 7.19 GB written at 130 bytes a cycle; and six gathers in which each core
/// waits 581 cycles for each of its 1,344 rows.
#[test]
fn the_ports_matmuls_wait_for_their_writes_and_its_gathers_for_each_row() {
    let rows = CALIBRATION;
    let ms = |name| rows.iter().find(|row| row.operations == name).unwrap().estimated_ms;
    assert!((ms("point matmuls") - 41.0).abs() < 0.5, "{rows:?}");
    assert!((ms("gathers") - 3.47).abs() < 0.05, "{rows:?}");
}

#[test]
fn the_layers_add_up_to_the_released_network() {
    let point = |&(gathered, parts, outputs): &(usize, &[usize], usize)| {
        (gathered + parts.iter().sum::<usize>()) * outputs
    };
    assert_eq!(POINT_LAYERS.iter().map(point).sum::<usize>(), 575_680);
    let pixel = |&(count, stride, inputs, outputs): &(usize, usize, usize, usize)| {
        count * 9 * inputs * outputs / (stride * stride)
    };
    let shortcuts = 128 * 128 / 4 + 128 * 128 / 16 + 128 * 128 / 64;
    assert_eq!(CONVOLUTIONS.iter().map(pixel).sum::<usize>() + shortcuts, 4_387_584);
}

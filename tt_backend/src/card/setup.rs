//! What is done once for a plan: its memory, its constants, its programs and their trace.

use bytemuck::Pod;
use half::bf16;
use tt_metal_sys::{self as metal, CircularBuffer, Machine, Pages};

use super::kernels::{COMPUTE, READER, WRITER};
use super::script::{Encoder, idle_script};
use crate::Error;
use crate::device_plan::{
    Arena, Buffer, Contents, DevicePlan, FIDELITY, Program, TILE, TILE_BYTES,
};
use crate::graph::Graph;
use crate::terms::place_in_tile;

/// The first pages of a DRAM buffer, enough for `bytes`.
pub fn pages(buffer: &Buffer, bytes: usize) -> Pages {
    let pages = bytes.div_ceil(buffer.page_bytes);
    assert!(pages <= buffer.pages, "{} has no room for {bytes} bytes", buffer.name);
    let address = buffer.address as u32;
    Pages { address, page_bytes: buffer.page_bytes as u32, pages: pages as u32 }
}

/// Makes the device ready for frames, and moves the plan's addresses to its arenas there.
pub fn install(
    device: &mut metal::Device,
    l1_base: usize,
    graph: &Graph,
    plan: &mut DevicePlan,
) -> Result<(), Error> {
    let dram_base = device.reserve_dram(Arena::Dram.peak_bytes(&plan.buffers) as u32)? as usize;
    for buffer in &mut plan.buffers {
        buffer.address += if buffer.arena() == Arena::Dram { dram_base } else { l1_base };
    }
    let columns = plan.cores.columns as u32;
    let locate = |core| device.locate(core % columns, core / columns);
    let places = (0..plan.cores.count() as u32).map(locate).collect::<Result<Vec<_>, _>>()?;
    let buffers = &plan.buffers;

    for program in &plan.programs {
        add_program(device, plan, program)?;
        upload(device, &buffers[program.script.dram], &idle_script())?;
    }
    // A trace can only hold programs that the device has already run.
    device.enqueue_programs()?;
    device.finish()?;

    for (index, program) in plan.programs.iter().enumerate() {
        let script = Encoder { plan, program }.script(index, &places);
        upload(device, &buffers[program.script.dram], &script)?;
        if let Some(weights) = program.weights {
            upload(device, &buffers[weights.dram], &tilized_constants(graph, program))?;
        }
    }
    for interpolation in &plan.interpolations {
        for (term, plane) in interpolation.planes.iter().enumerate() {
            upload(device, &buffers[plane], &interpolation.plane(term))?;
        }
    }
    if let Some(samples) = plan.samples {
        // Idle cores write no sample.
        upload(device, &buffers[samples], &[0_u8])?;
    }
    if uses_trace() {
        device.capture()?;
    }
    Ok(())
}

pub fn uses_trace() -> bool {
    !metal::slow_dispatch() && Machine::current() != Machine::Mock
}

/// Fills a whole buffer, with zeros after the values.
fn upload(device: &mut metal::Device, to: &Buffer, values: &[impl Pod]) -> Result<(), Error> {
    let mut bytes = bytemuck::cast_slice(values).to_vec();
    bytes.resize(bytes.len().max(to.pages * to.page_bytes), 0);
    Ok(device.write(pages(to, bytes.len()), &bytes, false)?)
}

fn tilized_constants(graph: &Graph, program: &Program) -> Vec<bf16> {
    let mut all = Vec::new();
    for constant in &program.constants {
        let matrix = constant.matrix(graph);
        let first = all.len();
        let columns = constant.width * TILE;
        all.extend_from_slice(&matrix);
        if !matches!(constant.contents, Contents::Fractions { .. }) {
            for (index, value) in matrix.into_iter().enumerate() {
                let (row, column) = (index / columns, index % columns);
                let tile = row / TILE * constant.width + column / TILE;
                all[first + tile * TILE * TILE + place_in_tile(row % TILE, column % TILE)] = value;
            }
        }
    }
    all
}

fn add_program(to: &mut metal::Device, plan: &DevicePlan, program: &Program) -> Result<(), Error> {
    let buffers = &plan.buffers;
    let format = CircularBuffer { page_bytes: TILE_BYTES as u32, pages: 1 };
    let counter = |pages: usize| CircularBuffer { page_bytes: 16, pages: pages as u32 };
    // In the order of kernels/p150/common/script.hpp: three formats, two rings and six signals.
    let rings =
        [program.input_slots, program.output_slots].map(|ring| counter(buffers[ring].pages));
    let circular = [&[format; 3][..], &rings, &[counter(1); 6]].concat();
    // In the order of `Argument` there.
    let (source, copy) = (&buffers[program.script.dram], &buffers[program.script.l1]);
    let arguments =
        |core| [source.address, source.page_bytes, copy.address, core].map(|word| word as u32);
    let arguments: Vec<_> = (0..program.owners.cores).map(arguments).collect();
    Ok(to.add_program(&metal::Program {
        reader: READER,
        compute: COMPUTE,
        writer: WRITER,
        fidelity_phases: FIDELITY.phases() as u32,
        columns: plan.cores.columns as u32,
        buffers: &circular,
        arguments: &arguments,
    })?)
}

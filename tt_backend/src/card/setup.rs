//! What is done once for a plan: its memory, its constants, its programs and their trace.

use half::bf16;
use tt_metal_sys::{self as metal, CircularBuffer, Machine, Pages};

use super::kernels::{COMPUTE, READER, WRITER};
use super::script::Layout;
use crate::Error;
use crate::device_plan::{
    BufferId, Contents, DevicePlan, FIDELITY, Memory, Program, TILE, TILE_BYTES,
};
use crate::graph::Graph;
use crate::terms::place_in_tile;

/// The first pages of a DRAM buffer, enough for `bytes`.
pub fn pages(plan: &DevicePlan, dram_base: usize, id: BufferId, bytes: usize) -> Pages {
    let buffer = &plan.buffers[id];
    let pages = bytes.div_ceil(buffer.page_bytes);
    assert!(pages <= buffer.pages, "{} has no room for {bytes} bytes", buffer.name);
    let address = (dram_base + buffer.address) as u32;
    Pages { address, page_bytes: buffer.page_bytes as u32, pages: pages as u32 }
}

/// What the plan takes of each bank.
pub fn dram_bytes(plan: &DevicePlan) -> usize {
    let in_dram = plan.buffers.iter().filter(|buffer| buffer.memory == Memory::Dram);
    in_dram.map(|buffer| buffer.address + buffer.footprint()).fold(0, usize::max)
}

/// Makes the device ready for frames, and gives the address of the DRAM arena.
pub fn install(
    device: &mut metal::Device,
    l1_base: usize,
    graph: &Graph,
    plan: &DevicePlan,
) -> Result<usize, Error> {
    let columns = plan.cores.columns as u32;
    let locate = |core| device.locate(core % columns, core / columns);
    let places = (0..plan.cores.count() as u32).map(locate).collect::<Result<Vec<_>, _>>()?;
    let dram_base = device.reserve_dram(dram_bytes(plan) as u32)? as usize;
    let layout = Layout { plan, dram_base, l1_base, places: &places };

    for program in &plan.programs {
        add_program(device, &layout, program)?;
        upload(device, &layout, program.script.dram, &layout.idle_script(program))?;
    }
    // A trace can only hold programs that the device has already run.
    device.enqueue_programs()?;
    device.finish()?;
    upload_constants(device, &layout, graph)?;
    if uses_trace() {
        device.capture()?;
    }
    Ok(dram_base)
}

pub fn uses_trace() -> bool {
    !metal::slow_dispatch() && Machine::current() != Machine::Mock
}

fn upload_constants(
    device: &mut metal::Device,
    layout: &Layout,
    graph: &Graph,
) -> Result<(), Error> {
    let plan = layout.plan;
    for (index, program) in plan.programs.iter().enumerate() {
        upload(device, layout, program.script.dram, &layout.script(index))?;
        if let Some(weights) = program.weights {
            upload(device, layout, weights.dram, &tilized_constants(graph, program))?;
        }
    }
    for interpolation in &plan.interpolations {
        for (term, plane) in interpolation.planes.iter().enumerate() {
            upload(device, layout, plane, &interpolation.plane(term))?;
        }
    }
    // Idle cores write no sample.
    plan.samples.map_or(Ok(()), |samples| upload::<u8>(device, layout, samples, &[]))
}

/// Fills a whole buffer, with zeros after the values.
fn upload<T: bytemuck::Pod>(
    device: &mut metal::Device,
    layout: &Layout,
    id: BufferId,
    values: &[T],
) -> Result<(), Error> {
    let buffer = &layout.plan.buffers[id];
    let mut bytes = bytemuck::cast_slice(values).to_vec();
    bytes.resize(bytes.len().max(buffer.pages * buffer.page_bytes), 0);
    Ok(device.write(pages(layout.plan, layout.dram_base, id, bytes.len()), &bytes)?)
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

fn add_program(
    device: &mut metal::Device,
    layout: &Layout,
    program: &Program,
) -> Result<(), Error> {
    let buffers = &layout.plan.buffers;
    let format = CircularBuffer { page_bytes: TILE_BYTES as u32, pages: 1 };
    let counter = |pages: usize| CircularBuffer { page_bytes: 16, pages: pages as u32 };
    // In the order of kernels/p150/common/script.hpp: three formats, two rings and five signals.
    let rings =
        [program.input_slots, program.output_slots].map(|ring| counter(buffers[ring].pages));
    let circular = [&[format; 3][..], &rings, &[counter(1); 5]].concat();
    // In the order of `Argument` there.
    let script_source = layout.address(program.script.dram);
    let script_bytes = buffers[program.script.dram].page_bytes as u32;
    let script_address = layout.address(program.script.l1);
    let arguments = |core| [script_source, script_bytes, script_address, core as u32];
    let arguments: Vec<_> = (0..program.owners.cores).map(arguments).collect();
    Ok(device.add_program(&metal::Program {
        reader: READER,
        compute: COMPUTE,
        writer: WRITER,
        fidelity_phases: FIDELITY.phases() as u32,
        columns: layout.plan.cores.columns as u32,
        buffers: &circular,
        arguments: &arguments,
    })?)
}

//! The structs of kernels/p150/common/script.hpp that the host writes, under the same names.
//! A test compiles that file against this one's sizes, offsets and numbers.

use bytemuck::{Pod, Zeroable};

/// The most cores whose places a script holds.
pub const MOST_CORES: usize = 160;
/// A script starts with room that the kernels fill. [`Script`] follows it.
pub const WORKING_BYTES: usize = 1792;
/// In [`Script::table`]: the program walks an image. In [`Script::needed_table`]: all of it.
pub const NO_TABLE: u32 = u32::MAX;

macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Pod, Zeroable)]
            pub struct $name { $(pub $field: $type),* }
        )*

        /// Each field's struct, name, offset and size.
        #[cfg(test)]
        const FIELDS: &[(&str, &str, usize, usize)] = &[$($(
            (stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),
        )*)*];
    };
}

macro_rules! enums {
    ($($name:ident { $($variant:ident),* })*) => {
        $(
            #[derive(Clone, Copy)]
            pub enum $name { $($variant),* }
        )*

        /// Each variant's enum, name and number.
        #[cfg(test)]
        const VARIANTS: &[(&str, &str, u32)] =
            &[$($((stringify!($name), stringify!($variant), $name::$variant as u32),)*)*];
    };
}

enums! {
    Kind { Load, Window, Product, Activate, Scale, Blend, Pack, Maximum, Classify, Clear }
    Rows { Own, Stripe, Sampled, Scattered, Span, Uploaded }
    Activation { None, Relu, HardSwish, Sigmoid }
}

structs! {
    Plane { address: u32, width: u32, cores: u32, run: u32 }
    Ring { address: u32, slot_bytes: u32, slots: u32 }
    Rectangle { x0: u32, y0: u32, x1: u32, y1: u32, receivers: u32 }
    Script {
        table: u32, image_blocks: u32, height: u32, width: u32, cores: u32, run: u32,
        needed_table: u32, needed_address: u32,
        clear_count: u32, warm_up_count: u32, op_count: u32,
        inputs: Ring, outputs: Ring,
        weights_source: u32, weights_address: u32, weights_pages: u32,
        tables: u32, results: u32, probabilities: u32,
        samples: u32, samples_page_bytes: u32, program: u32,
        rectangle_count: u32, rectangles: [Rectangle; 2],
        places: [[u8; 2]; MOST_CORES],
    }

    Op { kind: u32, words: [u32; 15] }
    Transfer {
        plane: Plane, tiles: u32, rows: u32,
        height: u32, width: u32, shift: u32, lower: u32, pixels: u32,
    }
    Window {
        plane: Plane, height: u32, width: u32, stride: u32, dy: i32,
        taps: u32, to: u32, tap_pitch: u32, ring_pitch: u32,
    }
    Product {
        left: u32, right: u32, depth: u32, width: u32, in_other_half: u32, transposed: u32,
        stride: u32, dy: i32, ring_pitch: u32, phases: u32, awaited_terms: u32,
    }
    Activate { activation: u32, width: u32 }
    Scale { high: u32, low: u32, width: u32 }
    Blend { fractions: u32, width: u32 }
    Pack {
        activation: u32, kept: u32, tiles: [u32; 2], stored: u32, planes: [u32; 2],
        plane: Plane, rows: u32,
    }
    Maximum { from: Plane, from_low: u32, to: Plane, to_low: u32, rows: u32 }
    Clear { plane: Plane, pages: u32, zeros: u32 }
}

impl Op {
    /// `operands` is the struct that the kernels read for this kind.
    pub fn new(kind: Kind, operands: impl Pod) -> Self {
        let mut op = Self { kind: kind as u32, words: [0; 15] };
        let operands = bytemuck::bytes_of(&operands);
        bytemuck::bytes_of_mut(&mut op.words)[..operands.len()].copy_from_slice(operands);
        op
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;
    use crate::device_plan::{
        HEADER_BYTES, OP_BYTES, SAMPLE_BYTES, SCRIPT_HEADER_BYTES, Sample, Table,
    };

    /// What the kernels' side must satisfy, as C++.
    fn claims() -> Vec<String> {
        let mut claims = vec![
            format!("kNoTable == {NO_TABLE}u"),
            format!("kPointsTable == {}", Table::Points.index()),
            format!("kWantedTable == {}", Table::Wanted.index()),
            format!("sizeof(Op) == {OP_BYTES} && sizeof(Op) == {}", size_of::<Op>()),
            format!("sizeof(Frame) == {HEADER_BYTES}"),
            format!("sizeof(Sample) == {SAMPLE_BYTES}"),
            format!("offsetof(Sample, unused) == {}", size_of::<Sample>()),
            format!("offsetof(Script, ops) == {}", WORKING_BYTES + size_of::<Script>()),
            format!("offsetof(Script, ops) <= {SCRIPT_HEADER_BYTES}"),
        ];
        for &(name, field, offset, size) in FIELDS {
            let offset = offset + if name == "Script" { WORKING_BYTES } else { 0 };
            claims.push(format!("offsetof({name}, {field}) == {offset}"));
            claims.push(format!("sizeof({name}::{field}) == {size}"));
        }
        for fields in FIELDS.chunk_by(|a, b| a.0 == b.0).filter(|fields| fields[0].0 != "Script") {
            let bytes: usize = fields.iter().map(|field| field.3).sum();
            claims.push(format!("sizeof({}) == {bytes}", fields[0].0));
        }
        let numbered = |(name, variant, number): &_| format!("int({name}::{variant}) == {number}");
        claims.extend(VARIANTS.iter().map(numbered));
        claims
    }

    /// The compiler's complaints about the claims.
    fn complaints(script_hpp: &str) -> String {
        let asserts: String =
            claims().iter().map(|claim| format!("static_assert({claim});\n")).collect();
        let source = format!(
            "#include <cstddef>\n#define RISCV_DEBUG_REG_WALL_CLOCK_L 4\n\
             template <class T> T get_arg_val(int);\n{script_hpp}\nusing namespace frnet;\n{asserts}"
        );
        let mut compiler = Command::new("c++")
            .args(["-std=c++17", "-w", "-fsyntax-only", "-xc++", "-"])
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("this test needs a C++ compiler");
        compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        String::from_utf8_lossy(&compiler.wait_with_output().unwrap().stderr).into_owned()
    }

    #[test]
    fn the_hosts_structs_are_the_kernels() {
        let script_hpp = include_str!("../../../kernels/p150/common/script.hpp");
        assert_eq!(complaints(script_hpp), "");
        for (right, swapped) in [("Load, Window", "Window, Load"), ("left, right", "right, left")] {
            assert!(
                complaints(&script_hpp.replace(right, swapped)).contains("static"),
                "{swapped}"
            );
        }
    }
}

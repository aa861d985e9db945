//! A cloud on its way between the languages, as the tuple `frnet._packing.Packed`.

use anyhow::Context;
use frnet_core::{Cloud, Field, FieldType};
use frnet_io::Format;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// A `PointField`: its name, offset, type code and count.
type PackedField = (String, u32, u8, u32);

/// The fields, width, height, point_step, row_step, is_bigendian and data of a `PointCloud2`.
pub type Packed<Data = Vec<u8>> = (Vec<PackedField>, u32, u32, u32, u32, bool, Data);

pub fn borrowed(packed: &Packed<PyBackedBytes>) -> Cloud<'_> {
    let &(ref fields, width, height, point_step, row_step, is_bigendian, ref data) = packed;
    // A field of an unknown type matters only if it is needed, and is then reported as missing.
    let known = |&(ref name, offset, code, count): &PackedField| {
        Some(Field { name: name.clone(), offset, datatype: FieldType::from_code(code)?, count })
    };
    Cloud {
        fields: fields.iter().filter_map(known).collect(),
        width,
        height,
        point_step,
        row_step,
        is_bigendian,
        is_dense: false,
        data: (**data).into(),
    }
}

pub fn packed(cloud: Cloud) -> Packed {
    let Cloud { fields, width, height, point_step, row_step, is_bigendian, data, .. } = cloud;
    let pack = |field: Field| (field.name, field.offset, field.datatype as u8, field.count);
    let fields = fields.into_iter().map(pack).collect();
    (fields, width, height, point_step, row_step, is_bigendian, data.into_owned())
}

/// An array with two axes of points is an organised cloud, or else a batch of sweeps.
#[pyfunction]
pub fn refuse_batch(cloud: Packed<PyBackedBytes>) -> PyResult<()> {
    frnet_io::refuse_batch(&borrowed(&cloud)).map_err(|why| crate::errors::to_python(&why.into()))
}

/// `can` says which formats the error should list.
pub fn format_named(name: &str, can: fn(&Format) -> bool) -> anyhow::Result<Format> {
    Format::named(name.trim_start_matches('.')).filter(can).with_context(|| {
        let names = Vec::from_iter(Format::all().filter(can).map(|format| format.extension()));
        format!("the format {name:?} is none of {}; choose one of those", names.join(", "))
    })
}

//! `sensor_msgs/PointCloud2` and `tf2_msgs/TFMessage`.

use frnet_core::{Cloud, Field, FieldType};

use super::wire::{Decoder, Encoder};
use crate::bytes::Short;
use crate::error::Result;

/// Enough for the header and a dozen fields, so that most clouds are encoded in one allocation.
const USUAL_OVERHEAD_BYTES: usize = 512;

/// When a cloud was measured, and in which frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Header {
    /// Seconds and nanoseconds, bit for bit as they came.
    pub(crate) stamp: [u32; 2],
    /// The TF frame of its coordinates.
    pub frame_id: String,
}

impl Header {
    fn decode(decoder: &mut Decoder) -> Result<Self, Short> {
        if decoder.ros1 {
            let _sequence_number = decoder.u32()?;
        }
        Ok(Self { stamp: [decoder.u32()?, decoder.u32()?], frame_id: decoder.string()? })
    }

    /// The stamp, in nanoseconds.
    pub fn stamp_ns(&self) -> i64 {
        i64::from(self.stamp[0].cast_signed()) * 1_000_000_000 + i64::from(self.stamp[1])
    }
}

/// The pose of `child` in `parent`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// The frame that the pose is given in.
    pub parent: String,
    /// The frame whose pose it is.
    pub child: String,
    /// x, y and z, in metres.
    pub translation: [f64; 3],
    /// A quaternion, as x, y, z and w.
    pub rotation: [f64; 4],
}

pub fn decode_cloud<'a>(encoding: &str, message: &'a [u8]) -> Result<(Header, Cloud<'a>)> {
    let mut decoder = Decoder::new(encoding, message)?;
    let header = Header::decode(&mut decoder)?;
    let height = decoder.u32()?;
    let width = decoder.u32()?;
    let mut fields = Vec::new();
    for _ in 0..decoder.u32()? {
        let name = decoder.string()?;
        let offset = decoder.u32()?;
        let datatype = FieldType::from_code(decoder.u8()?);
        let count = decoder.u32()?;
        // A field of an unknown type matters only if it is needed, and is then reported as missing.
        fields.extend(datatype.map(|datatype| Field { name, offset, datatype, count }));
    }
    let cloud = Cloud {
        fields,
        width,
        height,
        is_bigendian: decoder.u8()? != 0,
        point_step: decoder.u32()?,
        row_step: decoder.u32()?,
        data: decoder.bytes()?.into(),
        is_dense: decoder.u8()? != 0,
    };
    Ok((header, cloud))
}

/// As CDR.
pub fn encode_cloud(header: &Header, cloud: &Cloud) -> Vec<u8> {
    let mut encoder = Encoder::with_capacity(cloud.data.len() + USUAL_OVERHEAD_BYTES);
    header.stamp.into_iter().for_each(|part| encoder.u32(part));
    encoder.string(header.frame_id.as_bytes());
    encoder.u32(cloud.height);
    encoder.u32(cloud.width);
    encoder.u32(cloud.fields.len() as u32);
    for field in &cloud.fields {
        encoder.string(field.name.as_bytes());
        encoder.u32(field.offset);
        encoder.u8(field.datatype as u8);
        encoder.u32(field.count);
    }
    encoder.u8(cloud.is_bigendian.into());
    encoder.u32(cloud.point_step);
    encoder.u32(cloud.row_step);
    encoder.bytes(&cloud.data);
    encoder.u8(cloud.is_dense.into());
    encoder.finish()
}

pub fn decode_transforms(encoding: &str, message: &[u8]) -> Result<Vec<Link>> {
    let mut decoder = Decoder::new(encoding, message)?;
    let mut links = Vec::new();
    for _ in 0..decoder.u32()? {
        links.push(Link {
            parent: Header::decode(&mut decoder)?.frame_id,
            child: decoder.string()?,
            translation: [decoder.f64()?, decoder.f64()?, decoder.f64()?],
            rotation: [decoder.f64()?, decoder.f64()?, decoder.f64()?, decoder.f64()?],
        });
    }
    Ok(links)
}

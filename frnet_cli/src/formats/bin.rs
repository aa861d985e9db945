//! Headerless float32 rows, as KITTI (four columns) and nuScenes (five) store them.

use anyhow::{Result, bail, ensure};

use super::table::{Column, Scalar, Table};

pub const KITTI_COLUMNS: usize = 4;
pub const NUSCENES_COLUMNS: usize = 5;

/// How other files begin. Having no header, this format would take them for points.
const SIGNATURES: [(&[u8], &str); 7] = [
    (b"# .PCD", ".pcd"),
    (b"VERSION ", ".pcd"),
    (b"ply\nformat", ".ply"),
    (b"ply\r\nformat", ".ply"),
    (b"\x93NUMPY", ".npy"),
    (b"\x89MCAP", ".mcap"),
    (b"#ROSBAG", ".bag"),
];

pub fn read(file: &[u8], columns: usize) -> Result<Table> {
    if let Some((_, suffix)) = SIGNATURES.iter().find(|(start, _)| file.starts_with(start)) {
        bail!("it holds a {suffix} file, not bare float32 values; rename it to end in {suffix}");
    }
    let row = columns * size_of::<f32>();
    ensure!(
        file.len().is_multiple_of(row),
        "its {} bytes are not whole points of {columns} float32 columns; if it is not truncated, \
         give the right count with --columns{}",
        file.len(),
        likelier_columns(file, columns).map(|count| format!(" {count}")).unwrap_or_default()
    );
    let columns = Column::positional(Scalar::Float(4), columns);
    let mut table = Table::new(columns, (file.len() / row) as u64, 1)?;
    table.fill_by_row(file)?;
    Ok(table)
}

/// The other usual count, if the values speak for it. Intensity is never negative and coordinates
/// often are, and a wrong count mixes coordinates into the intensity column.
pub fn likelier_columns(file: &[u8], columns: usize) -> Option<usize> {
    let values = file.as_chunks().0;
    let negative_intensities = |columns: usize| {
        let intensities = values.iter().skip(3).step_by(columns);
        intensities.filter(|&&bytes| f32::from_le_bytes(bytes) < 0.0).count()
    };
    let fits = |other: &usize| {
        *other != columns
            && file.len().is_multiple_of(other * size_of::<f32>())
            && negative_intensities(*other) == 0
            && negative_intensities(columns) > values.len() / columns / 50
    };
    [KITTI_COLUMNS, NUSCENES_COLUMNS].into_iter().find(fits).filter(|_| columns > 3)
}

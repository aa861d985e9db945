//! Rows from all over a table, and what their values say of each column.

use frnet_core::quantile;

/// Eight for each beam of the densest sensor.
const ROWS: usize = 1024;
/// Metres, or any other unit. Bytes that are no floats give sizes from 1e-45 to 1e38.
const FLOAT_SIZES: std::ops::Range<f64> = 1e-20..1e25;

pub struct Sample {
    /// Of the whole table.
    pub points: usize,
    pub columns: Vec<Vec<f64>>,
}

impl Sample {
    /// `value` takes a row and a column. Missing returns are left out.
    pub fn new(points: usize, width: usize, value: &impl Fn(usize, usize) -> f64) -> Self {
        // An odd step meets every beam.
        let rows = (0..points).step_by((points / ROWS) | 1).filter(|&row| {
            let [x, y, z] = [0, 1, 2].map(|column| value(row, column));
            (x + y + z).is_finite() && (x != y || y != z)
        });
        let rows = Vec::from_iter(rows);
        let column = |column| rows.iter().map(|&row| value(row, column)).collect();
        Self { points, columns: (0..width).map(column).collect() }
    }

    pub fn rows(&self) -> usize {
        self.columns[0].len()
    }

    /// Without NaN and infinity.
    pub fn values(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.columns[column].iter().copied().filter(|value| value.is_finite())
    }

    pub fn is_signed(&self, column: usize) -> bool {
        10 * self.values(column).filter(|&value| value < 0.0).count() > self.rows()
    }

    pub fn is_whole(&self, column: usize) -> bool {
        self.values(column).all(|value| value.fract() == 0.0)
    }

    pub fn is_constant(&self, column: usize) -> bool {
        self.values(column).zip(self.values(column).skip(1)).all(|(a, b)| a == b)
    }

    /// As a time or a row's number does.
    pub fn only_rises(&self, column: usize) -> bool {
        self.values(column).is_sorted() && !self.is_constant(column)
    }

    /// Whether its bytes are integers, or something else that was read as floats.
    pub fn is_no_float(&self, column: usize) -> bool {
        let sizes = self.values(column).map(f64::abs).filter(|&size| size > 0.0);
        2 * sizes.clone().filter(|size| !FLOAT_SIZES.contains(size)).count() > sizes.count()
    }

    /// The median distance from the median, which a few wild points do not move.
    pub fn spread(&self, column: usize) -> f64 {
        let middle = quantile(self.values(column), 0.5);
        quantile(self.values(column).map(|value| (value - middle).abs()), 0.5)
    }

    /// Whether the three columns from `x` on are wider than high, as any street is.
    pub fn is_flat(&self, x: usize) -> bool {
        self.spread(x + 2) < 0.6 * self.spread(x).min(self.spread(x + 1))
    }

    /// The length of each row's three values from `x` on.
    pub fn lengths(&self, x: usize) -> impl Iterator<Item = f64> + Clone {
        let [x, y, z] = [x, x + 1, x + 2].map(|column| &self.columns[column]);
        x.iter().zip(y).zip(z).map(|((x, y), z)| (x * x + y * y + z * z).sqrt())
    }

    /// Whether a column is the distance of the points that start at `x`, in any unit.
    pub fn is_range(&self, column: usize, x: usize) -> bool {
        let ratios = self.columns[column].iter().zip(self.lengths(x)).map(|(a, b)| a / b);
        !(x..x + 3).contains(&column) && !self.is_constant(column) && are_equal(ratios, 0.03)
    }
}

/// Whether four in five of the positive values are within this share of their median.
pub fn are_equal(values: impl Iterator<Item = f64>, tolerance: f64) -> bool {
    let values = Vec::from_iter(values.filter(|value| value.is_finite() && *value != 0.0));
    let middle = quantile(values.iter().copied(), 0.5);
    let is_close = |value: &&f64| (*value - middle).abs() < tolerance * middle;
    5 * values.iter().filter(is_close).count() > 4 * values.len()
}

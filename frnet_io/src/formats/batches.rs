//! Tells a stack of sweeps from an organised cloud, whose array has the same axes.
//!
//! Seen from the sensor, a line of an organised cloud is a curve: one beam's turn, or one firing.
//! That holds if the cloud is tilted too. A whole sweep fills an area of azimuths and elevations.
//! Rings cannot tell the two apart, since the sweeps of one sensor share theirs.

use frnet_core::Cloud;

use crate::error::{Result, bail};

const LINES_SAMPLED: usize = 5;
const POINTS_SAMPLED: usize = 256;
const FEWEST_POINTS: usize = 16;
/// The circular variance of about 35 degrees of azimuth.
const LEAST_AZIMUTH_SPREAD: f64 = 0.015;
const LEAST_ELEVATION_STEP: f64 = 1f64.to_radians();

/// An azimuth and an elevation.
type Direction = (f64, f64);

/// Fails if the rows or the columns of the cloud are each a whole sweep.
pub fn refuse_batch(cloud: &Cloud) -> Result<()> {
    let (height, width) = (cloud.height as usize, cloud.width as usize);
    let (true, Ok(reader)) = (height > 1 && width > 1, cloud.reader()) else { return Ok(()) };
    for (lines, length, steps) in [(height, width, [width, 1]), (width, height, [1, width])] {
        let directions = |line: usize| {
            let point = |k| reader.value(line * steps[0] + k * steps[1]);
            let points = spread_over(length, POINTS_SAMPLED).map(point);
            let seen = points.filter(|[x, y, z, _]| (x + y + z).is_finite() && x.hypot(*y) > 0.0);
            Vec::from_iter(seen.map(|[x, y, z, _]| (y.atan2(x), z.atan2(x.hypot(y)))))
        };
        let sampled = spread_over(lines, LINES_SAMPLED).map(directions);
        if are_sweeps(sampled.filter(|line| line.len() >= FEWEST_POINTS).collect()) {
            bail!(
                NoCloud,
                "it is a batch of {lines} sweeps of {length} points, which would be labelled as \
                 one; give each sweep by itself, or if it is one cloud, a row for each point"
            );
        }
    }
    Ok(())
}

fn are_sweeps(mut lines: Vec<Vec<Direction>>) -> bool {
    let mut all = lines.concat();
    all.sort_by(|a, b| a.1.total_cmp(&b.1));
    let quartile = |k: usize| all.get(k * all.len() / 4).map_or(0.0, |direction| direction.1);
    let least_step = LEAST_ELEVATION_STEP.max((quartile(3) - quartile(1)) / 4.0);
    let least_spread = LEAST_AZIMUTH_SPREAD.max(circular_variance(&all) / 2.0);
    lines.iter_mut().for_each(|line| line.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let fills_area = |line: &&Vec<Direction>| {
        let jumps = line.windows(2).filter(|pair| (pair[0].1 - pair[1].1).abs() > least_step);
        circular_variance(line) > least_spread && 2 * jumps.count() >= line.len()
    };
    2 * lines.iter().filter(fills_area).count() > lines.len()
}

/// Multiples of the golden ratio spread evenly, and fall in step with no number of beams.
fn spread_over(length: usize, count: usize) -> impl Iterator<Item = usize> {
    let golden = (1.0 + 5f64.sqrt()) / 2.0;
    let spread = move |k: usize| (((k + 1) as f64 * golden).fract() * length as f64) as usize;
    (0..count.min(length)).map(move |k| if length <= count { k } else { spread(k) })
}

fn circular_variance(directions: &[Direction]) -> f64 {
    let sum =
        |part: fn(f64) -> f64| directions.iter().map(|(azimuth, _)| part(*azimuth)).sum::<f64>();
    1.0 - sum(f64::cos).hypot(sum(f64::sin)) / directions.len() as f64
}

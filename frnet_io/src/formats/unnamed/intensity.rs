//! Which column is the intensity: the one after z, unless its values are something else's.

use super::positions::LEAST_POINTS;
use super::sample::Sample;

/// Fewer rows cannot tell three colours from three other values.
const LEAST_ROWS: usize = 32;
/// PCL pads x, y and z to four values, in points of eight or more.
const PADDED_WIDTH: usize = 8;

/// Why the intensity cannot be known, and what to call the likeliest column.
pub struct Doubt {
    pub cause: String,
    pub place: usize,
    pub name: &'static str,
}

/// `None` if no column can be it. `x` is the place of x, y and z.
pub fn find(sample: &Sample, x: usize) -> Result<Option<usize>, Doubt> {
    let (width, usual) = (sample.columns.len(), x + 3);
    if width == 3 || sample.rows() < LEAST_ROWS {
        return Ok((usual < width).then_some(usual));
    }
    let doubt = |cause: &str, place, name| Doubt { cause: cause.into(), place, name };
    let mut left = Vec::from_iter((0..x).chain(usual..width));
    if x == 0 && sample.is_no_float(usual) {
        let cause = "the bytes after z are no float, but integers of sizes that cannot be known";
        return Err(doubt(cause, usual, "intensity:u8,_:u8,ring:u16"));
    }
    if x == 0 && sample.is_constant(usual) && width < PADDED_WIDTH {
        return Ok(Some(usual));
    }

    for start in 0..=width - 3 {
        let is_left = |start: usize| (start..start + 3).all(|place| left.contains(&place));
        let is_triple =
            |start| is_left(start) && (is_colour(sample, start) || is_normal(sample, start));
        if !is_triple(start) {
            continue;
        }
        // An intensity of 8 bits passes for a colour, on either side of the true three.
        if is_triple(start + 1) && is_colour(sample, start) && is_colour(sample, start + 1) {
            let apart =
                |outer| distance(sample, outer, start + 1) + distance(sample, outer, start + 2);
            match apart(start) / apart(start + 3) {
                ..0.67 => {}
                1.5.. => continue,
                _ => {
                    let cause = "its intensity may come before or after its colours";
                    return Err(doubt(cause, start, "intensity"));
                }
            }
        } else if is_left(start + 1) && is_normal(sample, start + 1) {
            // A faint intensity passes for the third part of a level normal.
            continue;
        }
        left.retain(|place| !(start..start + 3).contains(place));
    }

    let is_large = sample.points >= LEAST_POINTS;
    let is_other = |&place: &usize| {
        sample.is_constant(place)
            || is_large
                && (is_time(sample, place)
                    || sample.is_range(place, x)
                    || is_ring(sample, place, x)
                    || is_label(sample, place, x))
    };
    let is_after_position =
        |place| x == 0 && (place == usual || place == usual + 1 && sample.is_constant(usual));
    if let Some(&place) =
        left.iter().take(2).find(|&&place| is_after_position(place) && !is_other(&place))
        && !sample.is_no_float(place)
    {
        return Ok(Some(place));
    }
    left.retain(|place| !is_other(place));
    match left[..] {
        // Padding that nothing follows is as good as an intensity that never changes.
        [] => Ok((x == 0 && sample.is_constant(usual)).then_some(usual)),
        [only] if !sample.only_rises(only) && !sample.is_no_float(only) => Ok(Some(only)),
        [first, ..] if sample.only_rises(first) => {
            let cause = "one only rises, as the index in a batch of sweeps does; save one sweep a file, or if it is one";
            Err(doubt(cause, first, "index"))
        }
        [first, ..] => {
            Err(doubt("their values do not show which is the intensity", first, "intensity"))
        }
    }
}

fn is_normal(sample: &Sample, start: usize) -> bool {
    // One that could not be estimated is zero or NaN.
    let mut lengths = sample.lengths(start).filter(|&length| length > 0.0);
    (start..start + 3).any(|place| sample.is_signed(place))
        && lengths.all(|length| (length - 1.0).abs() < 0.02)
}

/// Red, green and blue vary over one range, in one kind of number.
fn is_colour(sample: &Sample, start: usize) -> bool {
    let places = [start, start + 1, start + 2];
    let greatest = places.map(|place| sample.values(place).fold(0.0, f64::max));
    let is_channel = |place| {
        sample.values(place).all(|value| value >= 0.0)
            && sample.is_whole(place) == sample.is_whole(start)
            && !sample.is_constant(place)
            && !sample.only_rises(place)
    };
    let limit = if sample.is_whole(start) { u16::MAX.into() } else { 1.0 };
    places.into_iter().all(is_channel)
        && greatest
            .iter()
            .all(|&one| one <= limit && greatest.iter().all(|&other| other < 1.7 * one))
}

fn distance(sample: &Sample, first: usize, second: usize) -> f64 {
    let differences =
        sample.columns[first].iter().zip(&sample.columns[second]).map(|(a, b)| (a - b).abs());
    differences.filter(|difference| difference.is_finite()).sum()
}

/// A time or a row's number rises at most steps of the sample, and a time since 1970 is huge.
fn is_time(sample: &Sample, place: usize) -> bool {
    let rises = sample.columns[place].windows(2).filter(|pair| pair[0] < pair[1]).count();
    sample.only_rises(place) && 4 * rises > sample.rows()
        || sample.values(place).all(|value| value > 1e9)
}

/// A beam's number is the same for points of the same elevation, and no beam has many of them.
fn is_ring(sample: &Sample, place: usize, x: usize) -> bool {
    let mut counts = [0; 256];
    for value in sample.values(place) {
        match counts.get_mut(value as usize).filter(|_| value >= 0.0 && value.fract() == 0.0) {
            Some(count) => *count += 1,
            None => return false,
        }
    }
    let sines = sample.columns[x + 2].iter().zip(sample.lengths(x)).map(|(z, range)| z / range);
    let mut rows =
        Vec::from_iter(sines.zip(&sample.columns[place]).filter(|row| row.0.is_finite()));
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let equal = rows.windows(2).filter(|pair| pair[0].1 == pair[1].1).count();
    counts.iter().all(|count| 5 * count < sample.rows()) && 10 * equal > 7 * rows.len()
}

/// A class's number is that of the nearest other point, far more often than by chance.
fn is_label(sample: &Sample, place: usize, x: usize) -> bool {
    let values = &sample.columns[place];
    let pairs = values.iter().zip(values.iter().cycle().skip(sample.rows() / 3));
    let by_chance = pairs.filter(|(a, b)| a == b).count() as f64 / sample.rows() as f64;
    // Most intensities are told here, by their many values.
    if !sample.is_whole(place) || !(0.03..0.9).contains(&by_chance) {
        return false;
    }
    let apart = |a: usize, b: usize| {
        sample.columns[x..x + 3].iter().map(|axis| (axis[a] - axis[b]).powi(2)).sum::<f64>()
    };
    let is_like_nearest = |&row: &usize| {
        let others = (0..sample.rows()).filter(|&other| other != row);
        let nearest = others.map(|other| (apart(row, other), values[other]));
        nearest.min_by(|a, b| a.0.total_cmp(&b.0)).is_some_and(|(_, value)| value == values[row])
    };
    let rows = (0..sample.rows()).step_by(5);
    let alike = rows.clone().filter(is_like_nearest).count() as f64 / rows.len() as f64;
    alike > (1.0 + by_chance) / 2.0
}

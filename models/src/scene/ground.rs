//! The height field: a bending, sloping road with kerbs, sidewalks, banks and rough terrain.

use super::dice::{Dice, noise};
use super::solid::{Class, Vector};

/// The cross-section on one side of the sensor. Distances are from the sensor's track.
#[derive(Clone, Copy)]
pub struct Side {
    pub road_edge: f32,
    pub sidewalk_edge: f32,
    kerb: f32,
    bank_slope: f32,
    bank_width: f32,
}

pub struct Ground {
    /// Left, then right.
    pub sides: [Side; 2],
    /// The centre and half-width of a crossing road.
    crossing: Option<(f32, f32)>,
    bend: f32,
    grade: [f32; 2],
    crest: f32,
    camber: f32,
    bumps: f32,
    grass: f32,
    paving: f32,
    noise_origin: f32,
}

impl Ground {
    pub fn random(dice: &mut Dice, widest_road: f32, built_up: bool) -> Self {
        let mut side = |widest: f32| {
            let road_edge = dice.between(1.8, widest);
            let paved = dice.chance(if built_up { 0.9 } else { 0.25 });
            let steep = dice.chance(if built_up { 0.25 } else { 0.6 });
            Side {
                road_edge,
                sidewalk_edge: road_edge + if paved { dice.scale(1.0, 4.5) } else { 0.0 },
                kerb: if paved { dice.between(0.04, 0.2) } else { dice.around(0.05) },
                bank_slope: if steep { dice.between(-0.3, 0.4) } else { dice.around(0.05) },
                bank_width: dice.between(2.0, 10.0),
            }
        };
        let sides = [side(widest_road), side(0.6 * widest_road)];
        let hilly = dice.scale(0.15, 1.5);
        Self {
            sides,
            crossing: dice.chance(0.45).then(|| (dice.around(25.0), dice.between(3.0, 8.0))),
            bend: dice.bell(0.002),
            grade: [dice.bell(0.01), dice.bell(0.012)],
            crest: dice.bell(0.0004) * hilly,
            camber: dice.between(0.0, 0.025),
            bumps: dice.between(0.2, 0.7) * hilly,
            grass: dice.scale(0.015, 0.14),
            paving: if built_up { dice.between(-0.4, 0.8) } else { -0.7 },
            noise_origin: dice.around(500.0),
        }
    }

    /// The point on the ground at `along` the street and `across` it, and the street's heading there.
    pub fn locate(&self, along: f32, across: f32) -> (Vector, f32) {
        let y = across + self.bend * along * along;
        ([along, y, self.height(along, y)], (2.0 * self.bend * along).atan())
    }

    pub fn is_crossing(&self, along: f32, margin: f32) -> bool {
        self.crossing.is_some_and(|(centre, half)| (along - centre).abs() < half + margin)
    }

    /// The side of the street, and how far the point lies beyond the nearest road's edge.
    fn off_road(&self, x: f32, y: f32) -> (&Side, f32) {
        let across = y - self.bend * x * x;
        let side = &self.sides[usize::from(across < 0.0)];
        let off_crossing = self.crossing.map_or(f32::MAX, |(at, half)| (x - at).abs() - half);
        (side, (across.abs() - side.road_edge).min(off_crossing))
    }

    pub fn height(&self, x: f32, y: f32) -> f32 {
        let (side, off_road) = self.off_road(x, y);
        let base = self.grade[0] * x + self.grade[1] * y + self.crest * x * x
            - self.camber * y.abs().min(6.0);
        if off_road < 0.0 {
            return base;
        }
        let wild = off_road - (side.sidewalk_edge - side.road_edge);
        if wild < 0.0 {
            return base + side.kerb;
        }
        let swell = noise(x / 9.0 + self.noise_origin, y / 9.0);
        let bank = side.bank_slope * wild.min(side.bank_width) * (0.8 + 0.4 * swell);
        let bumps = self.bumps * (swell + 0.15 * noise(x / 1.3, y / 1.3));
        base + side.kerb + bank + bumps * (wild / 5.0).min(1.0)
    }

    /// The class at a point, and the height of the grass there.
    pub fn cover(&self, x: f32, y: f32) -> (Class, f32) {
        let (side, off_road) = self.off_road(x, y);
        if off_road < 0.0 {
            (Class::Road, 0.0)
        } else if off_road < side.sidewalk_edge - side.road_edge {
            (Class::Sidewalk, 0.0)
        } else if noise(x / 7.0, y / 12.0 + self.noise_origin) < self.paving {
            (Class::Terrain, 0.0)
        } else {
            (Class::Terrain, self.grass * (1.0 + 0.7 * noise(x / 2.0, y / 2.0)))
        }
    }

    /// The distance at which a ray from above the ground meets it, if that is within `limit`.
    pub fn intersect(&self, origin: Vector, direction: Vector, limit: f32) -> Option<f32> {
        let clearance = |t: f32| {
            let [x, y, z] = [0, 1, 2].map(|k| origin[k] + t * direction[k]);
            z - self.height(x, y)
        };
        let closing_rate = (0.2 - direction[2]).max(0.02);
        let mut near = 0.0;
        let mut above = clearance(0.0);
        while near < limit {
            let mut far = (near + (above / closing_rate).max(0.2 + 0.05 * near)).min(limit);
            let mut below = clearance(far);
            if below > 0.0 {
                (near, above) = (far, below);
                continue;
            }
            for _ in 0..4 {
                let middle = 0.5 * (near + far);
                match clearance(middle) {
                    gap if gap > 0.0 => (near, above) = (middle, gap),
                    gap => (far, below) = (middle, gap),
                }
            }
            return Some(near + (far - near) * above / (above - below));
        }
        None
    }
}

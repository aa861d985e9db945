//! The height field: a bending, sloping road with kerbs, sidewalks, banks, rough land and thickets.

use glam::{Vec3, vec3};

use super::dice::{Dice, noise};
use super::district::District;
use super::hit::{Class, Hit};

/// Growth that is taller than this is vegetation, and no longer ground.
const TALLEST_GRASS: f32 = 0.15;

/// The cross-section on one side of the sensor. Distances are from the sensor's track.
#[derive(Clone, Copy)]
pub struct Side {
    pub road_edge: f32,
    /// The width of the grass between the kerb and the sidewalk.
    pub verge: f32,
    pub sidewalk_edge: f32,
    kerb: f32,
    ditch: f32,
    bank_slope: f32,
    bank_width: f32,
    /// Thickets grow where a noise is above this, so never if it is 1.
    thickets_from: f32,
    thicket_height: f32,
}

impl Side {
    fn random(dice: &mut Dice, widest: f32, built_up: bool) -> Self {
        let road_edge = dice.between(1.8, widest.max(2.0));
        let is_paved = dice.chance(if built_up { 0.9 } else { 0.3 });
        let is_steep = dice.chance(if built_up { 0.25 } else { 0.6 });
        let is_overgrown = dice.chance(if built_up { 0.15 } else { 0.55 });
        let verge = if is_paved && dice.chance(0.25) { dice.scale(1.0, 6.0) } else { 0.0 };
        Self {
            road_edge,
            verge,
            sidewalk_edge: road_edge + verge + if is_paved { dice.scale(1.0, 4.2) } else { 0.0 },
            kerb: if is_paved { dice.between(0.02, 0.18) } else { dice.around(0.05) },
            ditch: if !built_up && dice.chance(0.4) { dice.between(0.1, 0.8) } else { 0.0 },
            bank_slope: if is_steep { dice.between(-0.35, 0.5) } else { dice.around(0.05) },
            bank_width: dice.between(2.0, 12.0),
            thickets_from: if is_overgrown { dice.between(-0.7, 0.4) } else { 1.0 },
            thicket_height: dice.scale(0.3, 1.3),
        }
    }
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
    /// Of the road, the sidewalk and the grass.
    reflectivities: [f32; 3],
    noise_origin: f32,
}

impl Ground {
    pub fn random(dice: &mut Dice, district: &District) -> Self {
        let &District { widest_road, built_up, .. } = district;
        let hilly = dice.scale(0.15, 1.8);
        Self {
            sides: [1.0, 0.6].map(|share| Side::random(dice, share * widest_road, built_up)),
            crossing: dice.chance(0.5).then(|| (dice.around(25.0), dice.between(3.0, 9.0))),
            bend: dice.bell(0.003),
            grade: [dice.bell(0.008), dice.bell(0.01)],
            crest: dice.bell(0.0004) * hilly,
            camber: dice.between(0.0, 0.025),
            bumps: dice.between(0.2, 0.7) * hilly,
            grass: dice.scale(0.008, 0.11),
            paving: if built_up { dice.between(-0.5, 0.7) } else { -0.7 },
            reflectivities: [dice.scale(0.06, 0.22), dice.scale(0.1, 0.35), dice.scale(0.18, 0.5)],
            noise_origin: dice.around(500.0),
        }
    }

    /// The point on the soil at `along` the street and `across` it, and the street's heading there.
    pub fn locate(&self, along: f32, across: f32) -> (Vec3, f32) {
        let y = across + self.bend * along * along;
        (vec3(along, y, self.layers(along, y).0), (2.0 * self.bend * along).atan())
    }

    /// The upward direction of the soil under a vehicle.
    pub fn normal(&self, at: Vec3) -> Vec3 {
        let rise =
            |x: f32, y: f32| self.layers(at.x + x, at.y + y).0 - self.layers(at.x - x, at.y - y).0;
        vec3(-rise(1.0, 0.0), -rise(0.0, 1.0), 2.0).normalize()
    }

    pub fn is_crossing(&self, along: f32, margin: f32) -> bool {
        self.crossing.is_some_and(|(centre, half)| (along - centre).abs() < half + margin)
    }

    /// The side of the street, and how far the point lies beyond the nearest road and its sidewalk.
    fn off_road(&self, x: f32, y: f32) -> (&Side, f32, f32) {
        let across = y - self.bend * x * x;
        let side = &self.sides[usize::from(across < 0.0)];
        let off_crossing = self.crossing.map_or(f32::MAX, |(at, half)| (x - at).abs() - half);
        let off_road = (across.abs() - side.road_edge).min(off_crossing);
        (side, off_road, off_road - (side.sidewalk_edge - side.road_edge))
    }

    /// The height of the soil, and of any thicket on it.
    fn layers(&self, x: f32, y: f32) -> (f32, f32) {
        let (side, off_road, wild) = self.off_road(x, y);
        let base = self.grade[0] * x + self.grade[1] * y + self.crest * x * x
            - self.camber * y.abs().min(6.0);
        if wild < 0.0 {
            return (base + if off_road < 0.0 { 0.0 } else { side.kerb }, 0.0);
        }
        let (swell, tufts) = (noise(x / 9.0 + self.noise_origin, y / 9.0), noise(x / 0.9, y / 0.9));
        let bank = side.bank_slope * wild.min(side.bank_width) * (0.8 + 0.4 * swell);
        let ditch = side.ditch * (1.0 - (0.5 * wild - 1.3).powi(2)).max(0.0);
        let bumps = self.bumps * (swell + 0.08 * tufts) * (wild / 5.0).min(1.0);
        let mut thicket = 0.0;
        if side.thickets_from < 1.0 {
            let patch = noise(x / 11.0, y / 5.0 - self.noise_origin) - side.thickets_from;
            let cover = (5.0 * patch).min(wild - 1.0 + 0.5 * swell).clamp(0.0, 1.0);
            thicket =
                side.thicket_height * cover * (1.0 + 0.45 * tufts + 0.2 * noise(3.5 * x, 3.5 * y));
        }
        (base + side.kerb + bank - ditch + bumps, thicket)
    }

    /// The class at a point, its reflectivity, and the height of the blades or twigs there.
    fn cover(&self, x: f32, y: f32) -> (Class, f32, f32) {
        let (side, off_road, wild) = self.off_road(x, y);
        let [road, sidewalk, grass] = self.reflectivities;
        if off_road < 0.0 {
            let is_marked = (-off_road % 3.3 - 0.3).abs() < 0.07 && noise(x / 3.0, 0.0) > 0.0;
            let is_tar = noise(x / 5.0 + self.noise_origin, y * 2.0) > 0.8;
            (
                Class::Road,
                if is_marked {
                    0.6
                } else if is_tar {
                    0.1 * road
                } else {
                    road
                },
                0.0,
            )
        } else if wild < 0.0 && off_road >= side.verge {
            (Class::Sidewalk, sidewalk, 0.0)
        } else if self.layers(x, y).1 > TALLEST_GRASS {
            (Class::Vegetation, 0.8 * grass, 0.1 * side.thicket_height + self.grass)
        } else if wild > 0.0 && noise(x / 7.0, y / 12.0 + self.noise_origin) < self.paving {
            (Class::Terrain, sidewalk, 0.0)
        } else {
            (Class::Terrain, grass, self.grass * (1.0 + 0.7 * noise(x / 2.0, y / 2.0)))
        }
    }

    /// Where a ray from above the ground meets it, if that is within `limit`.
    pub fn intersect(
        &self,
        origin: Vec3,
        direction: Vec3,
        limit: f32,
        dice: &mut Dice,
    ) -> Option<Hit> {
        let distance = self.march(origin, direction, limit)?;
        let Vec3 { x, y, .. } = origin + distance * direction;
        let (class, reflectivity, blades) = self.cover(x, y);
        let steepness = direction.z.abs();
        let blade = blades * (dice.between(0.0, 1.0).powi(2) + 0.4 + 0.4 * noise(6.0 * x, 6.0 * y));
        // Blades face the sensor however flat the ray is, and paving does not.
        let facing = if blades > 0.0 {
            dice.between(0.5, 1.1)
        } else {
            (2.0 * steepness + 0.01).sqrt().min(1.0)
        };
        Some(Hit {
            distance: distance - (blade / steepness.max(0.2)).min(0.5 * distance),
            class,
            echo: reflectivity * facing * (1.0 + 0.4 * noise(x / 6.0, y / 2.0)),
        })
    }

    fn march(&self, origin: Vec3, direction: Vec3, limit: f32) -> Option<f32> {
        let clearance = |t: f32| {
            let at = origin + t * direction;
            let (soil, thicket) = self.layers(at.x, at.y);
            at.z - soil - thicket
        };
        let closing_rate = (0.2 - direction.z).max(0.05);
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

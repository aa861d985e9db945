//! Lays out what is on the road and the sidewalks.

use std::f32::consts::{FRAC_PI_2, PI};

use glam::{Quat, Vec3};

use super::dice::Dice;
use super::district::District;
use super::ground::{Ground, Side};
use super::solid::Solid;
use super::things::Site;

/// The street runs this far ahead of the sensor and behind it.
pub const EXTENT: f32 = 80.0;

/// A street that is being built. A place in it is a distance along it, and one across it to the left.
pub struct Street<'a> {
    pub district: District,
    pub ground: &'a Ground,
    pub dice: &'a mut Dice,
    solids: Vec<Solid>,
    /// The ground that is taken, as a centre and half-extents along and across.
    taken: Vec<([f32; 2], [f32; 2])>,
}

pub fn build(dice: &mut Dice, with_own_car: bool) -> (Ground, Vec<Solid>) {
    let district = District::random(dice);
    let ground = Ground::random(dice, &district);
    let own_place = ([0.0; 2], [3.0, dice.between(0.9, 2.2)]);
    let mut street =
        Street { district, ground: &ground, dice, solids: Vec::new(), taken: vec![own_place] };
    if with_own_car {
        street.site(0.0, 0.0, 0.0).car();
    }
    street.add_traffic();
    for (sign, side) in [1.0, -1.0].into_iter().zip(&ground.sides) {
        street.park_cars(sign, side);
        street.furnish_sidewalk(sign, side);
        street.add_poles(sign, side);
        street.divide_into_plots(sign, side.sidewalk_edge);
        street.add_people(sign, side);
    }
    let solids = street.solids;
    (ground, solids)
}

impl Street<'_> {
    pub fn site(&mut self, along: f32, across: f32, turn: f32) -> Site<'_> {
        let (base, heading) = self.ground.locate(along, across);
        Site::new(base, Quat::from_rotation_z(heading + turn), self.dice, &mut self.solids)
    }

    /// Takes the ground around a place, if it is free.
    pub fn claim(&mut self, centre: [f32; 2], half: [f32; 2]) -> bool {
        let is_free = (self.taken.iter())
            .all(|(at, size)| (0..2).any(|k| (at[k] - centre[k]).abs() > size[k] + half[k]));
        self.taken.extend(is_free.then_some((centre, half)));
        is_free
    }

    pub fn vehicle(&mut self, along: f32, across: f32, turn: f32, heavy_chance: f32) {
        let (length, width, build): (f32, f32, fn(&mut Site)) = match self.dice.chance(heavy_chance)
        {
            false => (2.4, 0.95, |site| site.car()),
            true if self.dice.chance(0.85) => (4.5, 1.25, |site| site.truck()),
            true => (6.0, 1.3, |site| site.bus()),
        };
        let turn = turn + self.dice.pick(&[0.0, PI]) + self.dice.bell(0.04);
        let (sin, cos) = (turn.sin().abs(), turn.cos().abs());
        if self.claim([along, across], [length * cos + width * sin, length * sin + width * cos]) {
            let (base, heading) = self.ground.locate(along, across);
            let slope = Quat::from_rotation_arc(Vec3::Z, self.ground.normal(base));
            let turn = slope * Quat::from_rotation_z(heading + turn);
            build(&mut Site::new(base, turn, self.dice, &mut self.solids));
        }
    }

    fn two_wheeler(&mut self, along: f32, across: f32, is_ridden: bool) {
        let is_across = self.dice.chance(if is_ridden { 0.15 } else { 0.5 });
        let (turn, half) = if is_across { (FRAC_PI_2, [0.3, 0.9]) } else { (0.0, [0.9, 0.3]) };
        let turn = turn + self.dice.pick(&[0.0, PI]) + self.dice.bell(0.15);
        if self.claim([along, across], half) {
            self.site(along, across, turn).two_wheeler(is_ridden);
        }
    }

    fn add_traffic(&mut self) {
        let [left, right] = self.ground.sides.map(|side| side.road_edge - 1.0);
        for _ in 0..self.dice.up_to(self.district.traffic) {
            let (along, across) = (self.dice.bell(22.0), self.dice.between(-right, left));
            self.vehicle(along, across, 0.0, 0.1);
        }
        for _ in 0..self.dice.up_to(3) {
            let (along, across) =
                (self.dice.bell(14.0), self.dice.between(-right - 1.0, left + 1.0));
            self.two_wheeler(along, across, true);
        }
        for _ in 0..2 * self.district.traffic {
            let (along, across) = (self.dice.around(30.0), self.dice.around(40.0));
            if self.ground.is_crossing(along, -1.0) {
                let turn = FRAC_PI_2 + self.dice.bell(0.2);
                self.vehicle(along, across, turn, 0.1);
            }
        }
    }

    fn park_cars(&mut self, sign: f32, side: &Side) {
        let occupancy = self.district.parking * self.dice.between(-0.2, 1.4);
        let across = (side.road_edge + self.dice.between(-1.1, 0.6)).min(side.sidewalk_edge - 1.0);
        let mut along = -EXTENT;
        while along < EXTENT {
            along += self.dice.between(5.0, 7.0);
            if across > 2.0 && self.dice.chance(occupancy) && !self.ground.is_crossing(along, 2.0) {
                self.vehicle(along, sign * across, 0.0, 0.04);
            }
        }
    }

    fn furnish_sidewalk(&mut self, sign: f32, side: &Side) {
        let tree_chance = if side.verge > 0.0 { 0.55 } else { self.dice.pick(&[0.0, 0.1, 0.5]) };
        let spacing = self.dice.between(6.0, 16.0);
        let mut along = -EXTENT;
        while along < EXTENT {
            along += self.dice.between(1.5, spacing);
            let across = sign * self.dice.between(side.road_edge + 0.3, side.sidewalk_edge + 0.5);
            if self.ground.is_crossing(along, 0.5) {
                continue;
            }
            if self.district.built_up && self.dice.chance(0.06) {
                for place in 0..=self.dice.up_to(2) {
                    self.two_wheeler(along + 0.7 * place as f32, across, false);
                }
            } else if self.claim([along, across], [0.3; 2]) {
                let (is_tree, is_bed) = (self.dice.chance(tree_chance), self.dice.chance(0.08));
                let mut site = self.site(along, across, 0.0);
                match (is_tree, is_bed) {
                    (true, _) => site.tree(),
                    (_, true) => site.undergrowth(1.2),
                    _ => site.furniture(),
                }
            }
        }
    }

    /// Near the sensor, where a part of a pole is most like a person.
    fn add_poles(&mut self, sign: f32, side: &Side) {
        for _ in 0..self.dice.up_to(3) {
            let (along, across) =
                (self.dice.bell(8.0), sign * (side.road_edge + self.dice.scale(0.3, 5.0)));
            if self.claim([along, across], [0.3; 2]) {
                let turn = self.dice.around(PI);
                self.site(along, across, turn).upright();
            }
        }
    }

    /// Alone or in groups; most on the sidewalk, and some on the road or off it.
    fn add_people(&mut self, sign: f32, side: &Side) {
        for _ in 0..self.dice.up_to(self.district.people) {
            let (inner, outer) = match self.dice.up_to(5) {
                0 => (0.0, side.road_edge),
                1 => (side.sidewalk_edge, side.sidewalk_edge + 10.0),
                _ => (side.road_edge - 0.5, side.sidewalk_edge - 0.2),
            };
            let (along, across) = (self.dice.bell(15.0), sign * self.dice.between(inner, outer));
            let turn = self.dice.around(PI);
            for _ in 0..self.dice.pick(&[1, 1, 1, 2, 2, 4]) {
                let place = [along + self.dice.around(0.9), across + self.dice.around(0.5)];
                let turn = turn + self.dice.bell(0.4);
                if self.claim(place, [0.25; 2]) {
                    self.site(place[0], place[1], turn).pedestrian();
                }
            }
        }
    }
}

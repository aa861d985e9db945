//! Lays out a street: traffic on the road, and a row of plots on either side.

use std::f32::consts::{FRAC_PI_2, PI};

use super::dice::Dice;
use super::ground::Ground;
use super::props::Site;
use super::solid::Solid;

/// The street runs this far ahead of the sensor and behind it.
const EXTENT: f32 = 80.0;

#[derive(Clone, Copy)]
struct District {
    built_up: bool,
    widest_road: f32,
    /// The chances that a plot has a building, a boundary of some kind, and a guard rail.
    buildings: f32,
    boundaries: f32,
    rails: f32,
    deepest_garden: f32,
    tallest_building: f32,
    /// Plants for every ten metres of street.
    plants: f32,
    /// The chance that a parking place is taken.
    parking: f32,
    people: u32,
}

const SUBURB: District = District {
    built_up: true,
    widest_road: 7.5,
    buildings: 0.85,
    boundaries: 0.75,
    rails: 0.0,
    deepest_garden: 10.0,
    tallest_building: 9.0,
    plants: 4.0,
    parking: 0.6,
    people: 14,
};
const CITY: District = District {
    widest_road: 12.0,
    buildings: 0.95,
    boundaries: 0.2,
    deepest_garden: 3.0,
    tallest_building: 22.0,
    plants: 1.0,
    parking: 0.8,
    people: 40,
    ..SUBURB
};
const COUNTRY: District = District {
    built_up: false,
    buildings: 0.15,
    boundaries: 0.35,
    rails: 0.1,
    deepest_garden: 25.0,
    plants: 9.0,
    parking: 0.1,
    people: 4,
    ..SUBURB
};
const HIGHWAY: District =
    District { widest_road: 14.0, buildings: 0.05, rails: 0.8, parking: 0.0, people: 0, ..COUNTRY };

struct Street<'a> {
    district: District,
    ground: &'a Ground,
    dice: &'a mut Dice,
    solids: Vec<Solid>,
    /// The ground taken by vehicles and people, as a centre and half-extents along and across.
    taken: Vec<([f32; 2], [f32; 2])>,
}

/// A stretch of land beside the street. `side` is 1 on the left and -1 on the right.
struct Plot {
    start: f32,
    length: f32,
    side: f32,
    front: f32,
}

pub fn build(dice: &mut Dice) -> (Ground, Vec<Solid>) {
    let district =
        dice.pick(&[SUBURB, SUBURB, SUBURB, SUBURB, CITY, CITY, COUNTRY, COUNTRY, HIGHWAY]);
    let ground = Ground::random(dice, district.widest_road, district.built_up);
    let own_vehicle = ([0.0; 2], [2.5, 1.0]);
    let mut street =
        Street { district, ground: &ground, dice, solids: Vec::new(), taken: vec![own_vehicle] };
    for (side, section) in [1.0, -1.0].into_iter().zip(ground.sides) {
        street.park_cars(side, section.road_edge, section.sidewalk_edge);
        street.furnish_sidewalk(side, section.road_edge, section.sidewalk_edge);
        street.divide_into_plots(side, section.sidewalk_edge);
    }
    street.add_traffic();
    let solids = street.solids;
    (ground, solids)
}

impl Street<'_> {
    fn site(&mut self, along: f32, across: f32, turn: f32) -> Site<'_> {
        let (base, heading) = self.ground.locate(along, across);
        Site { base, heading: heading + turn, dice: self.dice, solids: &mut self.solids }
    }

    fn claim(&mut self, centre: [f32; 2], half: [f32; 2]) -> bool {
        let is_free = (self.taken.iter())
            .all(|(at, size)| (0..2).any(|k| (at[k] - centre[k]).abs() > size[k] + half[k]));
        self.taken.extend(is_free.then_some((centre, half)));
        is_free
    }

    fn vehicle(&mut self, along: f32, across: f32, turn: f32, truck_chance: f32) {
        let is_truck = self.dice.chance(truck_chance);
        let (length, width) = if is_truck { (4.8, 1.25) } else { (2.4, 0.95) };
        let turn = turn + self.dice.pick(&[0.0, PI]) + self.dice.bell(0.03);
        let (sin, cos) = (turn.sin().abs(), turn.cos().abs());
        if self.claim([along, across], [length * cos + width * sin, length * sin + width * cos]) {
            let mut site = self.site(along, across, turn);
            if is_truck { site.truck() } else { site.car() }
        }
    }

    fn add_traffic(&mut self) {
        let [left, right] = self.ground.sides.map(|side| side.road_edge - 1.0);
        for _ in 0..2 + self.dice.up_to(12) {
            let (along, across) = (self.dice.bell(22.0), self.dice.between(-right, left));
            self.vehicle(along, across, 0.0, 0.15);
        }
        for _ in 0..20 {
            let (along, across) = (self.dice.around(30.0), self.dice.around(35.0));
            if self.ground.is_crossing(along, -1.0) {
                self.vehicle(along, across, FRAC_PI_2, 0.1);
            }
        }
    }

    fn park_cars(&mut self, side: f32, road_edge: f32, sidewalk_edge: f32) {
        let occupancy = self.district.parking * self.dice.between(0.0, 1.4);
        let across = (road_edge + self.dice.between(-1.1, 0.6)).min(sidewalk_edge - 1.0);
        let mut along = -EXTENT;
        while along < EXTENT {
            along += self.dice.between(5.0, 7.0);
            if across > 2.0 && self.dice.chance(occupancy) && !self.ground.is_crossing(along, 2.0) {
                self.vehicle(along, side * across, 0.0, 0.05);
            }
        }
    }

    fn furnish_sidewalk(&mut self, side: f32, road_edge: f32, sidewalk_edge: f32) {
        let tree_chance = self.dice.pick(&[0.0, 0.1, 0.6]);
        let mut along = -EXTENT;
        while along < EXTENT {
            along += self.dice.between(4.0, 12.0);
            let across = side * self.dice.between(road_edge + 0.3, sidewalk_edge + 0.5);
            if self.ground.is_crossing(along, 0.5) || !self.claim([along, across], [0.3; 2]) {
                continue;
            }
            match (self.dice.chance(tree_chance), self.dice.up_to(9)) {
                (true, _) => self.site(along, across, 0.0).tree(),
                (_, 0..=4) => self.site(along, across, 0.0).pole(),
                (_, 5) => self.site(along, across, 0.0).cabinet(),
                _ => {}
            }
        }
        for _ in 0..self.dice.up_to(self.district.people) {
            let across = side * self.dice.between(road_edge - 1.0, sidewalk_edge - 0.3);
            let along = self.dice.bell(16.0);
            let turn = self.dice.around(PI);
            if self.claim([along, across], [0.35; 2]) {
                self.site(along, across, turn).person();
            }
        }
    }

    fn divide_into_plots(&mut self, side: f32, sidewalk_edge: f32) {
        let has_rail = self.dice.chance(self.district.rails);
        let lushness = self.dice.scale(0.35, 1.8);
        let verge = if self.district.built_up { 0.3 } else { self.dice.between(0.8, 5.0) };
        let mut start = -EXTENT;
        while start < EXTENT {
            let length = self.dice.between(8.0, 22.0);
            if self.ground.is_crossing(start + 0.5 * length, 0.5 * length + 1.0) {
                start += 2.0;
                continue;
            }
            let front = sidewalk_edge + verge + self.dice.scale(0.02, 1.5);
            let plot = Plot { start, length, side, front };
            if has_rail {
                let rail = Plot { front: sidewalk_edge + 0.5, ..plot };
                self.line(&rail, |site, length| site.guard_rail(length));
            }
            self.fill_plot(&plot, lushness);
            start += length;
        }
    }

    /// Builds in short pieces along the plot's front, so that they follow the ground.
    fn line(&mut self, plot: &Plot, build: impl Fn(&mut Site, f32)) {
        let count = (plot.length / 2.5).ceil();
        let length = plot.length / count;
        for piece in 0..count as u32 {
            let along = plot.start + (piece as f32 + 0.5) * length;
            build(&mut self.site(along, plot.side * plot.front, 0.0), 1.02 * length);
        }
    }

    fn add_boundary(&mut self, plot: &Plot) {
        let gateway = self.dice.pick(&[0.0, 0.0, 3.5]);
        let plot = Plot { length: plot.length - gateway, ..*plot };
        let (has_fence, has_hedge) = self.dice.pick(&[(true, false), (false, true), (true, true)]);
        if has_fence {
            let height = self.dice.scale(0.6, if has_hedge { 1.6 } else { 2.8 });
            let open = self.dice.between(0.3, 0.8);
            let plinth = self.dice.pick(&[0.0, 0.2, 0.5]);
            let fill = self.dice.pick(&[1.0, open]);
            self.line(&plot, |site, length| site.fence(length, height, fill, plinth));
            if self.dice.chance(0.5) {
                let across = plot.side * (plot.front + 4.0);
                self.site(plot.start, across, FRAC_PI_2).fence(8.0, height, fill, plinth);
            }
        }
        if has_hedge {
            let (height, depth) = (self.dice.between(0.6, 3.0), self.dice.scale(0.02, 0.2));
            let behind = Plot { front: plot.front + 0.6, ..plot };
            self.line(&behind, |site, length| site.hedge(length, height, depth));
        }
    }

    fn fill_plot(&mut self, plot: &Plot, lushness: f32) {
        let &Plot { start, length, side, front } = plot;
        let district = self.district;
        if self.dice.chance(district.boundaries) {
            self.add_boundary(plot);
        } else if district.built_up && self.dice.chance(0.35) {
            return self.fill_car_park(plot);
        }
        let mut garden = 25.0;
        if self.dice.chance(district.buildings) {
            garden = self.dice.between(0.0, district.deepest_garden);
            self.add_building(plot, garden);
        }
        if self.dice.chance(0.6 * district.buildings) {
            let setback = self.dice.between(20.0, 45.0);
            self.add_building(plot, setback);
        }
        for _ in 0..(district.plants * lushness * length / 10.0) as u32 {
            let radius = self.dice.scale(0.4, if district.built_up { 2.0 } else { 3.2 });
            let room = if self.dice.chance(0.75) { garden } else { 45.0 };
            let across = side * (front + 0.7 * radius + room * self.dice.between(0.0, 1.0).powi(2));
            let along = start + self.dice.between(0.0, length);
            let kind = self.dice.up_to(9);
            let mut site = self.site(along, across, 0.0);
            match kind {
                0..=2 => site.tree(),
                3 | 4 => site.undergrowth(2.0 * radius),
                _ => site.bush(radius),
            }
        }
    }

    fn fill_car_park(&mut self, plot: &Plot) {
        let across = plot.side * (plot.front + self.dice.between(2.0, 5.0));
        for bay in 0..(plot.length / 2.7) as u32 {
            if self.dice.chance(0.55) {
                self.vehicle(plot.start + 1.3 + 2.7 * bay as f32, across, FRAC_PI_2, 0.0);
            }
        }
        let setback = self.dice.between(8.0, 16.0);
        self.add_building(plot, setback);
    }

    fn add_building(&mut self, plot: &Plot, setback: f32) {
        let length = plot.length * self.dice.between(0.6, 1.1).min(1.0);
        let depth = self.dice.between(6.0, 13.0);
        let height = self.dice.scale(2.6, self.district.tallest_building);
        let turn = self.dice.around((0.03 * setback).min(0.6));
        let across = plot.side * (plot.front + setback + 0.5 * depth);
        self.site(plot.start + 0.5 * plot.length, across, turn).building(length, depth, height);
    }
}

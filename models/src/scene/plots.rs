//! Lays out the land beside a street: boundaries, gardens, car parks and buildings.

use std::f32::consts::{FRAC_PI_2, PI};

use super::street::{EXTENT, Street};
use super::things::{Fence, Leaves, Site};

/// A stretch of land beside the street. `sign` is 1 on the left and -1 on the right.
#[derive(Clone, Copy)]
struct Plot {
    start: f32,
    length: f32,
    sign: f32,
    front: f32,
}

impl Plot {
    /// The place that lies `back` from its front, at a share of its length.
    fn at(&self, share: f32, back: f32) -> [f32; 2] {
        [self.start + share * self.length, self.sign * (self.front + back)]
    }
}

impl Street<'_> {
    pub fn divide_into_plots(&mut self, sign: f32, sidewalk_edge: f32) {
        let has_rail = self.dice.chance(self.district.rails);
        let is_steel = self.dice.chance(0.8);
        let lushness = self.dice.scale(0.35, 1.8);
        let is_close = self.district.built_up && self.dice.chance(0.85);
        let margin = if is_close { 0.2 } else { self.dice.scale(0.8, 12.0) };
        let mut start = -EXTENT;
        while start < EXTENT {
            let length = self.dice.between(7.0, 22.0);
            if self.ground.is_crossing(start + 0.5 * length, 0.5 * length + 1.0) {
                start += 2.0;
                continue;
            }
            let front = sidewalk_edge + margin + self.dice.scale(0.02, 1.5);
            let plot = Plot { start, length, sign, front };
            if has_rail {
                let rail = Plot { front: sidewalk_edge + 0.5, ..plot };
                let ends = [rail.at(0.0, 0.0), rail.at(1.0, 0.0)];
                self.line(ends, |site, length| site.guard_rail(length, is_steel));
            }
            self.fill_plot(&plot, lushness);
            start += length;
        }
    }

    /// Builds in short pieces, so that they follow the ground.
    fn line(&mut self, [from, to]: [[f32; 2]; 2], build: impl Fn(&mut Site, f32)) {
        let (along, across) = (to[0] - from[0], to[1] - from[1]);
        let count = (along.hypot(across) / 2.5).ceil();
        for share in (0..count as u32).map(|piece| (piece as f32 + 0.5) / count) {
            let mut site =
                self.site(from[0] + share * along, from[1] + share * across, across.atan2(along));
            build(&mut site, 1.02 * along.hypot(across) / count);
        }
    }

    /// A fence, a hedge, or a hedge behind a fence, along the front and at times along the sides.
    fn add_boundary(&mut self, plot: &Plot) {
        let open = 1.0 - self.dice.pick(&[0.0, 0.0, 3.5]) / plot.length;
        let sides = [0.0, open].map(|share| self.dice.chance(0.45).then_some(share));
        let edges = |back: f32| {
            let side = move |share| [plot.at(share, back), plot.at(share, back + 9.0)];
            sides.into_iter().flatten().map(side).chain([[plot.at(0.0, back), plot.at(open, back)]])
        };
        let (has_fence, has_hedge) = self.dice.pick(&[
            (true, false),
            (true, false),
            (false, true),
            (false, true),
            (true, true),
        ]);
        if has_fence {
            let style = Fence::random(self.dice, if has_hedge { 1.3 } else { 2.4 });
            edges(0.0).for_each(|ends| self.line(ends, |site, length| site.fence(style, length)));
        }
        if has_hedge {
            let wildness = self.dice.between(0.0, 1.0).powi(2);
            let looseness = self.dice.between(0.0, 0.35) + 0.4 * wildness;
            let leaves = Leaves::new(self.dice, looseness);
            let (width, height) =
                (self.dice.between(0.7, 1.4) + wildness, self.dice.scale(0.6, 3.4));
            for ends in edges(0.5 * width + self.dice.between(-0.15, 0.3)) {
                self.line(ends, |site, length| {
                    site.hedge(leaves, [length, width, height], wildness)
                });
            }
        }
    }

    fn fill_plot(&mut self, plot: &Plot, lushness: f32) {
        let district = self.district;
        let is_car_park = district.built_up && self.dice.chance(0.13);
        if self.dice.chance(district.boundaries * if is_car_park { 0.4 } else { 1.0 }) {
            self.add_boundary(plot);
        }
        let mut garden = self.dice.between(0.0, district.deepest_garden);
        if is_car_park {
            garden = self.fill_car_park(plot);
        }
        if self.dice.chance(district.buildings) {
            self.add_building(plot, garden);
        } else {
            garden = 25.0;
        }
        if self.dice.chance(0.7 * district.buildings) {
            let setback = self.dice.between(20.0, 45.0);
            self.add_building(plot, setback);
        }
        if garden > 3.0 && self.dice.chance(district.buildings) {
            self.fill_yard(plot, garden);
        }
        let plants = district.plants * lushness * if is_car_park { 0.03 } else { 0.1 };
        for _ in 0..(plants * plot.length + self.dice.between(0.0, 1.0)) as u32 {
            self.add_plant(plot, garden);
        }
    }

    fn add_plant(&mut self, plot: &Plot, garden: f32) {
        let radius = self.dice.scale(0.3, if self.district.built_up { 2.0 } else { 3.2 });
        let room = if self.dice.chance(0.7) { garden } else { 50.0 };
        let back = 0.7 * radius + room * self.dice.between(0.0, 1.0).powi(2);
        let [along, across] = plot.at(self.dice.between(0.0, 1.0), back);
        let (kind, turn) = (self.dice.up_to(9), self.dice.bell(0.3));
        if self.claim([along, across], [0.2; 2]) {
            let mut site = self.site(along, across, turn);
            match kind {
                0..=2 => site.tree(),
                3 => site.conifer(),
                4 | 5 => site.undergrowth(2.0 * radius),
                _ => site.bush(radius),
            }
        }
    }

    /// A car in the drive, a garage, and odds and ends.
    fn fill_yard(&mut self, plot: &Plot, garden: f32) {
        for _ in 0..=self.dice.up_to(2) {
            let [along, across] =
                plot.at(self.dice.between(0.0, 1.0), self.dice.between(3.0, garden));
            let turn = self.dice.pick(&[0.0, FRAC_PI_2, FRAC_PI_2]);
            match self.dice.up_to(3) {
                0 => self.vehicle(along, across, turn, 0.05),
                1 if self.claim([along, across], [2.5; 2]) => self.site(along, across, 0.0).shed(),
                _ if self.claim([along, across], [0.5; 2]) => {
                    self.site(along, across, turn).furniture()
                }
                _ => {}
            }
        }
    }

    /// Gives its depth.
    fn fill_car_park(&mut self, plot: &Plot) -> f32 {
        let (rows, first) = (1 + self.dice.up_to(2), self.dice.between(2.5, 5.0));
        let bays = (plot.length / 2.7).floor();
        for row in 0..rows {
            for bay in 0..bays as u32 {
                let [along, across] = plot.at((bay as f32 + 0.5) / bays, first + 8.0 * row as f32);
                if self.dice.chance(0.5) {
                    self.vehicle(along, across, FRAC_PI_2, 0.02);
                }
            }
        }
        first + 8.0 * rows as f32 - self.dice.between(0.0, 4.5)
    }

    fn add_building(&mut self, plot: &Plot, setback: f32) {
        let length = plot.length * self.dice.between(0.6, 1.2).min(1.0);
        let depth = self.dice.between(6.0, 13.0);
        let height = self.dice.scale(2.8, self.district.tallest_building);
        let turn = self.dice.around((0.03 * setback).min(0.6)) + self.dice.pick(&[0.0, PI]);
        let [along, across] = plot.at(0.5, setback + 0.5 * depth);
        self.site(along, across, turn).building(length, depth, height);
    }
}

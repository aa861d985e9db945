//! Finds a cheap set of convolutions that, with two terms, keep enough of a network's labels.
//!
//! An emulated frame takes minutes, so few are run. The layers are ranked first, on a fast fp32
//! backend and a small sample: by how far a layer's rounding moves the probabilities, over what its
//! second term would cost. Only how many of the best are needed is left to the emulator.

use frnet_core::{Label, Output, Plan, Want};
use frnet_network::{Conv, Network};

use super::{Workload, cost};
use crate::graph::Graph;
use crate::lowering::{Choice, Target, default_choices, lower};
use crate::terms::{rounded, widened};
use crate::{Options, Precision, open_emulated};

type Result<T> = frnet_core::Result<T>;

/// Sets of layers that are emulated, unless none of them has passed.
const MOST_TRIALS: usize = 7;
/// How many of those follow a fitted line. The others halve what is left.
const FITTED_TRIALS: usize = 4;
/// The relative error of rounding to bf16 is spread evenly up to about this.
const ROUNDING_ERROR: f32 = 0.75 / 256.0;
/// No set is emulated for a saving under this share of what all second terms cost.
const LEAST_SAVING: f64 = 0.05;

/// What the search is given.
pub struct TermSearch<'a> {
    pub network: &'a Network,
    pub options: &'a Options,
    /// The frames that must pass, and which of their points count.
    pub frames: &'a [(&'a Plan, &'a Want)],
    /// A small frame to rank the layers on. Its grid may be narrower than the network's.
    pub sample: &'a Plan,
    /// The least share of a frame's labels that must equal fp32's.
    pub gate: f64,
    /// Runs a network in fp32.
    pub fp32: &'a dyn Fn(&Network, &Plan, &Want) -> Result<Output>,
}

/// What it found.
#[derive(Clone, Debug, PartialEq)]
pub struct TwoTerms {
    /// For [`Options::two_terms`].
    pub layers: Vec<String>,
    /// On the worst frame that was tried. It is under the gate only if every layer has two terms.
    pub agreement: f64,
}

struct Layer {
    name: String,
    /// The sum of the squared changes of the sample's probabilities. Those of layers add up.
    harm: f64,
    extra_ms: f64,
}

impl TermSearch<'_> {
    pub fn run(&self) -> Result<TwoTerms> {
        let label =
            |&(plan, want): &(&Plan, &Want)| Ok((self.fp32)(self.network, plan, want)?.labels);
        let expected: Vec<_> = self.frames.iter().map(label).collect::<Result<_>>()?;
        let agreement = self.agreement(&[], &expected)?;
        if agreement >= self.gate {
            return Ok(TwoTerms { layers: Vec::new(), agreement });
        }
        let ranked = self.ranked_layers()?;
        let best = |count| Vec::from_iter(ranked[..count].iter().map(|layer| layer.name.clone()));
        let try_best = |count| self.agreement(&best(count), &expected);
        let (count, agreement) = fewest_that_pass(&ranked, agreement, self.gate, try_best)?;
        Ok(TwoTerms { layers: best(count), agreement })
    }

    /// The least of the frames' agreements, up to the first that fails.
    fn agreement(&self, two_terms: &[String], expected: &[Vec<Label>]) -> Result<f64> {
        let two_terms = two_terms.to_vec();
        let options = Options { precision: Precision::Fast, two_terms, ..self.options.clone() };
        let mut emulator = open_emulated(self.network, &options)?;
        let mut least = 1.0_f64;
        for (number, (&(plan, want), expected)) in (1..).zip(self.frames.iter().zip(expected)) {
            let (found, rows) = (emulator.run(plan, want)?.labels, want.rows(plan));
            let is_kept = |row: usize| found[row].class_id == expected[row].class_id;
            let kept = rows.iter().filter(|&&row| is_kept(row as usize)).count();
            let (layers, all) = (options.two_terms.len(), rows.len());
            log::info!(
                "with two terms in {layers} layers, sweep {number} keeps {kept} of {all} labels"
            );
            least = least.min(kept as f64 / all as f64);
            if least < self.gate {
                break;
            }
        }
        Ok(least)
    }

    /// Those that do the most harm for their price come first.
    fn ranked_layers(&self) -> Result<Vec<Layer>> {
        let graph = Graph::new(self.network)?;
        let target = Target { precision: Precision::Fast, ..Target::new(self.options)? };
        let own_ms = estimated_ms(&graph, &target);
        let network = Network { grid: self.sample.grid(), ..self.network.clone() };
        let probabilities = |network: &Network| {
            (self.fp32)(network, self.sample, &Want::probabilities()).map(|out| out.probabilities)
        };
        let exact = probabilities(&network)?;
        log::info!("ranking {} layers on the CPU", graph.one_term_layers().count());
        let (mut layers, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
        for (index, name) in graph.one_term_layers().map(str::to_owned).enumerate() {
            let mut coarser = network.clone();
            let weights = &mut convolutions(&mut coarser)[index].weights;
            // The backend cannot round inputs, but an error of that size in the weights does as much.
            let mut error = || 1.0 + ROUNDING_ERROR * (2.0 * rng.f32() - 1.0);
            weights.iter_mut().for_each(|weight| *weight = widened(rounded(*weight)) * error());
            let moved = probabilities(&coarser)?;
            let harm = moved.iter().zip(&exact).map(|(a, b)| f64::from(a - b).powi(2)).sum();
            let finer = graph.clone().with_two_terms(std::slice::from_ref(&name));
            // A layer that waits for DRAM may cost nothing more.
            let extra_ms = (estimated_ms(&finer, &target) - own_ms).max(1e-4);
            layers.push(Layer { name, harm, extra_ms });
        }
        layers.sort_by(|a, b| (b.harm / b.extra_ms).total_cmp(&(a.harm / a.extra_ms)));
        Ok(layers)
    }
}

fn estimated_ms(graph: &Graph, target: &Target) -> f64 {
    let multicast = |choice| Choice { multicast: true, ..choice };
    let choices = Vec::from_iter(default_choices(graph, target).into_iter().map(multicast));
    let plan = lower(graph, target, &choices);
    cost::total_ms(&cost::estimate(&plan, &Workload::typical(&plan)))
}

/// The layers of [`Graph::one_term_layers`], in its order.
fn convolutions(network: &mut Network) -> Vec<&mut Conv> {
    let mut all = Vec::from_iter(&mut network.stem);
    all.push(&mut network.stem_fusion.pixel_mix);
    for stage in &mut network.stages {
        for block in &mut stage.blocks {
            all.extend(block.shortcut.iter_mut().chain([&mut block.first, &mut block.second]));
        }
        all.extend([&mut stage.fusion.pixel_mix].into_iter().chain(&mut stage.gate));
    }
    all.extend(&mut network.pixel_neck);
    all
}

/// How many of the ranked layers to take, and their agreement. Taking none gives `with_none`.
///
/// The share of labels that change grows with the root of the harm that is left. So its square is
/// a line over that harm, and each trial is where the line through the two nearest meets the gate.
fn fewest_that_pass(
    ranked: &[Layer],
    with_none: f64,
    gate: f64,
    mut agreement_with: impl FnMut(usize) -> Result<f64>,
) -> Result<(usize, f64)> {
    let all = ranked.len();
    let price = |layers: &[Layer]| layers.iter().map(|layer| layer.extra_ms).sum::<f64>();
    let point = |(count, agreement): (usize, f64)| {
        (ranked[count..].iter().map(|layer| layer.harm).sum::<f64>(), (1.0 - agreement).powi(2))
    };
    let (mut failed, mut passed) = ((0, with_none), None);
    // Until there is a second trial, two terms everywhere are taken to lose half of what is allowed.
    let mut other = (all, (1.0 + gate) / 2.0);
    for trial in 2.. {
        let ((x0, y0), (x1, y1)) = (point(failed), point(passed.unwrap_or(other)));
        let meets_gate = |&count: &usize| {
            let (x, allowed) = point((count, gate));
            y0 + (y1 - y0) * (x - x0) / (x1 - x0) <= allowed
        };
        let most = passed.map_or(all, |(count, _)| count);
        let count = match trial {
            ..=FITTED_TRIALS => (failed.0 + 1..most).find(meets_gate).unwrap_or(most),
            _ if trial <= MOST_TRIALS && passed.is_some() => (failed.0 + most).div_ceil(2),
            _ => most,
        };
        let saves_little = price(&ranked[count..most]) < LEAST_SAVING * price(ranked);
        if failed.0 == all || passed.is_some() && saves_little {
            break;
        }
        let result = (count, agreement_with(count)?);
        if result.1 >= gate {
            passed = Some(result);
        } else {
            other = std::mem::replace(&mut failed, result);
        }
    }
    Ok(passed.unwrap_or(failed))
}

#[cfg(test)]
mod tests {
    use frnet_core::Grid;
    use frnet_core::testing::seeded_plan;
    use frnet_network::{reference, seeded_network};

    use super::*;
    use crate::graph::Work;

    #[test]
    fn the_layers_that_are_rounded_are_those_that_are_named() {
        let mut network = seeded_network(Grid::new(4, 8), 4, &[2, 1, 2], 5, 1);
        let graph = Graph::new(&network).unwrap();
        let of_name = |name| match &graph.nodes.iter().find(|node| node.name == name).unwrap().work
        {
            Work::Layer(layer) => layer.conv.clone(),
            _ => unreachable!(),
        };
        let named = Vec::from_iter(graph.one_term_layers().map(of_name));
        assert!(named.iter().eq(convolutions(&mut network).into_iter().map(|conv| &*conv)));
    }

    #[test]
    fn a_few_trials_find_the_fewest_layers_or_that_all_are_too_few() {
        let layer = |rank| Layer { name: String::new(), harm: 0.9_f64.powi(rank), extra_ms: 1.0 };
        let ranked = Vec::from_iter((0..50).map(layer));
        for (floor, growth) in [(0.0, 0.5), (0.008, 0.5), (0.014, 0.5), (0.008, 0.3), (0.02, 0.5)] {
            let agreement = |count: usize| {
                let left = ranked[count..].iter().map(|layer| layer.harm).sum::<f64>() / 10.0;
                1.0 - f64::hypot(floor, 0.035 * left.powf(growth))
            };
            let mut trials = 1;
            let counted = |count| {
                trials += 1;
                Ok(agreement(count))
            };
            let (count, found) = fewest_that_pass(&ranked, agreement(0), 0.985, counted).unwrap();
            let fewest = (0..50).find(|&count| agreement(count) >= 0.985).unwrap_or(50);
            assert!((fewest..fewest + 4).contains(&count), "{floor}: {count}, not {fewest}");
            assert!(found == agreement(count) && trials <= MOST_TRIALS + 1, "{floor}: {trials}");
        }
    }

    #[test]
    fn it_finds_the_one_layer_that_rounding_ruins() {
        let mut network = seeded_network(Grid::new(4, 32), 8, &[1], 5, 1);
        // The stem's last layer gets two equal inputs, whose weights nearly cancel.
        let [_, before, last] = &mut network.stem;
        before.weights.chunks_mut(before.outputs).for_each(|row| row[1] = row[0]);
        before.bias[..2].fill(3.0);
        for tap in last.weights.chunks_mut(last.inputs * last.outputs) {
            tap[..last.outputs].iter_mut().for_each(|weight| *weight += 60.0);
            tap[last.outputs..][..last.outputs].iter_mut().for_each(|weight| *weight -= 60.0);
        }
        let (frame, want) = (seeded_plan(network.grid, 200, 100, 1), Want::default());
        let fp32 = |network: &Network, plan: &Plan, want: &Want| {
            let mut out = Output::default();
            out.set_from(reference::probabilities(network, plan), network.classes(), want);
            Ok(out)
        };
        let options = &Options { point_capacity: 200, ..Options::default() };
        let (frames, sample) = (&[(&frame, &want)], &frame);
        let search =
            |network, gate| TermSearch { network, options, frames, sample, gate, fp32: &fp32 };
        let plain = search(&network, 0.0).run().unwrap();
        assert!(plain.layers.is_empty() && plain.agreement < 0.95, "{plain:?}");
        let found = search(&network, 0.95).run().unwrap();
        assert!(found.layers == ["stem.3"] && found.agreement >= 0.95, "{found:?}");

        // Its inputs are rounded even if its weights need no rounding.
        let mut exact = network.clone();
        let weights = convolutions(&mut exact).into_iter().flat_map(|conv| &mut conv.weights);
        weights.for_each(|weight| *weight = widened(rounded(*weight)));
        assert_eq!(search(&exact, 0.95).ranked_layers().unwrap()[0].name, "stem.3");
    }
}

//! One sensor's vehicle, whose engine gives each sweep to both backends.

use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result};
use frnet_core::{Backend, Error, Info, Output, Plan, Want};
use frnet_io::Sweep;
use frnet_runtime::{
    AsSweep, Engine, Model, SensorSetup, Vehicle, WhenMissing, cpu_products, open_backend,
};

use super::comparison::{Comparison, rows_of};
use crate::input;

pub struct Trial {
    pub title: String,
    /// What the subject multiplies, if it is the CPU at the precision `fast`.
    pub products: Option<&'static str>,
    pub subject: Info,
    pub judge: Info,
    vehicle: Vehicle<Rc<Sweep>>,
    comparisons: Receiver<Comparison>,
}

impl Trial {
    pub fn open(
        sensor: &SensorSetup,
        against: &str,
        against_model: Option<&String>,
    ) -> Result<Self> {
        let SensorSetup { lidar, model, settings, .. } = sensor;
        let parameters = &lidar.parameters;

        let mut judging = parameters.clone();
        judging.precision = "precise".into();
        judging.onnxruntime_provider = "cpu".into();
        judging.onnx_path = against_model.cloned();
        judging.sensor_model = frnet_core::SensorModel::with_grid(model.network.grid);
        let find_other = |_| Model::find(&judging, WhenMissing::Refuse);
        let other = against_model.map(find_other).transpose()?;
        let judges_model = other.as_ref().unwrap_or(model);
        let network = &judges_model.network;
        settings
            .check_shape(network.grid, network.classes())
            .context("--against-model does not fit")?;

        let judge = open_backend(&against.to_lowercase(), judges_model, &judging)
            .context("cannot open the judge, which --against chooses")?;
        let subject = open_backend(&parameters.backend, model, parameters)?;
        let (of_subject, of_judge) = (subject.info(), judge.info());
        let mut as_run = parameters.clone();
        as_run.backend = of_subject.name.into();
        let products = cpu_products(&as_run)?;
        if products == Some("float") {
            log::warn!(
                "the precision fast is fp32 on this CPU, so this says nothing of a machine where \
                 it takes integers; set FRNET_FAST_PRODUCTS=integer to check those"
            );
        }
        if of_subject == of_judge && other.is_none() {
            log::warn!("{} is its own judge, so a fault that repeats goes unseen", of_judge.name);
        }
        let ours = format!("{} on {}", model.name(), of_subject.name);
        let theirs = format!("{} on {}", judges_model.name(), of_judge.name);
        let precision = &parameters.precision;
        let with = products.map(|kind| format!(" with {kind} products")).unwrap_or_default();
        let title = format!(
            "{ours} at the precision {precision}{with}, against {theirs} at its most precise"
        );
        let (sender, comparisons) = mpsc::channel();
        let both = Box::new(BothBackends { subject, judge, want: None, comparisons: sender });
        let engine = Engine::with_backend(both, network.grid, network.classes());
        let vehicle = Vehicle::new(vec![engine.stream(settings.clone())?]);
        Ok(Self { title, products, subject: of_subject, judge: of_judge, vehicle, comparisons })
    }

    /// `None` if the sweep has no points.
    pub fn compare(&mut self, sweep: &Rc<Sweep>) -> Result<Option<Comparison>> {
        if sweep.header().is_none() {
            // Each file is placed on its own.
            let stream = self.vehicle.stream(0);
            stream.restart(stream.settings().clone())?;
        }
        let labelled = input::label(&mut self.vehicle, sweep);
        // A sweep is refused for scores that are not finite, which the comparison counts instead.
        match self.comparisons.try_recv() {
            Ok(comparison) => Ok(Some(comparison)),
            Err(_) => Ok(labelled.map(|_| None)?),
        }
    }
}

/// Answers as the subject does, and sends how that compares with the judge.
struct BothBackends {
    subject: Box<dyn Backend>,
    judge: Box<dyn Backend>,
    want: Option<Want>,
    comparisons: Sender<Comparison>,
}

impl Backend for BothBackends {
    fn info(&self) -> Info {
        self.subject.info().with_depth(1)
    }

    fn submit(&mut self, plan: &Plan, want: &Want) -> frnet_core::Result<()> {
        self.want = Some(want.clone());
        self.subject.submit(plan, want)
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> frnet_core::Result<()> {
        let lost = || Error::Backend("a backend lost points".into());
        let want = self.want.take().ok_or_else(lost)?;
        self.subject.collect(plan, out)?;
        // A backend may take another way when it is asked for more, so these labels are the ones to judge.
        let labels = out.labels.clone();
        let thorough = Want { probabilities: true, ..want.clone() };
        let found = Output { labels, ..self.subject.run(plan, &thorough)? };
        let judged = self.judge.run(plan, &thorough)?;
        let [found, judged] = [found, judged].map(|output| rows_of(&output, want.rows(plan)));
        let (found, judged) = found.zip(judged).ok_or_else(lost)?;
        self.comparisons.send(Comparison::new(&found, &judged)).map_err(|_| lost())
    }
}

//! Connects the opened sensors to ROS, and runs the node's threads until it is told to stop.

use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use frnet_core::Parameters;
use frnet_runtime::VehicleSensor;
use r2r::Node;

use crate::clock::Clock;
use crate::diagnostics::{Diagnostics, MergeMonitor, SensorMonitor};
use crate::merged_outputs::MergedOutputs;
use crate::outputs::Outputs;
use crate::shared::Shared;
use crate::shutdown::Shutdown;
use crate::spinner::{self, Spinner};
use crate::topics::cloud_qos;
use crate::worker::Worker;
use crate::{parameter_services, parameters, startup_log};

pub fn serve(
    mut node: Node,
    parameters: &Parameters,
    sensors: Vec<VehicleSensor>,
    shutdown: &Shutdown,
) -> Result<()> {
    let lidars: Vec<_> = sensors.iter().map(|sensor| sensor.lidar.clone()).collect();
    let shared = Arc::new(Shared::new(parameters, &lidars));
    let (clock, ticks) = Clock::new(&mut node, parameters.use_sim_time)?;
    let mut tasks = spinner::subscribe_to_transforms(&mut node, &shared)?;
    tasks.extend(ticks);

    let deepest = lidars.iter().map(|lidar| lidar.parameters.queue_depth).max().unwrap_or(1);
    let output_qos = |depth| cloud_qos(&parameters.output_reliability, depth);
    let merged = MergedOutputs::new(&mut node, &output_qos(deepest), parameters)?;

    let mut outputs = Vec::new();
    let mut monitors = Vec::new();
    for (index, sensor) in sensors.iter().enumerate() {
        let lidar = &sensor.lidar;
        let qos = output_qos(lidar.parameters.queue_depth);
        let own = Outputs::new(&mut node, sensor.stream.settings(), &qos, clock.clone())?;
        let (input, task) = spinner::subscribe_to_clouds(&mut node, lidar, index, &shared, &merged)
            .with_context(|| {
                format!("the topic of {}", lidar.name.as_deref().unwrap_or("input"))
            })?;
        startup_log::describe_sensor(&shared.sensors[index], sensor, &input, &own.cloud_topics());
        if monitors.iter().any(|other: &SensorMonitor| other.input.topic == input.topic) {
            log::warn!("Two sensors read {}, so its points are merged twice", input.topic);
        }
        monitors.push(SensorMonitor::new(sensor, input, own.cloud_topics()));
        outputs.push(own);
        tasks.push(task);
    }
    startup_log::describe_shared_outputs(&shared, &merged.cloud_topics());

    let values = parameters::in_effect(parameters, &sensors)?;
    tasks.extend(parameter_services::serve(&mut node, values)?);
    let merge_monitor = MergeMonitor::new(merged.cloud_topics());
    let use_fqn = parameters.diagnostics_use_fqn;
    let spinner = Spinner {
        tasks,
        diagnostics: Diagnostics::new(&mut node, &shared, use_fqn, clock, monitors, merge_monitor)?,
        report_interval_ms: parameters.validation_callback_interval_ms,
    };

    log::info!("Waiting for clouds");
    let shared = &*shared;
    // The device is released when these go, after the threads and with no limit on its time.
    let _engines = Vec::from_iter(sensors.iter().map(|sensor| sensor.stream.engine().clone()));
    thread::scope(|scope| {
        let mut threads = vec![scope.spawn(move || merged.run(shared))];
        for (index, (sensor, outputs)) in sensors.into_iter().zip(outputs).enumerate() {
            let stream = sensor.stream;
            threads.push(scope.spawn(move || Worker::new(shared, index, stream, outputs).run()));
        }
        spinner.spin_while(&mut node, || {
            !shutdown.is_requested() && !threads.iter().any(|thread| thread.is_finished())
        });
        // The node leaves the graph at once, whatever the threads are in the middle of.
        shared.vehicle.close();
        drop(node);
        shutdown.join_all(threads);
    });
    Ok(())
}

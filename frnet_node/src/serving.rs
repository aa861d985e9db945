//! Connects the opened sensors to ROS, and runs the node's threads until it is told to stop.

use std::thread;

use anyhow::{Context, Result};
use frnet_core::Parameters;
use frnet_runtime::VehicleSensor;
use r2r::Node;

use crate::diagnostics::{Diagnostics, SensorMonitor};
use crate::merged_outputs::MergedOutputs;
use crate::outputs::Outputs;
use crate::shared::Shared;
use crate::shutdown::Shutdown;
use crate::time::{Clock, duration};
use crate::topics::{CONCATENATED, cloud_qos, resolve};
use crate::worker::Worker;
use crate::{parameter_services, parameters, spinner, startup_log};

pub fn serve(
    mut node: Node,
    parameters: &Parameters,
    sensors: Vec<VehicleSensor>,
    shutdown: &Shutdown,
) -> Result<()> {
    let lidars: Vec<_> = sensors.iter().map(|sensor| sensor.lidar.clone()).collect();
    let shared = &Shared::new(parameters, &lidars);
    let clock = &Clock { simulated: parameters.use_sim_time.then(Default::default) };
    let values = parameters::in_effect(parameters, &sensors)?;
    let deepest = lidars.iter().map(|lidar| lidar.parameters.queue_depth).max().unwrap_or(1);
    let output_qos = |depth| cloud_qos(&parameters.output_reliability, depth);
    let merged = &MergedOutputs::new(&mut node, &output_qos(deepest), parameters)?;

    let mut tasks = Vec::from_iter(spinner::subscribe_to_clock(&mut node, clock)?);
    tasks.extend(spinner::subscribe_to_transforms(&mut node, shared)?);
    let mut outputs = Vec::new();
    let mut monitors = Vec::new();
    for (index, sensor) in sensors.iter().enumerate() {
        let (lidar, state) = (&sensor.lidar, &shared.sensors[index]);
        let qos = output_qos(lidar.parameters.queue_depth);
        let own = Outputs::new(&mut node, state, sensor.stream.settings(), &qos, clock)?;
        let name = lidar.name.as_deref().unwrap_or("input");
        let (input, task) = spinner::subscribe_to_clouds(&mut node, index, shared, merged)
            .with_context(|| format!("the topic of {name}"))?;
        startup_log::describe_sensor(state, sensor, &input, &own.cloud_topics());
        if monitors.iter().any(|other: &SensorMonitor| other.input.topic == input.topic) {
            log::warn!("Two sensors read {}, so its points are merged twice", input.topic);
        }
        monitors.push(SensorMonitor::new(sensor, input, own.cloud_topics()));
        outputs.push(own);
        tasks.push(task);
    }
    tasks.push(spinner::subscribe_to_concatenated(&mut node, shared)?);
    startup_log::describe_shared_outputs(shared, &merged.topics, &resolve(&node, CONCATENATED)?);

    tasks.extend(parameter_services::serve(&mut node, &values)?);
    let mut diagnostics = Diagnostics::new(&mut node, parameters, shared, clock)?;
    let report = |node: &Node| diagnostics.publish(node, &mut monitors, &merged.topics);
    let interval = duration(parameters.validation_callback_interval_ms);

    log::info!("Waiting for clouds");
    // The device is released when these go, after the threads and with no limit on its time.
    let _engines = Vec::from_iter(sensors.iter().map(|sensor| sensor.stream.engine().clone()));
    thread::scope(|scope| {
        let merging = merged.clone();
        let mut threads = vec![scope.spawn(move || merging.run(shared))];
        for (index, (sensor, outputs)) in sensors.into_iter().zip(outputs).enumerate() {
            let stream = sensor.stream;
            threads.push(scope.spawn(move || Worker::new(shared, index, stream, outputs).run()));
        }
        let is_running =
            || !shutdown.is_requested() && !threads.iter().any(|thread| thread.is_finished());
        spinner::spin(&mut node, tasks, is_running, interval, report);
        // The node leaves the graph at once, whatever the threads are in the middle of.
        shared.vehicle.close();
        drop(node);
        shutdown.join_all(threads);
    });
    Ok(())
}

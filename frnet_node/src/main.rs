//! The ROS 2 node. A spin thread keeps the newest clouds and reports; an inference thread labels
//! and publishes them.

mod arguments;
mod clock;
mod diagnostics;
mod ego_box;
mod float64_stamped;
mod locking;
mod logging;
mod native_cloud;
mod outputs;
mod parameter_services;
mod parameters;
mod queue;
mod rcl_hooks;
mod sensor;
mod sequence;
mod shutdown;
mod spinner;
mod startup_log;
mod throttle;
mod time;
mod topics;
mod worker;

use std::process::ExitCode;
use std::sync::Arc;
use std::{panic, thread};

use anyhow::{Context, Result, anyhow};
use frnet_core::Parameters;
use frnet_runtime::{Engine, Model, Stream, WhenMissing};
use r2r::Node;

use crate::arguments::{Arguments, DEFAULT_NAME};
use crate::clock::Clock;
use crate::diagnostics::{Diagnostics, Report, SensorMonitor};
use crate::ego_box::EgoBox;
use crate::outputs::Outputs;
use crate::sensor::Sensor;
use crate::shutdown::Shutdown;
use crate::spinner::Spinner;
use crate::worker::Worker;

fn main() -> ExitCode {
    let (error, status) = match Arguments::from_process() {
        Ok(arguments) => match run(&arguments) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (error, 1),
        },
        Err(error) => (error, 2),
    };
    eprintln!("frnet_node: error: {error:#}");
    ExitCode::from(status)
}

fn run(arguments: &Arguments) -> Result<()> {
    if arguments.help {
        println!("{}", arguments::USAGE);
        return Ok(());
    }
    arguments.hide_from_rcl()?;
    native_cloud::keep_freed_buffers();
    let shutdown = Shutdown::on_signal().context("cannot handle signals")?;

    // The environment can be changed only until DDS starts its threads, so the parameters are read
    // once now, and again when ROS can log what is wrong with them.
    if let Ok(parameters) = parameters::load(&arguments.sources, &arguments.node_name()) {
        frnet_runtime::prepare_environment(&parameters);
    }
    let node = create_node()?;
    logging::init(node.logger());
    let parameters = parameters::load(&arguments.sources, &node.fully_qualified_name()?)?;
    let (mut stream, model) =
        thread::scope(|scope| shutdown.join(scope.spawn(|| open(&parameters))))?;
    log::info!("frnet_node {}, as {}", env!("CARGO_PKG_VERSION"), node.fully_qualified_name()?);
    if parameters.build_only {
        log::info!("The model is ready; exiting, as build_only asks");
        return Ok(());
    }
    // Dropping the stream afterwards releases the device.
    serve(node, &parameters, &mut stream, model, &shutdown)
}

fn open(parameters: &Parameters) -> Result<(Stream, (String, Report))> {
    let model = Model::find(parameters, WhenMissing::Refuse)?;
    let settings = model.settings(parameters)?;
    let engine = Engine::open(&model, parameters)?;
    let report = diagnostics::model_report(&model.name(), model.is_demo(), &engine);
    Ok((engine.stream(settings)?, (model.name(), report)))
}

fn serve(
    mut node: Node,
    parameters: &Parameters,
    stream: &mut Stream,
    (model_name, model): (String, Report),
    shutdown: &Shutdown,
) -> Result<()> {
    let crop_box = stream.settings().crop_box;
    let sensor = Arc::new(Sensor::new(None, parameters));
    let ego_box = crop_box.map(|bounds| Arc::new(EgoBox::new(bounds, &parameters.reference_frame)));
    let (clock, ticks) = Clock::new(&mut node, parameters.use_sim_time)?;
    let qos = topics::cloud_qos(&parameters.output_reliability, parameters.queue_depth);
    let outputs = Outputs::new(&mut node, &qos, clock.clone())?;
    let mut tasks = ego_box.as_ref().map_or(Ok(Vec::new()), |ego_box| ego_box.listen(&mut node))?;
    let (input, clouds) =
        spinner::subscribe(&mut node, "~/input/pointcloud", parameters, sensor.clone())?;
    tasks.push(clouds);
    startup_log::describe_sensor(
        &sensor,
        &model_name,
        stream,
        parameters,
        &input,
        &outputs.cloud_topics(),
    );
    let monitor = SensorMonitor::new(sensor.clone(), input, outputs.cloud_publishers(), model);
    tasks.extend(ticks);
    let values = parameters::in_effect(parameters, stream.settings());
    tasks.extend(parameter_services::serve(&mut node, values)?);
    let spinner = Spinner {
        tasks,
        diagnostics: Diagnostics::new(
            &mut node,
            parameters.diagnostics_use_fqn,
            clock,
            vec![monitor],
        )?,
        report_interval_ms: parameters.validation_callback_interval_ms,
    };

    log::info!("Waiting for clouds");
    thread::scope(|scope| {
        let worker =
            scope.spawn(|| Worker::new(&sensor, ego_box.as_deref(), stream, outputs).run());
        spinner.spin_while(&mut node, || !shutdown.is_requested() && !worker.is_finished());
        // The node leaves the graph at once, whatever the worker is in the middle of.
        sensor.queue.close();
        drop(node);
        shutdown.join(worker);
    });
    Ok(())
}

/// r2r panics with rcl's message when rcl refuses the command line or the environment.
fn create_node() -> Result<Node> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let context = panic::catch_unwind(r2r::Context::create);
    panic::set_hook(hook);
    let context = context.map_err(|panic| {
        let message = panic.downcast_ref::<String>().map_or("unknown error", |text| text);
        anyhow!("ROS did not start: {}", message.split(", at ").next().unwrap_or(message))
    })?;
    Node::create(context?, DEFAULT_NAME, "").context("cannot create the ROS node")
}

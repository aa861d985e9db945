//! The six services behind `ros2 param`.
//!
//! r2r's own handler accepts changes that would have no effect, and panics when a client leaves
//! before its reply.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::StreamExt;
use r2r::rcl_interfaces::msg::{
    ListParametersResult, ParameterDescriptor, ParameterValue, SetParametersResult,
};
use r2r::rcl_interfaces::srv::{
    DescribeParameters, GetParameterTypes, GetParameters, ListParameters, SetParameters,
    SetParametersAtomically,
};
use r2r::{Node, QosProfile, WrappedServiceTypeSupport};

use crate::topics::Task;

pub type Values = BTreeMap<String, ParameterValue>;

/// The tasks must be polled after every spin.
pub fn serve(node: &mut Node, values: Values) -> r2r::Result<Vec<Task>> {
    let mut server = Server { node, values: Rc::new(values), tasks: Vec::new() };
    server.add::<ListParameters::Service>("list_parameters", |values, request| {
        ListParameters::Response { result: list(values, request) }
    })?;
    server.add::<GetParameters::Service>("get_parameters", |values, request| {
        GetParameters::Response { values: request.names.iter().map(|n| get(values, n)).collect() }
    })?;
    server.add::<GetParameterTypes::Service>("get_parameter_types", |values, request| {
        let types = request.names.iter().map(|name| get(values, name).type_).collect();
        GetParameterTypes::Response { types }
    })?;
    server.add::<DescribeParameters::Service>("describe_parameters", |values, request| {
        let describe = |name: &String| ParameterDescriptor {
            name: name.clone(),
            type_: get(values, name).type_,
            read_only: true,
            ..Default::default()
        };
        DescribeParameters::Response { descriptors: request.names.iter().map(describe).collect() }
    })?;
    server.add::<SetParameters::Service>("set_parameters", |_, request| {
        SetParameters::Response { results: vec![refusal(); request.parameters.len()] }
    })?;
    server.add::<SetParametersAtomically::Service>("set_parameters_atomically", |_, _| {
        SetParametersAtomically::Response { result: refusal() }
    })?;
    Ok(server.tasks)
}

struct Server<'a> {
    node: &'a mut Node,
    values: Rc<Values>,
    tasks: Vec<Task>,
}

impl Server<'_> {
    fn add<S: WrappedServiceTypeSupport + 'static>(
        &mut self,
        name: &'static str,
        answer: fn(&Values, &S::Request) -> S::Response,
    ) -> r2r::Result<()> {
        let qos = QosProfile::parameters();
        let mut requests = self.node.create_service::<S>(&format!("~/{name}"), qos)?;
        let values = self.values.clone();
        self.tasks.push(Box::pin(async move {
            while let Some(request) = requests.next().await {
                let response = answer(&values, &request.message);
                if let Err(error) = request.respond(response) {
                    log::warn!("Could not answer {name}: {error}");
                }
            }
        }));
        Ok(())
    }
}

fn get(values: &Values, name: &str) -> ParameterValue {
    values.get(name).cloned().unwrap_or_default()
}

fn refusal() -> SetParametersResult {
    let reason = "parameters are read once, at start-up; restart the node to change one".into();
    SetParametersResult { successful: false, reason }
}

fn list(values: &Values, request: &ListParameters::Request) -> ListParametersResult {
    let in_depth =
        |rest: &str| request.depth == 0 || (rest.matches('.').count() as u64) < request.depth;
    let is_under = |name: &str, prefix: &str| {
        name.strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.').is_some_and(in_depth))
    };
    let is_wanted = |name: &&String| match request.prefixes.as_slice() {
        [] => in_depth(name),
        prefixes => prefixes.iter().any(|prefix| is_under(name, prefix)),
    };
    let names: Vec<String> = values.keys().filter(is_wanted).cloned().collect();
    let prefixes: BTreeSet<_> =
        names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned())).collect();
    ListParametersResult { names, prefixes: prefixes.into_iter().collect() }
}

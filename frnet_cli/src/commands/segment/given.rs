//! The options that were given, and the outputs that each applies to. This one table refuses those
//! that would do nothing, and gives provenance those that are not parameters.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use frnet_core::Parameters;

use super::args::{Args, BagOptions, FileOptions, PointOptions};
use super::file::{is_label, is_picture};
use super::work::{Form, Item, Work};
use crate::options::InputOptions;
use crate::recorded::shortened;

/// The items that an option applies to, and the words for them.
#[derive(Clone, Copy)]
struct Scope(&'static str, fn(&Item) -> bool);

const BAGS: Scope = Scope("a bag", Item::is_bag);
const BIN_FILES: Scope = Scope("a .bin file", |item| {
    item.input.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bin"))
});
const OUTPUT_BAGS: Scope = Scope("an output that is a bag", |item| item.format().is_none());
const FILES: Scope = Scope("outputs that are not bags", |item| item.format().is_some());
const FIELDS: Scope = Scope("outputs with fields, which .label and .png are not", |item| {
    item.format().is_none_or(|format| format.holds_fields())
});
const SELECTABLE: Scope = Scope("outputs other than .label, which has every point", |item| {
    !item.format().is_some_and(is_label)
});
const FIELDS_OR_PICTURES: Scope =
    Scope("outputs other than .label, which has the input's points", SELECTABLE.1);
const WITH_IDS: Scope = Scope("a .label, .las or .laz output", |item| {
    item.format().is_some_and(|format| format.takes_label_ids())
});
const PICTURES: Scope = Scope("a .png output", |item| item.format().is_some_and(is_picture));

/// What happens where an option does not apply.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// A warning if it applies to no item, since scripts written for `4af799b` must keep running.
    Released,
    /// An error if it applies to no item.
    New,
    /// An error unless it applies to every item, since an output without it would mislead.
    Binding,
}

struct Given {
    name: &'static str,
    value: String,
    scope: Scope,
    rule: Rule,
}

/// The options that shape an output and are not parameters. The patterns have no `..`, so that a
/// new option does not compile until it is placed here.
fn output_options(args: &Args) -> Vec<Given> {
    use Rule::{Binding, New, Released};
    let Args {
        points:
            PointOptions {
                filtered,
                use_labels,
                keep_fields: _,
                no_keep_fields: _,
                interpolated: _,
                only: _,
                without: _,
                no_interpolated: _,
            },
        files: FileOptions { label_ids, picture_range, format: _ },
        bags: BagOptions { output_topic, visualization, obstacles, segmented },
        reading: InputOptions { topic, columns },
        frames: _,
        input: _,
        output: _,
        force: _,
        folders: _,
        reporting: _,
        model: _,
    } = args;
    let table = [
        ("--topic", topic.clone(), BAGS, Released),
        ("--columns", value(columns), BIN_FILES, Released),
        ("--output-topic", output_topic.clone(), OUTPUT_BAGS, Released),
        ("--visualization", switch(*visualization), OUTPUT_BAGS, Released),
        ("--obstacles", switch(*obstacles), OUTPUT_BAGS, New),
        ("--segmented", switch(*segmented), OUTPUT_BAGS, New),
        ("--filtered", switch(*filtered), FIELDS, Released),
        ("--use-labels", switch(*use_labels), FILES, Binding),
        ("--label-ids", value(label_ids), WITH_IDS, New),
        ("--picture-range", value(picture_range), PICTURES, New),
    ];
    let given = |(name, value, scope, rule): (_, Option<String>, _, _)| {
        Some(Given { name, value: value?, scope, rule })
    };
    table.into_iter().filter_map(given).collect()
}

/// Those that are parameters too. A node's parameter file may set them, which earns only a warning.
fn parameter_options(args: &Args, parameters: &Parameters) -> Vec<Given> {
    let is_set = |names: &Option<Vec<String>>| names.iter().flatten().any(|name| !name.is_empty());
    let points = &args.points;
    let table = [
        ("--keep-fields", parameters.keep_fields, points.keep_fields, FIELDS),
        ("--interpolated", points.interpolated, points.interpolated, FIELDS_OR_PICTURES),
        ("--only", is_set(&parameters.only), !points.only.is_empty(), SELECTABLE),
        ("--without", is_set(&parameters.without), !points.without.is_empty(), SELECTABLE),
    ];
    let given = |(name, is_set, is_option, scope): (_, bool, bool, _)| {
        let rule = if is_option { Rule::Binding } else { Rule::Released };
        is_set.then(|| Given { name, value: String::new(), scope, rule })
    };
    table.into_iter().filter_map(given).collect()
}

fn value(option: &Option<impl Debug>) -> Option<String> {
    option.as_ref().map(|value| format!("{value:?}"))
}

fn switch(is_on: bool) -> Option<String> {
    is_on.then(|| "true".into())
}

/// Each option that the item's output depends on, with its value.
pub fn recorded(args: &Args, item: &Item) -> impl Iterator<Item = (String, String)> {
    let applying = output_options(args).into_iter().filter(|given| given.scope.1(item));
    applying.map(|given| (given.name.to_owned(), shortened(given.value)))
}

/// Warns of, or refuses, each option that would do nothing.
pub fn check(args: &Args, parameters: &Parameters, work: &Work) -> Result<()> {
    // Nothing else has an output for an option to apply to.
    if work.items.is_empty() {
        return Ok(());
    }
    for Given { name, scope: Scope(words, includes), rule, .. } in
        output_options(args).into_iter().chain(parameter_options(args, parameters))
    {
        let applies = match rule {
            Rule::Binding => work.items.iter().all(includes),
            Rule::Released | Rule::New => work.items.iter().any(includes),
        };
        ensure!(
            applies || rule == Rule::Released,
            "{name} applies only to {words}; leave it out, or choose another output"
        );
        ignore_if(!applies, name, words);
    }
    ensure!(
        !(args.points.filtered && args.points.keep_fields && work.items.iter().any(FILES.1)),
        "--filtered makes a file the filtered cloud, which has the input's fields but no labels; \
         to have both, give --keep-fields with --without"
    );
    ensure!(
        !(args.points.interpolated && args.points.keep_fields && work.items.iter().any(FILES.1)),
        "a file with --keep-fields has only the input's points; leave out it or --interpolated"
    );
    let needs_ids = |item: &Item| item.format().is_some_and(|format| format.needs_label_ids());
    ensure!(
        args.files.label_ids.is_some() || !work.items.iter().any(needs_ids),
        "a .label file cannot say what its ids mean, so state them: --label-ids semantickitti for \
         SemanticKITTI's tools, --label-ids model for the model's own, or nuscenes or a file"
    );

    let takes_format = |item: &Item| match item.form {
        Form::File(own) => {
            args.files.format.is_none_or(|given| given.extension() == own.extension())
        }
        Form::Frames(_) => true,
        Form::Bag => args.files.format.is_none(),
    };
    let format_scope = "a folder's clouds, and one bag whose output is a folder";
    ignore_if(!work.items.iter().any(takes_format), "--format", format_scope);
    ignore_if(args.folders.shard.is_some() && !work.is_folder, "--shard", "a folder of inputs");
    check_model_options(args, &parameters.backend);
    check_frame_options(args, parameters)
}

fn check_frame_options(args: &Args, parameters: &Parameters) -> Result<()> {
    let frames = &args.frames;
    for (name, is_given) in [
        ("--interpolated", args.points.interpolated),
        ("--no-keep-fields", args.points.no_keep_fields),
        ("--level", frames.level),
        ("--model-height", frames.model_height.is_some()),
        ("--sensor-frame", frames.sensor_frame.is_some()),
        ("--sensor-pose", frames.sensor_pose.is_some()),
        ("--unit-scale", frames.unit_scale.is_some()),
        ("--output-frame", frames.output_frame.is_some()),
        ("--intensity-field", args.model.intensity_field.is_some()),
    ] {
        ensure!(
            !(is_given && args.points.use_labels),
            "{name} applies only to a run of the model; leave out either it or --use-labels"
        );
    }
    let levels = parameters.lidars()?.iter().any(|lidar| lidar.parameters.level);
    frames.check_model_height(levels)
}

fn check_model_options(args: &Args, backend: &str) {
    let model = &args.model;
    let runs_model = !args.points.use_labels;
    let for_any = (runs_model, "a run of the model, which --use-labels leaves out");
    let reads = |parameter| runs_model && frnet_runtime::backend_reads(backend, parameter);
    let for_onnx = (reads("onnxruntime.provider"), "--backend onnxruntime");
    let for_cuda = (reads("cuda.device_id"), "--backend cuda");
    let for_p150 = (reads("p150.device_id"), "the p150");
    for (name, is_given, (applies, words)) in [
        ("--backend", model.backend.is_some(), for_any),
        ("--precision", model.precision.is_some(), for_any),
        ("--threads", model.threads.is_some(), for_any),
        ("--intensity-scale", model.intensity_scale.is_some(), for_any),
        ("--extrinsics", args.frames.extrinsics.is_some(), for_any),
        ("--no-interpolated", args.points.no_interpolated, for_any),
        ("--provider", model.provider.is_some(), for_onnx),
        ("--cuda-device-id", model.cuda_device_id.is_some(), for_cuda),
        ("--device-id", model.device_id.is_some(), for_p150),
        ("--timeout-ms", model.timeout_ms.is_some(), for_p150),
        ("--dispatch", model.dispatch.is_some(), for_p150),
        ("--capacity", model.capacity.is_some(), for_p150),
        ("--recipe", model.recipe.is_some(), for_p150),
    ] {
        ignore_if(is_given && !applies, name, words);
    }
}

fn ignore_if(is_ignored: bool, name: &str, scope: &str) {
    if is_ignored {
        log::warn!("ignoring {name}, which applies only to {scope}");
    }
}

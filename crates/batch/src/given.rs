//! The options that were given, and the outputs that each applies to. This one table refuses those
//! that would do nothing, and gives provenance those that are not parameters.

use std::fmt::Debug;
use std::path::absolute;

use anyhow::{Result, ensure};
use frnet_core::Lidar;
use frnet_io::{Columns, Format};
use frnet_runtime::{backend_reads, backends};

use crate::drive_options::DriveOptions;
use crate::recorded::shortened;
use crate::spec::Spec;
use crate::work::{Form, Item, Work, has_extension};

/// The items that an option applies to, and the words for them.
#[derive(Clone, Copy)]
struct Scope(&'static str, fn(&Item) -> bool);

const BAGS: Scope = Scope("a bag", Item::is_bag);
const UNNAMED_COLUMNS: Scope = Scope("a .bin, an array or text", |item| {
    is_folder_of_sweeps(item) || Format::of_input(&item.input).is_some_and(|it| it.may_lack_names())
});
const BIN_FILES: Scope =
    Scope("a .bin file", |item| is_folder_of_sweeps(item) || has_extension(&item.input, "bin"));
const DRIVES: Scope = Scope("a drive, which is a bag or a folder of sweeps", Item::has_frames);
const WITH_INSTANCES: Scope = Scope("a drive's outputs other than .png", |item| {
    item.has_frames() && !item.format().is_some_and(Format::is_picture)
});
const OUTPUT_BAGS: Scope = Scope("an output that is a bag", |item| item.format().is_none());
const FILES: Scope = Scope("outputs that are not bags", |item| item.format().is_some());
const FIELDS: Scope = Scope("outputs with fields, which .label and .png are not", |item| {
    item.format().is_none_or(|format| format.holds_fields())
});
const SELECTABLE: Scope = Scope("outputs other than .label, which has every point", |item| {
    !item.format().is_some_and(Format::is_label)
});
const FIELDS_OR_PICTURES: Scope =
    Scope("outputs other than .label, which has the input's points", SELECTABLE.1);
const WITH_IDS: Scope = Scope("a .label, .las or .laz output", |item| {
    item.format().is_some_and(|format| format.takes_label_ids())
});
const IDS_IN_OR_OUT: Scope =
    Scope("cloud files with a .label, or a .label, .las or .laz output", |item| {
        !item.is_bag() || WITH_IDS.1(item)
    });
const PICTURES: Scope =
    Scope("a .png output", |item| item.format().is_some_and(Format::is_picture));

fn is_folder_of_sweeps(item: &Item) -> bool {
    item.has_frames() && !item.is_bag()
}

/// What happens where an option does not apply.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// A warning if it applies to no item, since a parameter file also serves the node.
    Inherited,
    /// An error if it applies to no item.
    Typed,
    /// An error unless it applies to every item, since an output without it would mislead.
    Binding,
}

/// An option's name, its value if it was given, its scope and its rule.
type Row = (&'static str, Option<String>, Scope, Rule);

/// The options that shape an output and are not parameters. The patterns have no `..`, so that a
/// new option does not compile until it is placed here.
fn output_options(spec: &Spec) -> Vec<Row> {
    use Rule::{Binding, Typed};
    let Spec {
        topic,
        columns,
        filtered,
        use_labels,
        label_ids,
        input_ids: _,
        picture_range,
        output_topic,
        visualization,
        obstacles,
        ground,
        segmented,
        drive,
        input: _,
        output: _,
        force: _,
        parameters: _,
        parameter_files: _,
        typed: _,
        format: _,
        shard: _,
        stats: _,
        json: _,
        no_strict: _,
        observer: _,
    } = spec;
    let with_columns =
        if let Some(Columns::Named(_)) = columns { UNNAMED_COLUMNS } else { BIN_FILES };
    let DriveOptions {
        vote,
        instances,
        objects,
        review,
        poses: _,
        fixed_frame,
        no_deskew,
        map,
        data_set,
    } = drive;
    vec![
        ("--topic", topic.clone(), BAGS, Typed),
        ("--columns", columns.as_ref().map(Columns::to_string), with_columns, Typed),
        ("--output-topic", output_topic.clone(), OUTPUT_BAGS, Typed),
        ("--visualization", switch(*visualization), OUTPUT_BAGS, Typed),
        ("--obstacles", switch(*obstacles), SELECTABLE, Binding),
        ("--ground", switch(*ground), SELECTABLE, Binding),
        ("--segmented", switch(*segmented), OUTPUT_BAGS, Typed),
        ("--filtered", switch(*filtered), FIELDS, Typed),
        ("--use-labels", switch(*use_labels), FILES, Binding),
        (
            "--label-ids",
            value(label_ids),
            if *use_labels { IDS_IN_OR_OUT } else { WITH_IDS },
            Typed,
        ),
        ("--format", data_set.map(|format| format.name().into()), DRIVES, Binding),
        ("--vote", switch(*vote), DRIVES, Binding),
        ("--instances", switch(*instances), WITH_INSTANCES, Binding),
        ("--objects", switch(objects.is_some()), DRIVES, Binding),
        ("--review", switch(review.is_some()), DRIVES, Binding),
        ("--poses", drive.recorded_poses(), DRIVES, Binding),
        ("--fixed-frame", fixed_frame.clone(), BAGS, Binding),
        ("--no-deskew", switch(*no_deskew), DRIVES, Binding),
        ("--voxel", value(&map.map(|map| map.voxel)), DRIVES, Binding),
        ("--tiles", value(&map.and_then(|map| map.tiles)), DRIVES, Binding),
        ("--offset", value(&map.and_then(|map| map.offset)), DRIVES, Binding),
        ("--picture-range", value(picture_range), PICTURES, Typed),
    ]
}

/// Those that are parameters too. A node's parameter file may set them, which earns only a warning.
fn parameter_options(spec: &Spec) -> Vec<Row> {
    let is_set = |names: &Option<Vec<String>>| names.iter().flatten().any(|name| !name.is_empty());
    let parameters = &spec.parameters;
    let row = |name, is_set, scope| {
        let rule = if spec.has_typed(name) { Rule::Binding } else { Rule::Inherited };
        (name, switch(is_set), scope, rule)
    };
    vec![
        row("--keep-fields", parameters.keep_fields, FIELDS),
        row("--interpolated", spec.has_typed("--interpolated"), FIELDS_OR_PICTURES),
        row("--only", is_set(&parameters.only), SELECTABLE),
        row("--without", is_set(&parameters.without), SELECTABLE),
    ]
}

fn value(option: &Option<impl Debug>) -> Option<String> {
    option.as_ref().map(|value| format!("{value:?}"))
}

fn switch(is_on: bool) -> Option<String> {
    is_on.then(|| "true".into())
}

/// Each option that the item's output depends on, with its value.
pub fn recorded(spec: &Spec, item: &Item) -> impl Iterator<Item = (String, String)> {
    let applying = output_options(spec).into_iter().filter(|(_, _, scope, _)| scope.1(item));
    applying.filter_map(|(name, value, ..)| Some((name.to_owned(), shortened(value?))))
}

/// Refuses each option that would do nothing.
pub fn check(spec: &Spec, work: &Work) -> Result<()> {
    check_model_options(spec)?;
    check_drive_options(spec, work)?;
    // Nothing else has an output for an option to apply to.
    if work.items.is_empty() {
        return Ok(());
    }
    let rows = output_options(spec).into_iter().chain(parameter_options(spec));
    for (name, _, Scope(words, includes), rule) in rows.filter(|(_, value, ..)| value.is_some()) {
        let applies = match rule {
            Rule::Binding => work.items.iter().all(includes),
            Rule::Inherited | Rule::Typed => work.items.iter().any(includes),
        };
        ensure!(
            applies || rule == Rule::Inherited,
            "{name} applies only to {words}; leave it out, or choose another output"
        );
        if !applies {
            log::warn!("ignoring {name}, which applies only to {words}");
        }
    }
    let typed = |option| spec.has_typed(option);
    ensure!(
        !(spec.filtered && typed("--keep-fields") && work.items.iter().any(FILES.1)),
        "--filtered makes a file the filtered cloud, which has the input's fields but no labels; \
         to have both, give --keep-fields with --without"
    );
    ensure!(
        !(spec.obstacles && spec.ground && work.items.iter().any(FILES.1)),
        "a file holds one cloud, so give either --obstacles or --ground; only a bag can hold both"
    );
    ensure!(
        !(typed("--interpolated") && typed("--keep-fields") && work.items.iter().any(FILES.1)),
        "a file with --keep-fields has only the input's points; leave out it or --interpolated"
    );
    ensure!(
        spec.input_ids.is_none() || spec.use_labels && !work.items.iter().all(Item::is_bag),
        "--input-ids applies only to --use-labels with label files; leave it out"
    );
    let needs_ids = |item: &Item| item.format().is_some_and(Format::is_label);
    ensure!(
        spec.label_ids.is_some()
            || spec.drive.data_set.is_some()
            || !work.items.iter().any(needs_ids),
        "a .label file cannot say what its ids mean, so state them: --label-ids semantickitti for \
         SemanticKITTI's tools, --label-ids model for the model's own, or nuscenes or a file"
    );

    let takes_format = |item: &Item| match item.form {
        Form::File(own) => spec.format.is_none_or(|given| given.extension() == own.extension()),
        Form::Frames(_) | Form::Sweeps(_) | Form::Map { .. } | Form::DataSet { .. } => true,
        Form::Bag => spec.format.is_none(),
    };
    ensure!(
        work.items.iter().any(takes_format),
        "--format applies only to a folder's clouds, and one bag whose output is a folder; leave it \
         out, or choose another output"
    );
    ensure!(
        spec.shard.is_none() || work.is_folder,
        "--shard applies only to a folder of inputs; leave it out"
    );
    Ok(())
}

fn check_drive_options(spec: &Spec, work: &Work) -> Result<()> {
    let drive = &spec.drive;
    ensure!(
        drive.is_on() || drive.poses.is_none() && drive.fixed_frame.is_none() && !drive.no_deskew,
        "--poses, --fixed-frame and --no-deskew apply only with --vote, --instances, --objects, \
         --review or a data set's --format; add one of those, or leave them out"
    );
    ensure!(
        drive.poses_file().is_none() || work.items.len() <= 1,
        "--poses has the poses of one drive, but {} holds {}; name one of them",
        spec.input.display(),
        work.items.len()
    );
    ensure!(
        drive.review.is_none() || drive.vote || !spec.use_labels,
        "--review ranks sweeps by what the vote changes, so with --use-labels it needs --vote"
    );
    ensure!(
        !(drive.instances && spec.filtered && work.items.iter().any(FILES.1)),
        "--filtered makes a file the filtered cloud, which has no labels and so no ids; leave out \
         it or --instances"
    );
    for option in ["--keep-fields", "--no-keep-fields", "--interpolated"] {
        ensure!(
            drive.map.is_none() || !spec.has_typed(option),
            "a map has points and fields of its own; leave out {option}"
        );
    }
    check_table_names(spec)
}

/// Refuses names that no table should have, before any work.
fn check_table_names(spec: &Spec) -> Result<()> {
    let mut taken = vec![absolute(&spec.output)?];
    taken.extend(spec.stats.as_deref().map(absolute).transpose()?);
    for (option, path) in [("--objects", &spec.drive.objects), ("--review", &spec.drive.review)] {
        let Some(path) = path else { continue };
        let is_table = ["csv", "txt"].iter().any(|name| has_extension(path, name));
        let is_other = frnet_io::input_stem(path).is_some()
            || ["png", "label"].iter().any(|it| has_extension(path, it));
        ensure!(
            is_table || !is_other,
            "{option} writes a table, so give {} the extension .csv, .json or .jsonl",
            path.display()
        );
        let whole = absolute(path)?;
        ensure!(
            !taken.contains(&whole),
            "{} would be both {option} and another output; choose another name",
            path.display()
        );
        taken.push(whole);
    }
    Ok(())
}

/// With `--use-labels`, these name the classes, choose among them, or ask for nothing.
const WITHOUT_A_MODEL: [&str; 7] =
    ["--model", "--sensor", "--keep-fields", "--only", "--without", "--no-crop", "--threads"];
/// A drive places its sweeps even then.
const PLACING: [&str; 4] = ["--sensor-frame", "--sensor-pose", "--extrinsics", "--unit-scale"];

fn check_model_options(spec: &Spec) -> Result<()> {
    let lidars = spec.lidars()?;
    for (option, parameter) in &spec.typed {
        ensure!(
            !spec.use_labels
                || WITHOUT_A_MODEL.contains(&option.as_str())
                || spec.drive.is_on() && PLACING.contains(&option.as_str()),
            "{option} applies only to a run of the model; leave out either it or --use-labels"
        );
        let names = backends().iter().map(|kind| kind.name);
        let readers = Vec::from_iter(names.filter(|name| backend_reads(name, parameter)));
        let is_read = |lidar: &Lidar| readers.contains(&lidar.parameters.backend.as_str());
        ensure!(
            readers.is_empty() || lidars.iter().any(is_read),
            "{option} applies only to --backend {}; leave it out, or choose that",
            readers.join(" or ")
        );
    }
    ensure!(
        !spec.has_typed("--model-height")
            || lidars.iter().any(|lidar| lidar.parameters.may_level()),
        "--model-height applies only with --level, or where that is left to be found; leave it out"
    );
    Ok(())
}

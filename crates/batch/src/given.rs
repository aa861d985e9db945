//! The options that were given, and the outputs that each applies to. This one table refuses those
//! that would do nothing, and gives provenance those that are not parameters.

use std::fmt::Debug;

use anyhow::{Result, ensure};

use crate::recorded::shortened;
use crate::spec::Spec;
use crate::work::{Form, Item, Work, is_label, is_picture};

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
fn output_options(spec: &Spec) -> Vec<Given> {
    use Rule::{Binding, New, Released};
    let Spec {
        topic,
        columns,
        filtered,
        use_labels,
        label_ids,
        picture_range,
        output_topic,
        visualization,
        obstacles,
        segmented,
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
fn parameter_options(spec: &Spec) -> Vec<Given> {
    let is_set = |names: &Option<Vec<String>>| names.iter().flatten().any(|name| !name.is_empty());
    let Spec { parameters, typed, .. } = spec;
    let table = [
        ("--keep-fields", parameters.keep_fields, FIELDS),
        ("--interpolated", typed.contains(&"--interpolated"), FIELDS_OR_PICTURES),
        ("--only", is_set(&parameters.only), SELECTABLE),
        ("--without", is_set(&parameters.without), SELECTABLE),
    ];
    let given = |(name, is_set, scope): (_, bool, _)| {
        let rule = if typed.contains(&name) { Rule::Binding } else { Rule::Released };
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
pub fn recorded(spec: &Spec, item: &Item) -> impl Iterator<Item = (String, String)> {
    let applying = output_options(spec).into_iter().filter(|given| given.scope.1(item));
    applying.map(|given| (given.name.to_owned(), shortened(given.value)))
}

/// Warns of, or refuses, each option that would do nothing.
pub fn check(spec: &Spec, work: &Work) -> Result<()> {
    // Nothing else has an output for an option to apply to.
    if work.items.is_empty() {
        return Ok(());
    }
    for Given { name, scope: Scope(words, includes), rule, .. } in
        output_options(spec).into_iter().chain(parameter_options(spec))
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
    let typed = |option| spec.typed.contains(&option);
    ensure!(
        !(spec.filtered && typed("--keep-fields") && work.items.iter().any(FILES.1)),
        "--filtered makes a file the filtered cloud, which has the input's fields but no labels; \
         to have both, give --keep-fields with --without"
    );
    ensure!(
        !(typed("--interpolated") && typed("--keep-fields") && work.items.iter().any(FILES.1)),
        "a file with --keep-fields has only the input's points; leave out it or --interpolated"
    );
    let needs_ids = |item: &Item| item.format().is_some_and(|format| format.needs_label_ids());
    ensure!(
        spec.label_ids.is_some() || !work.items.iter().any(needs_ids),
        "a .label file cannot say what its ids mean, so state them: --label-ids semantickitti for \
         SemanticKITTI's tools, --label-ids model for the model's own, or nuscenes or a file"
    );

    let takes_format = |item: &Item| match item.form {
        Form::File(own) => spec.format.is_none_or(|given| given.extension() == own.extension()),
        Form::Frames(_) => true,
        Form::Bag => spec.format.is_none(),
    };
    let format_scope = "a folder's clouds, and one bag whose output is a folder";
    ignore_if(!work.items.iter().any(takes_format), "--format", format_scope);
    ignore_if(spec.shard.is_some() && !work.is_folder, "--shard", "a folder of inputs");
    Ok(())
}

fn ignore_if(is_ignored: bool, name: &str, scope: &str) {
    if is_ignored {
        log::warn!("ignoring {name}, which applies only to {scope}");
    }
}

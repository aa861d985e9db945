use std::sync::LazyLock;

use frnet_core::Grid;
use frnet_core::testing::seeded_plan;
use frnet_network::Network;
use frnet_network::seeded_network;
use serde_json::{Value, json};

use super::*;
use crate::device_plan::{Area, CoreGrid, Memory, Op, SAMPLE_BYTES, Sample, Table, Terms, Tiles};
use crate::frame::{DeviceFrame, Tables, Wanted};
use crate::lowering::default_choices;
use crate::tests::memory_audit::audit;
use crate::{Dispatch, Options, Precision};

static FULL_SIZE: LazyLock<[Network; 2]> = LazyLock::new(|| {
    [1024, 256].map(|columns| Network::full_size_stand_in(Grid { rows: 128, columns }))
});

fn small(width: usize, seed: u64) -> Network {
    seeded_network(Grid { rows: 16, columns: 64 }, width, &[1, 1], 5, seed)
}

fn target() -> Target {
    Target::new(&Options::default()).unwrap()
}

fn estimated_ms(plan: &DevicePlan, workload: &Workload) -> f64 {
    cost::total_ms(&cost::estimate(plan, workload))
}

#[test]
fn shipped_recipes_fit_with_profiling_and_beat_the_unsearched_plan() {
    for network in &*FULL_SIZE {
        let graph = Graph::new(network).unwrap();
        for precision in [Precision::Fast, Precision::Precise] {
            let target = Target { precision, profiling: true, ..target() };
            let Planned { plan, origin, .. } = Planned::choose(&graph, &target, None).unwrap();
            assert!(origin.contains("shipped"), "search it anew, as docs/development.md says");
            let samples = &plan.buffers[plan.samples.unwrap()];
            assert_eq!(
                (samples.page_bytes, samples.pages),
                (110 * SAMPLE_BYTES, plan.programs.len())
            );
            assert_eq!(samples.live, 0..=plan.programs.len() - 1);
            assert_eq!(audit(&plan), Ok(()));

            let unsearched = lower(&graph, &target, &default_choices(&graph, &target));
            let workload = Workload::typical(&plan);
            assert!(estimated_ms(&plan, &workload) < estimated_ms(&unsearched, &workload));
            assert!(plan.buffers.iter().any(|buffer| matches!(buffer.memory, Memory::Sharded(_))));
        }
    }
}

#[test]
fn ot128_meets_its_targets_and_a_small_sweep_costs_less() {
    let network = &FULL_SIZE[0];
    let plan = plan(&Graph::new(network).unwrap(), &target(), None).unwrap();
    let costs = |points, cells| {
        let tables =
            Tables::new(&plan, &seeded_plan(network.grid, points, cells, 1), None).unwrap();
        cost::estimate(&plan, &Workload::new(&plan, &tables))
    };
    let full = costs(145_000, 50_000);
    let small = costs(35_000, 25_000);
    assert!(plan.programs.len() <= 120);
    assert!(full.iter().map(|cost| cost.counts.dram_bytes()).sum::<u64>() <= 8_000_000_000);
    assert!(cost::total_ms(&full) <= 50.0);
    assert!(cost::total_ms(&small) < 0.9 * cost::total_ms(&full));
}

#[test]
fn ot128_is_estimated_at_14_ms_and_3_5_gb_for_a_typical_frame_and_24_ms_when_precise() {
    let graph = Graph::new(&FULL_SIZE[0]).unwrap();
    let estimate = |precision| {
        let plan = plan(&graph, &Target { precision, ..target() }, None).unwrap();
        let costs = cost::estimate(&plan, &Workload::typical(&plan));
        (cost::total_ms(&costs), costs.iter().map(|cost| cost.counts.dram_bytes()).sum::<u64>())
    };
    let (ms, bytes) = estimate(Precision::Fast);
    let (precise_ms, _) = estimate(Precision::Precise);
    assert!(
        ms <= 14.0 && bytes <= 3_500_000_000 && precise_ms <= 24.0,
        "{ms} ms, {bytes} bytes, {precise_ms} ms when precise"
    );
}

#[test]
fn the_matrix_unit_does_the_networks_work_and_little_else() {
    let plan = plan(&Graph::new(&FULL_SIZE[0]).unwrap(), &target(), None).unwrap();
    let workload = Workload::typical(&plan);
    let costs = cost::estimate(&plan, &workload);
    let products: u64 = costs.iter().map(|cost| cost.counts.tile_products).sum();
    // The multiply-adds of each pixel, and of each point in three products.
    let everywhere = 4_387_584 * 128 * 1024 + 3 * 575_680 * workload.points;
    // The neck's second and first layers leave out the pixels that no label depends on.
    let left_out =
        |reach| 128 * 1024 - 32 * workload.listed(Table::Needed { reach }).unwrap().len();
    let needed = (everywhere - 9 * 256 * (128 * left_out(0) + 640 * left_out(1))) as f64;
    let ratio = (products * 32 * 32 * 32) as f64 / needed;
    assert!((0.97..1.07).contains(&ratio), "{ratio}");
}

#[test]
fn the_upload_that_is_priced_is_the_one_that_a_frame_makes() {
    let network = small(16, 1);
    let graph = Graph::new(&network).unwrap();
    let plan = lower(&graph, &target(), &default_choices(&graph, &target()));
    let mut frame = DeviceFrame::default();
    for (points, cells) in [(1, 1), (5000, 3), (9000, 1000)] {
        frame
            .rebuild(&plan, &seeded_plan(network.grid, points, cells, 1), Wanted::default())
            .unwrap();
        let header = frame.tables.header(0, 0);
        let sent = size_of_val(&frame.features[..])
            + frame.tables.bytes().len()
            + size_of_val(&header[..]);
        let priced = cost::HostTransfers::new(&plan, &Workload::new(&plan, &frame.tables));
        assert_eq!(priced.upload_bytes, sent, "{points} points");
    }
}

#[test]
fn other_cores_and_shapes_are_searched_afresh() {
    let ethernet = Target { cores: Dispatch::Ethernet.cores(), ..target() };
    for (network, target) in [(&FULL_SIZE[1], ethernet), (&small(16, 1), target())] {
        let graph = Graph::new(network).unwrap();
        let Planned { plan, origin, .. } = Planned::choose(&graph, &target, None).unwrap();
        assert!(origin.starts_with("a search of"));
        let unsearched = lower(&graph, &target, &default_choices(&graph, &target));
        let workload = Workload::typical(&plan);
        assert!(estimated_ms(&plan, &workload) < estimated_ms(&unsearched, &workload));
    }
}

#[test]
fn a_search_depends_on_its_seed_and_not_on_weights() {
    let recipe = |weights, seed| {
        let graph = Graph::new(&small(16, weights)).unwrap();
        let budget = Budget { proposals: 200, seed };
        Recipe::new(&graph, &target(), &search::search(&graph, &target(), budget).0)
    };
    assert_eq!(recipe(1, 5), recipe(2, 5));
    assert_ne!(recipe(1, 5), recipe(1, 6));
}

#[test]
fn a_named_recipe_is_followed_or_refused() {
    let graph = Graph::new(&small(16, 1)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recipe.json");
    let mut choices = default_choices(&graph, &target());
    choices[1].cores = 7;
    let text = Recipe::new(&graph, &target(), &choices).to_json();
    let refusal =
        |graph: &Graph, target| plan(graph, &target, Some(&path)).unwrap_err().to_string();

    assert!(refusal(&graph, target()).contains("No such file"));
    std::fs::write(&path, &text).unwrap();
    assert_eq!(plan(&graph, &target(), Some(&path)).unwrap().programs[0].owners.cores, 7);
    assert!(refusal(&Graph::new(&small(32, 1)).unwrap(), target()).contains("other shapes"));
    let cores = CoreGrid { columns: 12, rows: 10 };
    assert!(refusal(&graph, Target { cores, ..target() }).contains("11 x 10 cores, not 12 x 10"));
    let precision = Precision::Precise;
    assert!(refusal(&graph, Target { precision, ..target() }).contains("other precision"));

    for (place, value, reason) in [
        ("/version", json!(99), "version 99"),
        ("/format", json!("frnet p150 profile"), "its format is"),
        ("/shapes/columns", json!(128), "other shapes"),
        ("/choices", json!([]), "nodes in order"),
        ("/choices/1/1/cores", json!(111), "`cores` of embed.1 is 111, outside 1 to 110"),
        ("/choices/1/1/run", json!(0), "`run` of embed.1 is 0"),
        ("/choices/1/1/slots", json!(-1), "damaged"),
    ] {
        let mut recipe: Value = serde_json::from_str(&text).unwrap();
        *recipe.pointer_mut(place).unwrap() = value;
        std::fs::write(&path, recipe.to_string()).unwrap();
        let message = refusal(&graph, target());
        assert!(message.contains(reason) && message.contains("--save-recipe"), "{message}");
    }

    choices[1] = Choice { cores: 1, resident: true, ..choices[1] };
    std::fs::write(&path, Recipe::new(&graph, &target(), &choices).to_json()).unwrap();
    assert!(refusal(&graph, target()).contains("does not fit in the L1 of core 0, by"));
}

#[test]
fn a_recipe_keeps_its_layers_of_two_terms_and_all_of_them_are_the_precision_precise() {
    let network = small(16, 1);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let report = |options: Options| {
        let question =
            Question { search: Some(Budget { proposals: 0, seed: 0 }), ..Question::default() };
        Report::new(
            &network,
            &options,
            if options.recipe.is_some() { Question::default() } else { question },
        )
    };
    let with = |two_terms| report(Options { two_terms, ..Options::default() }).unwrap();
    let all = with(Graph::new(&network).unwrap().one_term_layers().map(str::to_owned).collect());
    let precise = report(Options { precision: Precision::Precise, ..Options::default() }).unwrap();
    assert_eq!(all.predicted, precise.predicted);

    let (none, one) = (with(Vec::new()), with(vec!["stem.2".into()]));
    assert!(none.predicted.tile_products < one.predicted.tile_products);
    assert!(!none.recipe().contains("two_terms"));
    let named = |text: String| {
        std::fs::write(&path, text).unwrap();
        report(Options { recipe: Some(path.to_path_buf()), ..Options::default() })
    };
    let read = named(one.recipe()).unwrap();
    assert_eq!((read.predicted, read.recipe()), (one.predicted, one.recipe()));
    let misnamed = one.recipe().replace(r#""two_terms":["stem.2"]"#, r#""two_terms":["head.1"]"#);
    assert!(
        named(misnamed).unwrap_err().to_string().contains("\"head.1\", which is no convolution")
    );
}

#[test]
fn the_vector_unit_hides_behind_a_convolutions_products_but_not_behind_a_layer_that_waits_for_it() {
    let plan = plan(&Graph::new(&FULL_SIZE[0]).unwrap(), &target(), None).unwrap();
    let workload = Workload::typical(&plan);
    let program = plan.programs.iter().find(|program| program.name == "level1.block2.1").unwrap();
    let mut waiting = program.clone();
    if let Some(Op::Product { awaited_terms, .. }) = waiting.ops.get_mut(1) {
        *awaited_terms = 1;
    }
    if let Some(Op::Pack { keep, .. }) = waiting.ops.last_mut() {
        *keep = Some(Terms { high: Tiles { area: Area::Workspace, first: 0 }, low: None });
    }
    let [hidden, exposed] =
        [program, &waiting].map(|each| cost::Cost::new(&plan, each, &workload, 1));
    let [matrix, sfpu] =
        [cost::Resource::Matrix, cost::Resource::Sfpu].map(|unit| hidden.busy[unit as usize]);
    assert!(hidden.cycles > matrix && exposed.cycles > hidden.cycles + 0.9 * sfpu);
}

#[test]
fn a_profile_is_compared_with_its_own_plan_and_refused_for_other_networks() {
    let network = small(16, 1);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profile.json");
    let cores = CoreGrid { columns: 3, rows: 2 };
    let target = Target { cores, point_capacity: 1000, profiling: true, ..target() };
    let plan = plan(&Graph::new(&network).unwrap(), &target, None).unwrap();
    let tables = Tables::new(&plan, &seeded_plan(network.grid, 500, 100, 1), None).unwrap();
    // The counter wraps during these 1,350 cycles, which are a microsecond.
    let (start, end) = (u32::MAX - 349, 1000);
    let busy = Sample {
        start,
        reader_end: 1,
        compute_end: 2,
        writer_end: end,
        blocks: 3,
        ..Sample::default()
    };
    let samples = vec![[vec![busy; 2], vec![Sample::default(); 4]].concat(); plan.programs.len()];
    Profile::new(&plan, Workload::new(&plan, &tables), &samples, "simulator").save(&path).unwrap();

    let question = Question { profile: Some(&path), ..Question::default() };
    let report = Report::new(&network, &Options::default(), question).unwrap();
    let measured = report.measured.as_ref().unwrap();
    let programs = plan.programs.len();
    assert_eq!((report.points, report.cores), (500, cores));
    assert_eq!(measured.counted.blocks, 6 * programs as u64);
    assert!((measured.ms - 0.001 * programs as f64).abs() < 1e-9);
    assert!(report.to_string().contains("but its cycles do not"));
    assert!(report.html().contains("Load of each core, on the simulator"));

    assert!(report.profile_note.is_none());
    assert!(report.program_list.iter().all(|program| program.measured.is_some()));

    let precise = Options { precision: Precision::Precise, ..Options::default() };
    let unsearched = Question { search: Some(Budget { proposals: 0, seed: 0 }), ..question };
    for (options, question) in [(precise, question), (Options::default(), unsearched)] {
        let report = Report::new(&network, &options, question).unwrap();
        assert!(report.profile_note.is_some());
        assert_eq!(report.measured.unwrap().counted, measured.counted);
        assert!(report.program_list.iter().all(|program| program.measured.is_none()));
    }

    let refusal =
        |network| Report::new(network, &Options::default(), question).unwrap_err().to_string();
    let other = small(64, 1);
    assert!(refusal(&other).contains("it is of another plan"));
    let sound: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    for (place, value) in [
        ("/cores/rows", json!(0)),
        ("/programs", json!([])),
        ("/programs/0/name", json!("a".repeat(70_000))),
        ("/programs/0/samples", json!([])),
        ("/workload/points", json!(1001)),
        ("/workload/rounds/2/0", json!(u32::MAX)),
        ("/workload/needed/0", json!([u32::MAX, 0])),
        ("/workload/pixel_changes/0/0", json!(33)),
    ] {
        let mut profile = sound.clone();
        *profile.pointer_mut(place).unwrap() = value;
        std::fs::write(&path, profile.to_string()).unwrap();
        assert!(refusal(&network).contains("do not agree"), "{place}");
    }
}

/// A change here makes every user's profile one of an older plan, so it must be meant.
#[test]
fn a_profiles_keys_are_fixed() {
    let graph = Graph::new(&seeded_network(Grid::new(2, 4), 8, &[1], 5, 1)).unwrap();
    let resident = |choice| Choice { resident: true, fused: true, ..choice };
    let choices: Vec<_> = default_choices(&graph, &target()).into_iter().map(resident).collect();
    let plan = lower(&graph, &target(), &choices);
    let profile = json!(Profile::new(&plan, Workload::typical(&plan), &[], "card"));
    assert_eq!(profile["plan"], "0e0bdb152ca945eb");
    let layer_inputs = [
        32, 4, 8, 16, 16, 144, 36, 72, 24, 144, 72, 72, 16, 144, 72, 72, 144, 144, 16, 16, 8, 8,
        16, 8,
    ];
    assert_eq!(profile["network"], json!({"rows": 2, "columns": 4, "layer_inputs": layer_inputs}));

    // The released samples hold only the keys that must be there. The others have defaults.
    let keys = |object: &Value| {
        let mut keys = Vec::from_iter(object.as_object().unwrap().keys().cloned());
        keys.sort();
        keys.join(" ")
    };
    assert_eq!(
        keys(&profile),
        "cores format network plan point_capacity programs source version workload"
    );
    assert_eq!(keys(&profile["workload"]), "cells needed pixel_changes points rounds split_pairs");
    let sample = keys(&json!(Sample::default()));
    assert!(sample.contains(" linked_commands loaded matrix_phases "), "{sample}");
}

#[test]
fn names_stay_text_on_the_page() {
    const NAME: &str = "</title><script>alert(\"&\")</script>";
    let question = Question { model_name: NAME, ..Question::default() };
    let mut report = Report::new(&small(16, 1), &Options::default(), question).unwrap();
    report.origin = NAME.to_owned();
    report.program_list[0].name = NAME.to_owned();
    report.buffers.iter_mut().for_each(|buffer| buffer.name = NAME.to_owned());
    let page = report.html();
    assert!(page.contains("&lt;/title&gt;&lt;script&gt;alert(&quot;&amp;&quot;)"));
    assert!(!page.contains("<script") && !page.contains("://"));
}

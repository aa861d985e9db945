//! `tt_backend` and its planner, without a card.

use std::time::Duration;

use frnet_core::testing::{seeded_network, seeded_plan};
use frnet_core::{ClassFilter, Grid, Label, Network, reference};
use tt_backend::planner::{self, Budget, PlacementError, Question, Report};
use tt_backend::{Dispatch, Error, Options, Precision};

fn network() -> Network {
    seeded_network(Grid::new(8, 32), 8, &[1, 1], 5, 1)
}

fn options() -> Options {
    Options {
        device_id: 999,
        timeout: Some(Duration::from_secs(60)),
        dispatch: Dispatch::Worker,
        precision: Precision::Precise,
        point_capacity: 200,
        recipe: None,
        profile: None,
    }
}

#[test]
fn a_searched_recipe_runs_on_the_emulator() {
    let network = network();
    let plan = seeded_plan(network.grid, 100, 40, 1);
    let search = Some(Budget { proposals: 5, seed: 1 });
    let question = Question { frame: Some(&plan), profile: None, search };
    let report = Report::new(&network, &options(), question).unwrap();
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!((&json["points"], &json["precision"]), (&100.into(), &"precise".into()));
    assert!(json["estimated_ms"].as_f64().unwrap() > 0.0);
    assert!(report.to_string().contains("5 proposals"));
    assert!(report.html("a title").contains("a title"));

    let recipe = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&recipe, report.recipe()).unwrap();
    let options = Options { recipe: Some(recipe.path().to_owned()), ..options() };
    let mut backend = tt_backend::open_emulated(&network, &options).unwrap();
    assert_eq!(backend.name(), "p150-emulated");
    let filter = ClassFilter::default();
    let mut labels = vec![];
    backend.start(&plan, &filter).unwrap();
    backend.finish(&plan, &filter, &mut labels).unwrap();
    assert_eq!(labels.len(), 100);
    for (found, row) in labels.iter().zip(reference::probabilities(&network, &plan).chunks(5)) {
        assert!((found.score - Label::decide(row, &filter).score).abs() < 0.01);
    }
}

#[test]
fn a_missing_card_is_an_error() {
    assert!(!tt_backend::card_present() || std::path::Path::new("/dev/tenstorrent").is_dir());
    let opened = tt_backend::open(&network(), &options());
    assert!(matches!(opened, Err(frnet_core::Error::Backend(_))));
}

#[test]
fn options_keep_their_names_and_cores() {
    for dispatch in [Dispatch::default(), Dispatch::Ethernet] {
        let (name, columns) = match dispatch {
            Dispatch::Worker => ("worker", 11),
            Dispatch::Ethernet => ("ethernet", 12),
        };
        assert_eq!(serde_json::from_value::<Dispatch>(name.into()).unwrap(), dispatch);
        let cores = dispatch.cores();
        assert_eq!((cores.columns, cores.rows, cores.count()), (columns, 10, columns * 10));
    }
    for precision in [Precision::default(), Precision::Precise] {
        let name = match precision {
            Precision::Default => "default",
            Precision::Precise => "precise",
        };
        assert_eq!(serde_json::to_value(precision).unwrap(), name);
    }
}

/// What a user's program might tell its user to look at.
fn culprit(error: &Error) -> String {
    match error {
        Error::Network(_) | Error::Unsupported(_) => "the model".into(),
        Error::Capacity(capacity) | Error::TooManyPoints { points: _, capacity } => {
            format!("a capacity of {capacity}")
        }
        Error::Fault(cause) => culprit(cause),
        Error::Lost | Error::Timeout(_) | Error::Mock | Error::Runtime(_) => "the device".into(),
        Error::NotP150 { cores, banks } => format!("{cores} cores and {banks} banks"),
        Error::Order(advice) => (*advice).into(),
        Error::Planner(planner::Error::Unusable { noun, path, reason: _, maker: _ }) => {
            format!("the {noun} {}", path.display())
        }
        Error::Planner(planner::Error::Unwritable { path, source: _ }) => {
            path.display().to_string()
        }
        Error::Planner(planner::Error::Placement(
            PlacementError::DoesNotFit { buffer, unit: _, core: _, excess: _ }
            | PlacementError::Overlap { buffer, other: _, unit: _, core: _ },
        )) => buffer.clone(),
    }
}

#[test]
fn errors_can_be_told_apart() {
    let refusal = |options| Report::new(&network(), &options, Question::default()).unwrap_err();
    let no_recipe = refusal(Options { recipe: Some("absent.json".into()), ..options() });
    assert_eq!(culprit(&no_recipe), "the recipe absent.json");
    let no_room = refusal(Options { point_capacity: 0, ..options() });
    assert_eq!(culprit(&no_room), "a capacity of 0");
    assert!(matches!(no_room.into(), frnet_core::Error::Parameter(_)));
}

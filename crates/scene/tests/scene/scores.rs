use frnet_scene::{Doubt, Panoptic, PanopticScore, Review, Segment};

/// A number of points, their true class and instance, and their predicted ones. Class 0 is none.
type Run = (usize, (u16, u32), (u16, u32));

fn add(panoptic: &mut Panoptic, runs: &[Run]) {
    let segment = |(class, instance)| (class != 0).then_some(Segment { class, instance });
    let points = runs.iter().flat_map(|&(count, a, b)| vec![(segment(a), segment(b)); count]);
    let (truth, predicted): (Vec<_>, Vec<_>) = points.unzip();
    panoptic.add(&truth, &predicted).unwrap();
}

#[test]
fn panoptic_quality_follows_the_benchmarks_rules() {
    let mut panoptic = Panoptic::new(50);
    #[rustfmt::skip]
    add(&mut panoptic, &[
        // A match of 0.8, on which points without truth have no effect.
        (80, (1, 1), (1, 7)), (20, (1, 1), (0, 0)), (500, (0, 0), (1, 7)),
        // Exactly half is no match: one missed, and two spurious.
        (60, (1, 2), (1, 8)), (60, (1, 2), (1, 9)),
        // Small segments count only when they match.
        (10, (1, 3), (1, 10)), (49, (1, 4), (2, 0)), (49, (2, 0), (1, 11)), (902, (2, 0), (2, 0)),
    ]);
    let things = panoptic.score(1);
    assert_eq!((things.matched, things.spurious, things.missed), (2, 2, 1));
    assert!((things.quality().unwrap() - 1.8 / 3.5).abs() < 1e-12);
    assert_eq!(panoptic.score(2).quality(), Some(0.902));
    assert_eq!(PanopticScore::default().quality(), None);
}

#[test]
fn changes_of_id_are_counted_within_a_drive() {
    let mut panoptic = Panoptic::new(1);
    [5, 5, 6, 6].into_iter().for_each(|id| add(&mut panoptic, &[(3, (1, 1), (1, id))]));
    panoptic.start_drive();
    add(&mut panoptic, &[(3, (1, 1), (1, 9))]);
    assert_eq!((panoptic.score(1).id_changes, panoptic.score(1).followed), (1, 3));
}

#[test]
fn picks_start_with_the_worst_sweep_and_spread_over_the_drive() {
    let mut review = Review::default();
    for index in 0..1000_usize {
        let disagreement = match index {
            105 => 0.4,
            100..120 => 0.3,
            700 => 0.2,
            _ => 0.05,
        };
        review.push(Doubt { disagreement, low_confidence: 0.02 }, 1.0);
    }
    let mut picks = review.ranking();
    assert_eq!(picks[..2], [105, 700]);
    assert!(picks[..10].iter().filter(|index| (100..120).contains(*index)).count() <= 3);
    picks.sort();
    assert!(picks.into_iter().eq(0..1000));
    assert!(Review::default().ranking().is_empty());
}

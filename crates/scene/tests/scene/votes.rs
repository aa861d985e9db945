use crate::street::*;
use frnet_scene::{Break, Location, Options, Sweep};

const VOTE: Options = Options { vote: true, objects: false, map: None, checked_sensor: None };

fn mislabel(sweep: &mut Sweep, class: u8, label: u8) {
    sweep.scores.resize(sweep.labels.len(), 0.95);
    for point in sweep.labels.iter_mut().zip(&mut sweep.scores).filter(|it| *it.0 == class) {
        (*point.0, *point.1) = (label, 0.6);
    }
}

#[test]
fn other_sweeps_correct_one_and_show_that_it_was_wrong() {
    let truth = LIDAR.drive(&street(1, 10.0), straight(3.0), 7);
    for wrong in [0, 6] {
        let mut sweeps = truth.clone();
        mislabel(&mut sweeps[wrong], WALL, BUSH);
        let finished = run(&sweeps, VOTE).0;
        assert!(share_labelled(&truth[wrong..=wrong], &finished[wrong..], WALL, WALL) > 0.9);
        let (bad, good) = (finished[wrong].doubt, finished[3].doubt);
        assert!(bad.disagreement > 0.2 && good.disagreement < 0.02, "{bad:?} {good:?}");
        assert!(bad.low_confidence > 0.1 && good.low_confidence == 0.0);
    }
}

#[test]
fn one_sensor_corrects_another() {
    let (solids, mount) = (street(1, 10.0), pose(1.0, 0.5, 2.0));
    let (mut truth, mut sweeps) = (vec![], vec![]);
    for index in 0..4 {
        let main = LIDAR.scan(&solids, straight(6.0), index);
        let mut side = LIDAR.scan(&solids, |time| straight(6.0)(time + 0.03) * mount, index);
        (side.stamp, side.sensor, side.location) =
            (side.stamp + 30_000_000, 1, Location::Mounted(mount));
        truth.extend([main.clone(), side.clone()]);
        mislabel(&mut side, WALL, BUSH);
        sweeps.extend([Sweep { location: Location::Odometry, ..main }, side]);
    }
    let finished = run(&sweeps, VOTE).0;
    // Alone, the second sensor would leave half of the points wrong.
    let right = share_labelled(&truth, &finished, WALL, WALL);
    assert!(right > 0.8, "{right}");
    assert!(distance(finished[7].pose.unwrap().translation(), [6.0 * 0.33 + 1.0, 0.5, 0.0]) < 0.05);
}

#[test]
fn people_poles_and_traffic_survive() {
    let hedge = solid(BUSH, [8.0, -5.0], [20.0, 1.0, 1.6]);
    let solids = [
        hedge,
        solid(POLE, [6.0, -4.44], [0.08, 0.08, 3.0]),
        person([3.0, -4.27], [1.4, 0.0]),
        person([5.0, 3.0], [0.0, 0.0]),
        car([-12.0, 3.0], [9.0, 0.0]),
    ];
    let truth = LIDAR.drive(&solids, straight(2.0), 10);
    let finished = run(&truth, VOTE).0;
    for class in [PERSON, POLE, CAR, ROAD, BUSH] {
        let kept = share_labelled(&truth, &finished, class, class);
        assert!(kept > 0.98, "{kept} of class {class}");
    }
}

#[test]
fn a_moving_car_is_corrected_along_its_track() {
    let truth = LIDAR.drive(
        &[street(1, 10.0), vec![car([-6.0, 4.0], [15.0, 0.0])]].concat(),
        straight(0.0),
        8,
    );
    let mut sweeps = truth.clone();
    mislabel(&mut sweeps[7], CAR, WALL);
    assert!(share_labelled(&truth[7..], &run(&sweeps, VOTE).0[7..], CAR, CAR) > 0.9);
}

#[test]
fn a_patch_of_wall_is_no_car() {
    let truth = LIDAR.drive(&[solid(WALL, [0.0, 8.0], [30.0, 1.0, 4.0])], straight(0.0), 3);
    let mut sweeps = truth.clone();
    for sweep in &mut sweeps {
        sweep.scores = vec![0.7; sweep.labels.len()];
        let patch = sweep.points.iter().zip(&mut sweep.labels).filter(|it| it.0[0].abs() < 1.0);
        patch.filter(|it| *it.1 == WALL && it.0[2] < -0.3).for_each(|it| *it.1 = CAR);
    }
    let finished = run(&sweeps, everything()).0;
    assert_eq!(share_labelled(&truth, &finished, WALL, CAR), 0.0);
    assert!(finished.iter().all(|done| done.objects.is_empty()));
}

#[test]
fn no_vote_crosses_a_break() {
    let truth = TINY.drive(&street(1, 0.0), straight(0.0), 5);
    let mut sweeps = truth.clone();
    mislabel(&mut sweeps[4], WALL, BUSH);
    assert!(share_labelled(&truth[4..], &run(&sweeps, VOTE).0[4..], WALL, WALL) > 0.8);
    sweeps[4].stamp = 0;
    let finished = run(&sweeps, VOTE).0;
    assert!(matches!(finished[4].after_break, Some(Break::Backwards { .. })));
    assert_eq!(share_labelled(&truth[4..], &finished[4..], WALL, BUSH), 1.0);
}

#[test]
fn a_person_whom_the_model_half_sees_is_not_erased() {
    let truth = LIDAR.drive(&[person([6.0, 2.0], [0.0; 2])], straight(0.0), 4);
    let mut sweeps = truth.clone();
    for sweep in &mut sweeps {
        sweep.scores = vec![0.5; sweep.labels.len()];
        sweep
            .labels
            .iter_mut()
            .filter(|class| **class == PERSON)
            .step_by(2)
            .for_each(|it| *it = BUSH);
    }
    assert!(share_labelled(&truth, &run(&sweeps, VOTE).0, PERSON, PERSON) > 0.49);
}

#[test]
fn what_plainly_moves_becomes_an_object_though_no_label_says_so() {
    let truth = LIDAR.drive(
        &[street(1, 10.0), vec![car([-9.0, 4.0], [15.0, 0.0])]].concat(),
        straight(0.0),
        10,
    );
    let mut sweeps = truth.clone();
    sweeps.iter_mut().for_each(|sweep| mislabel(sweep, CAR, BUSH));
    let finished = run(&sweeps, everything()).0;
    assert!(share_labelled(&truth, &finished, CAR, CAR) > 0.8);
    assert!(finished.iter().all(|done| done.objects.len() == 1 && done.objects[0].is_moving));
}

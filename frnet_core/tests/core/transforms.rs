use frnet_core::{Transform, TransformTree};

const STILL: [f64; 4] = [0.0, 0.0, 0.0, 1.0];

#[test]
fn a_chain_goes_up_to_a_shared_frame_and_down_again() {
    let mut tree = TransformTree::default();
    tree.set("/map", "kit", [1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]).unwrap();
    tree.set("kit", "/lidar", [2.0, 0.0, 3.0], STILL).unwrap();
    tree.set("map", "base_link", [0.0, 5.0, 0.0], STILL).unwrap();
    let expected = [[-1.0, 0.0, 0.0, -1.0], [0.0, -1.0, 0.0, -5.0], [0.0, 0.0, 1.0, 3.0]];
    assert_eq!(tree.lookup("lidar", "base_link"), Some(Transform(expected)));
    assert_eq!(tree.lookup("alone", "/alone"), Some(Transform::IDENTITY));
    assert_eq!(tree.lookup("lidar", "alone"), None);
}

#[test]
fn loops_end_and_what_is_no_transform_is_refused() {
    let mut tree = TransformTree::default();
    tree.set("a", "b", [0.0; 3], STILL).unwrap();
    tree.set("b", "a", [0.0; 3], STILL).unwrap();
    assert_eq!(tree.lookup("a", "c"), None);
    assert!(tree.set("a", "c", [0.0; 3], [0.0; 4]).is_err());
    assert!(tree.set("a", "c", [f64::NAN; 3], STILL).is_err());
}

//! A `Network` built by hand, and one loaded from ONNX.

use frnet_core::{
    Conv, Error, FEATURES, Fusion, GraphHash, Grid, InputNorm, Linear, Network, Residual, Stage,
    reference, testing,
};

const WIDTH: usize = 4;

fn linear(inputs: usize, outputs: usize) -> Linear {
    Linear { inputs, outputs, weights: vec![0.0; inputs * outputs], bias: vec![0.0; outputs] }
}

fn conv(inputs: usize) -> Conv {
    let weights = vec![0.0; 9 * inputs * WIDTH];
    Conv { inputs, outputs: WIDTH, size: 3, stride: 1, weights, bias: vec![0.0; WIDTH] }
}

/// Every weight is zero, so the classifier's bias alone decides: the odds are 1 to 3.
fn constant_network() -> Network {
    let square = || linear(WIDTH, WIDTH);
    let fusion = Fusion { point_mix: linear(2 * WIDTH, WIDTH), pixel_mix: conv(2 * WIDTH) };
    let stage = Stage {
        stride: 1,
        blocks: vec![Residual { first: conv(WIDTH), second: conv(WIDTH), shortcut: None }],
        fusion: fusion.clone(),
        gate: [conv(WIDTH), conv(WIDTH)],
    };
    Network {
        grid: Grid::new(4, 8),
        input_norm: InputNorm { scale: [1.0; FEATURES], shift: [0.0; FEATURES] },
        embed: [linear(FEATURES, WIDTH), square(), square()],
        embed_out: square(),
        squeeze: square(),
        stem: [conv(WIDTH), conv(WIDTH), conv(WIDTH)],
        stem_fusion: fusion,
        stages: vec![stage],
        pixel_neck: [conv(2 * WIDTH), conv(WIDTH)],
        point_neck: [linear(2 * WIDTH, WIDTH), square()],
        head: [square(), square(), square(), square()],
        classify: Linear { bias: vec![0.0, 3f32.ln()], ..linear(WIDTH, 2) },
    }
}

#[test]
fn a_network_built_by_hand_is_checked_and_runs() {
    let mut network = constant_network();
    assert_eq!(network.check(), Ok(()));
    assert_eq!((network.width(), network.classes()), (WIDTH, 2));
    let plan = testing::plan_in_pixels(network.grid, &[5], 1);
    let found = reference::probabilities(&network, &plan);
    assert!((found[0] - 0.25).abs() < 1e-6 && (found[1] - 0.75).abs() < 1e-6, "{found:?}");
    assert_eq!(network.classify.part(1..3), linear(2, 2));

    network.stem[1] = conv(WIDTH + 1);
    assert!(matches!(network.check(), Err(Error::Model(_))));
}

#[test]
fn the_demo_models_load() {
    let ot128 = Network::from_onnx(frnet_models::DEMO_OT128).unwrap();
    let (qt128, hash): (Network, GraphHash) =
        Network::from_onnx_with_hash(frnet_models::DEMO_QT128).unwrap();
    assert_eq!((ot128.grid, qt128.grid), (Grid::new(128, 1024), Grid::new(128, 256)));
    assert_eq!((qt128.width(), qt128.classes()), (16, 27));
    assert!(!hash.is_tested() && !hash.to_string().is_empty());
    assert!(frnet_models::DEMO_OT128.len() <= Network::MAX_FILE_BYTES);
    assert!(ot128.width() <= Network::MAX_CHANNELS);
    assert!(ot128.width() * ot128.grid.pixels() <= Network::MAX_IMAGE_VALUES);
    assert!(matches!(Network::from_onnx(b"not a model"), Err(Error::Model(_))));
}

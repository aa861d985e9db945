//! `frnet download` against a hub that fails. Successes are tested beside the command's source.

use crate::hub::{Hub, reply};
use crate::support::{Outcome, Scratch};

const FOLDER: &str = "autoware_data/ml_models/lidar_frnet";
const RELEASE: &str = "/AutowareFoundation/lidar_frnet/resolve/v2.0";

fn download(scratch: &Scratch, endpoint: &str, options: &str) -> Outcome {
    Outcome::of(scratch.command(&format!("download {options}")).env("HF_ENDPOINT", endpoint))
}

#[test]
fn a_refusal_says_how_to_place_the_files_by_hand() {
    let scratch = Scratch::new();
    let hub = Hub::new([reply("403 Forbidden", "")]);
    download(&scratch, &format!("{}/mirror/", hub.url), "")
        .fails_with("403")
        .fails_with("by hand")
        .fails_with(&format!("{}/mirror{RELEASE}/frnet_qt128.onnx", hub.url))
        .fails_with("d29bf5950432360d800c22ff86a590d4d9d006acc501563ac611cfa33747c11f")
        .fails_with(scratch.path(FOLDER).to_str().unwrap());
    assert_eq!(hub.paths(), [format!("/mirror{RELEASE}/ml_package_frnet_ot128.param.yaml")]);
}

#[test]
fn a_wrong_checksum_leaves_no_file() {
    let scratch = Scratch::new();
    let hub = Hub::new([reply("200 OK", "<html>Sign in</html>")]);
    download(&scratch, &hub.url, "--sensor qt128 -o here").fails_with("is another file");
    assert_eq!(hub.paths(), [format!("{RELEASE}/ml_package_frnet_qt128.param.yaml")]);
    assert_eq!(scratch.path("here").read_dir().unwrap().count(), 0);
}

#[test]
fn a_connection_that_is_always_cut_is_given_up_and_leaves_no_file() {
    let cut = || reply("200 OK", "the start, the end").replace(", the end", "");
    let scratch = Scratch::new();
    let hub = Hub::new([cut(), cut(), cut()]);
    download(&scratch, &hub.url, "").fails_with("trying again").fails_with("by hand");
    assert_eq!(hub.paths().len(), 3);
    assert_eq!(scratch.path(FOLDER).read_dir().unwrap().count(), 0);
}

#[test]
fn the_users_own_model_is_kept() {
    let scratch = Scratch::new();
    let hub = Hub::new([reply("403 Forbidden", "")]);
    let model = format!("{FOLDER}/frnet_qt128.onnx");
    scratch.write(&model, "fine-tuned");
    download(&scratch, &hub.url, "").fails_with("--force");
    assert_eq!((scratch.read(&model), hub.paths()), (b"fine-tuned".to_vec(), vec![]));
}

#[test]
fn an_endpoint_without_a_scheme_is_named() {
    let hub = Hub::new([reply("403 Forbidden", "")]);
    download(&Scratch::new(), &hub.url["http://".len()..], "").fails_with("HF_ENDPOINT must be");
}

//! YAML with repeated keys, and YAML that asks for more than the machine has.

use std::process::Command;

use frnet_core::{Parameters, Value, parse_yaml};
use serde::de::IgnoredAny;

use crate::parameters::load;

fn section(pattern: &str, lines: &[&str]) -> String {
    format!("{pattern}:\n  ros__parameters:\n    {}\n", lines.join("\n    "))
}

fn threads_and_depth(text: &str) -> (usize, usize) {
    let parameters = load(text.as_bytes(), Some("/lidar_frnet")).unwrap();
    (parameters.threads, parameters.queue_depth)
}

#[test]
fn a_repeated_key_or_section_adds_and_overrides_as_in_rcl() {
    let first = section("/**", &["threads: wrong", "queue_depth: 3", "threads: 2"]);
    let second = section("/**", &["threads: 5"]);
    let named = section("/lidar_frnet", &["threads: 7"]);
    assert_eq!(threads_and_depth(&first), (2, 3));
    assert_eq!(threads_and_depth(&format!("{first}{second}")), (5, 3));
    assert_eq!(threads_and_depth(&format!("---\n{first}---\n{second}")), (5, 3));
    // The second `/**` joins the first, which the node's own section follows.
    assert_eq!(threads_and_depth(&format!("{first}{named}{second}")), (7, 3));

    let lines = ["filter: {classes: [bus], output_format: xyzi}", "filter: {classes: [car]}"];
    let whole = ["filter: {classes: [car], output_format: xyzi}"];
    let [repeated, once] = [&lines[..], &whole].map(|l| load(section("/**", l).as_bytes(), None));
    assert_eq!(repeated.unwrap(), once.unwrap());
}

#[test]
fn ordinary_aliases_and_merges_are_read() {
    let shared = "shared: &shared {threads: &two 2, queue_depth: 3}\nother: !tag [1]\n";
    let with = |lines| threads_and_depth(&(shared.to_owned() + &section("/**", lines)));
    assert_eq!(with(&["<<: *shared"]), (2, 3));
    assert_eq!(with(&["queue_depth: *two", "<<: [{threads: 4}, *shared]"]), (4, 2));
}

/// Runs the calling test again in a process with 500 MB and 10 s of CPU. True in that process.
fn is_capped() -> bool {
    if std::env::var_os("FRNET_CAPPED").is_some() {
        return true;
    }
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 500000 && ulimit -t 10 && exec "$0" --exact "$1""#])
        .arg(std::env::current_exe().unwrap())
        .arg(std::thread::current().name().unwrap())
        .env("FRNET_CAPPED", "1")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    false
}

#[test]
fn small_documents_that_would_exhaust_the_machine_are_refused() {
    if !is_capped() {
        return;
    }
    let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let doubling = (1..60).map(|n| format!("&a{n} [*a{0}, *a{0}]", n - 1)).collect::<Vec<_>>();
    let tag = format!("%TAG !t! {}\n---\n{}", "t".repeat(400_000), list("!t!a 1", 50_000));
    for (text, words) in [
        (format!("[&a {}, {}]", list("1", 20_000), list("*a", 20_000)), "aliases"),
        (format!("[&a {}, {}]", "x".repeat(400_000), list("*a", 100_000)), "aliases"),
        (format!("[&a0 1, {}]", doubling.join(", ")), "aliases"),
        ("&a [*a]".into(), "aliases"),
        (format!("[&a 1, &a 1, &b {}, {}]", list("1", 20_000), list("*a", 20_000)), "one name"),
        (tag, "MiB"),
        (format!("a: {}", "[".repeat(1_000_000)), "nesting"),
        ("[\"]\",".repeat(200_000), "nesting"),
        ("{a: ".repeat(200_000), "nesting"),
        ("- ".repeat(400_000), "nesting"),
    ] {
        for refusal in [
            parse_yaml::<IgnoredAny>(&text).unwrap_err(),
            text.parse::<Value>().unwrap_err().to_string(),
            load(text.as_bytes(), None).unwrap_err().to_string(),
        ] {
            assert!(refusal.contains(words) && refusal.len() < 400, "{refusal:.400}");
        }
    }
    let keys: String = (0..50_000).map(|key| format!("k{key}: 1,")).collect();
    let long_name = format!("{{? {} : {{{keys}}}}}", "n".repeat(400_000));
    for text in [format!("/**: {{ros__parameters: {long_name}}}"), long_name] {
        assert!(load(text.as_bytes(), None).unwrap_err().to_string().contains("name is over"));
    }
}

#[test]
fn a_device_that_never_ends_is_no_parameter_file() {
    let error = Parameters::default().load_file("/dev/zero".as_ref(), None).unwrap_err();
    assert!(error.to_string().contains("over 1 MiB"), "{error}");
}

#[test]
fn a_pipe_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe.yaml");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut parameters = Parameters::default();
    std::thread::scope(|scope| {
        scope.spawn(|| std::fs::write(&pipe, section("/**", &["threads: 3"])).unwrap());
        parameters.load_file(&pipe, None).unwrap();
    });
    assert_eq!(parameters.threads, 3);
}

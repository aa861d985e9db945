//! What a package ships beside the program: its version, completions and man pages.

use std::process::Command;

use crate::support::{Outcome, Scratch};

#[test]
fn the_version_gives_the_commit_and_the_features() {
    let mut git = Command::new("git");
    git.args(["rev-parse", "--short=7", "HEAD"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let head = git.output().ok().filter(|output| output.status.success());
    let head = head.map(|output| String::from_utf8(output.stdout).unwrap());
    let commit = head.as_deref().map_or("unknown", str::trim);
    let features = if cfg!(feature = "p150") { "p150" } else { "none" };
    let version = env!("CARGO_PKG_VERSION");
    let expected = format!("frnet {version} (commit {commit}, features: {features})\n");
    assert_eq!(Scratch::new().run("--version").succeeds().stdout, expected);
    assert!(include_str!("../../../package.xml").contains(&format!("<version>{version}<")));
}

#[test]
fn bash_completes_commands_options_and_their_values() {
    let scratch = Scratch::new();
    scratch.write("frnet.bash", scratch.run("completions bash").succeeds().stdout);
    let complete = |typed: &str| {
        let script = format!(
            ". ./frnet.bash; COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _frnet frnet \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[*]}}"
        );
        let mut bash = Command::new("bash");
        Outcome::of(bash.args(["-c", &script]).current_dir(scratch.path(""))).succeeds().stdout
    };
    assert_eq!(complete("frnet seg"), "segment\n");
    assert_eq!(complete("frnet segment --keep-f"), "--keep-fields\n");
    assert_eq!(complete("frnet bench --precision f"), "fast\n");
    assert_eq!(complete("frnet segment --sensor q"), "qt128\n");
}

#[test]
fn other_shells_get_a_script_and_an_unknown_one_the_choices() {
    let scratch = Scratch::new();
    scratch.run("completions zsh").succeeds().prints("#compdef frnet");
    scratch.run("completions fish").succeeds().prints("-l keep-fields");
    assert_eq!(scratch.run("completions csh").logs("bash, elvish, fish").status, Some(2));
}

#[test]
fn every_command_has_a_man_page_with_its_options() {
    let scratch = Scratch::new();
    scratch.run("man-pages man1").succeeds();
    scratch.run("man-pages man1").succeeds();
    let help = scratch.run("--help").succeeds().stdout;
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = commands.map_while(|line| line.split_whitespace().next());
    let mut pages: Vec<_> =
        names.filter(|name| *name != "help").map(|name| format!("frnet-{name}.1")).collect();
    pages.push("frnet.1".into());
    pages.sort();
    assert_eq!(scratch.names("man1"), pages);
    let page = String::from_utf8(scratch.read("man1/frnet-segment.1")).unwrap();
    assert!(page.contains(r"\-\-keep\-fields"), "{page}");
    scratch.run("man-pages man1/frnet.1").fails_with("cannot write man1/frnet.1");
}

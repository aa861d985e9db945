//! Random sequences of runs and of a user's changes. No file that we did not make is ever changed,
//! and the status 0 always means that every output is whole and current.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;

use fastrand::Rng;
use frnet_core::Cloud;

use crate::support::{Outcome, Scratch, few_points, options_for, small_sweep};

const SEEDS: u64 = 4;
const STEPS: usize = 30;
const FORMATS: [&str; SEEDS as usize] = ["label", "pcd", "png", "las"];
const MODELS: [&str; 2] = ["one.onnx", "two.onnx"];
/// Both have inputs of the same names.
const INPUTS: [&str; 2] = ["00", "01"];

struct World {
    scratch: Scratch,
    rng: Rng,
    format: &'static str,
    /// Folders of outputs. The last is the one in use.
    folders: Vec<String>,
    /// The name and contents of each file that a run wrote.
    ours: HashSet<(String, Vec<u8>)>,
    /// By input folder and model, what a run into an empty folder writes.
    expected: HashMap<(&'static str, &'static str), BTreeMap<String, Vec<u8>>>,
    input: &'static str,
    history: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let scratch = Scratch::new();
        scratch.write(MODELS[0], frnet_models::DEMO_QT128);
        // The same network, with a one-letter `doc_string` added.
        scratch.write(MODELS[1], [frnet_models::DEMO_QT128, b"\x32\x01a"].concat());
        for (number, folder) in INPUTS.into_iter().enumerate() {
            scratch.write(&format!("{folder}/a.bin"), few_points(number));
            let cloud = Cloud::from_points(&small_sweep()[..20 + number]);
            scratch.write_bag(&format!("{folder}/b.mcap"), &[(1, cloud)]);
        }
        fs::create_dir(scratch.path("out")).unwrap();
        Self {
            scratch,
            rng: Rng::with_seed(seed),
            format: FORMATS[seed as usize],
            folders: vec!["out".into()],
            ours: HashSet::new(),
            expected: HashMap::new(),
            input: INPUTS[0],
            history: vec![format!("seed {seed}")],
        }
    }

    fn folder(&self) -> &str {
        self.folders.last().unwrap()
    }

    fn segment(&self, folder: &str, model: &str) -> Outcome {
        let options = format!("{} --model {model} --backend cpu", options_for(self.format));
        self.scratch.run(&format!("segment {} -o {folder} {options}", self.input))
    }

    /// By name within the folder.
    fn outputs(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let files = self.scratch.contents_below(folder).into_iter();
        files.map(|(path, contents)| (path[folder.len() + 1..].to_owned(), contents)).collect()
    }

    fn change_something(&mut self) {
        let name = [format!("a.{}", self.format), "b.mcap".into()][self.rng.usize(..2)].clone();
        let path = format!("{}/{name}", self.folder());
        let mut contents = fs::read(self.scratch.path(&path)).unwrap_or_default();
        let place = self.rng.usize(..contents.len().max(1));
        let step = match self.rng.u8(..8) {
            0 if !contents.is_empty() => {
                contents[place] ^= 1;
                self.scratch.write(&path, contents);
                format!("edit {path} at {place}")
            }
            0 | 1 => {
                self.scratch.write(&path, &contents[..place]);
                format!("cut {path} to {place}")
            }
            2 | 3 => {
                let copy = format!("copy{}", self.folders.len());
                self.scratch.copy_plainly(self.folder(), &copy);
                self.folders.push(copy);
                "copy".into()
            }
            4 => {
                let input = format!("{}/a.bin", self.input);
                self.scratch.write(&input, few_points(self.rng.usize(..9)));
                self.expected.retain(|(folder, _), _| *folder != self.input);
                format!("rewrite {input}")
            }
            5 => {
                self.input = INPUTS[usize::from(self.input == INPUTS[0])];
                format!("turn to {}", self.input)
            }
            _ => self.clear_what_is_in_the_way(),
        };
        self.history.push(step);
    }

    /// As a user does after a refusal. Without this, few runs would succeed.
    fn clear_what_is_in_the_way(&mut self) -> String {
        for name in self.scratch.files_below(self.folder()) {
            fs::remove_file(self.scratch.path(&name)).unwrap();
        }
        "remove the outputs".into()
    }

    /// Says whether the run succeeded.
    fn run(&mut self) -> bool {
        let model = MODELS[self.rng.usize(..2)];
        self.history.push(format!("run {model}"));
        let folder = self.folder().to_owned();
        let before = self.scratch.contents_below(".");
        let outcome = self.segment(&folder, model);
        let after = self.scratch.contents_below(".");
        let story = format!("{:#?}\n{}", self.history, outcome.stderr);

        let in_folder = format!("./{folder}/");
        for (path, contents) in before {
            let name = path.strip_prefix(&in_folder).map(String::from);
            let is_kept = after.get(&path) == Some(&contents);
            let is_ours = name.is_some_and(|name| self.ours.contains(&(name, contents)));
            assert!(is_kept || is_ours && after.contains_key(&path), "{path} after {story}");
        }
        if !self.expected.contains_key(&(self.input, model)) {
            self.segment("fresh", model).succeeds();
            self.expected.insert((self.input, model), self.outputs("fresh"));
            fs::remove_dir_all(self.scratch.path("fresh")).unwrap();
        }
        let expected = &self.expected[&(self.input, model)];
        self.ours.extend(expected.clone());
        let is_current = self.outputs(&folder) == *expected;
        match outcome.status {
            Some(0) => assert!(is_current, "wrong outputs after {story}"),
            _ => drop(outcome.fails_with("not replacing")),
        }
        is_current
    }
}

#[test]
#[ignore = "is slow"]
fn slow_no_sequence_changes_a_file_that_is_not_ours_or_passes_off_a_wrong_output() {
    let mut results = Vec::new();
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            if world.rng.bool() {
                results.push(world.run());
            } else {
                world.change_something();
            }
        }
    }
    let successes = results.iter().filter(|&&success| success).count();
    assert!((10..results.len() - 10).contains(&successes), "{successes} of {}", results.len());
}

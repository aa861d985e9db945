//! Users' text stays text, in a spreadsheet and on a terminal.

use frnet_core::Classes;

use crate::support::{Outcome, Scratch, few_points};

#[test]
fn no_name_in_the_table_of_counts_is_a_formula_or_doubles_a_column() {
    let scratch = Scratch::new();
    scratch.write("=cmd.bin", few_points(0));
    let mut names = Classes::default().names().to_vec();
    for (class, name) in [(5, "points"), (6, "class_points"), (7, "=1+1"), (8, "@a,b")] {
        names[class] = name.into();
    }
    scratch.write("p.yaml", format!("/**: {{ros__parameters: {{class_names: {names:?}}}}}"));
    scratch.segment("=cmd.bin -o a.pcd --params p.yaml --stats counts.csv").succeeds();
    let table = String::from_utf8(scratch.read("counts.csv")).unwrap();
    assert!(table.starts_with("input,topic,frame,stamp_ns,points,labelled,"), "{table}");
    assert!(table.contains(",class_class_points,class_points,'=1+1,\"'@a,b\","), "{table}");
    assert!(table.contains("\n'=cmd.bin,"), "{table}");
}

#[test]
fn a_line_break_in_a_models_name_forges_no_line() {
    let scratch = Scratch::new();
    let name = "a\nok      forged.onnx";
    scratch.write(
        name,
        frnet_models::DEMO_QT128.iter().chain(b"\x32\x01a").copied().collect::<Vec<_>>(),
    );
    scratch.write(&format!("broken/{name}"), "no model");
    for (file, model) in
        [("sound.yaml", name.to_owned()), ("broken.yaml", format!("broken/{name}"))]
    {
        scratch.write(file, format!("/**: {{ros__parameters: {{onnx_path: {model:?}}}}}"));
        for command in ["doctor", "demo", "plan"] {
            let Outcome { stdout, stderr, .. } =
                scratch.run(&format!("{command} --backend cpu --params {file}"));
            let text = stdout + &stderr;
            assert!(text.contains("a\\nok      forged.onnx"), "{command}: {text}");
            assert!(!text.lines().any(|line| line.trim().starts_with("ok      forged")), "{text}");
        }
    }
}

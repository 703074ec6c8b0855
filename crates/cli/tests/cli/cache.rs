//! What the cache reuses, and what cannot change a result.

use std::collections::BTreeSet;

use ivlab_system::Model;

use crate::lab::{Lab, Printed, computed, lines, wav};
use crate::skip;

const EVERY_STAGE: &str = r#"
ubm = { covariance = "full", full_iterations = 1 }
ivector.update_residual = true
calibration.folds = 1
systems.plda = { calibrate = true, normalization = { kind = "s" } }
systems.gmm.backend.kind = "gmm-ubm"
"#;

#[test]
fn a_warm_run_computes_nothing_and_a_new_dimension_keeps_the_statistics() {
    let lab = Lab::new();
    let cold = lab.eval("tiny.toml");
    assert_eq!(computed(&cold).join(" "), "features ubm stats tv extract backend features extract scores");
    let scores = lab.read("out/scores/plda.txt");
    assert!(computed(&lab.eval("tiny.toml")).is_empty());
    assert_eq!(lab.read("out/scores/plda.txt"), scores);

    lab.ok("plan tiny.toml --data corpus --set ivector.dim=6").says(&["ivector.dim: 8 → 6", "Stages to run: 5 of 9"]);
    assert_eq!(computed(&lab.eval("tiny.toml --set ivector.dim=6")).join(" "), "tv extract backend extract scores");
}

#[test]
fn only_content_decides_a_hit() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let reordered = lab.read("tiny.toml").replace("dim = 8, iterations = 3", "iterations = 3, dim = 8");
    lab.write("same.toml", format!("# A remark.\nseed = 1\n{reordered}"));
    lab.edit("corpus/train/wav.scp", |table| lines(table.lines().rev()));
    std::fs::rename(lab.path("corpus"), lab.path("moved")).unwrap();
    assert!(lab.misses("same.toml --data moved --set ubm.full_iterations=9").is_empty());
    std::fs::rename(lab.path("moved"), lab.path("corpus")).unwrap();

    // The size stays, and so does the time, as with `cp -p`.
    let change = |id: &str| {
        let path = lab.path(&wav(id));
        let mut bytes = lab.bytes(&wav(id));
        let time = path.metadata().unwrap().modified().unwrap();
        bytes[5000] ^= 1;
        lab.write(&wav(id), bytes);
        std::fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    };
    // Digests are remembered only for files that have been still for two seconds.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert!(computed(&lab.eval("tiny.toml")).is_empty());
    change("test003-s1-r0");
    assert_eq!(computed(&lab.eval("tiny.toml")), ["features", "extract", "scores"]);
    change("train003-s1-r0");
    assert_eq!(computed(&lab.eval("tiny.toml")).len(), 8);
}

#[test]
fn threads_and_memory_change_no_bit() {
    let lab = Lab::new();
    lab.recipe(EVERY_STAGE);
    let refusal = lab.refuses("recipe.toml --memory 1MB").says(&["the budget is 1.0 MB"]);
    let least = refusal.suggested_memory();
    let options = ["--threads 1", "--threads 2", "--threads 5", &format!("--threads 2 --memory {least}")];
    let outputs = options.map(|options| {
        assert!(lab.eval(&format!("recipe.toml {options}")).stages.iter().all(|stage| !stage.cached));
        lab.remove("cache");
        let scores = lab.read("out/scores/plda.txt") + &lab.read("out/scores/gmm.txt");
        [scores.into_bytes(), lab.bytes("out/model.h5")]
    });
    assert!(outputs.iter().all(|other| *other == outputs[0]));
}

#[test]
fn equal_runs_write_identical_models_and_speaker_files() {
    let lab = Lab::new();
    lab.recipe(EVERY_STAGE);
    let run = |cache: &str, speakers: &str| {
        lab.eval(&format!("recipe.toml --cache {cache}"));
        lab.ok(&format!("enroll --model out/model.h5 --speakers {speakers} --data corpus/test"));
        [lab.bytes("out/model.h5"), lab.bytes(speakers)]
    };
    let cold = run("cache", "cold.h5");
    // HDF5 would record times to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert!(run("cache", "warm.h5") == cold);
    assert!(run("another", "another.h5") == cold);

    Model::open(&lab.path("out/model.h5")).unwrap().save(&lab.path("copy.h5")).unwrap();
    assert!(lab.bytes("copy.h5") == cold[0]);
}

#[test]
fn every_artifact_opens_in_h5py() {
    const SCRIPT: &str = r#"
import sys, h5py
def read(name, item):
    dict(item.attrs)
    if isinstance(item, h5py.Dataset):
        item[()]
for path in sys.argv[1:]:
    with h5py.File(path) as file:
        file.visititems(read)
        print(file.attrs["kind"], file.attrs["format_version"], *(file["ids"].asstr()[:1] if "ids" in file else []))
"#;
    let lab = Lab::new();
    let import = lab.program("python3").args(["-c", "import h5py"]).output();
    if !import.is_ok_and(|output| output.status.success()) {
        return skip::because("python3 has no h5py");
    }
    lab.recipe(EVERY_STAGE);
    lab.eval("recipe.toml");
    lab.ok("enroll --model out/model.h5 --speakers speakers.h5 --data corpus/test");
    let files = lab.files("").into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "h5"));
    let printed = Printed::success(&lab.program("python3").args(["-c", SCRIPT]).args(files).output().unwrap());
    let printed = printed.says(&["features 1 test000-s0-r0", "stats 1 train0", "extract 1 test000-s0-r0"]);
    printed.says(&["ubm 1", "scatter 1", "tv 1", "backend 1", "scores 1", "calibration 1", "model 2", "speakers 1"]);
}

#[test]
fn a_damaged_artifact_is_computed_again() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let scores = lab.read("out/scores/plda.txt");
    for path in [lab.files("cache/stats"), lab.files("cache/tv")].concat() {
        let file = std::fs::File::options().write(true).open(path).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }
    let results = lab.eval("tiny.toml");
    assert_eq!(computed(&results), ["stats", "tv"]);
    assert_eq!(lab.read("out/scores/plda.txt"), scores);
}

#[test]
fn the_cache_is_listed_and_pruned_and_other_files_are_left() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    lab.write("cache/ubm/notes.txt", "mine");
    lab.ok("cache").says(&["features", "ubm"]);
    let size = |arguments: &str| -> u64 {
        let entries = lab.ok(&format!("cache {arguments} --json")).json();
        entries.as_array().unwrap().iter().map(|entry| entry["bytes"].as_u64().unwrap()).sum()
    };
    let full = size("list");
    assert_eq!(size("prune --older-than 1"), 0);
    let removed = size("prune --max-size 300KB");
    assert!(removed > 0);
    assert_eq!(size("list"), full - removed);
    assert!(full - removed <= 300_000);
    size("prune --all");
    assert_eq!(size("list"), 0);
    assert_eq!(lab.read("cache/ubm/notes.txt"), "mine");
    assert_eq!(computed(&lab.eval("tiny.toml")).len(), 9);
    lab.fails("cache prune --all --cache corpus").says(&["not an ivlab cache"]);
}

/// Stands for the MD5 sums after which users name their files.
const HASH: &str = "0123456789abcdef0123456789abcdef";
const SIGNATURE: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

#[test]
fn a_folder_with_other_content_is_refused_as_a_cache_and_left_as_it_was() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    let recipe = "tiny.toml --set data.input=embeddings --data corpus";
    lab.write("project/notes.txt", "mine");
    lab.write(&format!("hashes/features/{HASH}.npy"), "mine");
    lab.write("target/CACHEDIR.TAG", format!("{SIGNATURE}# This file is a cache directory tag created by cargo.\n"));
    for (folder, content) in [("project", "notes.txt"), ("hashes", "features/"), ("target", "CACHEDIR.TAG")] {
        let before = lab.files(folder);
        for command in ["eval", "plan", "check"] {
            lab.fails(&format!("{command} {recipe} --cache {folder}")).says(&[
                "not an ivlab cache",
                content,
                "--cache",
            ]);
        }
        lab.fails(&format!("cache prune --all --cache {folder}")).says(&["not an ivlab cache"]);
        assert_eq!(lab.files(folder), before);
    }

    lab.write("disk/.DS_Store", "");
    std::fs::create_dir(lab.path("disk/lost+found")).unwrap();
    assert!(!lab.ok(&format!("eval {recipe} --cache disk")).err.contains("backup"));
    // A cache that has lost its tag is still known by its content.
    lab.remove("disk/CACHEDIR.TAG");
    assert!(computed(&lab.eval("tiny.toml --set data.input=embeddings --cache disk")).is_empty());
    assert!(lab.read("disk/CACHEDIR.TAG").starts_with(SIGNATURE));
}

#[test]
fn a_project_folder_that_was_tagged_earlier_loses_only_what_ivlab_wrote() {
    let lab = Lab::empty();
    lab.write("cache/CACHEDIR.TAG", format!("{SIGNATURE}# A cache of ivlab's stages.\n"));
    for name in [
        "notes.txt".to_owned(),
        format!("features/{HASH}.npy"),
        format!("features/{HASH}/part-000.h5"),
        format!("scores/{HASH}"),
        format!("tv/{HASH}/task.json"),
        format!("lists/{HASH}.json"),
        format!("digests/{HASH}.json"),
        format!("voices/{HASH}/a.wav"),
        format!("jobs/{HASH}/job.sh"),
    ] {
        lab.write(&format!("cache/{name}"), "[1, 2]");
    }
    let mut kept = lab.files("cache");
    lab.recipe("data.synthetic = { train_speakers = 16, test_speakers = 4, sessions = 2, seconds = 1.0 }");
    lab.ok("eval recipe.toml --out out").says(&["`notes.txt`", "backup"]);

    let ubm = lab.results().stages.into_iter().find(|stage| stage.name == "ubm").unwrap();
    let beside_a_part = format!("cache/ubm/{}/means.npy", ubm.key);
    lab.write(&beside_a_part, "mine");
    // A list as earlier versions wrote it.
    lab.write(&format!("cache/lists/{}.json", ivlab_artifact::digest(&[3, 4])), "[3,4]");
    lab.ok("cache prune --all");
    kept.extend([lab.path(&beside_a_part), lab.path("cache/lock")]);
    kept.sort();
    assert_eq!(lab.files("cache"), kept);
}

/// Every `STAGE/KEY` that a task's JSON names.
fn artifacts_named(value: &serde_json::Value) -> BTreeSet<String> {
    match value {
        serde_json::Value::Object(fields) => match fields.get("artifact") {
            Some(artifact) => BTreeSet::from([artifact.as_str().unwrap().to_owned()]),
            None => fields.values().flat_map(artifacts_named).collect(),
        },
        serde_json::Value::Array(items) => items.iter().flat_map(artifacts_named).collect(),
        _ => BTreeSet::new(),
    }
}

/// On a cluster, a task that forgot an input could start before that input is ready.
#[test]
fn every_task_lists_each_artifact_that_it_names_as_an_input() {
    let lab = Lab::new();
    lab.recipe(
        "ivector.update_residual = true
         data.adaptation = 'train'
         systems.plda = { calibrate = true, transforms = ['recenter', 'length-norm'] }
         systems.frames.backend = { kind = 'gmm-ubm' }
         systems.means = { embedding = 'supervector', backend = { kind = 'cosine' } }",
    );
    let stages = lab.eval("recipe.toml").stages;
    let kinds: BTreeSet<&str> = stages.iter().map(|stage| stage.name.as_str()).collect();
    assert_eq!(kinds.len(), 9, "every kind of stage but `import` must run: {kinds:?}");
    for stage in &stages {
        let path = lab.path(&format!("cache/{}/{}/part-000.h5", stage.name, stage.key));
        let file = ivlab_artifact::Reader::open_plain(&path).unwrap();
        let listed: BTreeSet<String> = file.read_json("inputs").unwrap();
        assert_eq!(listed, artifacts_named(&file.read_json("settings").unwrap()), "{} {}", stage.name, stage.label);
    }
}

//! Each stage's output, pinned together with its revision.
//!
//! A cache trusts an artifact whose key has the stage's revision. So when this test fails, raise the revision of the
//! first stage that changed, in `crates/runner/src/stages/mod.rs`, and paste in the table that the failure prints.

use std::path::Path;

use ivlab_artifact::Reader;

use crate::lab::Lab;

/// A stage, its revision, and the [`signature`] of its first output.
const PINNED: [(&str, u32, f64); 10] = [
    ("features", 1, 14.45575),
    ("ubm", 3, 24.47899),
    ("scatter", 2, 17.52552),
    ("stats", 2, 22.50256),
    ("tv", 2, 21.96152),
    ("extract", 2, 6.66214),
    ("backend", 1, 14.69164),
    ("scores", 2, 6.62943),
    ("calibration", 1, 6.75098),
    ("import", 1, 8.61208),
];

/// Other processors and other orders of summation stay well within this.
const TOLERANCE: f64 = 2e-3;

/// The sum over a file's real arrays of the log of a weighted size. Signs are left out, since those of eigenvectors
/// are arbitrary, and the weights make the order of values count.
fn signature(path: &Path) -> f64 {
    let file = Reader::open_plain(path).unwrap();
    let arrays = ivlab_artifact::inspect(path).unwrap().into_iter().filter(|entry| entry.summary.starts_with("float"));
    let log_size = |entry: ivlab_artifact::Entry| {
        let values: Vec<f64> = match entry.summary.matches('×').count() {
            0 => file.read_vector(&entry.name).unwrap(),
            1 => file.read_array::<_, 2>(&entry.name).unwrap().1,
            _ => file.read_array::<_, 3>(&entry.name).unwrap().1,
        };
        values.iter().zip(0..).map(|(value, at)| value.abs() * f64::from(1 + at % 7)).sum::<f64>().ln_1p()
    };
    arrays.map(log_size).sum()
}

#[test]
fn a_stages_output_changes_only_with_its_revision() {
    let (voices, embeddings) = (Lab::new(), Lab::with_embeddings("embeddings.ark", |_, _| {}));
    voices.recipe(
        "ubm = { covariance = 'full', full_iterations = 1, components = 4 }\nivector.update_residual = true
         systems.plda.calibrate = true",
    );
    let runs = [
        (&voices, voices.eval("recipe.toml")),
        (&embeddings, embeddings.eval("tiny.toml --set data.input=embeddings")),
    ];
    let stages = || runs.iter().flat_map(|(lab, results)| results.stages.iter().map(move |stage| (lab, stage)));
    assert!(stages().all(|(_, stage)| PINNED.iter().any(|pinned| pinned.0 == stage.name)), "a stage is not pinned");

    let found = PINNED.map(|(name, ..)| {
        let (lab, stage) = stages().find(|(_, stage)| stage.name == name).unwrap();
        let path = lab.path(&format!("cache/{name}/{}/part-000.h5", stage.key));
        (name, Reader::open_plain(&path).unwrap().read_number::<u32>("revision").unwrap(), signature(&path))
    });
    let table =
        crate::lab::lines(found.map(|(name, revision, value)| format!("    ({name:?}, {revision}, {value:.5}),")));
    for ((name, revision, value), (_, pinned_revision, pinned)) in found.into_iter().zip(PINNED) {
        assert!(revision == pinned_revision, "`{name}` has a new revision; pin these:\n{table}");
        assert!((value - pinned).abs() < TOLERANCE, "`{name}` changed; raise its revision, then pin these:\n{table}");
    }
}

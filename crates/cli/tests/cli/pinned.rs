//! Each stage's output, pinned together with its revision.
//!
//! A cache trusts an artifact whose key has the stage's revision. So when this test fails, raise the revision of the
//! first stage that changed, in `crates/runner/src/stages/mod.rs`, and paste in the table that the failure prints.

use std::collections::BTreeMap;
use std::path::Path;

use ivlab_artifact::Reader;

use crate::lab::{Lab, lines};

struct Pin {
    stage: &'static str,
    revision: u32,
    /// The [`signature`] of the stage's first output.
    signature: f64,
}

impl Pin {
    /// A line of [`PINNED`].
    fn as_code(&self) -> String {
        let Self { stage, revision, signature } = self;
        format!("    Pin {{ stage: {stage:?}, revision: {revision}, signature: {signature:.5} }},")
    }
}

const PINNED: [Pin; 15] = [
    Pin { stage: "features", revision: 4, signature: 43.13131 },
    Pin { stage: "ubm", revision: 4, signature: 24.47899 },
    Pin { stage: "scatter", revision: 3, signature: 18.27393 },
    Pin { stage: "stats", revision: 4, signature: 48.96126 },
    Pin { stage: "tv", revision: 3, signature: 21.96152 },
    Pin { stage: "ppca", revision: 1, signature: 7.82672 },
    Pin { stage: "extract", revision: 5, signature: 49.00689 },
    Pin { stage: "backend", revision: 3, signature: 19.38034 },
    Pin { stage: "scores", revision: 2, signature: 5.72382 },
    Pin { stage: "calibration", revision: 3, signature: 10.91064 },
    Pin { stage: "import", revision: 2, signature: 8.61208 },
    Pin { stage: "crops", revision: 1, signature: 7.46247 },
    Pin { stage: "windows", revision: 1, signature: 28.48395 },
    Pin { stage: "tuning", revision: 1, signature: 2.37291 },
    // Its turns are text, so only its revision is pinned.
    Pin { stage: "diarization", revision: 1, signature: 0.0 },
];

/// Other processors and other orders of summation stay well within this.
const TOLERANCE: f64 = 2e-3;

/// A number that changes when a file's real arrays do: the sum, over the arrays, of the log of a weighted size.
/// Signs are left out, because those of eigenvectors are arbitrary. The weights make the order of the values count.
fn signature(path: &Path) -> f64 {
    let file = Reader::open_plain(path).unwrap();
    let mut signature = 0.0;
    for entry in ivlab_artifact::inspect(path).unwrap() {
        if !entry.summary.starts_with("float") {
            continue;
        }
        let axes = entry.summary.split('×').count();
        let values: Vec<f64> = match axes {
            1 => file.read_vector(&entry.name).unwrap(),
            2 => file.read_array::<_, 2>(&entry.name).unwrap().1,
            _ => file.read_array::<_, 3>(&entry.name).unwrap().1,
        };
        let mut size = 0.0;
        for (index, value) in values.iter().enumerate() {
            let weight = (1 + index % 7) as f64;
            size += value.abs() * weight;
        }
        signature += size.ln_1p();
    }
    signature
}

#[test]
fn a_stages_output_changes_only_with_its_revision() {
    let voices = Lab::new();
    voices.recipe(
        "ubm = { covariance = 'full', full_iterations = 1, components = 4 }\nivector.update_residual = true
         systems.plda.calibrate = true\nsystems.pca = { embedding = 'ppca', backend.kind = 'cosine' }",
    );
    let embeddings = Lab::with_embeddings("embeddings.ark", |_, _| {});

    voices.write(
        "turns.toml",
        "extends = 'tiny.toml'\ntasks = ['diarization']\nconversations.count = 32\ntune.fb = [2, 1000]
         systems.plda.crop_seconds = 0.4",
    );

    let mut first_outputs = BTreeMap::new();
    let runs =
        [(&voices, "recipe.toml"), (&embeddings, "tiny.toml --set data.input=embeddings"), (&voices, "turns.toml")];
    for (lab, recipe) in runs {
        for stage in lab.eval(recipe).stages {
            assert!(PINNED.iter().any(|pin| pin.stage == stage.name), "`{}` is not pinned", stage.name);
            let path = lab.path(&format!("cache/{}/{}/part-000.h5", stage.name, stage.key));
            first_outputs.entry(stage.name).or_insert(path);
        }
    }

    let found = PINNED.map(|Pin { stage, .. }| {
        let path = &first_outputs[stage];
        let revision = Reader::open_plain(path).unwrap().read_number("revision").unwrap();
        Pin { stage, revision, signature: signature(path) }
    });
    let table = lines(found.iter().map(Pin::as_code));
    for (found, pinned) in found.iter().zip(PINNED) {
        let stage = found.stage;
        assert!(found.revision == pinned.revision, "`{stage}` has a new revision; pin these:\n{table}");
        let change = (found.signature - pinned.signature).abs();
        assert!(change < TOLERANCE, "`{stage}` changed; raise its revision, then pin these:\n{table}");
    }
}

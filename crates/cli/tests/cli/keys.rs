//! Every recipe key, and the stages that it makes miss the cache.

use std::collections::BTreeSet;

use toml::Value;

use crate::lab::Lab;

/// A recipe in which every key matters.
const RECIPE: &str = r#"
tasks = ["verification", "identification"]
data.synthetic = {}
augment.speeds = [1.1]
ubm = { covariance = "full", full_iterations = 1, components = 4 }
calibration.folds = 1
front_ends.other.ivector.dim = 6

[systems]
plda.normalization = { kind = "adaptive-s", cohort = 30, top = 10 }
gplda.backend.kind = "gplda"
full.backend.kind = "full-plda"
gmm.backend.kind = "gmm-ubm"
super = { embedding = "supervector", backend.kind = "cosine" }
pca = { embedding = "ppca", backend.kind = "cosine" }
spare.backend.kind = "cosine"
fused.backend = { kind = "fusion", systems = ["plda", "gplda", "full", "gmm", "super"] }
"#;

/// Each entry gives some stages, and the changes that make exactly those stages miss the cache.
const CHANGES: &[(&str, &[&str])] = &[
    (
        "features ubm stats tv ppca extract backend scores calibration",
        &[
            "seed=2",
            "seeds=[2]",
            "groups=3",
            "data.input=features --set augment.speeds=[]",
            "data.channel=0",
            "data.decoder=ffmpeg",
            "augment.speeds=[0.9]",
            "augment.fraction=0.5",
            "augment.simulations=['quiet'] --set simulations.quiet.level.db=-6",
            "augment.simulation_fraction=0.5 --set augment.simulations=['quiet'] --set simulations.quiet.level={}",
            "features.kind=log-mel",
            "features.sample_rate=8000",
            "features.frame_length_ms=20.0",
            "features.frame_shift_ms=8.0",
            "features.mel_bins=21",
            "features.cepstra=11",
            "features.low_frequency=50.0",
            "features.high_frequency=7000.0",
            "features.use_energy=false",
            "features.preemphasis=0.9",
            "features.lifter=0.0",
            "features.window=hamming",
            "features.snip_edges=true",
            "features.dither=0.0",
            "features.vad.enabled=false",
            "features.normalize_level=true",
            "features.vad.kind=adaptive",
            "features.vad.rise=0.3",
            "features.vad.threshold=5.0",
            "features.vad.mean_scale=0.4",
            "features.vad.context=2",
            "features.vad.proportion=0.5",
        ],
    ),
    (
        "ubm stats tv ppca extract backend scores calibration",
        &[
            "data.train_speakers=14",
            "data.train_fraction=0.75",
            "features.deltas=2",
            "features.delta_window=2",
            "features.normalization=warp",
            "features.normalize_variance=true",
            "features.normalization_window=200",
            "ubm.components=8",
            "ubm.covariance=diagonal",
            "ubm.iterations=3",
            "ubm.full_iterations=2",
            "ubm.growth_iterations=3",
            "ubm.growth_frames=500",
            "ubm.variance_floor=0.02",
            "ubm.min_posterior=0.01",
            "ubm.preselect=2",
            "ubm.shortlist_passes=2",
            "ubm.subsample=2",
        ],
    ),
    ("ubm stats tv extract backend scores calibration", &["calibration.held_out=0.5", "calibration.folds=2"]),
    ("stats scatter tv ppca extract backend scores calibration", &["ivector.update_residual=true"]),
    ("stats tv ppca extract backend scores calibration", &["ivector.longest=30"]),
    (
        "tv ppca extract backend scores calibration",
        &["ivector.dim=7", "sweep={'ivector.dim'=[7]}", "ablations={small={'ivector.dim'=7}}"],
    ),
    ("ppca extract backend scores", &["systems.pca.ppca.iterations=1", "systems.pca.ppca.relevance=8.0"]),
    (
        "tv extract backend scores calibration",
        &["ivector.iterations=2", "ivector.minimum_divergence=false", "systems.plda.front_end=other"],
    ),
    (
        "extract backend scores calibration",
        &[
            "systems.super.supervector_relevance=4.0",
            "systems.plda.backend.uncertainty=diagonal",
            "systems.gplda.backend.uncertainty=exact",
            "systems.full.backend.uncertainty=exact",
        ],
    ),
    ("crops backend scores calibration", &["systems.plda.crop_seconds=0.5"]),
    ("extract scores calibration", &["data.test_seconds=0.5"]),
    ("features extract scores", &["data.test_conditions=['quiet'] --set simulations.quiet.level.db=-6"]),
    ("features extract scores calibration", &["calibration.conditions=['quiet'] --set simulations.quiet.level.db=-6"]),
    (
        "backend scores calibration",
        &[
            "systems.plda.embedding=supervector",
            "systems.plda.transforms=['center']",
            "systems.plda.enrollment=average",
            "systems.plda.backend.kind=cosine",
            "systems.plda.backend.iterations=3",
            "systems.plda.backend.rescale=true",
            "systems.plda.backend.between=spherical",
            "systems.plda.backend.within=diagonal",
            "systems.plda.backend.shrinkage=0.1",
            "systems.plda.normalization.kind=z",
            "systems.plda.normalization.cohort=20",
            "systems.plda.normalization.top=5",
            "systems.gplda.backend.rank=3",
            "systems.gplda.backend.iterations=3",
            "systems.gplda.backend.shrinkage=0.1",
            "systems.full.backend.rank=3",
            "systems.full.backend.channel_rank=2",
            "systems.full.backend.iterations=3",
            "systems.full.backend.shrinkage=0.1",
            "systems.gmm.backend.top=2",
            "systems.gmm.backend.map.relevance=4.0",
            "systems.gmm.backend.map.means=false --set systems.gmm.backend.map.weights=true",
            "systems.gmm.backend.map.variances=true",
            "systems.gmm.backend.map.weights=true",
        ],
    ),
    (
        "features extract backend scores calibration",
        &["data.cohort=train", "systems.plda.adaptation.kind=kaldi --set data.adaptation=train"],
    ),
    ("scores calibration", &["calibration.same_gender=false", "calibration.enroll_recordings=[1,2]"]),
    (
        "scores",
        &["data.trials={few='few'}", "identification.enrolled_fraction=0.5", "identification.enroll_recordings=1"],
    ),
    (
        "calibration",
        &[
            "calibration.prior=0.1",
            "calibration.measures=['snr']",
            "calibration.bound=true",
            "systems.plda.calibrate=true",
            "systems.fused.backend.systems=['plda','gmm']",
        ],
    ),
    (
        "",
        &[
            "description=other",
            "systems.plda.backend.uncertainty=none",
            "primary=gplda",
            "tasks=['verification']",
            "conditions=['gender']",
            "expect={'plda.eer'={max=0.5}}",
            "expect_corpus=other",
            "front_ends={unused={ubm={components=2}}}",
            "systems.spare.enabled=false",
            "identification.false_alarm_rate=0.1",
            "metrics.operating_points=[0.05]",
            "metrics.mean_of_priors=[0.01,0.05]",
            "metrics.partitions=['gender']",
            "metrics.resamples=200",
            "metrics.seed=3",
            "report.det_limits=[0.01,0.5]",
            "report.names={plda='PLDA'}",
            "simulations={unused={level={}}}",
            "data.root=corpus",
            "data.train=train",
            // `adaptation.rs` has these, with a rule to apply them in.
            "systems.plda.adaptation.between=0.5",
            "systems.plda.adaptation.within=0.5",
            "systems.plda.adaptation.recenter=false",
            // `conditions.rs` has these, with copies to choose among and lists in dev/.
            "systems.plda.train_on=['clean']",
            "calibration.per_list=false",
            "data.missing_trials=skip",
            "data.unusable_training=error",
            // These matter only with a vad.scp, features as input, a transform that adapts, and no `--data`.
            "data.use_vad_scp=true",
            "data.static_features=true",
            "data.adaptation=train",
            "data.synthetic.train_speakers=9",
            "data.synthetic.test_speakers=9",
            "data.synthetic.sessions=3",
            "data.synthetic.recordings=3",
            "data.synthetic.seconds=2.0",
            "data.synthetic.seed=2",
        ],
    ),
];

/// The same for the task of diarization.
const DIARIZATION_RECIPE: &str =
    "tasks = ['diarization']\ncalibration.folds = 1\nconversations.count = 6\ntune.fb = [1, 2]";

const DIARIZATION_CHANGES: &[(&str, &[&str])] = &[
    (
        "windows tuning diarization",
        &[
            "diarization.window=1.0",
            "diarization.shift=0.5",
            "diarization.longest_pause=1.0",
            "conversations.count=8",
            "conversations.most_speakers=1",
            "conversations.reference_speech=false",
        ],
    ),
    ("windows diarization", &["conversations.same_session=false"]),
    (
        "tuning diarization",
        &[
            "diarization.fa=0.2",
            "diarization.loop_probability=0.9",
            "diarization.iterations=5",
            "diarization.smoothing=4.0",
            "diarization.threshold_offset=0.0",
            "diarization.recentering=0.5",
            "diarization.merge=true",
            "diarization.saturation=20.0",
            "tune.fa=[0.1,0.2]",
            "tune.fb=[1,3]",
            "tune.loop_probability=[0.5]",
            "conversations.collar=0.25",
            "conversations.skip_overlap=true",
        ],
    ),
    ("diarization", &["diarization.fb=3.0 --set tune.fb=[]"]),
];

/// The keys that a table accepts, optional ones included, as the complaint about a wrong one lists them.
/// `None` for a table whose keys the user chooses.
fn accepted(lab: &Lab, table: &str) -> Option<Vec<String>> {
    let output = lab.command(&format!("plan recipe.toml --set {table}zzzz=1")).output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    let (_, rest) = complaint.split_once("there is no such key")?;
    let (_, help) = rest.split_once("help:")?;
    let between_backticks = help.split('`').skip(1).step_by(2);
    Some(between_backticks.map(str::to_owned).collect())
}

fn keys_under(lab: &Lab, path: &str, value: Option<&Value>) -> Vec<String> {
    let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
    let names = match value.and_then(Value::as_table) {
        Some(systems) if path == "systems" => Some(systems.keys().cloned().collect()),
        Some(_) => accepted(lab, &prefix),
        None => None,
    };
    let Some(names) = names else { return vec![path.to_owned()] };
    let mut keys = Vec::new();
    for name in names {
        let inner = value.and_then(|table| table.get(&name));
        keys.extend(keys_under(lab, &format!("{prefix}{name}"), inner));
    }
    keys
}

/// Replaces a system's name by `*` in the keys that every system has. Only a back end's keys differ between systems.
fn general(key: &str) -> String {
    match key.split('.').collect::<Vec<_>>()[..] {
        ["systems", _, name] => format!("systems.*.{name}"),
        ["systems", _, table @ ("adaptation" | "ppca"), name] => format!("systems.*.{table}.{name}"),
        _ => key.to_owned(),
    }
}

#[test]
fn no_key_is_without_a_case() {
    let lab = Lab::empty();
    lab.recipe(RECIPE);
    let resolved: Value = toml::from_str(&lab.ok("recipes recipe.toml --resolved").out).unwrap();
    let keys: BTreeSet<String> = keys_under(&lab, "", Some(&resolved)).iter().map(|key| general(key)).collect();
    let changes = CHANGES.iter().chain(DIARIZATION_CHANGES).flat_map(|(_, changes)| *changes);
    let covered: BTreeSet<String> = changes.map(|change| general(change.split('=').next().unwrap())).collect();
    assert!(keys.len() > 80, "{keys:?}");
    // The first is no setting, and the second is a table whose own keys have cases.
    assert_eq!(keys.difference(&covered).collect::<Vec<_>>(), ["extends", "systems.*.normalization"]);
}

#[test]
fn each_key_makes_just_the_stages_that_it_affects_miss() {
    let lab = Lab::new();
    lab.recipe(RECIPE);
    lab.filter("corpus/test/trials", "corpus/few", |line| line.starts_with("test000"));
    for folder in ["train", "test"] {
        lab.ok(&format!("export features --recipe tiny.toml --data corpus/{folder} --out corpus/{folder}/feats.ark"));
    }
    assert_misses(&lab, CHANGES);
    lab.recipe(DIARIZATION_RECIPE);
    assert_misses(&lab, DIARIZATION_CHANGES);
}

#[track_caller]
fn assert_misses(lab: &Lab, cases: &[(&str, &[&str])]) {
    lab.eval("recipe.toml");
    let mut wrong = Vec::new();
    for (stages, changes) in cases {
        for change in *changes {
            let missed = lab.misses(&format!("recipe.toml --data corpus --set {change}"));
            if missed != stages.split_whitespace().map(str::to_owned).collect() {
                wrong.push(format!("{change}: {missed:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

//! Results of each shape that a run can have, measured on simulated scores.

use ivlab_eval::identification::{self, Tally};
use ivlab_eval::results::{BASE, HeldOut, HeldOutCondition, IdentificationResult, ReportSettings, Results, Skipped};
use ivlab_eval::{Evaluator, Measurement, Settings};
use ivlab_math::random;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::{Value, json};

/// Names that would be markup, formulas, commands or paths if they did not stay text.
pub(crate) const HOSTILE: [&str; 6] = [
    "<script>document.title='run'</script>",
    "=SUM(A1:A9)",
    "../../up_50%",
    "\"><img src=x onerror=alert(1)>",
    "[a|b] & \\input{x} $y^2$ #~\u{1b}[31m",
    "{{ 7 * 7 }}",
];

/// The trial lists of [`robustness`], and the conditions of its calibration trials.
pub(crate) const CONDITIONS: [&str; 3] = ["clean", "telephone", "noisy"];
pub(crate) const HELD_OUT_CONDITIONS: [&str; 2] = ["clean", "reverberant"];

fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

struct Condition {
    name: &'static str,
    /// For trials between two even speakers, between two odd speakers, and between one of each.
    labels: [&'static str; 3],
}

const GENDER: Condition = Condition { name: "gender", labels: ["f", "m", "mixed"] };

struct Trials {
    sides: Vec<[u32; 2]>,
    evaluator: Evaluator,
}

impl Trials {
    /// The evaluator is not told who the speakers are, so it gives no intervals.
    fn anonymous(speakers: u32) -> Self {
        let mut sides = Vec::new();
        for a in 0..speakers {
            for b in 0..=a {
                let trials = if a == b { 60 } else { 20 };
                sides.extend(std::iter::repeat_n([a, b], trials));
            }
        }
        let is_target = sides.iter().map(|[a, b]| a == b).collect();
        let evaluator = Evaluator::new(is_target, &Settings::default().with_resamples(200)).unwrap();
        Self { sides, evaluator }
    }

    fn new(speakers: u32, condition: Condition) -> Self {
        let Self { sides, evaluator } = Self::anonymous(speakers);
        let labels = condition.labels.map(String::from).to_vec();
        let of_trial = sides.iter().map(|[a, b]| if a % 2 == b % 2 { a % 2 } else { 2 }).collect();
        let evaluator = evaluator.with_speakers(sides.clone()).with_condition(condition.name.into(), labels, of_trial);
        Self { sides, evaluator }
    }

    fn measure(&self, system: &str, separation: f64, scale: f64) -> Measurement {
        let mut common = random::stream(0, "common");
        let mut own = random::stream(0, system);
        let speaker_effects: Vec<f64> = (0..100).map(|_| 0.4 * common.sample::<f64, _>(StandardNormal)).collect();
        let mut scores = Vec::new();
        for &[a, b] in &self.sides {
            let noise = 0.9 * common.sample::<f64, _>(StandardNormal) + 0.3 * own.sample::<f64, _>(StandardNormal);
            let mean = if a == b { speaker_effects[a as usize] + separation / 2.0 } else { -separation / 2.0 };
            scores.push(scale * separation * (noise + mean));
        }
        self.evaluator.measure(&scores).unwrap()
    }
}

/// Every system in every variant, on one more trial list.
fn measure_all(results: &mut Results, list: &str, trials: &Trials, systems: &[&str]) {
    for (rank, name) in systems.iter().enumerate() {
        let mut base = None;
        for variant in results.variants.iter().filter(|variant| variant.error.is_none()) {
            let original = variant.repeat_of.as_ref().unwrap_or(&variant.name);
            let effect = if original == BASE { 0.0 } else { random::stream(1, original).random_range(-0.4..0.15) };
            let separation = 2.5 - 0.2 * rank as f64 + effect + 0.03 * variant.seed as f64;
            let scale = [1.0, 6.0, 0.02][rank % 3];
            let measurement = trials.measure(&format!("{name} {}", variant.name), separation, scale);
            let mut result = measurement.result(&variant.name, name);
            result.trials = list.into();
            result.calibrated = rank == 0;
            result.difference = base.as_ref().and_then(|base| measurement.difference_from(base));
            // Held-out figures do not depend on the list.
            let on_another_list = results.systems.iter().find(|run| run.name == *name && run.variant == variant.name);
            result.held_out = match on_another_list {
                Some(run) => run.held_out.clone(),
                None => (rank == 0).then(|| HeldOut::from(&result)),
            };
            base.get_or_insert(measurement);
            results.systems.push(result);
        }
    }
    results.summarize_seeds();
}

fn run(title: &str) -> Results {
    let rising =
        |start: f64, rise: f64, steps: i32| (0..steps).map(|step| start - rise * 0.6f64.powi(step)).collect::<Vec<_>>();
    from_json(json!({
        "title": title,
        "primary": "plda",
        "recipe": "seed = 1\nprimary = \"plda\"\n\n[ubm]\ncomponents = 256\n",
        "variants": [{ "name": BASE, "seed": 1 }],
        "stages": [
            { "name": "features", "label": "train", "variant": BASE, "cached": true },
            { "name": "ubm", "variant": BASE, "seconds": 6.2, "objectives": rising(-151.25, 9.0, 24), "resumed_from": 3 },
            { "name": "stats", "variant": BASE, "seconds": 1.1 },
            { "name": "tv", "variant": BASE, "seconds": 5.4, "objectives": rising(1_250_000.0, 90_000.0, 5) },
            { "name": "backend", "label": "plda", "variant": BASE, "seconds": 0.2, "objectives": rising(-0.52, 0.003, 10) },
        ],
    }))
}

pub(crate) fn one_system() -> Results {
    let mut results = run("demo");
    results.synthetic = true;
    measure_all(&mut results, "trials", &Trials::new(12, GENDER), &["plda"]);
    results
}

pub(crate) fn several_lists() -> Results {
    let mut results = run("three systems on two lists");
    for (list, speakers) in [("easy", 30), ("hard", 10)] {
        measure_all(&mut results, list, &Trials::new(speakers, GENDER), &["plda", "gplda", "cosine"]);
    }
    let mut tally = Tally::default();
    for probe in 0..40 {
        let truth = (probe % 3 == 0).then_some(0);
        tally.add(&[f64::from(probe), 5.0, 7.0], truth);
    }
    let figures = tally.finish(&identification::Settings::default()).unwrap();
    results.identification.push(IdentificationResult::new(BASE, "plda", figures));
    results.expectations = from_json(json!([{ "figure": "plda.eer", "value": 0.11, "max": 0.1, "met": false }]));
    results
}

/// 22 variants of three systems: ablations, a sweep over two keys, repeats with other seeds, and a failure.
pub(crate) fn ablation() -> Results {
    let mut results = run("ablation study");
    for name in [
        "no-length-norm",
        "no-whitening",
        "no-lda",
        "plain-em",
        "wccn",
        "half-the-speakers",
        "two-second-tests",
        "s-norm",
        "warping",
    ] {
        let changes = json!({ "systems.plda.transforms": ["center", { "lda": 100 }] });
        results.variants.push(from_json(json!({ "name": name, "seed": 1, "changes": changes })));
    }
    for dim in [50, 100, 200, 400] {
        for norm in ["none", "utterance", "sliding"] {
            let changes = json!({ "ivector.dim": dim, "features.norm": norm });
            let name = format!("ivector.dim={dim},features.norm={norm}");
            results.variants.push(from_json(json!({ "name": name, "seed": 1, "swept": true, "changes": changes })));
        }
    }
    for (original, seed) in [(BASE, 2), (BASE, 3), ("no-lda", 2), ("no-lda", 3)] {
        let name = format!("{original}@{seed}");
        results.variants.push(from_json(json!({ "name": name, "seed": seed, "repeat_of": original })));
    }
    let error = "`lda` is 900, wider than the 200 dimensions before it\n  help: lower it";
    results.variants.push(from_json(json!({ "name": "wide-lda", "seed": 1, "error": error })));
    let stage = json!({ "name": "tv", "variant": "plain-em", "seconds": 4.0, "objectives": [1.0, 2.0, 2.5] });
    results.stages.push(from_json(stage));
    results.skipped.push(Skipped::new("training utterances", 2, "silent", vec!["a-1".into(), "b-7".into()]));
    results.warnings.push("12 files were resampled from 44100 Hz".into());
    measure_all(&mut results, "trials", &Trials::new(30, GENDER), &["plda", "gplda", "cosine"]);
    results
}

/// Four variants of two systems with three seeds each, on three lists. The calibration fails on `telephone`.
pub(crate) fn robustness() -> Results {
    let mut results = run("robustness study");
    results.variants.push(from_json(json!({ "name": "augment", "seed": 1 })));
    for seconds in [2, 5] {
        let name = format!("data.test_seconds={seconds}");
        let changes = json!({ "data.test_seconds": seconds });
        results.variants.push(from_json(json!({ "name": name, "seed": 1, "swept": true, "changes": changes })));
    }
    for original in results.variants.clone() {
        for seed in [2, 3] {
            let name = format!("{}@{seed}", original.name);
            results.variants.push(from_json(json!({ "name": name, "seed": seed, "repeat_of": original.name })));
        }
    }

    let trials = Trials::anonymous(4);
    for (place, variant) in results.variants.iter().enumerate() {
        for (system, gain) in [("plda", 0.0), ("cosine", -0.3)] {
            let measure = |condition: &str, separation: f64, scale: f64| {
                let label = format!("{system} {} {condition}", variant.name);
                trials.measure(&label, separation + gain + 0.03 * place as f64, scale).result(&variant.name, system)
            };
            let mut held_out = HeldOut::from(&measure("pooled", 2.0, 1.0));
            for (name, separation) in HELD_OUT_CONDITIONS.into_iter().zip([2.2, 1.6]) {
                held_out.conditions.push(HeldOutCondition::new(name, &measure(name, separation, 1.0)));
            }
            for (list, (separation, scale)) in CONDITIONS.into_iter().zip([(2.5, 1.0), (1.0, 12.0), (1.5, 1.0)]) {
                let mut result = measure(list, separation, scale);
                result.trials = list.into();
                result.calibrated = system == "plda";
                result.held_out = result.calibrated.then(|| held_out.clone());
                results.systems.push(result);
            }
        }
    }
    results.summarize_seeds();
    results
}

/// Limits, and a display name of each kind, for [`robustness`].
pub(crate) fn paper_settings() -> ReportSettings {
    from_json(json!({
        "det_limits": [0.01, 0.6],
        "names": {
            BASE: "Baseline",
            "augment": "Augmented",
            "plda": "PLDA",
            "cosine": "Cosine",
            "clean": "Clean",
            "telephone": "Telephone (GSM)",
            "noisy": "Noise & echo",
            "reverberant": "Room",
            "data.test_seconds": "Test speech (s)",
        },
    }))
}

fn paper() -> Results {
    let mut results = robustness();
    results.report = paper_settings();
    results
}

pub(crate) fn unlabeled() -> Results {
    run("unlabelled trials")
}

/// As `ivlab metrics` gives for several files: no stages, and differences from the first.
fn score_files(trials: &Trials) -> Results {
    let mut results = Results::default();
    let first = trials.measure("kaldi", 2.2, 5.0);
    results.systems.push(first.result(BASE, "kaldi.scores"));
    for (name, separation) in [("ecapa.scores", 4.5), ("exp/sidekit/plda/scores.txt", 2.2)] {
        let measurement = trials.measure(name, separation, 1.0);
        let mut result = measurement.result(BASE, name);
        result.difference = measurement.difference_from(&first);
        results.systems.push(result);
    }
    results
}

pub(crate) fn score_files_with_speakers() -> Results {
    score_files(&Trials::new(20, GENDER))
}

pub(crate) fn score_files_without_speakers() -> Results {
    score_files(&Trials::anonymous(20))
}

/// Scores that are all equal, perfect, reversed or enormous.
pub(crate) fn degenerate() -> Results {
    let mut results = Results::default();
    let evaluator = Evaluator::new(vec![true, false], &Settings::default()).unwrap();
    let systems = [
        ("equal", [3.0; 2]),
        ("perfect", [1.0, 0.0]),
        ("reversed", [-f64::MAX, f64::MAX]),
        ("huge", [1e300; 2]),
        ("tiny", [5e-324, 0.0]),
    ];
    for (name, scores) in systems {
        results.systems.push(evaluator.measure(&scores).unwrap().result(BASE, name));
    }
    results.stages = from_json(json!([{ "name": "ubm", "cached": true, "objectives": [0.0] }]));
    results
}

pub(crate) fn hostile() -> Results {
    let mut results = run(HOSTILE[0]);
    for name in HOSTILE {
        results.variants.push(from_json(json!({ "name": name, "swept": true, "changes": { HOSTILE[3]: name } })));
        results.variants.push(from_json(json!({ "name": format!("{name}!"), "error": name })));
        let stage = json!({ "name": name, "label": name, "variant": name, "objectives": [1.0, 2.0] });
        results.stages.push(from_json(stage));
        results.skipped.push(from_json(json!({ "what": name, "reason": name, "examples": [name] })));
        results.expectations.push(from_json(json!({ "figure": name })));
    }
    results.recipe = format!("</pre>{}", HOSTILE[0]);
    results.report.names.insert(BASE.into(), HOSTILE[4].into());
    results.warnings = HOSTILE.map(String::from).into();
    let trials = Trials::new(10, Condition { name: HOSTILE[0], labels: [HOSTILE[1], HOSTILE[2], HOSTILE[3]] });
    measure_all(&mut results, HOSTILE[2], &trials, &HOSTILE[..2]);
    measure_all(&mut results, HOSTILE[3], &trials, &HOSTILE[2..4]);
    results
}

pub(crate) fn every_shape() -> [(&'static str, Results); 10] {
    [
        ("one-system", one_system()),
        ("several-lists", several_lists()),
        ("ablation", ablation()),
        ("paper", paper()),
        ("unlabelled", unlabeled()),
        ("score-files", score_files_with_speakers()),
        ("no-speakers", score_files_without_speakers()),
        ("degenerate", degenerate()),
        ("hostile", hostile()),
        ("empty", Results::default()),
    ]
}

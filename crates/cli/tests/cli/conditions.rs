//! Simulated conditions in training, in calibration and in tests.

use ivlab_corpus::audio::{self, Audio};
use ivlab_eval::results::{Results, SystemResult};
use ivlab_math::random;

use crate::lab::{Lab, assert_close, assert_same_scores, computed, trials, wav};

const SIMULATIONS: &str = "
[simulations]
noisy.noise = { snr = 5, kinds = ['white', 'babble'] }
phone = { band = { low = 300, high = 3400 }, codec.kinds = ['mu-law'] }
";

fn on_list<'a>(results: &'a Results, variant: &str, list: &str) -> &'a SystemResult {
    results.systems.iter().find(|system| system.variant == variant && system.trials == list).expect(list)
}

fn scores(lab: &Lab, name: &str) -> Vec<f64> {
    lab.scores(name).iter().map(|trial| trial.score).collect()
}

fn write_noise(lab: &Lab, name: &str, seed: u64) {
    let samples = random::normal_matrix(&mut random::stream(seed, "noise"), 1, 8000).scaled(0.1).cast().into_vec();
    lab.write(name, "");
    audio::write_wav(lab.path(name), &Audio::new(samples, 16_000)).unwrap();
}

#[test]
fn a_test_condition_changes_the_side_that_it_names_and_retrains_nothing() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let clean = scores(&lab, "plda");
    lab.recipe(&format!(
        "conditions = ['bandwidth', 'snr', 'clipping', 'fit']
         data.test_conditions = ['clean', 'phone', 'phone/clean', 'noisy']
         sweep.'simulations.noisy.noise.snr' = [40]{SIMULATIONS}"
    ));
    let results = lab.eval("recipe.toml");
    assert!(computed(&results).iter().all(|stage| ["features", "extract", "scores"].contains(stage)));
    assert_eq!(scores(&lab, "plda.clean"), clean);
    assert!(lab.read("out/tables/conditions-eer.csv").contains("phone/clean"));

    let labels = |list: &str, condition: &str| -> Vec<String> {
        let found = on_list(&results, "base", list).conditions.iter().find(|found| found.name == condition);
        found.unwrap().subsets.iter().map(|subset| subset.label.clone()).collect()
    };
    assert_eq!(labels("phone", "bandwidth"), ["3000 to 4500 Hz"]);
    assert_eq!(labels("phone/clean", "bandwidth"), labels("clean", "bandwidth"));
    assert_eq!(labels("noisy", "snr")[0], "0 to 10 dB");
    assert!(labels("noisy", "snr").len() < labels("clean", "snr").len());
    assert!(labels("clean", "fit").len() > 1);
    let eer = |variant: &str, list: &str| on_list(&results, variant, list).eer;
    assert_ne!(eer("base", "phone/clean"), eer("base", "clean"));
    assert!(eer("base", "noisy") > eer("simulations.noisy.noise.snr=40", "noisy"));
}

#[test]
fn a_copy_without_speech_gives_its_trials_no_evidence_and_a_warning() {
    let lab = Lab::new();
    lab.recipe("data.test_conditions = ['moment']\nsimulations.moment.crop.seconds = { min = 0.05, max = 0.8 }");
    let printed = lab.ok("eval recipe.toml --data corpus --out out").says(&["their trials have the score 0"]);
    assert!(printed.out.contains("moment"), "{}", printed.out);
    let scores = scores(&lab, "plda");
    let zeros = scores.iter().filter(|&&score| score == 0.0).count();
    assert!(zeros > 0 && zeros < scores.len() / 2, "{zeros} of {}", scores.len());
}

#[test]
fn a_folder_of_sounds_is_keyed_by_its_content() {
    let lab = Lab::new();
    lab.recipe(
        "data.test_conditions = ['street']\nsimulations.street = { noise.folder = 'sounds', reverb.folder = 'rooms' }",
    );
    lab.refuses("recipe.toml").says(&["simulations.street", "sounds is not a folder"]);
    lab.write("corpus/sounds/LICENSE", "not audio");
    lab.refuses("recipe.toml").says(&["holds no audio files"]);
    write_noise(&lab, "corpus/sounds/cars/a.WAV", 1);
    write_noise(&lab, "corpus/sounds/b.wav", 2);
    write_noise(&lab, "corpus/rooms/hall.wav", 3);
    lab.eval("recipe.toml");

    std::fs::rename(lab.path("corpus/sounds/b.wav"), lab.path("corpus/sounds/z.wav")).unwrap();
    std::fs::rename(lab.path("corpus/sounds"), lab.path("corpus/moved")).unwrap();
    let moved = "recipe.toml --set simulations.street.noise.folder=moved";
    assert!(computed(&lab.eval(moved)).is_empty());
    write_noise(&lab, "corpus/moved/z.wav", 4);
    assert_eq!(computed(&lab.eval(moved)), ["features", "extract", "scores"]);

    lab.write("corpus/moved/z.wav", "RIFF");
    lab.refuses(moved).says(&["copies that cannot be made", "z.wav"]);
    audio::write_wav(lab.path("corpus/moved/z.wav"), &Audio::new(vec![0.0; 100], 16_000)).unwrap();
    lab.refuses(moved).says(&["z.wav", "silent"]);
}

#[test]
fn a_system_trains_on_the_copies_that_it_names() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let unaugmented = scores(&lab, "plda");
    lab.recipe(&format!(
        "augment.simulations = ['noisy', 'phone']
         front_ends.clean.train_on = ['clean']
         [systems]
         clean = {{ front_end = 'clean', transforms = ['center', 'length-norm'], backend.kind = 'two-cov' }}
         phone = {{ train_on = ['clean', 'phone'], transforms = ['center', 'length-norm'], backend.kind = 'two-cov' }}
         {SIMULATIONS}"
    ));
    let results = lab.eval("recipe.toml");
    assert_eq!(computed(&results).iter().filter(|&&stage| stage == "tv").count(), 2);
    // The rows fall into other groups, so the sums are in another order.
    for (found, expected) in scores(&lab, "clean").into_iter().zip(&unaugmented) {
        assert!((found - expected).abs() < 0.02 * expected.abs().max(1.0), "{found} against {expected}");
    }
    assert_ne!(scores(&lab, "plda"), scores(&lab, "phone"));
}

#[test]
fn a_calibration_that_follows_the_trial_holds_under_each_condition_and_is_carried_by_the_model() {
    let lab = Lab::empty();
    lab.voices("corpus", 120, 1);
    lab.recipe(&format!(
        "features = {{ cepstra = 18, deltas = 0, normalization = 'none' }}
         ubm.components = 4
         ivector.dim = 20
         systems.plda.calibrate = true
         data.test_conditions = ['clean', 'phone']
         ablations.blind.'calibration.measures' = []
         [calibration]
         conditions = ['clean', 'phone', 'phone/phone']
         measures = ['bandwidth', 'duration', 'fit']
         enroll_recordings = [1, 2]
         {SIMULATIONS}"
    ));
    let results = lab.eval("recipe.toml");
    let cllr = |variant: &str| on_list(&results, variant, "clean").cllr + on_list(&results, variant, "phone").cllr;
    assert!(cllr("base") < cllr("blind") - 0.05, "{} against {}", cllr("base"), cllr("blind"));
    let held_out = on_list(&results, "base", "clean").held_out.as_ref().unwrap();
    let names: Vec<&str> = held_out.conditions.iter().map(|condition| condition.name.as_str()).collect();
    assert_eq!(names, ["clean", "phone", "phone/phone", "several enrolments"]);

    let scored = lab.ok("score --model out/model.h5 --trials corpus/test/trials --data corpus/test").out;
    assert_same_scores(&trials(&scored), &lab.scores("plda.clean"));
    let [first, second] = ["test000-s0-r0", "test001-s1-r0"].map(wav);
    assert_close(lab.verify(&format!("{first} {second}")), lab.verify(&format!("{second} {first}")));

    let model = lab.bytes("out/model.h5");
    lab.ok("eval recipe.toml --data corpus --out again --cache other --threads 1");
    assert!(lab.bytes("again/model.h5") == model);
    assert_eq!(lab.read("again/scores/plda.phone.txt"), lab.read("out/scores/plda.phone.txt"));
}

#[test]
fn a_bound_cuts_off_the_largest_ratios_and_leaves_the_rest() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    let recipe = "tiny.toml --set data.input=embeddings --set systems.plda.calibrate=true";
    lab.eval(recipe);
    let free = scores(&lab, "plda");
    let results = lab.eval(&format!("{recipe} --set calibration.bound=true"));
    let bounded = scores(&lab, "plda");
    let lower = bounded.iter().copied().fold(0.0, f64::min);
    let upper = bounded.iter().copied().fold(0.0, f64::max);
    let held_out = results.systems[0].held_out.as_ref().unwrap();
    assert!(lower < 0.0 && -lower <= (held_out.targets as f64 + 1.0).ln());
    assert!(upper > 0.0 && upper <= (held_out.nontargets as f64 + 1.0).ln());
    assert_ne!(free, bounded);
    assert_eq!(free.iter().map(|llr| llr.clamp(lower, upper)).collect::<Vec<_>>(), bounded);
}

#[test]
fn each_test_list_can_have_its_own_list_in_dev() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    for file in ["embeddings.ark", "utt2spk"] {
        lab.write(&format!("corpus/dev/{file}"), lab.bytes(&format!("corpus/test/{file}")));
    }
    lab.write("all", lab.bytes("corpus/test/trials"));
    lab.remove("corpus/test/trials");
    let write_list = |name: &str, folder: &str, first_speakers: bool| {
        lab.filter("all", &format!("corpus/{folder}/trials/{name}.lst"), |line| {
            line[2..].starts_with("test0") == first_speakers
        });
    };
    write_list("a", "test", true);
    write_list("b", "test", false);
    write_list("a", "dev", true);
    let recipe = "tiny.toml --set data.input=embeddings --set systems.plda.calibrate=true";
    lab.eval(recipe);
    let from_a_alone = scores(&lab, "plda.a");

    write_list("c", "dev", false);
    let per_list = format!("{recipe} --set calibration.per_list=true");
    lab.refuses(&per_list).says(&["calibration.per_list", "`b`"]);
    lab.remove("corpus/dev/trials/c.lst");
    write_list("b", "dev", false);
    lab.eval(recipe);
    assert_ne!(scores(&lab, "plda.a"), from_a_alone);
    lab.eval(&per_list);
    assert_eq!(scores(&lab, "plda.a"), from_a_alone);
}

#[test]
fn faulty_uses_of_simulations_and_measures_are_refused() {
    let lab = Lab::new();
    let cases = [
        ("data.test_conditions = ['phoen']", "did you mean `phone`"),
        ("data.test_conditions = ['phone', 'clean/phone']", "the same entry twice"),
        ("data.test_conditions = ['phone/phone/phone']", "there is no `[simulations.phone/phone]`"),
        ("augment.simulations = ['clean']", "always there"),
        ("systems.plda.train_on = ['phone']", "there are no `phone` copies"),
        ("systems.plda.train_on = []", "nothing to train on"),
        ("augment.simulations = ['phone']\ndata.input = 'features'", "only be simulated in audio"),
        ("calibration.measures = ['sn']", "did you mean `snr`"),
        ("calibration.enroll_recordings = [0]", "from 1 to 100"),
        ("systems.plda.calibrate = true\ncalibration.measures = ['snr']\ndata.input = 'features'", "have no snr"),
    ];
    for (lines, phrase) in cases {
        lab.recipe(&format!("{lines}{SIMULATIONS}"));
        lab.refuses("recipe.toml").says(&[phrase, "recipe.toml:"]);
    }
    lab.recipe("simulations.clean = {}");
    lab.refuses("recipe.toml").says(&["any name but `clean`"]);
    lab.recipe("\nsimulations.loud.noise.snr = 400");
    lab.refuses("recipe.toml").says(&["noise.snr", "recipe.toml:3"]);
    lab.recipe(SIMULATIONS);
    assert!(lab.eval("recipe.toml").warnings.iter().any(|warning| warning.contains("do not name the simulation")));
}

//! Sweeps, ablations, seeds, conditions and identification.

use crate::lab::{Lab, computed, lines};

#[test]
fn a_study_runs_each_distinct_stage_once_and_each_variant_as_if_alone() {
    let lab = Lab::new();
    lab.recipe(
        "[sweep]\n'ivector.dim' = [4, 8]\n'systems.plda.backend.kind' = ['cosine', 'two-cov']
         [ablations.no-length-norm]\n'systems.plda.transforms' = ['center']",
    );
    let results = lab.eval("recipe.toml");
    let count = |name: &str| computed(&results).iter().filter(|stage| **stage == name).count();
    assert_eq!(["features", "ubm", "stats", "tv", "backend"].map(count), [2, 1, 1, 2, 5]);
    assert_eq!(results.systems.len(), 6);

    let difference = |variant: &str| {
        let system = results.systems.iter().find(|system| system.variant == variant).unwrap();
        let difference = system.difference.clone().unwrap().eer;
        assert!((difference.value - (system.eer - results.systems[0].eer)).abs() < 1e-12);
        difference
    };
    let same_as_base = difference("ivector.dim=8,systems.plda.backend.kind=two-cov");
    assert_eq!(same_as_base.interval.unwrap(), [0.0, 0.0]);
    assert!(!same_as_base.real);
    assert_ne!(difference("no-length-norm").interval.unwrap(), [0.0, 0.0]);

    let swept = lab.read("out/scores/ivector.dim=4,systems.plda.backend.kind=cosine/plda.txt");
    lab.eval("tiny.toml --cache alone --set ivector.dim=4 --set systems.plda.backend.kind=cosine");
    assert_eq!(lab.read("out/scores/plda.txt"), swept);
    assert_eq!(lab.files("out/scores").len(), 1, "the earlier run's scores must go");
}

#[test]
fn seeds_and_amounts_of_data_can_vary() {
    let lab = Lab::new();
    lab.recipe("seeds = [1, 2, 3]\nablations.less.data = { train_speakers = 8, test_seconds = 0.3 }");
    let results = lab.eval("recipe.toml");
    assert_eq!(results.variants.len(), 6);
    let repeats = results.systems.iter().filter(|system| system.variant.starts_with("base"));
    let mean: f64 = repeats.map(|system| system.eer / 3.0).sum();
    let spread = results.systems[0].seed_spread.as_ref().unwrap();
    assert_eq!(spread.seeds, 3);
    assert!((spread.eer.mean - mean).abs() < 1e-12);
    let first_score = |name: &str| lab.scores(name)[0].score;
    assert_ne!(first_score("plda"), first_score("base@seed=2/plda"));
    assert_ne!(first_score("plda"), first_score("less/plda"));
}

#[test]
fn the_table_by_condition_has_the_means_of_what_metrics_finds_in_the_score_files() {
    let lab = Lab::new();
    lab.write("corpus/few", lines(lab.read("corpus/test/trials").lines().take(150)));
    lab.recipe("seeds = [1, 2]\ndata.trials = { all = 'test/trials', few = 'few' }\nsystems.plda.calibrate = true");
    let printed = lab.ok("eval recipe.toml --data corpus --out out").out;

    let mean_eer = |list: &str, trials: &str| {
        let eer = |folder: &str| {
            let command = format!("metrics --scores out/{folder}/plda.{list}.txt --trials corpus/{trials} --json");
            lab.ok(&command).json()["eer"].as_f64().unwrap()
        };
        (eer("scores") + eer("scores/base@seed=2")) / 2.0
    };
    let table = lab.read("out/tables/conditions-eer.csv");
    let [header, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    assert_eq!(header, "system,variant,seeds,eer_all,eer_all_sd,eer_few,eer_few_sd");
    let fields: Vec<&str> = row.split(',').collect();
    let (_, by_condition) = printed.split_once("EER (%) by condition").unwrap();
    for (field, expected) in [(fields[3], mean_eer("all", "test/trials")), (fields[5], mean_eer("few", "few"))] {
        assert!((field.parse::<f64>().unwrap() - expected).abs() < 1e-12);
        assert!(by_condition.contains(&format!("{:.2} ±", 100.0 * expected)), "{printed}");
    }
    assert!(lab.bytes("out/plots/conditions-det-plda.pdf").starts_with(b"%PDF-"));
    assert!(lab.path("out/tables/held-out.csv").exists() && !lab.path("out/tables/held-out-all.csv").exists());
}

#[test]
fn a_variant_that_fails_is_reported_and_stops_no_other() {
    let lab = Lab::new();
    lab.recipe(
        "[ablations]\nwide.'systems.plda.transforms' = [{ lda = 99 }]
         huge.'ubm.components' = 8192\nsound.'ivector.dim' = 4",
    );
    lab.fails("eval recipe.toml --data corpus --out out").says(&["variant `wide` failed", "variant `huge` failed"]);
    let results = lab.results();
    assert_eq!(results.systems.iter().map(|system| &system.variant).collect::<Vec<_>>(), ["base", "sound"]);
    assert_eq!(results.variants.iter().map(|one| one.error.is_some()).collect::<Vec<_>>(), [false, true, true, false]);
    assert!(lab.read("out/report.html").contains("8192 components"));
    lab.fails("plan recipe.toml --data corpus").says(&["variant `wide` cannot run", "recipe.toml:3"]);
}

#[test]
fn a_bad_study_is_refused_before_any_work() {
    let lab = Lab::new();
    let many = format!("{:?}", (1..=40).collect::<Vec<_>>());
    let cases: [(&str, &[&str]); 6] = [
        ("[sweep]\n'ivector.dmi' = [4]", &["recipe.toml:3", "did you mean `dim`"]),
        ("[sweep]\n'systems.pdla.calibrate' = [true]", &["did you mean `plda`"]),
        ("[sweep]\n'ivector.dim' = []", &["recipe.toml:3", "at least one value"]),
        (&format!("[sweep]\n'ivector.dim' = {many}\nseed = {many}"), &["1601 variants", "limit is 1000"]),
        ("[ablations.nothing]", &["at least one change"]),
        ("[ablations.Base]\nseed = 2", &["two variants are called"]),
    ];
    for (text, phrases) in cases {
        lab.recipe(text);
        lab.refuses("recipe.toml").says(phrases);
        assert!(!lab.path("untrained").exists());
    }
}

#[test]
fn hostile_names_stay_text() {
    let lab = Lab::new();
    lab.recipe(
        "systems.'../../<script>x'.backend.kind = 'cosine'
         [ablations]\n'../../../up'.'ivector.dim' = 4\n'=SUM(1)_50%'.'ivector.dim' = 5",
    );
    let before = lab.files("").len();
    lab.eval("recipe.toml");
    assert_eq!(lab.files("").len(), before + lab.files("out").len() + lab.files("cache").len());
    assert_eq!(lab.files("out/scores").len(), 6);
    let page = lab.read("out/report.html");
    let sheet = lab.read("out/tables/results.csv");
    assert!(page.contains("&lt;script&gt;x") && !page.contains("<script>x"));
    assert!(sheet.contains("=SUM(") && sheet.split([',', '\n']).all(|cell| !cell.trim_matches('"').starts_with('=')));
    assert!(lab.read("out/tables/results.tex").contains(r"\_50\%"));
}

#[test]
fn a_conditions_figures_are_those_of_its_trials_alone() {
    let lab = Lab::new();
    let table = lab.read("corpus/test/utt2spk");
    let takes = table.lines().map(|line| {
        let (id, _) = line.split_once(' ').unwrap();
        let (_, take) = id.rsplit_once('-').unwrap();
        format!("{id} {take}")
    });
    lab.write("corpus/test/utt2take", lines(takes));
    let results = lab.eval("tiny.toml --set conditions=['gender','duration','utt2take']");
    let conditions = &results.systems[0].conditions;
    let labels = |at: usize| conditions[at].subsets.iter().map(|subset| subset.label.as_str()).collect::<Vec<_>>();
    assert_eq!(labels(0), ["f", "m"]);
    assert_eq!(labels(1), ["0 to 2 s"]);
    assert_eq!(labels(2), ["r0", "r1"]);

    lab.filter("corpus/test/trials", "second", |line| line.split(' ').nth(1).unwrap().ends_with("r1"));
    let alone = lab.ok("metrics --scores out/scores/plda.txt --trials second --json").json();
    let subset = &conditions[2].subsets[1];
    assert!((alone["eer"].as_f64().unwrap() - subset.eer.unwrap()).abs() < 1e-12 && alone["targets"] == subset.targets);

    lab.remove("corpus/test/spk2gender");
    let results = lab.eval("tiny.toml --set conditions=['gender']");
    assert!(results.systems[0].conditions.is_empty() && results.warnings[0].contains("no figures by gender"));
}

#[test]
fn a_faulty_table_of_the_enrolled_speakers_is_refused_before_training() {
    let lab = Lab::new();
    for table in ["wav.scp", "utt2spk"] {
        lab.filter(&format!("corpus/test/{table}"), &format!("corpus/enroll/{table}"), |line| line.contains("-s0-"));
    }
    lab.write("corpus/test/trials", "test000 test000-s1-r0 target\ntest000 test001-s1-r0 nontarget\n");
    lab.write("corpus/enroll/spk2gender", "test000 f\ntest000 m\n");
    lab.refuses("tiny.toml --set conditions=['gender']").says(&["enroll/spk2gender:2"]);
}

#[test]
fn identification_needs_no_trials_and_counts_strangers() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    lab.remove("corpus/test/trials");
    let results = lab.eval("tiny.toml --set data.input=embeddings --set tasks=['identification']");
    let figures = &results.identification[0].figures;
    assert_eq!(figures.speakers, 15);
    assert_eq!(figures.enrolled_probes, 45);
    assert_eq!(figures.unenrolled_probes, 30);
    assert!(figures.top1 > 0.7 && figures.top5 >= figures.top1 && figures.dir.unwrap() <= figures.top1);
    assert!(results.systems.is_empty());
}

#[test]
fn a_variant_can_switch_off_a_score_normalisation() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let raw = lab.read("out/scores/plda.txt");
    lab.recipe("systems.plda.normalization.kind = 's'\nablations.off.'systems.plda.normalization.kind' = 'none'");
    lab.eval("recipe.toml");
    assert_ne!(lab.read("out/scores/plda.txt"), raw);
    assert_eq!(lab.read("out/scores/off/plda.txt"), raw);
}

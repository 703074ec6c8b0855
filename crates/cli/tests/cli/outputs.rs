//! No command writes over an input, or over a file that it did not write and that the user did not name.

use std::collections::BTreeMap;
use std::path::Path;

use ivlab_runner::{Cache, Experiment, Study};

use crate::lab::{Lab, Printed, lines, wav};

/// Each file's content, by its path inside a folder.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

const METRICS: &str = "metrics --scores out/scores/plda.txt --trials corpus/test/trials";
const EXTRACT: &str = "extract --model out/model.h5 --data corpus/test";

fn all_files(lab: &Lab, folder: &str) -> Files {
    let name = |path: &Path| path.strip_prefix(lab.path(folder)).unwrap().to_str().unwrap().replace('\\', "/");
    lab.files(folder).iter().map(|path| (name(path), std::fs::read(path).unwrap())).collect()
}

pub(crate) fn visible_files(lab: &Lab, folder: &str) -> Files {
    let mut files = all_files(lab, folder);
    files.retain(|name, _| !name.starts_with('.') && !name.contains("/."));
    files
}

/// Requires a command to fail, and to leave `folder` exactly as it was.
#[track_caller]
fn refuses_to_touch(lab: &Lab, folder: &str, command: &str) -> Printed {
    let before = all_files(lab, folder);
    let printed = lab.fails(command);
    assert!(all_files(lab, folder) == before, "`{command}` changed {folder}");
    printed
}

fn after_one_run() -> Lab {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    lab
}

#[test]
fn a_strangers_file_is_refused_before_any_training() {
    let lab = Lab::new();
    let plots = ["plots/det.svg", "plots/det.pdf", "plots/det.csv"];
    for name in ["model.h5", "results.json", "report.html", "recipe.toml", "scores/plda.txt"].into_iter().chain(plots) {
        lab.write(&format!("theirs/{name}"), "theirs");
        lab.refuses("tiny.toml --out theirs").says(&[name, "was not written by this command", "--out"]);
        assert_eq!(all_files(&lab, "theirs"), Files::from([(name.into(), "theirs".into())]));
        lab.remove("theirs");
    }
    // This name depends on the results, so only the check at the switch can find it.
    lab.write("theirs/plots/scores-plda.svg", "theirs");
    lab.fails("eval tiny.toml --data corpus --out theirs").says(&["scores-plda.svg"]);
    assert_eq!(visible_files(&lab, "theirs"), Files::from([("plots/scores-plda.svg".into(), "theirs".into())]));
}

#[test]
fn an_output_that_was_changed_is_the_users() {
    let lab = Lab::new();
    lab.eval("tiny.toml --set systems.cosine.backend.kind=cosine");
    for name in ["out/tables/results.tex", "out/model.h5", "out/recipe.toml"] {
        let original = lab.bytes(name);
        lab.write(name, "edited");
        lab.refuses("tiny.toml --out out").says(&[name, "was changed"]);
        assert_eq!(lab.read(name), "edited");
        lab.write(name, original);
    }
    lab.write("out/scores/cosine.txt", "edited");
    lab.eval("tiny.toml");
    assert_eq!(lab.read("out/scores/cosine.txt"), "edited");
    assert!(!lab.path("out/plots/scores-cosine.svg").exists());
}

#[test]
fn a_run_from_its_own_recipe_keeps_that_file() {
    let lab = after_one_run();
    let original = lab.read("out/recipe.toml");
    lab.eval("out/recipe.toml");
    assert!(!lab.path("out/recipe.resolved.toml").exists());
    let changed = lab.eval("out/recipe.toml --set seed=5");
    assert_eq!(lab.read("out/recipe.toml"), original);
    assert_eq!(lab.read("out/recipe.resolved.toml"), changed.recipe);
    let other = lab.eval("tiny.toml --set seed=6");
    assert_eq!(lab.read("out/recipe.toml"), other.recipe);
    assert!(!lab.path("out/recipe.resolved.toml").exists());

    let edited = format!("# mine\n{}", original.replace("components = 8", "components = 4"));
    lab.write("out/recipe.toml", &edited);
    for _ in 0..2 {
        lab.ok("eval corpus/../out/recipe.toml --data corpus --out out").says(&["recipe.resolved.toml"]);
        assert_eq!(lab.read("out/recipe.toml"), edited);
        assert!(lab.results().recipe.contains("components = 4"));
    }
}

#[test]
fn a_run_without_a_model_leaves_the_last_good_run_whole() {
    let lab = after_one_run();
    let good = visible_files(&lab, "out");
    lab.recipe("ubm.components = 8192\nablations.sound.'ubm.components' = 4");
    for _ in 0..2 {
        let printed = lab.fails("eval recipe.toml --data corpus --out out");
        printed.says(&["variant `base` failed", &Path::new("incomplete").join("report.html").to_string_lossy()]);
        let mut files = visible_files(&lab, "out");
        assert!(files.contains_key("incomplete/scores/sound/plda.txt"));
        files.retain(|name, _| !name.starts_with("incomplete/"));
        assert!(files == good);
    }
    lab.eval("tiny.toml");
    assert!(!lab.path("out/incomplete").exists());
    lab.fails("eval recipe.toml --data corpus --out fresh");
    assert!(lab.path("fresh/scores/sound/plda.txt").exists());
}

#[test]
fn eval_and_metrics_do_not_replace_each_others_reports() {
    let lab = after_one_run();
    refuses_to_touch(&lab, "out", &format!("{METRICS} --out out")).says(&["report.html", "`ivlab eval`"]);
    for _ in 0..2 {
        lab.ok(&format!("{METRICS} --out compared"));
    }
    refuses_to_touch(&lab, "compared", "eval tiny.toml --data corpus --out compared").says(&["`ivlab metrics`"]);
    lab.write("theirs/report.html", "theirs");
    refuses_to_touch(&lab, "theirs", &format!("{METRICS} --out theirs")).says(&["report.html"]);
}

#[test]
fn a_folder_of_the_first_release_is_still_ours() {
    let lab = Lab::new();
    let as_released = || {
        lab.eval("tiny.toml --set systems.cosine.backend.kind=cosine");
        lab.remove("out/.ivlab-outputs");
        lab.write("out/.run-files", r#"["results.json", "scores/plda.txt", "scores/cosine.txt", "model.h5", "../x"]"#);
    };
    lab.write("x", "mine");
    as_released();
    refuses_to_touch(&lab, "out", &format!("{METRICS} --out out"));
    lab.eval("tiny.toml");
    assert!(visible_files(&lab, "out").keys().all(|name| !name.contains("cosine")) && lab.read("x") == "mine");
    as_released();
    lab.edit("out/recipe.toml", |recipe| recipe + "# mine");
    refuses_to_touch(&lab, "out", "eval tiny.toml --data corpus --out out").says(&["recipe.toml was changed"]);
}

#[test]
fn the_folder_may_be_the_current_one_the_corpus_or_a_copy() {
    let lab = after_one_run();
    for (name, content) in all_files(&lab, "out") {
        lab.write(&format!("copy/{name}"), content);
    }
    for folder in ["copy", ".", ".", "corpus", "corpus", "corpus/test", "corpus/test"] {
        lab.ok(&format!("eval tiny.toml --data corpus --out {folder}"));
        assert_eq!(lab.read(&format!("{folder}/scores/plda.txt")), lab.read("out/scores/plda.txt"));
    }
}

#[test]
fn the_released_calls_write_one_run_and_only_its_report() {
    let lab = Lab::new();
    let corpus = lab.path("corpus");
    let out = lab.path("out");
    let run = |seed: u64| {
        let study = Study::load(lab.path("tiny.toml").to_str().unwrap(), &[format!("seed={seed}")]).unwrap();
        let mut experiment = Experiment::new(&study, Cache::new(&lab.path("cache")).unwrap());
        experiment.data = Some(&corpus);
        experiment.run(&out).unwrap()
    };
    let first = run(1);
    ivlab_report::write(&first, &out).unwrap();
    let mut second = run(2);
    assert!(!lab.path("out/report.html").exists() && !lab.path("out/tables").exists());
    assert!(matches!(ivlab_report::write(&first, &out), Err(ivlab_report::Error::Refused(_))));
    second.title = "My own title".into();
    ivlab_report::write(&second, &out).unwrap();
    assert!(lab.read("out/report.html").contains("My own title") && lab.path("out/model.h5").exists());
    lab.eval("tiny.toml");
}

#[test]
fn no_command_writes_over_an_input_by_any_name() {
    let lab = after_one_run();
    lab.ok("export plda --model out/model.h5 --out plda");
    lab.ok("export features --model out/model.h5 --data corpus/test --out frames.ark");
    std::fs::hard_link(lab.path("out/model.h5"), lab.path("model.npz")).unwrap();
    std::fs::hard_link(lab.path("corpus/test/utt2spk"), lab.path("table.npz")).unwrap();
    let table = lab.read("corpus/test/utt2spk");
    std::fs::hard_link(lab.path(&wav(table.split(' ').next().unwrap())), lab.path("recording.npz")).unwrap();
    let rows = table.lines().map(|line| line.split_once(' ').unwrap());
    lab.write("test/trials", lines(rows.map(|(id, speaker)| format!("{speaker} ../{}", wav(id)))));
    for command in [
        "export plda --model out/model.h5 --out out/model.h5",
        "export plda --model out/model.h5 --out corpus/../out/model.h5",
        "import --kaldi-plda plda --out ./plda --overwrite",
        "import test/trials --out . --overwrite",
        "enroll --model out/model.h5 --data corpus/test --speakers model.npz",
        "extract --model out/model.h5 frames.ark --out frames.ark",
        "extract --model out/model.h5 frames.scp --out frames.ark",
        "export features --data corpus/test --out corpus/test/wav.ark",
        &format!("{EXTRACT} --out corpus/test/wav.ark"),
        &format!("{EXTRACT} --out model.npz"),
        &format!("{EXTRACT} --out table.npz"),
        &format!("{EXTRACT} --out recording.npz"),
    ] {
        refuses_to_touch(&lab, ".", command).says(&["is an input of this command"]);
    }
    refuses_to_touch(&lab, ".", "export plda --model out/model.h5 --out corpus").says(&["not an ordinary file"]);
}

#[test]
fn an_scp_is_replaced_only_if_it_is_the_index_of_its_ark() {
    let lab = after_one_run();
    let extract = |folder: &str| format!("{EXTRACT} --out {folder}/xvector.ark");
    lab.ok(&extract("corpus/test"));
    lab.ok(&extract("corpus/test"));
    lab.remove("corpus/test/xvector.ark");
    lab.ok(&extract("corpus/test"));
    for name in ["xvector.ark", "xvector.scp"] {
        lab.write(&format!("copy/{name}"), lab.bytes(&format!("corpus/test/{name}")));
    }
    // The copied index names another archive, until that one is gone and the copy counts as moved.
    refuses_to_touch(&lab, "copy", &extract("copy")).says(&["xvector.scp"]);
    lab.remove("corpus/test/xvector.ark");
    lab.ok(&extract("copy"));
    lab.ok(&extract("corpus/../copy"));
    assert_ne!(lab.read("copy/xvector.scp"), lab.read("corpus/test/xvector.scp"));

    lab.edit("copy/xvector.scp", |scp| lines(scp.lines().skip(1)));
    refuses_to_touch(&lab, "copy", &extract("copy")).says(&["xvector.scp"]);
    lab.write("kaldi/xvector.scp", "a exp/xvector.ark:2\n");
    refuses_to_touch(&lab, "kaldi", &extract("kaldi")).says(&["xvector.scp was not written"]);
}

#[test]
fn a_second_fetch_keeps_what_the_user_has_changed_or_added() {
    let lab = Lab::new();
    for recording in all_files(&lab, "corpus/audio").into_keys() {
        let (speaker, file) = recording.split_once('/').unwrap();
        lab.write(&format!("LibriSpeech/dev-clean/{speaker}/1/{file}"), "never read");
    }
    let fetch = "fetch librispeech --from LibriSpeech --out libri";
    lab.write("libri/SOURCE.txt", "mine");
    refuses_to_touch(&lab, "libri", fetch).says(&["SOURCE.txt"]);
    lab.remove("libri");
    lab.ok(fetch);
    let trials = lab.read("libri/test/trials");
    lab.ok(&format!("{fetch} --seed 7"));
    assert_ne!(lab.read("libri/test/trials"), trials);
    for table in ["libri/test/trials", "libri/train/spk2gender"] {
        lab.write(table, "mine");
        refuses_to_touch(&lab, "libri", fetch).says(&[table]);
        lab.remove(table);
    }
}

#[test]
fn names_differ_without_case_and_are_valid_on_windows() {
    let lab = Lab::new();
    lab.recipe(
        "data.trials = { a = 'test/trials', A = 'test/trials' }
         systems.PLDA.backend.kind = 'cosine'
         systems.con.backend.kind = 'cosine'
         ablations.NUL.'ivector.dim' = 4
         ablations.'etc.'.'ivector.dim' = 6
         ablations.'con.a.txt'.'ivector.dim' = 6
         ablations.'plda.a.txt'.'ivector.dim' = 6",
    );
    lab.ok("eval recipe.toml --data corpus --out out").says(&["scores/PLDA.a.txt is written as scores/PLDA.a~2.txt"]);
    let files = visible_files(&lab, "out");
    let without_case: BTreeMap<String, _> = files.iter().map(|(name, text)| (name.to_lowercase(), text)).collect();
    assert_eq!(without_case.len(), files.len());
    assert_eq!(lab.files("out/scores").len(), 2 * 3 * 5);
    for name in ["plda.a", "plda.A~3", "%63on.a", "%4EUL/plda.a", "etc%2E/plda.a", "plda.a.txt~2/plda.a"] {
        assert!(files.contains_key(&format!("scores/{name}.txt")), "{name} is not in {:?}", files.keys());
    }
    assert_ne!(files["scores/plda.a.txt"], files["scores/PLDA.a~2.txt"]);
}

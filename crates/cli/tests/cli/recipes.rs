//! Recipes: their mistakes, their layers, and the built-ins.

use toml::Value;

use crate::lab::{Lab, computed};

#[test]
fn a_mistake_is_shown_with_its_line_and_the_nearest_word() {
    let lab = Lab::empty();
    let cases: [(&str, &[&str]); 8] = [
        ("[ivector]\n\ndmi = 4", &["`ivector.dmi`", "recipe.toml:4  dmi = 4", "did you mean `dim`"]),
        ("[feature]\ndeltas = 0", &["recipe.toml:2", "did you mean `features`"]),
        ("systems.plda.backend.kind = 'twocov'", &["recipe.toml:2", "did you mean `two-cov`"]),
        ("systems.plda.backend.rescael = true", &["recipe.toml:2", "did you mean `rescale`"]),
        ("systems.pdla.calibrate = true", &["recipe.toml:2", "did you mean `plda`"]),
        ("ubm.components = 'many'", &["`ubm.components`", "recipe.toml:2"]),
        ("ubm.components = 0", &["`components`", "recipe.toml:2"]),
        ("seed = 1\nseed 2", &["not valid TOML", "recipe.toml:3  seed 2"]),
    ];
    for (text, phrases) in cases {
        lab.recipe(text);
        lab.fails("eval recipe.toml").says(phrases);
    }
    lab.fails("eval tiny.toml --set ubm.componets=4").says(&["--set ubm.componets=4", "did you mean `components`"]);
    lab.fails("eval tiny.toml --set ubm.components").says(&["KEY=VALUE"]);
    lab.fails("eval tiny.toml --set data.allow_commands=true").says(&["no such key"]);
    lab.fails("eval kaldi-basline").says(&["did you mean `kaldi-baseline`"]);
    lab.fails("eval tiny.toml").says(&["--data DIR"]);
    lab.write("voices/notes", "");
    lab.fails("eval voices").says(&["--data voices"]);
}

#[test]
fn tables_merge_and_arrays_replace_along_extends() {
    let lab = Lab::empty();
    lab.write("sub/middle.toml", "extends = '../tiny.toml'\nubm.components = 4\nsystems.plda.transforms = ['whiten']");
    lab.write("top.toml", "\u{feff}extends = 'sub/middle.toml'\r\nivector.dim = 5\r\n");
    let resolved: Value = toml::from_str(&lab.ok("recipes top.toml --resolved").out).unwrap();
    let number = |table: &str, key: &str| resolved[table][key].as_integer().unwrap();
    assert_eq!(number("ubm", "components"), 4);
    assert_eq!(number("ubm", "iterations"), 2);
    assert_eq!(number("ivector", "dim"), 5);
    assert_eq!(resolved["systems"]["plda"]["transforms"], Value::from(vec!["whiten"]));

    lab.write("tiny.toml", "extends = 'top.toml'");
    lab.fails("eval top.toml").says(&["in a circle"]);
    lab.write("tiny.toml", "extends = 'absent.toml'");
    lab.fails("eval top.toml").says(&["absent.toml"]);
}

#[test]
fn the_written_recipe_is_the_same_study() {
    let lab = Lab::new();
    lab.recipe("sweep.'ivector.dim' = [4, 6]\nablations.raw.'systems.plda.transforms' = []\nexpect.'plda.eer'.max = 1");
    let first = lab.eval("recipe.toml --set ubm.components=4 --set data.missing_trials=skip");
    assert!(first.recipe.contains("components = 4") && first.recipe == lab.read("out/recipe.toml"));
    let second = lab.eval("out/recipe.toml");
    assert!(computed(&second).is_empty());
    assert_eq!(second.recipe, first.recipe);
    assert_eq!(second.variants.len(), 4);
    assert_eq!(second.expectations.len(), 1);
}

#[test]
fn a_users_recipe_is_not_overwritten() {
    let lab = Lab::new();
    lab.recipe("# mine");
    lab.refuses("recipe.toml --out .").says(&["recipe.toml", "--out"]);
    assert!(lab.read("recipe.toml").contains("# mine"));
}

#[test]
fn a_figure_outside_its_range_fails_the_run() {
    let lab = Lab::new();
    lab.recipe("[expect]\n'plda.eer' = { max = 0.001 }\n'plda.cllr' = { min = 0 }");
    lab.fails("eval recipe.toml --data corpus --out out").says(&["`plda.eer` is 0.", "at most 0.001"]);
    assert_eq!(lab.results().expectations.iter().map(|expected| expected.met).collect::<Vec<_>>(), [false, true]);

    let fingerprint = lab.ok("plan recipe.toml --data corpus --json").json()["corpus"].to_string();
    lab.fails(&format!("eval recipe.toml --data corpus --set expect_corpus={fingerprint}")).says(&["at most 0.001"]);
    lab.ok("eval recipe.toml --data corpus --set expect_corpus=other").says(&["for another corpus"]);
    lab.recipe("expect.'plda.err'.max = 1");
    lab.refuses("recipe.toml").says(&["did you mean `eer`"]);
}

#[test]
fn impossible_settings_are_refused_before_training() {
    let lab = Lab::new();
    let cases: [(&str, &[&str]); 7] = [
        ("systems.plda.transforms=[{lda=16}] --set ivector.dim=20", &["16 training speakers", "at most 15"]),
        ("ivector.dim=500", &["`ivector`", "192"]),
        ("features.cepstra=30", &["`cepstra`"]),
        ("data.train_speakers=17", &["only 16 speakers"]),
        ("systems.plda.transforms=['coral']", &["data.adaptation"]),
        ("systems.plda.calibrate=true --set data.train_speakers=3", &["held-out speakers"]),
        ("conditions=['utt2room']", &["utt2room does not exist"]),
    ];
    for (setting, phrases) in cases {
        lab.refuses(&format!("tiny.toml --set {setting}")).says(phrases);
    }
}

#[test]
fn every_builtin_is_listed_and_resolves_to_itself() {
    let lab = Lab::empty();
    let listing = lab.ok("recipes").out;
    for builtin in ivlab_runner::builtins() {
        assert!(listing.lines().any(|line| line.starts_with(builtin.name) && line.ends_with(&builtin.description())));
        assert_eq!(lab.ok(&format!("recipes {}", builtin.name)).out, builtin.text);
        let resolved = lab.ok(&format!("recipes {} --resolved", builtin.name)).out;
        lab.write("copy.toml", &resolved);
        assert_eq!(lab.ok("recipes copy.toml --resolved").out, resolved);
    }
}

/// Scales every size in a recipe, its sweeps and ablations included, to what a tiny corpus can train.
fn shrink(key: &str, value: &mut Value) {
    let ends_with = |words: &[&str]| words.iter().any(|word| key.ends_with(word));
    match value {
        Value::Table(table) => {
            for (name, value) in table {
                shrink(&format!("{key}.{name}"), value);
            }
        }
        Value::Array(items) => {
            for item in items.iter_mut() {
                shrink(key, item);
            }
            items.dedup();
        }
        Value::Integer(size) if ends_with(&["components"]) => *size = 4 + *size / 256,
        Value::Integer(size) if ends_with(&["ivector.dim"]) => *size = 8 + *size / 50,
        Value::Integer(size) if ends_with(&["lda", "lda.dim", "pca", "rank"]) => *size = 6,
        Value::Integer(size) if ends_with(&["resamples"]) => *size = 100,
        _ => {}
    }
}

#[test]
fn every_builtin_for_audio_runs_at_a_small_size_without_sessions_or_genders() {
    let lab = Lab::new();
    for table in ["train/utt2session", "train/spk2gender", "test/utt2session", "test/spk2gender"] {
        lab.remove(&format!("corpus/{table}"));
    }
    for builtin in ivlab_runner::builtins().iter().filter(|builtin| builtin.name != "embeddings") {
        eprintln!("{}", builtin.name);
        let mut recipe: Value = toml::from_str(&lab.ok(&format!("recipes {} --resolved", builtin.name)).out).unwrap();
        shrink("", &mut recipe);
        recipe.as_table_mut().unwrap().remove("expect");
        lab.write("small.toml", toml::to_string(&recipe).unwrap());
        let results = lab.eval("small.toml");
        let verified = results.systems.iter().map(|system| &system.name);
        let diarized = results.diarization.iter().map(|system| &system.name);
        assert!(verified.chain(diarized).any(|name| *name == results.primary));
        assert!(results.systems.iter().all(|system| system.targets == 32 && system.cllr.is_finite()));
    }
}

#[test]
fn the_demo_needs_nothing_and_is_neither_trivial_nor_chance() {
    let lab = Lab::empty();
    lab.ok("eval --out out").says(&["synthetic", "EER"]);
    let results = lab.results();
    assert!(results.synthetic && results.systems.iter().all(|system| (0.02..0.35).contains(&system.eer)));
    for file in ["recipe.toml", "model.h5", "report.html", "scores/plda.txt"] {
        assert!(lab.path("out").join(file).is_file(), "{file}");
    }
}

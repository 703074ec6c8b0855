//! The built-in recipe `embeddings`, and its back ends.

use std::collections::HashMap;

use ivlab_math::random;

use crate::lab::{Lab, assert_close, assert_same_scores, lines, trials};
use crate::skip;

const SCORE: &str = "score --model out/model.h5 --data corpus/test --trials corpus/test/trials";

fn noise(id: &str, len: usize) -> Vec<f32> {
    random::normal_matrix(&mut random::stream(1, id), 1, len).cast().into_vec()
}

#[test]
fn psda_gives_its_authors_scores() {
    let Some(shared) = skip::shared("embeddings") else { return };
    let lab = Lab::empty();
    lab.write("psda.toml", "data.input = 'embeddings'\nsystems.psda = { transforms = ['center'], backend = { kind = 'psda', iterations = 200 } }");
    lab.ok(&format!(
        "eval psda.toml --out out --set metrics.resamples=0 --data {}",
        shared.join("libri-ge2e").display()
    ));
    let ours: HashMap<_, _> = lab.scores("psda").into_iter().map(|one| ((one.enroll, one.test), one.score)).collect();
    let theirs = trials(&std::fs::read_to_string(shared.join("psda.scores")).unwrap());
    assert!(theirs.len() > 500);
    for trial in theirs {
        assert_close(ours[&(trial.enroll, trial.test)], trial.score);
    }
}

#[test]
fn the_simplest_system_is_chosen_unless_another_is_significantly_better() {
    let spherical = Lab::with_embeddings("embeddings.ark", |_, _| {});
    assert_eq!(spherical.eval("embeddings").systems[0].chosen.as_deref(), Some("cosine"));
    spherical.ok("eval embeddings --data corpus --set data.train_speakers=4").says(&["`chosen` is `cosine` as it is"]);

    // Only a full covariance can remove a channel that moves all dimensions together.
    let lab = Lab::with_embeddings("embeddings.ark", |id, vector| {
        let channel = 3.0 * noise(id, 1)[0];
        vector.iter_mut().for_each(|value| *value += channel);
    });
    lab.ok("eval embeddings --data corpus --out out").says(&["chosen is plda, calibrated"]);
    let chosen = &lab.results().systems[0];
    assert!(chosen.calibrated && chosen.cllr < 0.7, "{chosen:?}");
    assert_eq!(chosen.eer, lab.results().systems[1].eer);
    assert_same_scores(&trials(&lab.ok(SCORE).out), &lab.scores("chosen"));

    let without = lab.eval("embeddings --set systems.plda.enabled=false");
    assert!(without.systems[0].chosen.as_ref().is_some_and(|name| name != "plda"));
    lab.refuses("embeddings --set systems.chosen.backend.systems=['pdla']").says(&["did you mean `plda`"]);
}

#[test]
fn the_calibration_follows_utt2dur_where_it_is_given() {
    let is_short = |id: &str| id.ends_with(['1', '3', '5']);
    let lab = Lab::with_embeddings("embeddings.ark", |id, vector| {
        let spread = if is_short(id) { 2.5 } else { 0.0 };
        vector.iter_mut().zip(noise(id, 24)).for_each(|(value, noise)| *value += spread * noise);
    });
    let blind = lab.eval("embeddings").systems[0].cllr;
    let add_durations = |folder: &str| {
        let utt2spk = lab.read(&format!("corpus/{folder}/utt2spk"));
        let ids = utt2spk.lines().map(|line| line.split(' ').next().unwrap());
        lab.write(
            &format!("corpus/{folder}/utt2dur"),
            lines(ids.map(|id| format!("{id} {}", if is_short(id) { 2.5 } else { 20.0 }))),
        );
    };
    add_durations("train");
    assert!(lab.eval("embeddings").warnings.iter().any(|warning| warning.contains("give both a utt2dur")));
    add_durations("test");
    let informed = lab.eval("embeddings").systems[0].cllr;
    assert!(informed < blind - 0.02, "{informed} against {blind}");
    assert_same_scores(&trials(&lab.ok(SCORE).out), &lab.scores("chosen"));

    lab.edit("corpus/test/utt2dur", |text| text.replacen("20", "long", 1));
    assert!(lab.eval("embeddings").warnings.iter().any(|warning| warning.contains("no duration is used")));
}

//! PLDA adaptation in a recipe.

use ivlab_corpus::archive::{ArchiveWriter, read_all};

use crate::lab::{Lab, Printed, assert_same_scores, lines, trials};
use crate::skip;

const RECIPE: &str = "
data = { input = 'embeddings', adaptation = 'domain' }
systems.plda = { backend.kind = 'two-cov', adaptation.kind = 'kaldi' }
";

/// The test speakers have a further, strong channel in four dimensions. Half of them are moved to `domain/`.
fn with_new_domain() -> Lab {
    let lab = Lab::with_embeddings("embeddings.ark", |id, vector| {
        if id.starts_with("test") {
            let mut stream = ivlab_math::random::stream(1, id);
            for (value, noise) in vector.iter_mut().zip(ivlab_math::random::normal_matrix(&mut stream, 1, 4).into_vec())
            {
                *value += 2.0 + 5.0 * noise as f32;
            }
        }
    });
    let is_moved = |line: &str| line.contains("test1");
    lab.filter("corpus/test/utt2spk", "corpus/domain/utt2spk", is_moved);
    lab.filter("corpus/test/trials", "corpus/test/trials", |line| !is_moved(line));
    let mut writer = ArchiveWriter::create(lab.path("corpus/domain/embeddings.ark")).unwrap();
    for (id, vector) in read_all(lab.path("corpus/test/embeddings.ark")).unwrap().iter().filter(|(id, _)| is_moved(id))
    {
        writer.write_vector(id, vector.as_slice()).unwrap();
    }
    writer.finish().unwrap();
    lab.write("recipe.toml", RECIPE);
    lab
}

#[test]
fn kaldis_rule_gives_the_scores_of_ivector_adapt_plda() {
    if !skip::is_installed("ivector-adapt-plda") {
        return;
    }
    let lab = with_new_domain();
    lab.eval("recipe.toml --set systems.plda.adaptation.kind=none");
    lab.ok("export plda --model out/model.h5 --out plda");
    lab.write("pairs", lines(lab.scores("plda").iter().map(|trial| format!("{} {}", trial.enroll, trial.test))));
    let shares = "--set systems.plda.adaptation.between=0.25 --set systems.plda.adaptation.within=0.75";
    for (ours, kaldis) in [("", ""), (shares, "--between-covar-scale=0.25 --within-covar-scale=0.75")] {
        let script = format!(
            "ivector-adapt-plda {kaldis} plda ark:corpus/domain/embeddings.ark adapted
             ivector-plda-scoring --normalize-length=false adapted ark:corpus/test/embeddings.ark ark:corpus/test/embeddings.ark pairs -"
        );
        let printed = Printed::success(&lab.program("sh").args(["-ec", &script]).output().unwrap());
        lab.eval(&format!("recipe.toml {ours}"));
        assert_same_scores(&lab.scores("plda"), &trials(&printed.out));
    }
}

#[test]
fn every_rule_helps_every_plda_in_a_new_domain() {
    let lab = with_new_domain();
    for backend in ["two-cov", "gplda", "full-plda"] {
        let eer = |kind: &str| {
            let changes =
                format!("--set systems.plda.backend.kind={backend} --set systems.plda.adaptation.kind={kind}");
            lab.eval(&format!("recipe.toml {changes}")).systems[0].eer
        };
        let unadapted = eer("none");
        for kind in ["kaldi", "coral-plus", "interpolate"] {
            assert!(eer(kind) < 0.8 * unadapted, "{backend}, {kind}: {} against {unadapted}", eer(kind));
        }
        let applied = lab.ok("score --model out/model.h5 --data corpus/test --trials corpus/test/trials");
        assert_same_scores(&trials(&applied.out), &lab.scores("plda"));
    }
}

#[test]
fn what_cannot_be_adapted_is_refused() {
    let lab = with_new_domain();
    lab.refuses("recipe.toml --set systems.plda.backend.kind=psda").says(&["have covariances to adapt"]);
    lab.refuses("recipe.toml --set systems.plda.adaptation.within=2").says(&["`within` is 2"]);
    lab.refuses("tiny.toml --set systems.plda.adaptation.kind=kaldi").says(&["`data.adaptation`"]);
    lab.remove("corpus/domain/utt2spk");
    lab.refuses("recipe.toml --set systems.plda.adaptation.kind=interpolate").says(&["utt2spk"]);
}

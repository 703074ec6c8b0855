//! `import --kaldi-model`, on a system that Kaldi trains.

use ivlab_corpus::archive::read_all;
use ivlab_math::Matrix;

use crate::lab::{Lab, Printed, assert_close, trials, wav};
use crate::skip;

fn trained() -> Option<Lab> {
    if !skip::is_installed("ivector-extractor-est") {
        return None;
    }
    let lab = Lab::new();
    Printed::success(&lab.program("bash").args(["-c", include_str!("train-kaldi.sh")]).output().unwrap());
    Some(lab)
}

#[test]
fn an_imported_system_gives_kaldis_scores_and_can_be_a_front_end() {
    let Some(lab) = trained() else { return };
    let expected = trials(&lab.read("kaldi.scores"));
    let mean = expected.iter().map(|trial| trial.score).sum::<f64>() / expected.len() as f64;
    let spread =
        (expected.iter().map(|trial| (trial.score - mean).powi(2)).sum::<f64>() / expected.len() as f64).sqrt();
    for folder in ["exp", "text"] {
        assert_eq!(lab.ok(&format!("import --kaldi-model {folder} --out {folder}.h5")).err, "");
        let found =
            trials(&lab.ok(&format!("score --model {folder}.h5 --trials corpus/test/trials --data corpus/test")).out);
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found.score - expected.score).abs() < 0.02 * spread, "{found:?} against {expected:?}");
        }
        let pair = format!("{} {}", wav(&found[0].enroll), wav(&found[0].test));
        let verdict = lab.ok(&format!("verify --model {folder}.h5 --json {pair}")).json();
        assert_close(verdict["llr"].as_f64().unwrap(), found[0].score);
    }

    lab.ok("export ivectors --model exp.h5 --data corpus/test --out ours.ark");
    let stacked = |name: &str| {
        Matrix::from_rows(10, read_all(lab.path(name)).unwrap().iter().map(|(_, vector)| vector.as_slice()))
    };
    assert!(stacked("ours.ark").relative_error(&stacked("test.ivectors")) < 2e-3);

    lab.recipe("systems.plda.front_end = 'kaldi'\nfront_ends.kaldi.model = '../exp.h5'");
    let results = lab.eval("recipe.toml");
    assert!(results.stages.iter().all(|stage| stage.name != "ubm"));
    lab.ok("export ivectors --model out/model.h5 --data corpus/test --out adopted.ark");
    assert_eq!(stacked("adopted.ark"), stacked("ours.ark"));
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let Some(lab) = trained() else { return };
    let import = "import --kaldi-model exp --out model.h5 --overwrite";
    let options = lab.read("exp/conf/mfcc.conf");
    for option in ["--htk-compat=true", "--use-energy=false", "--num-cepz=3", "--frame-length=long"] {
        lab.write("exp/conf/mfcc.conf", format!("{options}{option}\n"));
        lab.fails(import).says(&["mfcc.conf:5", option]);
    }
    lab.remove("exp/conf/mfcc.conf");
    lab.fails(import).says(&["final.ubm", "24 values", "mfcc.conf"]);
    lab.write("exp/mfcc.conf", options.replace('\n', "\r\n"));

    lab.write("exp/conf/mfcc.conf", &options);
    lab.write("exp/cmvn_opts", "--norm-vars=true");
    lab.remove("exp/mean.vec");
    lab.ok(import).says(&["and not exp/conf/mfcc.conf", "cmvn_opts is not used", "no mean.vec"]);
    let ubm = lab.bytes("exp/final.ubm");
    lab.write("exp/final.ubm", lab.bytes("other.ubm"));
    lab.ok(import).says(&["far from those of final.ubm"]);
    lab.write("exp/final.ubm", ubm);
    lab.fails("import --kaldi-model . --out other.h5").says(&["no final.ubm", "exp/extractor"]);

    lab.remove("exp/transform.mat");
    lab.fails(import).says(&["plda", "transform.mat"]);
    lab.remove("exp/plda");
    lab.ok(import).says(&["scores by the cosine"]);
    lab.fails("import --kaldi-model exp --out exp/final.ie --overwrite");

    let extractor = lab.bytes("exp/final.ie");
    lab.write("exp/final.ie", &extractor[..extractor.len() / 2]);
    lab.fails(import).says(&["final.ie"]);
    lab.write("exp/final.ie", lab.bytes("weights.ie"));
    lab.fails(import).says(&["--use-weights=true"]);
}

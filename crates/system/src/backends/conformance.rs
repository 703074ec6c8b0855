//! What every registered back end must do, with every kind of normalisation.

use anyhow::Result;
use ivlab_artifact::{Kind, Reader, Writer};
use ivlab_gmm::Ubm;
use ivlab_math::{Matrix, random};
use ivlab_plda_core::{Propagation, Structure};
use ivlab_scoring::{NormKind, Normalization, Transform};

use super::BackendSettings;
use crate::{
    Embedding, Enrolled, Enrollment, LabeledRecording, System, SystemSettings, TrainingData, Trial, Uncertainty,
};

const DIM: usize = 6;
const NORMALIZATIONS: [Option<NormKind>; 5] =
    [None, Some(NormKind::Z), Some(NormKind::T), Some(NormKind::S), Some(NormKind::AdaptiveS)];

#[derive(Clone)]
struct Corpus {
    recordings: Vec<Embedding>,
    speakers: Vec<usize>,
}

/// Each with its default settings, and PLDAs that use each embedding's uncertainty or have constrained covariances.
fn every_backend() -> Vec<BackendSettings> {
    let diagonal = ivlab_plda_two_cov::Settings::default().with_uncertainty(Propagation::Diagonal);
    let exact = ivlab_plda_msr::SimplifiedSettings::default().with_uncertainty(Propagation::Exact);
    let constrained =
        ivlab_plda_two_cov::Settings::default().with_structures(Structure::Spherical, Structure::Diagonal);
    let further =
        [BackendSettings::TwoCov(diagonal), BackendSettings::Gplda(exact), BackendSettings::TwoCov(constrained)];
    let mut all = BackendSettings::all();
    for backend in &mut all {
        // These speakers differ in every dimension, and the default rank has only half of them.
        if let BackendSettings::HtPlda(settings) = backend {
            settings.rank = Some(DIM - 1);
        }
    }
    [all, further.to_vec()].concat()
}

fn scores_frames(backend: &BackendSettings) -> bool {
    backend.backend().unwrap().scores_frames()
}

/// Recordings of the kind that `backend` takes, so many for each speaker.
fn voices(backend: &BackendSettings, speakers: usize, each: usize, seed: u64) -> Corpus {
    let rows = if scores_frames(backend) { 60 } else { 1 };
    let spread = if scores_frames(backend) { 0.5 } else { 2.0 };
    let mut stream = random::stream(seed, "voices");
    let centers = random::normal_matrix(&mut stream, speakers, DIM).scaled(spread);
    let speakers: Vec<usize> = (0..speakers * each).map(|recording| recording / each).collect();
    let mut recordings = Vec::new();
    for &speaker in &speakers {
        let values = random::normal_matrix(&mut stream, rows, DIM).centered(centers.row(speaker));
        let mut embedding = Embedding::of_frames(values.cast());
        if backend.backend().unwrap().uses_uncertainty() {
            let factor = random::normal_matrix(&mut stream, DIM, DIM).scaled(0.2);
            embedding = embedding.with_uncertainty(Uncertainty::new(factor.dot_transposed(&factor)));
        }
        recordings.push(embedding);
    }
    Corpus { recordings, speakers }
}

fn train(
    backend: &BackendSettings,
    normalization: Option<NormKind>,
    enrollment: Enrollment,
    corpus: &Corpus,
) -> Result<System> {
    let mut settings = SystemSettings { enrollment, ..SystemSettings::default() };
    if let Some(kind) = normalization {
        let mut normalization = Normalization::default();
        normalization.kind = kind;
        normalization.cohort = 60;
        normalization.top = 20;
        settings.normalization = Some(normalization);
    }
    let mut ubm = None;
    if scores_frames(backend) {
        let frames = Matrix::from_rows(DIM, corpus.recordings.iter().flat_map(|one| one.values.iter_rows()));
        let mut ubm_settings = ivlab_gmm::Settings::default();
        ubm_settings.components = 8;
        ubm = Some(Ubm::grow(&frames, &ubm_settings, 1)?);
    } else {
        settings.transforms = vec![Transform::Center, Transform::LengthNorm];
    }
    let labeled: Vec<_> =
        (0..).zip(&corpus.speakers).map(|(row, &speaker)| LabeledRecording::new(row, speaker)).collect();
    let data = TrainingData { ubm: ubm.as_ref(), ..TrainingData::new(&corpus.recordings, &labeled, DIM, 1) };
    Ok(System::train(backend.backend()?, &settings, &data)?.model)
}

/// Ten unseen speakers with four recordings each.
struct TestSet {
    recordings: Vec<Embedding>,
    enrolled: Vec<Vec<u32>>,
    trials: Vec<Trial>,
}

impl TestSet {
    /// Enrolled speakers 0 to 39 are the single recordings; 40 to 49 have each true speaker's first three.
    fn new(backend: &BackendSettings) -> Self {
        let singles = (0..40).map(|row| vec![row]);
        let triples = (0..10).map(|speaker| (4 * speaker..4 * speaker + 3).collect());
        Self {
            recordings: voices(backend, 10, 4, 2).recordings,
            enrolled: singles.chain(triples).collect(),
            trials: (0..50).flat_map(|speaker| (0..40).map(move |test| Trial { speaker, test })).collect(),
        }
    }

    fn score(&self, system: &System, trials: &[Trial]) -> Vec<f64> {
        let mut scoring = system.scoring(Enrolled::new(&self.recordings, &self.enrolled), &self.recordings);
        trials.chunks(750).flat_map(|block| scoring.score(block).unwrap()).collect()
    }

    /// Enrolled speakers × recordings.
    fn table(&self, system: &System) -> Matrix<f64> {
        Matrix::from_vec(50, 40, self.score(system, &self.trials))
    }
}

fn for_every_system(check: impl Fn(&System, &TestSet, Option<NormKind>)) {
    for backend in every_backend() {
        let corpus = voices(&backend, 30, 5, 1);
        let test_set = TestSet::new(&backend);
        for normalization in NORMALIZATIONS {
            for enrollment in [Enrollment::Exact, Enrollment::Average] {
                eprintln!("{backend:?}, {normalization:?}, {enrollment:?}");
                let system = train(&backend, normalization, enrollment, &corpus).unwrap();
                check(&system, &test_set, normalization);
            }
        }
    }
}

#[test]
fn scores_are_finite_and_tell_unseen_speakers_apart() {
    for_every_system(|system, test_set, _| {
        let table = test_set.table(system);
        assert!(table.is_finite());
        let best_for =
            |test: usize| (0..10).max_by(|&a, &b| table[(40 + a, test)].total_cmp(&table[(40 + b, test)])).unwrap();
        assert!((0..10).filter(|&speaker| best_for(4 * speaker + 3) == speaker).count() >= 7);
    });
}

#[test]
fn scores_of_embeddings_are_symmetric_unless_one_side_is_normalized() {
    for_every_system(|system, test_set, normalization| {
        let table = test_set.table(system).select_rows(0..40);
        let is_one_sided = matches!(normalization, Some(NormKind::Z | NormKind::T));
        let should_hold = system.scorer().transforms().is_some() && !is_one_sided;
        assert_eq!(table.relative_error(&table.transpose()) < 1e-9, should_hold);
    });
}

#[test]
fn a_score_depends_on_neither_the_order_nor_the_other_trials() {
    for_every_system(|system, test_set, _| {
        let table = test_set.table(system);
        let reversed: Vec<Trial> = test_set.trials.iter().rev().copied().collect();
        let alone = [[47, 3]].map(Trial::from);
        let repeated = [[5, 9], [41, 9], [5, 9]].map(Trial::from);
        for trials in [&reversed[..], &alone, &repeated] {
            for (trial, score) in trials.iter().zip(test_set.score(system, trials)) {
                let expected = table[(trial.speaker as usize, trial.test as usize)];
                assert!((score - expected).abs() <= 1e-4 * expected.abs().max(1.0), "{score} against {expected}");
            }
        }
    });
}

#[test]
fn a_saved_system_gives_the_same_scores() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("system.h5");
    let kind = Kind::new("test", 1);
    for_every_system(|system, test_set, _| {
        let writer = Writer::create(&path, kind).unwrap();
        system.save(&writer).unwrap();
        writer.finish().unwrap();
        let loaded = System::load(&Reader::open(&path, kind).unwrap()).unwrap();
        assert_eq!(test_set.table(&loaded), test_set.table(system));
    });
}

#[test]
fn averaging_changes_only_speakers_with_several_recordings() {
    for backend in every_backend() {
        let corpus = voices(&backend, 30, 5, 1);
        let test_set = TestSet::new(&backend);
        let exact = test_set.table(&train(&backend, None, Enrollment::Exact, &corpus).unwrap());
        let average = test_set.table(&train(&backend, None, Enrollment::Average, &corpus).unwrap());
        assert!(exact.select_rows(0..40).relative_error(&average.select_rows(0..40)) < 1e-6);
        assert!(exact.select_rows(40..50).relative_error(&average.select_rows(40..50)) > 1e-3);
    }
}

#[test]
fn little_data_gives_a_sound_model_or_an_error_with_a_remedy() {
    for backend in every_backend() {
        let test_set = TestSet::new(&backend);
        let ordinary = voices(&backend, 12, 3, 1);

        let mut constant = ordinary.clone();
        for row in constant.recordings.iter_mut().flat_map(|recording| recording.values.iter_rows_mut()) {
            row[2] = 1.0;
        }
        let mut duplicates = ordinary.clone();
        duplicates.recordings =
            ordinary.speakers.iter().map(|speaker| ordinary.recordings[3 * speaker].clone()).collect();
        let mut mostly_single = ordinary.clone();
        mostly_single.speakers = (0..36).map(|recording: usize| recording.saturating_sub(5)).collect();

        let cases = [
            ("one recording each", voices(&backend, 20, 1, 1), false),
            ("one speaker", voices(&backend, 1, 10, 1), false),
            ("duplicates", duplicates, false),
            ("mostly one recording each", mostly_single, true),
            ("fewer vectors than dimensions", voices(&backend, 2, 2, 1), false),
            ("a constant dimension", constant, true),
        ];
        for (case, corpus, must_train) in cases {
            match train(&backend, Some(NormKind::S), Enrollment::Exact, &corpus) {
                Ok(system) => assert!(test_set.table(&system).is_finite(), "{backend:?}, {case}"),
                Err(error) => {
                    assert!(!must_train && format!("{error:#}").contains("help:"), "{backend:?}, {case}: {error:#}")
                }
            }
        }
    }
}

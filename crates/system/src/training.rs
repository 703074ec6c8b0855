//! What a back end learns from, and what its training gives.

use ivlab_audio::Perturbation;
use ivlab_gmm::Ubm;
use serde::{Deserialize, Serialize};

use crate::embedding::EmbeddingSource;

/// One training recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LabeledRecording {
    /// Its row among the training recordings.
    pub row: u32,
    /// Its speaker's number, counted from 0.
    pub speaker: usize,
    /// How it differs from the recording that it was made from.
    pub perturbation: Perturbation,
}

impl LabeledRecording {
    /// An original recording.
    pub fn new(row: u32, speaker: usize) -> Self {
        Self { row, speaker, perturbation: Perturbation::NONE }
    }

    /// The same recording, marked as a perturbed copy.
    pub fn with_perturbation(self, perturbation: Perturbation) -> Self {
        Self { perturbation, ..self }
    }
}

/// What a back end may learn from.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct TrainingData<'a> {
    /// The embeddings of the training recordings.
    pub recordings: &'a dyn EmbeddingSource,
    /// Those of them to train on.
    pub labeled: &'a [LabeledRecording],
    /// The number of values in an embedding.
    pub dim: usize,
    /// Unlabelled recordings from the domain of the tests, for the transforms that adapt to it.
    pub adaptation: Option<&'a dyn EmbeddingSource>,
    /// The recordings from which the cohort of a score normalisation is drawn, in place of the training recordings.
    pub cohort: Option<&'a dyn EmbeddingSource>,
    /// The UBM, for a back end that scores frames.
    pub ubm: Option<&'a Ubm>,
    /// Decides every random choice.
    pub seed: u64,
}

impl<'a> TrainingData<'a> {
    /// Labelled embeddings of `dim` values.
    pub fn new(recordings: &'a dyn EmbeddingSource, labeled: &'a [LabeledRecording], dim: usize, seed: u64) -> Self {
        Self { recordings, labeled, dim, adaptation: None, cohort: None, ubm: None, seed }
    }

    /// The labelled recordings that have an embedding.
    pub fn usable(&self) -> impl Iterator<Item = &'a LabeledRecording> {
        self.labeled.iter().filter(|recording| self.recordings.contains(recording.row))
    }
}

/// A model, with the record of its training.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained<M> {
    /// The model.
    pub model: M,
    /// The objective at each EM iteration; empty for a model that is not trained by EM.
    pub objectives: Vec<f64>,
}

impl<M> Trained<M> {
    /// A model that is not trained by EM.
    pub fn new(model: M) -> Self {
        Self::with_objectives(model, Vec::new())
    }

    /// A model that is trained by EM.
    pub fn with_objectives(model: M, objectives: Vec<f64>) -> Self {
        Self { model, objectives }
    }
}

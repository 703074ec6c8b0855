//! What all back ends on vectors share: transforms, enrolment, and preparing each recording once.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use ivlab_artifact::Group;
use ivlab_math::Matrix;
use ivlab_math::parallel::blocks;
use ivlab_plda_core::{Enrollments, ScoreFactors};
use ivlab_scoring::{Chain, Transform};

use super::backend::{Backend, Scorer, not_registered};
use crate::embedding::EmbeddingBlock;
use crate::scoring::TRIALS_PER_BLOCK;
use crate::training::{Trained, TrainingData};
use crate::trials::{Distinct, Enrollment, Side, Trial, TrialBlock};

/// The settings of a back end on vectors. Every such type is a [`Backend`], and sees transformed embeddings only.
pub trait VectorBackend: Any {
    /// What it trains.
    type Model: VectorModel;

    /// Whether its scores depend on each embedding's [`Uncertainty`](crate::Uncertainty).
    fn uses_uncertainty(&self) -> bool {
        false
    }

    /// Refuses settings that are out of range.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Refuses settings that so many speakers in `dim` dimensions cannot support.
    fn check_size(&self, _dim: usize, _speakers: usize) -> Result<()> {
        Ok(())
    }

    /// `speakers` has the number of each embedding's speaker.
    fn train(&self, embeddings: &EmbeddingBlock, speakers: &[usize], seed: u64) -> Result<Trained<Self::Model>>;

    /// Reads what [`VectorModel::save`] wrote, for vectors of `dim` values. Only a back end in the registry needs it.
    fn load(&self, _group: &Group, _dim: usize) -> Result<Self::Model> {
        Err(not_registered())
    }
}

/// A trained back end on vectors.
pub trait VectorModel: Any + Send + Sync {
    /// One score for each trial, in order. A trial names a place in `enrolled.speakers` and a row of `tests`.
    fn score(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock, trials: &[Trial]) -> Result<Vec<f64>>;

    /// The score of every enrolled speaker (rows) against every test (columns).
    fn score_all(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock) -> Result<Matrix<f64>> {
        score_as_trials(self, enrolled, tests)
    }

    /// Writes its parameters. Only a back end in the registry needs it.
    fn save(&self, _group: &Group) -> Result<()> {
        Err(not_registered())
    }
}

/// Enrolled speakers, with the transformed embedding of each of their recordings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EnrolledVectors {
    /// All speakers' embeddings, one speaker after another.
    pub embeddings: EmbeddingBlock,
    /// Each speaker's rows of `embeddings`.
    pub speakers: Vec<Range<usize>>,
}

impl EnrolledVectors {
    /// Speakers who each have a range of the rows of `embeddings`.
    pub fn new(embeddings: EmbeddingBlock, speakers: Vec<Range<usize>>) -> Self {
        Self { embeddings, speakers }
    }

    /// Each speaker's mean and number of vectors, which is all that a Gaussian back end needs.
    pub fn means_and_counts(&self) -> Enrollments {
        let means = self.embeddings.mean_vectors(&self.speakers);
        let counts = self.speakers.iter().map(Range::len).collect();
        Enrollments::new(means, counts)
    }
}

/// [`VectorModel::score_all`] for any model: the pairs are listed as trials, a block at a time.
pub(super) fn score_as_trials<M: VectorModel + ?Sized>(
    model: &M,
    enrolled: &EnrolledVectors,
    tests: &EmbeddingBlock,
) -> Result<Matrix<f64>> {
    let columns = tests.vectors.rows();
    let trial_at = |place: usize| Trial { speaker: (place / columns) as u32, test: (place % columns) as u32 };
    let mut scores = Matrix::zeros(enrolled.speakers.len(), columns);
    for places in blocks(scores.as_slice().len(), TRIALS_PER_BLOCK) {
        let trials: Vec<Trial> = places.clone().map(trial_at).collect();
        scores.as_mut_slice()[places].copy_from_slice(&model.score(enrolled, tests, &trials)?);
    }
    Ok(scores)
}

/// Scores for a back end whose score is the dot product of a speaker's row and a test's row.
pub(super) fn dot_products(factors: &ScoreFactors, trials: &[Trial]) -> Vec<f64> {
    ivlab_scoring::score_trials(factors, &pairs_of(trials))
}

/// The trials as the stage crates take them.
pub(super) fn pairs_of(trials: &[Trial]) -> Vec<[u32; 2]> {
    trials.iter().map(|&trial| trial.into()).collect()
}

impl<B: VectorBackend> Backend for B {
    fn scores_frames(&self) -> bool {
        false
    }

    fn uses_uncertainty(&self) -> bool {
        VectorBackend::uses_uncertainty(self)
    }

    fn validate(&self) -> Result<()> {
        VectorBackend::validate(self)
    }

    fn check_size(&self, dim: usize, speakers: usize) -> Result<()> {
        VectorBackend::check_size(self, dim, speakers)
    }

    fn train(&self, transforms: &[Transform], data: &TrainingData<'_>) -> Result<Trained<Box<dyn Scorer>>> {
        let rows: Vec<u32> = data.usable().map(|recording| recording.row).collect();
        let speakers: Vec<usize> = data.usable().map(|recording| recording.speaker).collect();
        let embeddings = EmbeddingBlock::gather(data.recordings, &rows, data.dim)?;
        let mut adaptation = None;
        if let Some(source) = data.adaptation {
            let rows: Vec<u32> = (0..source.rows()).filter(|&row| source.contains(row)).collect();
            adaptation = Some(EmbeddingBlock::gather(source, &rows, data.dim)?);
        }

        let (chain, embeddings) = embeddings.fit_transforms(transforms, &speakers, adaptation, data.seed)?;
        let Trained { model, objectives } = VectorBackend::train(self, &embeddings, &speakers, data.seed)?;
        Ok(Trained::with_objectives(Box::new(VectorScorer::new(chain, model)), objectives))
    }

    fn load(&self, group: &Group) -> Result<Box<dyn Scorer>> {
        let chain: Chain = group.load("transforms")?;
        let model = VectorBackend::load(self, &group.group("model")?, chain.output_dim())?;
        Ok(Box::new(VectorScorer::new(chain, model)))
    }
}

/// Transforms, and then a model.
pub(crate) struct VectorScorer<M> {
    chain: Chain,
    model: Arc<M>,
}

impl<M: VectorModel> VectorScorer<M> {
    pub(crate) fn new(chain: Chain, model: M) -> Self {
        Self { chain, model: Arc::new(model) }
    }

    /// The chosen speakers of a block, as the model takes them.
    fn enroll(&self, block: &TrialBlock<'_>, chosen: &[u32]) -> Result<EnrolledVectors> {
        let mut rows = Vec::new();
        let mut speakers = Vec::new();
        for &speaker in chosen {
            let first = rows.len();
            rows.extend(&block.enrolled.speakers[speaker as usize]);
            speakers.push(first..rows.len());
        }
        let mut embeddings = EmbeddingBlock::gather(block.enrolled.recordings, &rows, self.dim())?;
        if block.enrollment == Enrollment::Average {
            embeddings = embeddings.averaged(&speakers);
            speakers = (0..chosen.len()).map(|row| row..row + 1).collect();
        }
        Ok(EnrolledVectors::new(embeddings.transformed(&self.chain), speakers))
    }

    /// The chosen test rows of a block, as the model takes them.
    fn tests(&self, block: &TrialBlock<'_>, chosen: &[u32]) -> Result<EmbeddingBlock> {
        Ok(EmbeddingBlock::gather(block.tests, chosen, self.dim())?.transformed(&self.chain))
    }
}

impl<M: VectorModel> Scorer for VectorScorer<M> {
    fn dim(&self) -> usize {
        self.chain.input_dim()
    }

    fn score(&self, block: &TrialBlock<'_>) -> Result<Vec<f64>> {
        let speakers = Distinct::new(block.trials, Side::Enroll);
        let test_rows = Distinct::new(block.trials, Side::Test);
        let (enrolled, tests) =
            rayon::join(|| self.enroll(block, &speakers.numbers), || self.tests(block, &test_rows.numbers));
        let renumber =
            |trial: &Trial| Trial { speaker: speakers.place_of(trial.speaker), test: test_rows.place_of(trial.test) };
        let trials: Vec<Trial> = block.trials.iter().map(renumber).collect();
        self.model.score(&enrolled?, &tests?, &trials)
    }

    fn save(&self, group: &Group) -> Result<()> {
        group.save("transforms", &self.chain)?;
        self.model.save(&group.create_group("model")?)
    }

    fn transforms(&self) -> Option<&Chain> {
        Some(&self.chain)
    }

    fn model(&self) -> Option<&dyn Any> {
        Some(&*self.model)
    }

    fn with_transforms(&self, chain: Chain) -> Option<Box<dyn Scorer>> {
        Some(Box::new(Self { chain, model: self.model.clone() }))
    }
}

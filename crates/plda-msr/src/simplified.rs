//! The simplified model, or G-PLDA.

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, LinalgError};
use ivlab_plda_core::{
    DiagonalForm, Enrollments, LabeledVectors, Propagation, ScoreFactors, Shrinkage, SpeakerCovariances,
    SpeakerStatistics, Trainer, Training, UncertainVectors,
};

use crate::error::require;
use crate::speaker_moments::SpeakerMoments;
use crate::{Error, SimplifiedSettings};

/// `x = m + Φh + ε`, with a speaker factor `h ~ N(0, I)` of q values and `ε ~ N(0, Σ)` for a full `Σ`.
#[derive(Clone, Debug, PartialEq)]
pub struct SimplifiedModel {
    speaker_factors: Matrix<f64>,
    residual: Matrix<f64>,
    shrinkage: [f64; 2],
    scorer: DiagonalForm,
}

impl SimplifiedModel {
    /// The model with the given `m` (d), `Φ` (d × q) and `Σ` (d × d), and no shrinkage.
    pub fn new(mean: Vec<f64>, speaker_factors: Matrix<f64>, residual: Matrix<f64>) -> Result<Self, Error> {
        let dim = mean.len();
        let shapes_agree = [speaker_factors.rows(), residual.rows(), residual.cols()] == [dim; 3];
        require(shapes_agree && (1..=dim).contains(&speaker_factors.cols()), "the shapes of its parts disagree")?;
        let finite = mean.iter().all(|value| value.is_finite()) && speaker_factors.is_finite() && residual.is_finite();
        require(finite, "it holds values that are infinite or NaN")?;
        Self::assemble(mean, speaker_factors, residual, [0.0; 2])
    }

    fn assemble(
        mean: Vec<f64>,
        speaker_factors: Matrix<f64>,
        residual: Matrix<f64>,
        shrinkage: [f64; 2],
    ) -> Result<Self, Error> {
        // Shrinking ΦΦᵀ gives it full rank. Otherwise only q directions count, which is the low-rank scoring.
        let [between_strength, _] = shrinkage;
        let rank = if between_strength > 0.0 { mean.len() } else { speaker_factors.cols() };
        let between = speaker_factors.dot_transposed(&speaker_factors);
        let covariances = SpeakerCovariances::new(mean, between, residual);
        let scorer = covariances.shrunk(shrinkage).diagonal_form()?.leading(rank);
        Ok(Self { speaker_factors, residual: covariances.within, shrinkage, scorer })
    }

    /// The same parameters, scored with `ΦΦᵀ` and `Σ` shrunk by these strengths.
    pub fn with_shrinkage(self, [between, within]: [f64; 2]) -> Result<Self, Error> {
        Shrinkage::Fixed { between, within }.validate()?;
        if [between, within] == self.shrinkage {
            return Ok(self);
        }
        Self::assemble(self.scorer.mean, self.speaker_factors, self.residual, [between, within])
    }

    /// Trains on the rows of `vectors`, with a small speaker number for each. `seed` picks the speakers that
    /// automatic shrinkage holds out.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn train(
        settings: &SimplifiedSettings,
        vectors: &Matrix<f64>,
        speakers: &[usize],
        seed: u64,
    ) -> Result<(Self, Training), Error> {
        ivlab_plda_core::train(settings, vectors, speakers, seed)
    }

    /// The model that EM starts from: `Φ` spans the leading LDA directions, and `Σ` holds all other variation.
    pub fn initial(settings: &SimplifiedSettings, statistics: &SpeakerStatistics) -> Result<Self, Error> {
        let rank = settings.rank_for(statistics.dim(), statistics.speakers())?;
        let (covariances, speaker_factors) = statistics.moment_covariances().reduced(rank)?;
        Self::new(covariances.mean, speaker_factors, covariances.within)
    }

    /// One EM iteration, which leaves `m` as it is. Returns the log-likelihood per vector of the parameters as they
    /// were before.
    ///
    /// It gives the result of [`plain::e_step`](crate::plain::e_step) and [`plain::m_step`](crate::plain::m_step).
    pub fn update(&mut self, statistics: &SpeakerStatistics) -> Result<f64, Error> {
        let moments = self.speaker_moments(statistics)?;
        let speaker_factors = Cholesky::new(&moments.second_moment)?.solve_rows(&moments.cross_moment);
        let unexplained = moments.scatter.minus(&speaker_factors.dot_transposed(&moments.cross_moment));
        // Rounding leaves it slightly asymmetric, so it is averaged with its transpose.
        let residual = unexplained.plus(&unexplained.transpose()).scaled(0.5 / statistics.vectors() as f64);
        *self = Self::assemble(self.mean().to_vec(), speaker_factors, residual, self.shrinkage)?;
        Ok(moments.objective)
    }

    /// The E-step, summed over all speakers.
    pub(crate) fn speaker_moments(&self, statistics: &SpeakerStatistics) -> Result<SpeakerMoments, Error> {
        Ok(SpeakerMoments::new(self.mean(), &self.speaker_factors, &self.residual, statistics)?)
    }

    /// The length of an embedding, d.
    pub fn dim(&self) -> usize {
        self.mean().len()
    }

    /// `m`. Length d.
    pub fn mean(&self) -> &[f64] {
        &self.scorer.mean
    }

    /// `Φ`. d × q.
    pub fn speaker_factors(&self) -> &Matrix<f64> {
        &self.speaker_factors
    }

    /// `Σ`. d × d.
    pub fn residual(&self) -> &Matrix<f64> {
        &self.residual
    }

    /// The strengths with which `ΦΦᵀ` and `Σ` are shrunk for scoring.
    pub fn shrinkage(&self) -> [f64; 2] {
        self.shrinkage
    }

    /// `m`, `B` and `W` as they are scored: `ΦΦᵀ` and `Σ`, shrunk.
    pub fn covariances(&self) -> SpeakerCovariances {
        let between = self.speaker_factors.dot_transposed(&self.speaker_factors);
        SpeakerCovariances::new(self.mean().to_vec(), between, self.residual.clone()).shrunk(self.shrinkage)
    }

    /// Prepares the log-likelihood ratio of every enrolled speaker against every row of `test`.
    /// For one enrolment vector and no shrinkage, it equals [`plain::score`](crate::plain::score).
    ///
    /// # Panics
    /// If the vectors do not have [`SimplifiedModel::dim`] values.
    pub fn prepare(&self, enrollments: &Enrollments, test: &Matrix<f64>) -> ScoreFactors {
        self.scorer.prepare(enrollments, test)
    }

    /// The log-likelihood ratio of each pair of a set of `enrolled` and a set of `tests`, whose vectors each have a
    /// covariance of their own. It is the two-covariance score with `B = ΦΦᵀ` and `W = Σ`.
    ///
    /// # Errors
    /// If one of those is no covariance.
    ///
    /// # Panics
    /// If the vectors or covariances do not have [`SimplifiedModel::dim`] dimensions, or a pair is out of range.
    pub fn score_uncertain(
        &self,
        propagation: Propagation,
        enrolled: &UncertainVectors<'_>,
        tests: &UncertainVectors<'_>,
        pairs: &[[u32; 2]],
    ) -> Result<Vec<f64>, LinalgError> {
        // `scorer` has only the q directions of the speaker, and this score needs all d.
        let form = self.covariances().diagonal_form()?;
        form.score_uncertain(propagation, enrolled, tests, pairs, |_, _| 1.0)
    }
}

impl Trainer for SimplifiedSettings {
    type Model = SimplifiedModel;
    type Error = Error;

    fn validate(&self) -> Result<(), Error> {
        SimplifiedSettings::validate(self)
    }

    fn iterations(&self) -> usize {
        self.iterations
    }

    fn initial(&self, data: &LabeledVectors) -> Result<SimplifiedModel, Error> {
        SimplifiedModel::initial(self, data.statistics())
    }

    fn update(&self, model: &mut SimplifiedModel, data: &LabeledVectors) -> Result<f64, Error> {
        model.update(data.statistics())
    }

    fn shrink(
        &self,
        model: SimplifiedModel,
        data: &LabeledVectors,
        seed: u64,
    ) -> Result<(SimplifiedModel, [f64; 2]), Error> {
        let strengths = data.plda_strengths(self.shrinkage, model.speaker_factors().cols(), seed)?;
        Ok((model.with_shrinkage(strengths)?, strengths))
    }
}

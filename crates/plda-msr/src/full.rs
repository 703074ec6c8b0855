//! The full model of Prince and Elder.

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, Eigen, LinalgError, inverse};
use ivlab_plda_core::{
    Enrollments, LabeledVectors, Propagation, ScoreFactors, SpeakerCovariances, SpeakerStatistics, Trainer, Training,
    UncertainVectors,
};

use crate::error::require;
use crate::speaker_moments::SpeakerMoments;
use crate::{Error, FullSettings, SimplifiedModel};

/// Each noise variance is at least this fraction of its dimension's within-speaker variance. Otherwise the channel
/// factors could explain all of it.
const NOISE_FLOOR: f64 = 1e-6;

/// `x = m + Fh + Gw + ε`, with a speaker factor `h ~ N(0, I)` of q values, a channel factor `w ~ N(0, I)` of r values
/// for each recording, and `ε ~ N(0, Σ)` for a diagonal `Σ`.
#[derive(Clone, Debug, PartialEq)]
pub struct FullModel {
    channel_factors: Matrix<f64>,
    noise: Vec<f64>,
    /// The model with `w` integrated out, whose residual covariance is `GGᵀ + Σ`.
    marginal: SimplifiedModel,
}

impl FullModel {
    /// The model with the given `m` (d), `F` (d × q), `G` (d × r) and diagonal of `Σ` (d), and no shrinkage.
    pub fn new(
        mean: Vec<f64>,
        speaker_factors: Matrix<f64>,
        channel_factors: Matrix<f64>,
        noise: Vec<f64>,
    ) -> Result<Self, Error> {
        let dim = mean.len();
        let shapes_agree = [speaker_factors.rows(), channel_factors.rows(), noise.len()] == [dim; 3];
        require(shapes_agree && speaker_factors.cols() > 0, "the shapes of its parts disagree")?;
        require(noise.iter().all(|&variance| variance > 0.0), "a noise variance is not positive")?;
        let residual = channel_factors.dot_transposed(&channel_factors).plus(&Matrix::from_diagonal(&noise));
        let marginal = SimplifiedModel::new(mean, speaker_factors, residual)?;
        Ok(Self { channel_factors, noise, marginal })
    }

    /// The same parameters, scored with `FFᵀ` and `GGᵀ + Σ` shrunk by these strengths.
    pub fn with_shrinkage(self, strengths: [f64; 2]) -> Result<Self, Error> {
        Ok(Self { marginal: self.marginal.with_shrinkage(strengths)?, ..self })
    }

    /// Trains on the rows of `vectors`, with a small speaker number for each. `seed` picks the speakers that
    /// automatic shrinkage holds out.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn train(
        settings: &FullSettings,
        vectors: &Matrix<f64>,
        speakers: &[usize],
        seed: u64,
    ) -> Result<(Self, Training), Error> {
        ivlab_plda_core::train(settings, vectors, speakers, seed)
    }

    /// The model that EM starts from: `F` spans the leading LDA directions, and `G` and `Σ` split all other variation
    /// as probabilistic PCA does.
    pub fn initial(settings: &FullSettings, statistics: &SpeakerStatistics) -> Result<Self, Error> {
        let dim = statistics.dim();
        let (rank, channel_rank) = settings.ranks_for(dim, statistics.speakers())?;
        let (covariances, speaker_factors) = statistics.moment_covariances().reduced(rank)?;
        let Eigen { values, vectors, .. } = Eigen::new(&covariances.within)?;
        let minor_values = &values[channel_rank.min(dim - 1)..];
        let noise_level = minor_values.iter().sum::<f64>() / minor_values.len() as f64;
        let channel_factors = Matrix::from_fn(dim, channel_rank, |row, col| {
            vectors[(row, col)] * (values[col] - noise_level).max(0.0).sqrt()
        });
        let noise = floored_noise(&covariances.within, &channel_factors, &channel_factors, 1.0, statistics);
        Self::new(covariances.mean, speaker_factors, channel_factors, noise)
    }

    /// One EM iteration, which leaves `m` as it is. Returns the log-likelihood per vector of the parameters as they
    /// were before.
    ///
    /// It gives the result of [`plain::full_e_step`](crate::plain::full_e_step) and
    /// [`plain::full_m_step`](crate::plain::full_m_step), with a floor under the noise variances.
    pub fn update(&mut self, statistics: &SpeakerStatistics) -> Result<f64, Error> {
        let vector_count = statistics.vectors() as f64;
        let speaker = self.marginal.speaker_moments(statistics)?;
        let joint = self.joint_moments(&speaker, vector_count)?;

        let factors = Cholesky::new(&joint.second_moment)?.solve_rows(&joint.cross_moment); // [F G]
        let noise = floored_noise(&speaker.scatter, &factors, &joint.cross_moment, vector_count, statistics);
        let rank = self.speaker_factors().cols();
        let speaker_factors = factors.select_cols(0..rank);
        let channel_factors = factors.select_cols(rank..factors.cols());
        let next = Self::new(self.mean().to_vec(), speaker_factors, channel_factors, noise)?;
        *self = next.with_shrinkage(self.shrinkage())?;
        Ok(speaker.objective)
    }

    /// The moments of `z = [h; w]`, from those of `h`. Here `x` is a vector less `m`.
    ///
    /// Given `h`, a recording's `w` has covariance `C = (I + GᵀΣ⁻¹G)⁻¹` and mean `M·e`, where `M = C·GᵀΣ⁻¹` and
    /// `e = x − Fh`. That is linear in `x` and `h`, so the moments of `w` follow from theirs, and no speaker's
    /// recordings have to be stacked.
    fn joint_moments(&self, speaker: &SpeakerMoments, vector_count: f64) -> Result<JointMoments, LinalgError> {
        let channel = &self.channel_factors; // G
        let factors = self.speaker_factors(); // F
        let weighted =
            Matrix::from_fn(channel.rows(), channel.cols(), |row, col| channel[(row, col)] / self.noise[row]); // Σ⁻¹G
        let covariance = inverse(&weighted.transposed_dot(channel).plus(&Matrix::identity(channel.cols())))?; // C
        let gain = covariance.dot_transposed(&weighted); // M

        // The name `x_e` means the sum of E[x·eᵀ] over all vectors, and so on.
        let x_h = &speaker.cross_moment;
        let h_h = &speaker.second_moment;
        let x_e = speaker.scatter.minus(&x_h.dot_transposed(factors));
        let e_h = x_h.minus(&factors.dot(h_h));
        let e_e = x_e.minus(&factors.dot_transposed(&e_h));
        let x_w = x_e.dot_transposed(&gain);
        let w_h = gain.dot(&e_h);
        let mut w_w = gain.dot(&e_e).dot_transposed(&gain);
        w_w.add_scaled(vector_count, &covariance);

        let mut second_moment = side_by_side(h_h, &w_h.transpose());
        second_moment.append(&side_by_side(&w_h, &w_w));
        Ok(JointMoments { cross_moment: side_by_side(x_h, &x_w), second_moment })
    }

    /// The length of an embedding, d.
    pub fn dim(&self) -> usize {
        self.marginal.dim()
    }

    /// `m`. Length d.
    pub fn mean(&self) -> &[f64] {
        self.marginal.mean()
    }

    /// `F`. d × q.
    pub fn speaker_factors(&self) -> &Matrix<f64> {
        self.marginal.speaker_factors()
    }

    /// `G`. d × r.
    pub fn channel_factors(&self) -> &Matrix<f64> {
        &self.channel_factors
    }

    /// The diagonal of `Σ`. Length d.
    pub fn noise(&self) -> &[f64] {
        &self.noise
    }

    /// The strengths with which `FFᵀ` and `GGᵀ + Σ` are shrunk for scoring.
    pub fn shrinkage(&self) -> [f64; 2] {
        self.marginal.shrinkage()
    }

    /// `m`, `B` and `W` as they are scored.
    pub fn covariances(&self) -> SpeakerCovariances {
        self.marginal.covariances()
    }

    /// Prepares the log-likelihood ratio of every enrolled speaker against every row of `test`.
    ///
    /// # Panics
    /// If the vectors do not have [`FullModel::dim`] values.
    pub fn prepare(&self, enrollments: &Enrollments, test: &Matrix<f64>) -> ScoreFactors {
        self.marginal.prepare(enrollments, test)
    }

    /// The log-likelihood ratio of each pair of a set of `enrolled` and a set of `tests`, whose vectors each have a
    /// covariance of their own. It is the two-covariance score with `B = FFᵀ` and `W = GGᵀ + Σ`.
    ///
    /// # Errors
    /// If one of those is no covariance.
    ///
    /// # Panics
    /// If the vectors or covariances do not have [`FullModel::dim`] dimensions, or a pair is out of range.
    pub fn score_uncertain(
        &self,
        propagation: Propagation,
        enrolled: &UncertainVectors<'_>,
        tests: &UncertainVectors<'_>,
        pairs: &[[u32; 2]],
    ) -> Result<Vec<f64>, LinalgError> {
        self.marginal.score_uncertain(propagation, enrolled, tests, pairs)
    }
}

impl Trainer for FullSettings {
    type Model = FullModel;
    type Error = Error;

    fn validate(&self) -> Result<(), Error> {
        FullSettings::validate(self)
    }

    fn iterations(&self) -> usize {
        self.iterations
    }

    fn initial(&self, data: &LabeledVectors) -> Result<FullModel, Error> {
        FullModel::initial(self, data.statistics())
    }

    fn update(&self, model: &mut FullModel, data: &LabeledVectors) -> Result<f64, Error> {
        model.update(data.statistics())
    }

    fn shrink(&self, model: FullModel, data: &LabeledVectors, seed: u64) -> Result<(FullModel, [f64; 2]), Error> {
        let strengths = data.plda_strengths(self.shrinkage, model.speaker_factors().cols(), seed)?;
        Ok((model.with_shrinkage(strengths)?, strengths))
    }
}

/// The sums that the M-step needs, for `z = [h; w]`.
struct JointMoments {
    /// `Y = Σ_k Σ_i (x_ki − m) E[z_ki]ᵀ`. d × (q + r).
    cross_moment: Matrix<f64>,
    /// `A = Σ_k Σ_i E[z_ki z_kiᵀ]`. (q + r) × (q + r).
    second_moment: Matrix<f64>,
}

/// `diag(total − left·rightᵀ) / count`, floored. The floor depends on the data alone, so the objective still never falls.
fn floored_noise(
    total: &Matrix<f64>,
    left: &Matrix<f64>,
    right: &Matrix<f64>,
    count: f64,
    statistics: &SpeakerStatistics,
) -> Vec<f64> {
    let floor_per_scatter = NOISE_FLOOR / statistics.vectors() as f64;
    let mut noise = Vec::new();
    for index in 0..total.rows() {
        let explained: f64 = left.row(index).iter().zip(right.row(index)).map(|(a, b)| a * b).sum();
        let variance = (total[(index, index)] - explained) / count;
        let floor = floor_per_scatter * statistics.within_scatter()[(index, index)];
        noise.push(variance.max(floor));
    }
    noise
}

fn side_by_side(left: &Matrix<f64>, right: &Matrix<f64>) -> Matrix<f64> {
    let rows = left.iter_rows().zip(right.iter_rows()).map(|(left, right)| [left, right].concat());
    Matrix::from_rows(left.cols() + right.cols(), rows)
}

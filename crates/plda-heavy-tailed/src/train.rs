//! Variational EM: the simplified model's EM, with each vector weighted by its expected scale.
//!
//! The papers set a weight from the part of its vector outside the speaker subspace alone. Here that is only the
//! start. Later weights are the exact variational ones, so every step raises the bound on the likelihood.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use ivlab_math::Matrix;
use ivlab_math::linalg::Cholesky;
use ivlab_math::parallel::blocks;
use ivlab_plda_core::{LabeledVectors, SpeakerCovariances, SpeakerSums, Training};
use statrs::function::gamma::ln_gamma;

use crate::{Error, Model, Settings};

/// The vectors that are copied at once.
const BLOCK_ROWS: usize = 4096;

impl Model {
    /// Trains on the rows of `vectors`, with a small speaker number for each. The objectives are a lower bound on the
    /// log-likelihood per vector.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn train(settings: &Settings, vectors: &Matrix<f64>, speakers: &[usize]) -> Result<(Self, Training), Error> {
        settings.validate()?;
        let labeled = LabeledVectors::new(vectors, speakers)?;
        let statistics = labeled.statistics();
        let rank = settings.rank_for(statistics.dim(), statistics.speakers())?;
        let (start, speaker_factors) = statistics.moment_covariances().reduced(rank)?;
        let mut model = Self::new(start.mean, speaker_factors, start.within, settings.nu)?;

        let data = Data::new(&labeled);
        let mut weights = Vec::with_capacity(vectors.rows());
        data.for_each_vector(&model, |_, coordinates| weights.push(model.scale_of(coordinates)));
        let mut objectives = Vec::new();
        for _ in 0..settings.iterations {
            let sums = data.weighted_sums(model.mean(), &weights);
            let posteriors = e_step(&model, &sums);
            objectives.push(bound(&model, &sums, &posteriors, &weights)?);
            let (speaker_factors, residual) = m_step(&sums, &posteriors, weights.len())?;
            model = Self::new(model.mean().to_vec(), speaker_factors, residual, settings.nu)?;
            weights = data.expected_scales(&model, &posteriors);
            model = with_unit_mean_weight(&model, &mut weights)?;
        }

        let strengths = [0.0, settings.shrinkage];
        let no_between = Matrix::zeros(model.dim(), model.dim());
        let shrunk =
            SpeakerCovariances::new(model.mean().to_vec(), no_between, model.residual().clone()).shrunk(strengths);
        let model = Self::new(shrunk.mean, model.speaker_factors().clone(), shrunk.within, settings.nu)?;
        Ok((model, Training::new(objectives, strengths)))
    }
}

/// The training vectors.
struct Data<'a> {
    vectors: &'a Matrix<f64>,
    /// Each vector's speaker, numbered without gaps.
    speakers: Vec<usize>,
    speaker_count: usize,
    /// The variance that each vector is given in the directions where the data have none. Usually it is zero.
    filling: Matrix<f64>,
}

/// The statistics of the centred vectors, in which each counts by its weight `β`.
struct WeightedSums {
    /// `n_k = Σ_i β_ki`
    counts: Vec<f64>,
    /// `f_k = Σ_i β_ki x_ki`. K × d.
    first_order: Matrix<f64>,
    /// `S = Σ β x xᵀ`. d × d.
    scatter: Matrix<f64>,
}

/// The speakers' factors `h`, in a basis where every posterior covariance is diagonal. Both are K × r.
struct Posteriors {
    means: Matrix<f64>,
    variances: Matrix<f64>,
}

impl<'a> Data<'a> {
    fn new(labeled: &LabeledVectors<'a>) -> Self {
        let vectors = labeled.vectors();
        let labels = labeled.labels();
        let distinct = Vec::from_iter(labels.iter().collect::<BTreeSet<_>>());
        let speakers = labels.iter().map(|label| distinct.partition_point(|&other| other < label)).collect();
        let observed = SpeakerSums::from_labeled(vectors, labels).within_scatter();
        let filling = labeled.statistics().within_scatter().minus(&observed).scaled((vectors.rows() as f64).recip());
        Self { vectors, speakers, speaker_count: distinct.len(), filling }
    }

    /// Calls `visit` with each vector's row and its diagonal coordinates.
    fn for_each_vector(&self, model: &Model, mut visit: impl FnMut(usize, &[f64])) {
        for rows in blocks(self.vectors.rows(), BLOCK_ROWS) {
            let coordinates = model.form.project(&self.vectors.select_rows(rows.clone()));
            for (row, coordinates) in rows.zip(coordinates.iter_rows()) {
                visit(row, coordinates);
            }
        }
    }

    fn weighted_sums(&self, mean: &[f64], weights: &[f64]) -> WeightedSums {
        let mut sums = WeightedSums {
            counts: vec![0.0; self.speaker_count],
            first_order: Matrix::zeros(self.speaker_count, mean.len()),
            scatter: self.filling.scaled(weights.iter().sum()),
        };
        for rows in blocks(self.vectors.rows(), BLOCK_ROWS) {
            let mut block = self.vectors.select_rows(rows.clone()).centered(mean);
            for (row, vector) in rows.zip(block.iter_rows_mut()) {
                let speaker = self.speakers[row];
                let weight = weights[row];
                sums.counts[speaker] += weight;
                for (sum, value) in sums.first_order.row_mut(speaker).iter_mut().zip(vector) {
                    *sum += weight * *value;
                    *value *= weight.sqrt();
                }
            }
            sums.scatter.add_scaled(1.0, &block.transposed_dot(&block));
        }
        sums
    }

    /// `β = (ν + d) / (ν + E[(x − Φh)ᵀP(x − Φh)])` for each vector.
    fn expected_scales(&self, model: &Model, posteriors: &Posteriors) -> Vec<f64> {
        let transform = &model.form.transform;
        let factors = transform.dot(model.speaker_factors());
        let centers = posteriors.means.dot_transposed(&factors);
        // What each speaker's own uncertainty adds, and what the filling adds.
        let of_speakers = posteriors.variances.dot(&Matrix::column(&factors.transposed_dot(&factors).diagonal()));
        let of_filling = transform.dot(&self.filling).dot_transposed(transform).trace();

        let mut scales = Vec::with_capacity(self.vectors.rows());
        self.for_each_vector(model, |row, coordinates| {
            let speaker = self.speakers[row];
            let offsets = coordinates.iter().zip(centers.row(speaker)).map(|(value, center)| value - center);
            let distance = offsets.map(|offset| offset * offset).sum::<f64>() + of_speakers[(speaker, 0)] + of_filling;
            scales.push((model.nu() + model.dim() as f64) / (model.nu() + distance));
        });
        scales
    }
}

/// In the diagonal coordinates, a factor has the precision `1 + n·ψ`, and the mean `√ψ·f` over that.
fn e_step(model: &Model, sums: &WeightedSums) -> Posteriors {
    let form = model.form.leading(model.rank());
    let projected = sums.first_order.dot_transposed(&form.transform);
    let variance = |speaker: usize, index: usize| (1.0 + sums.counts[speaker] * form.psi[index]).recip();
    let mean = |speaker, index: usize| variance(speaker, index) * form.psi[index].sqrt() * projected[(speaker, index)];
    Posteriors {
        means: Matrix::from_fn(projected.rows(), model.rank(), mean),
        variances: Matrix::from_fn(projected.rows(), model.rank(), variance),
    }
}

/// `Φ = Y·A⁻¹` and `Σ = (S − ΦYᵀ) / N`, where `Y = Σ f_k h_kᵀ` and `A = Σ n_k (C_k + h_k h_kᵀ)`.
fn m_step(sums: &WeightedSums, posteriors: &Posteriors, vectors: usize) -> Result<(Matrix<f64>, Matrix<f64>), Error> {
    let Posteriors { means, variances } = posteriors;
    let cross_moment = sums.first_order.transposed_dot(means);
    let weighted_means = Matrix::from_fn(means.rows(), means.cols(), |row, col| sums.counts[row] * means[(row, col)]);
    let weighted_variances = Matrix::column(&sums.counts).transposed_dot(variances);
    let second_moment = weighted_means.transposed_dot(means).plus(&Matrix::from_diagonal(weighted_variances.row(0)));

    let speaker_factors = Cholesky::new(&second_moment)?.solve_rows(&cross_moment);
    let unexplained = sums.scatter.minus(&speaker_factors.dot_transposed(&cross_moment));
    // Rounding leaves it slightly asymmetric, so it is averaged with its transpose.
    let residual = unexplained.plus(&unexplained.transpose()).scaled(0.5 / vectors as f64);
    Ok((speaker_factors, residual))
}

/// Divides the weights and `Σ` by the mean weight, which the prior wants at 1. Plain EM gets there very slowly.
fn with_unit_mean_weight(model: &Model, weights: &mut [f64]) -> Result<Model, Error> {
    let factor = weights.len() as f64 / weights.iter().sum::<f64>();
    for weight in weights {
        *weight *= factor;
    }
    Model::new(model.mean().to_vec(), model.speaker_factors().clone(), model.residual().scaled(factor), model.nu())
}

/// The variational bound per vector. Each scale has a gamma posterior with the shape `(ν + d) / 2` and the mean `β`.
fn bound(model: &Model, sums: &WeightedSums, posteriors: &Posteriors, weights: &[f64]) -> Result<f64, Error> {
    let dim = model.dim() as f64;
    let prior_shape = model.nu() / 2.0;
    let shape = prior_shape + dim / 2.0;
    let residual = Cholesky::new(model.residual())?;

    let mut total = -0.5 * residual.solve_rows(&sums.scatter).trace();
    for (mean, variance) in posteriors.means.as_slice().iter().zip(posteriors.variances.as_slice()) {
        total += 0.5 * (mean * mean / variance + variance.ln());
    }
    for weight in weights {
        total += shape * weight.ln() - prior_shape * (weight - 1.0);
    }
    let of_gaussian = -0.5 * (dim * TAU.ln() + residual.log_determinant());
    let of_gamma =
        prior_shape * prior_shape.ln() - ln_gamma(prior_shape) - shape * shape.ln() + ln_gamma(shape) + dim / 2.0;
    Ok(of_gaussian + of_gamma + total / weights.len() as f64)
}

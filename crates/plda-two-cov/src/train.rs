//! Ioffe's EM, in its fast form. The same steps are in plain form in `plain.rs`.

use std::f64::consts::TAU;

use ivlab_math::Matrix;
use ivlab_plda_core::{LabeledVectors, SpeakerCovariances, SpeakerStatistics, Trainer, Training};

use crate::{Error, Model, Settings};

impl Trainer for Settings {
    type Model = Model;
    type Error = Error;

    fn validate(&self) -> Result<(), Error> {
        Settings::validate(self)
    }

    fn iterations(&self) -> usize {
        self.iterations
    }

    fn initial(&self, data: &LabeledVectors) -> Result<Model, Error> {
        Model::initial(self, data.statistics())
    }

    fn update(&self, model: &mut Model, data: &LabeledVectors) -> Result<f64, Error> {
        let objective = model.update(data.statistics())?;
        if !(self.between.is_full() && self.within.is_full()) {
            model.form = self.constrain(model.covariances()?).diagonal_form()?;
        }
        Ok(objective)
    }

    fn shrink(&self, mut model: Model, data: &LabeledVectors, seed: u64) -> Result<(Model, [f64; 2]), Error> {
        let strengths = data.plda_strengths(self.shrinkage, model.dim(), seed)?;
        if strengths != [0.0; 2] {
            model.form = model.covariances()?.shrunk(strengths).diagonal_form()?;
        }
        Ok((model, strengths))
    }
}

impl Settings {
    fn constrain(&self, covariances: SpeakerCovariances) -> SpeakerCovariances {
        let between = self.between.impose(&covariances.between);
        let within = self.within.impose(&covariances.within);
        SpeakerCovariances::new(covariances.mean, between, within)
    }
}

impl Model {
    /// Trains on the rows of `vectors`, with a small speaker number for each. `seed` picks the speakers that
    /// automatic shrinkage holds out.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn train(
        settings: &Settings,
        vectors: &Matrix<f64>,
        speakers: &[usize],
        seed: u64,
    ) -> Result<(Self, Training), Error> {
        ivlab_plda_core::train(settings, vectors, speakers, seed)
    }

    /// The model that EM starts from: the covariance of the speakers' means, and that of vectors about them.
    pub fn initial(settings: &Settings, statistics: &SpeakerStatistics) -> Result<Self, Error> {
        Self::from_covariances(&settings.constrain(statistics.moment_covariances()), settings.rescale)
    }

    /// One EM iteration with full covariances. Returns the log-likelihood per vector of the model as it was before.
    ///
    /// It gives the result of [`plain::e_step`](crate::plain::e_step) and [`plain::m_step`](crate::plain::m_step).
    /// It works in the model's diagonal coordinates, where a speaker's posterior needs no inverse and `B` may be
    /// singular.
    pub fn update(&mut self, statistics: &SpeakerStatistics) -> Result<f64, Error> {
        let dim = self.dim();
        let vector_count = statistics.vectors() as f64;
        let speaker_count = statistics.speakers() as f64;
        let mut within_sum = self.transform().dot(statistics.within_scatter()).dot_transposed(self.transform());
        let mut between_sum = Matrix::zeros(dim, dim);

        // The deviance is −2 × the log-likelihood. This part is of the vectors about their speakers' means, and the
        // loop adds the part of those means.
        let log_normalizer = dim as f64 * TAU.ln() - self.within_precision()?.log_determinant();
        let mut deviance = vector_count * log_normalizer + within_sum.trace();

        // The E-step. Row k of these three matrices is ū_k, y_k and √n_k·(ū_k − y_k).
        let speaker_means = self.form.project(statistics.speaker_means());
        let mut posterior_means = Matrix::zeros(speaker_means.rows(), dim);
        let mut residuals = Matrix::zeros(speaker_means.rows(), dim);
        for (speaker, &count) in statistics.counts().iter().enumerate() {
            let count = count as f64;
            for (index, &psi) in self.psi().iter().enumerate() {
                let mean = speaker_means[(speaker, index)];
                // The prior variance of y over its posterior variance.
                let variance_ratio = count * psi + 1.0;
                let posterior_variance = psi / variance_ratio;
                deviance += variance_ratio.ln() + count * mean * mean / variance_ratio;
                posterior_means[(speaker, index)] = count * posterior_variance * mean;
                residuals[(speaker, index)] = count.sqrt() * mean / variance_ratio;
                between_sum[(index, index)] += posterior_variance;
                within_sum[(index, index)] += count * posterior_variance;
            }
        }
        between_sum.add_scaled(1.0, &posterior_means.transposed_dot(&posterior_means));
        within_sum.add_scaled(1.0, &residuals.transposed_dot(&residuals));

        // The M-step gives B and W in the old coordinates, so they are made diagonal again.
        let between = between_sum.scaled(speaker_count.recip());
        let within = within_sum.scaled(vector_count.recip());
        let next = SpeakerCovariances::new(vec![0.0; dim], between, within).diagonal_form()?;
        self.form.transform = next.transform.dot(self.transform());
        self.form.psi = next.psi;
        Ok(-0.5 * deviance / vector_count)
    }
}

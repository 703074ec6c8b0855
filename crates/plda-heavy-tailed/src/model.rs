//! The model and its fast score.

use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_plda_core::{DiagonalForm, SpeakerCovariances};
use rayon::prelude::*;

use crate::Error;
use crate::settings::check_nu;

/// `x = m + Φh + ε`, with `h ~ N(0, I)` of r values, and `ε` of Student's distribution with `ν` degrees of freedom.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    speaker_factors: Matrix<f64>,
    residual: Matrix<f64>,
    nu: f64,
    /// The coordinates in which `Σ` is `I`, and the speaker moves only the first r values, by `√ψ·h`.
    pub(crate) form: DiagonalForm,
}

/// All that a score needs of one speaker's vectors, in the model's diagonal coordinates.
struct Side {
    /// `a = Σ β_i √ψ·u_i`. Length r.
    linear: Vec<f64>,
    /// `Σ β_i`
    weight: f64,
    /// `E` of these vectors alone.
    evidence: f64,
}

impl Model {
    /// The model with the given `m` (d), `Φ` (d × r, with r < d), `Σ` (d × d) and `ν`.
    pub fn new(mean: Vec<f64>, speaker_factors: Matrix<f64>, residual: Matrix<f64>, nu: f64) -> Result<Self, Error> {
        check_nu(nu)?;
        let dim = mean.len();
        let shapes_agree = [speaker_factors.rows(), residual.rows(), residual.cols()] == [dim; 3];
        let has_subspace = (1..dim).contains(&speaker_factors.cols());
        if !(shapes_agree && has_subspace && mean.iter().all(|value| value.is_finite())) {
            return Err(Error::InvalidModel);
        }
        let covariances = SpeakerCovariances::new(mean, speaker_factors.dot_transposed(&speaker_factors), residual);
        let form = covariances.diagonal_form()?;
        Ok(Self { speaker_factors, residual: covariances.within, nu, form })
    }

    /// The length of an embedding, d.
    pub fn dim(&self) -> usize {
        self.form.mean.len()
    }

    /// The size r of the speaker subspace.
    pub fn rank(&self) -> usize {
        self.speaker_factors.cols()
    }

    /// `m`. Length d.
    pub fn mean(&self) -> &[f64] {
        &self.form.mean
    }

    /// `Φ`. d × r.
    pub fn speaker_factors(&self) -> &Matrix<f64> {
        &self.speaker_factors
    }

    /// `Σ`. d × d.
    pub fn residual(&self) -> &Matrix<f64> {
        &self.residual
    }

    /// The degrees of freedom `ν`.
    pub fn nu(&self) -> f64 {
        self.nu
    }

    /// [`plain::score`](crate::plain::score) for each pair of a place in `speakers` and a row of `tests`. Each speaker
    /// is some rows of `enrolled`.
    ///
    /// # Panics
    /// If the vectors do not have [`Model::dim`] values, or a row or a pair is out of range.
    pub fn score(
        &self,
        enrolled: &Matrix<f64>,
        speakers: &[Range<usize>],
        tests: &Matrix<f64>,
        pairs: &[[u32; 2]],
    ) -> Vec<f64> {
        let enrolled = self.form.project(enrolled);
        let tests = self.form.project(tests);
        let speakers: Vec<Side> = speakers.iter().map(|rows| self.side(&enrolled, rows.clone())).collect();
        let tests: Vec<Side> = (0..tests.rows()).map(|row| self.side(&tests, row..row + 1)).collect();
        let score = |&[speaker, test]: &[u32; 2]| {
            let speaker = &speakers[speaker as usize];
            let test = &tests[test as usize];
            let linear = speaker.linear.iter().zip(&test.linear).map(|(first, second)| first + second);
            self.evidence(linear, speaker.weight + test.weight) - speaker.evidence - test.evidence
        };
        pairs.par_iter().map(score).collect()
    }

    /// `β` of a vector in diagonal coordinates, where `xᵀGx` is the squared length of all but its first r values.
    pub(crate) fn scale_of(&self, coordinates: &[f64]) -> f64 {
        let outside = &coordinates[self.rank()..];
        let distance: f64 = outside.iter().map(|value| value * value).sum();
        (self.nu + outside.len() as f64) / (self.nu + distance)
    }

    fn side(&self, coordinates: &Matrix<f64>, rows: Range<usize>) -> Side {
        let mut linear = vec![0.0; self.rank()];
        let mut weight = 0.0;
        for row in rows {
            let vector = coordinates.row(row);
            let scale = self.scale_of(vector);
            weight += scale;
            for ((sum, psi), value) in linear.iter_mut().zip(&self.form.psi).zip(vector) {
                *sum += scale * psi.sqrt() * value;
            }
        }
        Side { evidence: self.evidence(linear.iter().copied(), weight), linear, weight }
    }

    /// `E`, where `K` is the diagonal `1 + weight·ψ`.
    fn evidence(&self, linear: impl Iterator<Item = f64>, weight: f64) -> f64 {
        let mut doubled = 0.0;
        for (value, psi) in linear.zip(&self.form.psi) {
            let precision = 1.0 + weight * psi;
            doubled += value * value / precision - precision.ln();
        }
        0.5 * doubled
    }
}

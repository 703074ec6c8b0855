//! Trials whose vectors each have a covariance, and their brute-force scores.

// Each test binary that includes this file uses a part of it.
#![allow(dead_code)]

use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, Eigen, LinalgError};
use ivlab_plda_core::{Propagation, SpeakerCovariances, UncertainVectors};

use crate::speakers::{noise, outer, stacked_covariance};

pub(crate) const EVERY_PROPAGATION: [Propagation; 3] = [Propagation::None, Propagation::Diagonal, Propagation::Exact];

/// Every speaker against every vector.
pub(crate) struct UncertainTrials {
    pub(crate) vectors: Matrix<f64>,
    pub(crate) covariances: Vec<Option<Matrix<f64>>>,
    /// Each speaker's rows.
    pub(crate) speakers: Vec<Range<usize>>,
}

impl UncertainTrials {
    /// `counts` holds each speaker's number of vectors. The covariances have all ranks, and row r has none if bit r of
    /// `certain` is set.
    pub(crate) fn new(seed: u64, dim: usize, counts: &[usize], certain: u64) -> Self {
        let mut speakers = Vec::new();
        let mut rows = 0;
        for count in counts {
            speakers.push(rows..rows + count);
            rows += count;
        }
        let mut covariances = Vec::new();
        for row in 0..rows {
            let factor = noise(seed, &format!("covariance {row}"), dim, 1 + row % dim);
            covariances.push(((certain >> row) & 1 == 0).then(|| outer(&factor)));
        }
        Self { vectors: noise(seed, "vectors", rows, dim).scaled(3.0), covariances, speakers }
    }

    /// The scores of a back end. Speakers × vectors.
    pub(crate) fn score_all(
        &self,
        score: impl Fn(&UncertainVectors<'_>, &UncertainVectors<'_>, &[[u32; 2]]) -> Result<Vec<f64>, LinalgError>,
    ) -> Matrix<f64> {
        let enrolled = UncertainVectors::new(&self.vectors, &self.covariances).grouped(&self.speakers);
        let tests = UncertainVectors::new(&self.vectors, &self.covariances);
        let mut pairs = Vec::new();
        for speaker in 0..self.speakers.len() as u32 {
            pairs.extend((0..self.vectors.rows() as u32).map(|test| [speaker, test]));
        }
        Matrix::from_vec(self.speakers.len(), self.vectors.rows(), score(&enrolled, &tests, &pairs).unwrap())
    }

    /// The scores of a formula that takes a trial's vectors and their covariances, with the test last.
    pub(crate) fn score_each(&self, score: impl Fn(&Matrix<f64>, &[Matrix<f64>]) -> f64) -> Matrix<f64> {
        let zero = Matrix::zeros(self.vectors.cols(), self.vectors.cols());
        Matrix::from_fn(self.speakers.len(), self.vectors.rows(), |speaker, test| {
            let rows = self.speakers[speaker].clone().chain([test]);
            let covariance = |row: usize| self.covariances[row].as_ref().unwrap_or(&zero).clone();
            let covariances: Vec<Matrix<f64>> = rows.clone().map(covariance).collect();
            score(&self.vectors.select_rows(rows), &covariances)
        })
    }

    /// The log-ratios of stacked Gaussians: one speaker for all of a trial's vectors, against another for the test.
    pub(crate) fn stacked_llrs(&self, model: &SpeakerCovariances, propagation: Propagation) -> Matrix<f64> {
        self.score_each(|vectors, covariances| {
            let kept: Vec<_> = covariances.iter().map(|covariance| kept_part(model, propagation, covariance)).collect();
            let density = |rows: Range<usize>| log_density(model, &vectors.select_rows(rows.clone()), &kept[rows]);
            let test = vectors.rows() - 1;
            density(0..test + 1) - density(0..test) - density(test..test + 1)
        })
    }
}

/// What `propagation` keeps of a covariance, in the vectors' own coordinates.
fn kept_part(model: &SpeakerCovariances, propagation: Propagation, covariance: &Matrix<f64>) -> Matrix<f64> {
    match propagation {
        Propagation::Exact => covariance.clone(),
        Propagation::Diagonal => {
            let basis = Eigen::joint(&model.between, &model.within).unwrap().vectors;
            let variances = basis.transposed_dot(covariance).dot(&basis).diagonal();
            let back = model.within.dot(&basis);
            back.dot(&Matrix::from_diagonal(&variances)).dot_transposed(&back)
        }
        _ => covariance.scaled(0.0),
    }
}

/// The log-density of one speaker's stacked vectors, without the constant that cancels in a ratio.
fn log_density(model: &SpeakerCovariances, vectors: &Matrix<f64>, covariances: &[Matrix<f64>]) -> f64 {
    let dim = vectors.cols();
    let size = vectors.rows() * dim;
    let own = Matrix::from_fn(size, size, |row, col| {
        if row / dim == col / dim { covariances[row / dim][(row % dim, col % dim)] } else { 0.0 }
    });
    let factor = Cholesky::new(&stacked_covariance(model, vectors.rows()).plus(&own)).unwrap();
    let stacked = Matrix::from_vec(1, size, vectors.centered(&model.mean).into_vec());
    let distance = factor.solve_rows(&stacked).dot_transposed(&stacked)[(0, 0)];
    -0.5 * (distance + factor.log_determinant())
}

//! The model, its training and its scores.

use std::collections::BTreeMap;
use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_plda_core::{EstimationError, Training};
use rayon::prelude::*;

use crate::plain::{self, dot, length, with_length};
use crate::von_mises_fisher::MOST_CONCENTRATED;
use crate::{Error, Settings, Sphere};

/// A PSDA. It scales every vector that it is given to length 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) direction: Vec<f64>,
    pub(crate) between: f64,
    pub(crate) within: f64,
}

impl Model {
    /// The model with this `μ`, `b` and `w`.
    pub fn new(direction: Vec<f64>, between: f64, within: f64) -> Result<Self, Error> {
        let is_direction = direction.len() >= 2 && (length(&direction) - 1.0).abs() < 1e-6;
        let is_concentration = |value: f64| (0.0..=MOST_CONCENTRATED).contains(&value);
        if !(is_direction && is_concentration(between) && is_concentration(within)) {
            return Err(Error::InvalidModel);
        }
        Ok(Self { direction, between, within })
    }

    /// Trains on the rows of `vectors`, with a speaker number for each.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn train(settings: &Settings, vectors: &Matrix<f64>, speakers: &[usize]) -> Result<(Self, Training), Error> {
        assert_eq!(vectors.rows(), speakers.len(), "one label for each vector");
        settings.validate()?;
        let sums = speaker_sums(vectors, speakers)?;
        let count = vectors.rows();

        // EM starts as if each speaker's direction were known to be that of their sum.
        let mut direction = vec![0.0; vectors.cols()];
        direction[0] = 1.0;
        let mut model = Self { direction, between: 0.0, within: 0.0 };
        plain::m_step(&mut model, &sums, &unit_rows(&sums), count);

        let mut objectives = Vec::new();
        for _ in 0..settings.iterations {
            objectives.push(plain::objective(&model, &sums, count));
            let expected = plain::e_step(&model, &sums);
            plain::m_step(&mut model, &sums, &expected, count);
        }
        Ok((model, Training::new(objectives, [0.0; 2])))
    }

    /// The length of an embedding, d.
    pub fn dim(&self) -> usize {
        self.direction.len()
    }

    /// `μ`, the mean direction of the speakers. Length d.
    pub fn direction(&self) -> &[f64] {
        &self.direction
    }

    /// `b`, the concentration of the speakers about `μ`.
    pub fn between(&self) -> f64 {
        self.between
    }

    /// `w`, the concentration of a speaker's vectors about their own direction.
    pub fn within(&self) -> f64 {
        self.within
    }

    pub(crate) fn sphere(&self) -> Sphere {
        Sphere::new(self.dim())
    }

    /// [`plain::score`] for each pair of a place in `speakers` and a row of `tests`. Each speaker is some rows of
    /// `enrolled`.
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
        assert!(enrolled.cols() == self.dim() && tests.cols() == self.dim(), "the vectors must fit the model");
        let sphere = self.sphere();
        let enrolled = unit_rows(enrolled);
        let tests = unit_rows(tests);

        let mut speaker_sides = Vec::new();
        for rows in speakers {
            let parameter = plain::posterior_parameter(self, &enrolled.select_rows(rows.clone()).sum_row());
            speaker_sides.push(Side::new(sphere, length(&parameter), parameter));
        }
        let mut test_sides = Vec::new();
        for vector in tests.iter_rows() {
            let concentration = length(&plain::posterior_parameter(self, vector));
            test_sides.push(Side::new(sphere, concentration, with_length(vector, self.within)));
        }
        let of_prior = sphere.log_normalizer(self.between);
        let score = |&[speaker, test]: &[u32; 2]| {
            let speaker = &speaker_sides[speaker as usize];
            let test = &test_sides[test as usize];
            let joint_square = speaker.square + 2.0 * dot(&speaker.vector, &test.vector) + test.square;
            let of_both = sphere.log_normalizer(joint_square.max(0.0).sqrt());
            speaker.log_normalizer + test.log_normalizer - of_both - of_prior
        };
        pairs.par_iter().map(score).collect()
    }
}

/// What one side of a trial adds to its score.
struct Side {
    /// Its part of the joint parameter `bμ + we + wt`.
    vector: Vec<f64>,
    /// The squared length of that.
    square: f64,
    /// `log C` of the posterior that this side gives alone.
    log_normalizer: f64,
}

impl Side {
    fn new(sphere: Sphere, concentration: f64, vector: Vec<f64>) -> Self {
        Self { square: dot(&vector, &vector), vector, log_normalizer: sphere.log_normalizer(concentration) }
    }
}

fn unit_rows(vectors: &Matrix<f64>) -> Matrix<f64> {
    Matrix::from_rows(vectors.cols(), vectors.iter_rows().map(|vector| with_length(vector, 1.0)))
}

/// The sum `f_k` of each speaker's unit vectors. K × d.
fn speaker_sums(vectors: &Matrix<f64>, speakers: &[usize]) -> Result<Matrix<f64>, Error> {
    let dim = vectors.cols();
    if dim < 2 {
        return Err(Error::TooFewDimensions(dim));
    }
    if !vectors.iter_rows().all(|vector| length(vector).is_finite()) {
        return Err(EstimationError::NotFinite.into());
    }
    let mut sums: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for (vector, &speaker) in vectors.iter_rows().zip(speakers) {
        let sum = sums.entry(speaker).or_insert_with(|| vec![0.0; dim]);
        for (sum, value) in sum.iter_mut().zip(with_length(vector, 1.0)) {
            *sum += value;
        }
    }
    if sums.len() < 2 {
        return Err(EstimationError::TooFewSpeakers(sums.len()).into());
    }
    // A sum is as long as its number of vectors only if they all have one direction.
    let total_length: f64 = sums.values().map(|sum| length(sum)).sum();
    if total_length > (1.0 - 1e-12) * vectors.rows() as f64 {
        return Err(EstimationError::NoWithinVariation.into());
    }
    Ok(Matrix::from_rows(dim, sums.values()))
}

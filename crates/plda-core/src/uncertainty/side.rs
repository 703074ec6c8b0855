//! The model and the two sides of the trials, in the PLDA's own coordinates.

use std::ops::Range;

use ivlab_math::Matrix;

use super::{Covariance, Propagation, UncertainVectors};
use crate::DiagonalForm;
use crate::diagonal_form::NEGLIGIBLE_PSI;

/// The r directions in which speakers differ.
pub(super) struct SpeakerSpace<'a> {
    /// `Vᵀ`, with all directions. d × d.
    pub transform: &'a Matrix<f64>,
    /// Their rows of `transform`.
    pub directions: Vec<usize>,
    /// `√ψ` for each of them.
    pub deviations: Vec<f64>,
}

impl<'a> SpeakerSpace<'a> {
    pub(super) fn new(form: &'a DiagonalForm) -> Self {
        let directions: Vec<usize> = (0..form.psi.len()).filter(|&index| form.psi[index] > NEGLIGIBLE_PSI).collect();
        let deviations = directions.iter().map(|&index| form.psi[index].sqrt()).collect();
        Self { transform: &form.transform, directions, deviations }
    }

    pub(super) fn rank(&self) -> usize {
        self.directions.len()
    }
}

/// The sets of one side.
pub(super) struct Side<'a> {
    /// Each recording's `u`, before its set's scale.
    coordinates: Matrix<f64>,
    covariances: Vec<Option<&'a dyn Covariance>>,
    sets: &'a [Range<usize>],
    /// One for each set.
    scales: Vec<f64>,
}

/// One recording, after its set's scale.
pub(super) struct Recording {
    /// `u`. Length d.
    pub coordinates: Vec<f64>,
    /// `U`, still in the coordinates of the vectors. d × d.
    pub covariance: Option<Matrix<f64>>,
}

impl<'a> Side<'a> {
    pub(super) fn new(
        form: &DiagonalForm,
        given: &'a UncertainVectors<'a>,
        propagation: Propagation,
        scale: &dyn Fn(&[f64], usize) -> f64,
    ) -> Self {
        let coordinates = form.project(given.vectors);
        let mut scales = Vec::with_capacity(given.sets.len());
        for rows in &given.sets {
            let mean = coordinates.select_rows(rows.clone()).mean_row();
            scales.push(scale(&mean, rows.len()));
        }
        let mut covariances = given.covariances.clone();
        if propagation.is_none() {
            covariances.fill(None);
        }
        Self { coordinates, covariances, sets: &given.sets, scales }
    }

    pub(super) fn set_count(&self) -> usize {
        self.sets.len()
    }

    /// The number of sets in which some recording has a covariance.
    pub(super) fn uncertain_set_count(&self) -> usize {
        self.sets.iter().filter(|&rows| self.covariances[rows.clone()].iter().any(Option::is_some)).count()
    }

    /// The recordings of one set. Each covariance is formed in its turn.
    pub(super) fn recordings(&self, set: usize) -> impl Iterator<Item = Recording> {
        let scale = self.scales[set];
        self.sets[set].clone().map(move |row| Recording {
            coordinates: self.coordinates.row(row).iter().map(|value| scale * value).collect(),
            covariance: self.covariances[row].map(|covariance| covariance.to_covariance().scaled(scale * scale)),
        })
    }
}

pub(super) fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| first * second).sum()
}

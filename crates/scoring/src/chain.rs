//! Transforms, fitted in order and applied.

use std::collections::BTreeSet;

use ivlab_math::Matrix;

use crate::error::{Domain, FitError};
use crate::step::Step;
use crate::{Error, Transform, check_transforms, projections};

/// A fitted list of transforms. It treats each vector alone, so no score depends on the other trials.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub(crate) input_dim: usize,
    pub(crate) steps: Vec<Step>,
}

impl Chain {
    /// The chain that changes nothing.
    pub fn identity(dim: usize) -> Self {
        Self { input_dim: dim, steps: Vec::new() }
    }

    /// The chain of transforms that learn nothing: given matrices and the length normalisations. Any other is an error.
    #[doc(hidden)]
    pub fn given(transforms: &[Transform], dim: usize) -> Result<Self, Error> {
        let is_given = |transform: &Transform| {
            matches!(transform, Transform::Matrix(_) | Transform::LengthNorm | Transform::UnitNorm)
        };
        // A transform that learns something refuses to be fitted on no vectors.
        let rows = usize::from(transforms.iter().all(is_given));
        Ok(Self::fit(transforms, Matrix::zeros(rows, dim), &vec![0; rows], None, 0)?.0)
    }

    /// Fits each transform on the output of the earlier ones. Also returns the training vectors after all of them.
    ///
    /// `speakers` holds a small number for each row. `adaptation` holds unlabelled vectors from another domain, for the
    /// transforms that [need them](Transform::needs_adaptation). `seed` picks the speakers that automatic shrinkage
    /// holds out.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn fit(
        transforms: &[Transform],
        vectors: Matrix<f64>,
        speakers: &[usize],
        adaptation: Option<Matrix<f64>>,
        seed: u64,
    ) -> Result<(Self, Matrix<f64>), Error> {
        Self::fit_with(transforms, vectors, speakers, adaptation, seed, &mut |_| {})
    }

    /// As [`Chain::fit`], and also returns, last, the chain that the training vectors went through. It differs from
    /// the chain for later vectors if a transform adapts to another domain.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn fit_with_training_chain(
        transforms: &[Transform],
        vectors: Matrix<f64>,
        speakers: &[usize],
        adaptation: Option<Matrix<f64>>,
        seed: u64,
    ) -> Result<(Self, Matrix<f64>, Self), Error> {
        let mut training = Self::identity(vectors.cols());
        let mut keep = |step: &Step| training.steps.push(step.clone());
        let (chain, vectors) = Self::fit_with(transforms, vectors, speakers, adaptation, seed, &mut keep)?;
        Ok((chain, vectors, training))
    }

    /// `on_training_step` is shown each step that the training vectors take.
    fn fit_with(
        transforms: &[Transform],
        mut vectors: Matrix<f64>,
        speakers: &[usize],
        adaptation: Option<Matrix<f64>>,
        seed: u64,
        on_training_step: &mut dyn FnMut(&Step),
    ) -> Result<(Self, Matrix<f64>), Error> {
        assert_eq!(vectors.rows(), speakers.len(), "one label for each vector");
        let mut chain = Self::identity(vectors.cols());
        if transforms.is_empty() {
            return Ok((chain, vectors));
        }
        check_usable(&vectors, Domain::Training)?;
        let speaker_count = speakers.iter().collect::<BTreeSet<_>>().len();
        check_transforms(transforms, vectors.cols(), speaker_count)?;
        let mut in_domain = in_domain_vectors(transforms, adaptation, vectors.cols())?;
        for transform in transforms {
            let steps = fit_steps(transform, &mut vectors, speakers, &in_domain, seed, on_training_step)
                .map_err(|error| error.named(transform.name()))?;
            for step in steps {
                step.apply(&mut in_domain);
                chain.steps.push(step);
            }
        }
        Ok((chain, vectors))
    }

    /// Transforms every row, in place where the length stays the same.
    ///
    /// # Panics
    /// If the rows do not have [`Chain::input_dim`] values.
    pub fn apply(&self, mut vectors: Matrix<f64>) -> Matrix<f64> {
        assert_eq!(vectors.cols(), self.input_dim, "the vectors must have the chain's input dimension");
        for step in &self.steps {
            step.apply(&mut vectors);
        }
        vectors
    }

    /// The covariance of one transformed vector, given that of the vector itself, d × d. A matrix `A` turns `U` into
    /// `A·U·Aᵀ`, and a length normalisation multiplies `U` by the square of the vector's scale.
    ///
    /// # Panics
    /// If the vector or the covariance do not have [`Chain::input_dim`] dimensions.
    pub fn apply_to_covariance(&self, vector: &[f64], covariance: &Matrix<f64>) -> Matrix<f64> {
        let mut vector = Matrix::from_rows(self.input_dim, [vector]);
        let mut covariance = covariance.clone();
        for step in &self.steps {
            covariance = step.apply_to_covariance(vector.row(0), covariance);
            step.apply(&mut vector);
        }
        covariance
    }

    /// The mean that it subtracts, if that is its first step.
    pub fn center(&self) -> Option<&[f64]> {
        match self.steps.first() {
            Some(Step::Subtract(mean)) => Some(mean),
            _ => None,
        }
    }

    /// The matrix that it multiplies by, if that is its first step. Outputs × inputs.
    pub fn matrix(&self) -> Option<&Matrix<f64>> {
        match self.steps.first() {
            Some(Step::Multiply(matrix)) => Some(matrix),
            _ => None,
        }
    }

    /// The same chain for vectors that are displaced by `offset`: it first subtracts that.
    ///
    /// # Panics
    /// If `offset` does not have [`Chain::input_dim`] values.
    pub fn displaced(&self, offset: &[f64]) -> Self {
        assert_eq!(offset.len(), self.input_dim, "the offset must have the chain's input dimension");
        let mut chain = self.clone();
        match chain.steps.first_mut() {
            Some(Step::Subtract(mean)) => mean.iter_mut().zip(offset).for_each(|(mean, offset)| *mean += offset),
            _ => chain.steps.insert(0, Step::Subtract(offset.to_vec())),
        }
        chain
    }

    /// The length of the vectors that it takes.
    pub fn input_dim(&self) -> usize {
        self.input_dim
    }

    /// The length of the vectors that it gives.
    pub fn output_dim(&self) -> usize {
        let mut dim = self.input_dim;
        for step in &self.steps {
            dim = step.output_dim(dim);
        }
        dim
    }
}

fn check_usable(vectors: &Matrix<f64>, domain: Domain) -> Result<(), Error> {
    if vectors.as_slice().is_empty() || !vectors.is_finite() {
        return Err(Error::UnusableVectors(domain.name()));
    }
    Ok(())
}

/// The checked adaptation vectors, or a matrix without rows if no transform needs them.
fn in_domain_vectors(
    transforms: &[Transform],
    adaptation: Option<Matrix<f64>>,
    dim: usize,
) -> Result<Matrix<f64>, Error> {
    let Some(transform) = transforms.iter().find(|transform| transform.needs_adaptation()) else {
        return Ok(Matrix::zeros(0, dim));
    };
    let vectors = adaptation.ok_or(Error::NoAdaptation(transform.name()))?;
    check_usable(&vectors, Domain::Adaptation)?;
    if vectors.cols() != dim {
        return Err(Error::AdaptationDimensions { found: vectors.cols(), expected: dim });
    }
    Ok(vectors)
}

/// Transforms the training vectors, and returns the steps for later vectors.
fn fit_steps(
    transform: &Transform,
    vectors: &mut Matrix<f64>,
    speakers: &[usize],
    in_domain: &Matrix<f64>,
    seed: u64,
    on_training_step: &mut dyn FnMut(&Step),
) -> Result<Vec<Step>, FitError> {
    let mut apply = |step: &Step, vectors: &mut Matrix<f64>| {
        on_training_step(step);
        step.apply(vectors);
    };
    let step = match transform {
        Transform::Center => Step::Subtract(vectors.mean_row()),
        Transform::Whiten => Step::Multiply(projections::covariance_power(vectors, -0.5, Domain::Training)?),
        Transform::LengthNorm => Step::Normalize((vectors.cols() as f64).sqrt()),
        Transform::UnitNorm => Step::Normalize(1.0),
        Transform::Wccn(settings) => Step::Multiply(projections::wccn(settings, vectors, speakers, seed)?),
        Transform::Pca(dim) => Step::Multiply(projections::pca(*dim, vectors)?),
        Transform::Lda(settings) => Step::Multiply(projections::lda(settings, vectors, speakers, seed)?),
        Transform::Recenter => {
            apply(&Step::Subtract(vectors.mean_row()), vectors);
            return Ok(vec![Step::Subtract(in_domain.mean_row())]);
        }
        Transform::Coral => {
            let color = projections::covariance_power(in_domain, 0.5, Domain::Adaptation)?;
            let whitener = projections::covariance_power(vectors, -0.5, Domain::Training)?;
            apply(&Step::Subtract(vectors.mean_row()), vectors);
            apply(&Step::Multiply(color.dot(&whitener)), vectors);
            let negated_mean = in_domain.mean_row().iter().map(|mean| -mean).collect();
            apply(&Step::Subtract(negated_mean), vectors);
            return Ok(Vec::new());
        }
        Transform::Matrix(matrix) => {
            let steps = affine_steps(matrix.rows_for(vectors.cols())?, vectors.cols());
            for step in &steps {
                apply(step, vectors);
            }
            return Ok(steps);
        }
    };
    apply(&step, vectors);
    Ok(vec![step])
}

/// A product with the first `dim` columns, and then the addition of the last column if there is one more.
fn affine_steps(rows: &[Vec<f64>], dim: usize) -> Vec<Step> {
    let mut steps = vec![Step::Multiply(Matrix::from_rows(dim, rows.iter().map(|row| &row[..dim])))];
    if rows[0].len() > dim {
        steps.push(Step::Subtract(rows.iter().map(|row| -row[dim]).collect()));
    }
    steps
}

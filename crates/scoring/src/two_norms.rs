//! A chain in the one form that VBx reads.

use ivlab_math::Matrix;

use crate::step::Step;
use crate::{Chain, Error, GivenMatrix, Transform};

/// An offset that is this small beside the vectors is what rounding leaves when centred vectors are centred again.
const NEGLIGIBLE_OFFSET: f64 = 1e-9;

/// `x` becomes `unit(matrix · unit(x − first_mean) − second_mean)`, where `unit` scales to length 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TwoNorms {
    /// A value for each input.
    pub first_mean: Vec<f64>,
    /// Outputs × inputs.
    pub matrix: Matrix<f64>,
    /// A value for each output.
    pub second_mean: Vec<f64>,
}

impl TwoNorms {
    /// `None` if the shapes do not fit, or a value is not finite.
    pub fn new(first_mean: Vec<f64>, matrix: Matrix<f64>, second_mean: Vec<f64>) -> Option<Self> {
        let fits = matrix.cols() == first_mean.len() && matrix.rows() == second_mean.len();
        let is_finite = matrix.is_finite() && first_mean.iter().chain(&second_mean).all(|value| value.is_finite());
        (fits && is_finite).then_some(Self { first_mean, matrix, second_mean })
    }

    /// The same as a chain.
    pub fn to_chain(&self) -> Result<Chain, Error> {
        let affine = self.matrix.iter_rows().zip(&self.second_mean).map(|(row, mean)| [row, &[-mean]].concat());
        let transforms =
            [Transform::UnitNorm, Transform::Matrix(GivenMatrix::Rows(affine.collect())), Transform::UnitNorm];
        Ok(Chain::given(&transforms, self.first_mean.len())?.displaced(&self.first_mean))
    }

    /// The form of `chain`, and the length of the chain's own results, if it has such a form.
    pub fn of(chain: &Chain) -> Option<(Self, f64)> {
        let [steps @ .., Step::Normalize(length)] = &chain.steps[..] else { return None };
        let dim = chain.input_dim;
        let mut first_mean = vec![0.0; dim];
        let mut steps = steps.iter().peekable();
        while let Some(Step::Subtract(mean)) = steps.next_if(|step| matches!(step, Step::Subtract(_))) {
            first_mean.iter_mut().zip(mean).for_each(|(total, mean)| *total += mean);
        }
        let mut matrix = Matrix::identity(dim);
        let mut is_normalized = false;
        if let Some(Step::Normalize(length)) = steps.next_if(|step| matches!(step, Step::Normalize(_))) {
            matrix = matrix.scaled(*length);
            is_normalized = true;
        }

        let mut offset = Matrix::zeros(dim, 1);
        for step in steps {
            let is_linear = offset.as_slice().iter().all(|value: &f64| value.abs() < NEGLIGIBLE_OFFSET);
            match step {
                Step::Multiply(next) => (matrix, offset) = (next.dot(&matrix), next.dot(&offset)),
                // A scale matters only if something is subtracted after it.
                Step::Normalize(_) if is_linear => is_normalized = false,
                Step::Subtract(mean) if is_normalized => offset.add_scaled(1.0, &Matrix::column(mean)),
                Step::Subtract(mean) if mean.iter().all(|value| value.abs() < NEGLIGIBLE_OFFSET) => {}
                Step::Normalize(_) | Step::Subtract(_) => return None,
            }
        }
        Some((Self { first_mean, matrix, second_mean: offset.into_vec() }, *length))
    }
}

//! The layouts in an artifact.
//!
//! A chain has the attributes `input_dim` and `steps`, and a group for each step, named `0`, `1` and so on. That group
//! holds the vector `subtract`, the matrix `multiply` (outputs × inputs) or the attribute `length`.
//! A calibration has the vector `weights` and the attribute `offset`. It may have the vector `bounds`, and the matrix
//! `quality`, whose row for each measure is its mean, its least and greatest value, its offset, and its weights.

use ivlab_artifact::{Group, Result, Store};
use ivlab_math::Matrix;

use crate::calibration::QualityTerm;
use crate::step::Step;
use crate::{Calibration, Chain};

impl Store for Chain {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_number("input_dim", self.input_dim as u64)?;
        group.write_number("steps", self.steps.len() as u64)?;
        for (index, step) in self.steps.iter().enumerate() {
            let group = group.create_group(&index.to_string())?;
            match step {
                Step::Subtract(mean) => group.write_vector("subtract", mean)?,
                Step::Multiply(matrix) => group.write_matrix("multiply", matrix)?,
                Step::Normalize(length) => group.write_number("length", *length)?,
            }
        }
        Ok(())
    }

    fn load(group: &Group) -> Result<Self> {
        let mut chain = Self::identity(group.read_number::<u64>("input_dim")? as usize);
        for index in 0..group.read_number::<u64>("steps")? {
            let step_group = group.group(&index.to_string())?;
            let step = load_step(&step_group, chain.output_dim())?;
            chain.steps.push(step);
        }
        Ok(chain)
    }
}

fn load_step(group: &Group, input_dim: usize) -> Result<Step> {
    let step = if group.contains("subtract") {
        Step::Subtract(group.read_vector("subtract")?)
    } else if group.contains("multiply") {
        Step::Multiply(group.read_matrix("multiply")?)
    } else {
        Step::Normalize(group.read_number("length")?)
    };
    let (dim, values) = match &step {
        Step::Subtract(mean) => (mean.len(), mean.as_slice()),
        Step::Multiply(matrix) => (matrix.cols(), matrix.as_slice()),
        Step::Normalize(length) => (input_dim, std::slice::from_ref(length)),
    };
    group.require(dim == input_dim && !values.is_empty(), "the transform does not fit the vectors that reach it")?;
    require_finite(group, values)?;
    Ok(step)
}

impl Store for Calibration {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_vector("weights", self.weights())?;
        group.write_number("offset", self.offset())?;
        if !self.quality.is_empty() {
            let row = |term: &QualityTerm| [&[term.center][..], &term.range, &[term.offset], &term.weights].concat();
            group
                .write_matrix("quality", &Matrix::from_rows(4 + self.weights().len(), self.quality.iter().map(row)))?;
        }
        if let Some(bounds) = self.bounds {
            group.write_vector("bounds", &bounds)?;
        }
        Ok(())
    }

    fn load(group: &Group) -> Result<Self> {
        let weights = group.read_vector("weights")?;
        let offset = group.read_number("offset")?;
        require_finite(group, &weights)?;
        require_finite(group, &[offset])?;
        let mut calibration = Self::new(weights, offset);
        if group.contains("quality") {
            calibration.quality = load_quality(group, calibration.weights().len())?;
        }
        if group.contains("bounds") {
            let bounds = group.read_vector::<f64>("bounds")?;
            group.require(bounds.len() == 2 && bounds[0] <= bounds[1], "`bounds` is not a lower and an upper bound")?;
            calibration.bounds = Some([bounds[0], bounds[1]]);
        }
        Ok(calibration)
    }
}

fn load_quality(group: &Group, systems: usize) -> Result<Vec<QualityTerm>> {
    let table = group.read_matrix::<f64>("quality")?;
    require_finite(group, table.as_slice())?;
    group.require(table.cols() == 4 + systems, "`quality` does not fit `weights`")?;
    let mut terms = Vec::new();
    for row in table.iter_rows() {
        group.require(row[1] <= row[2], "a range in `quality` is empty")?;
        terms.push(QualityTerm { center: row[0], range: [row[1], row[2]], offset: row[3], weights: row[4..].to_vec() });
    }
    Ok(terms)
}

fn require_finite(group: &Group, values: &[f64]) -> Result<()> {
    group.require(values.iter().all(|value| value.is_finite()), "a value is infinite or NaN")
}

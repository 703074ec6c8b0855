//! The E-step's sums over one group of utterances.

use std::borrow::Borrow;
use std::ops::AddAssign;

use ivlab_numeric::{Matrix, Real, Write, multiply_parallel, packed};
use rayon::prelude::*;

use crate::{Batch, Error, Extractor, Model};

/// Values that one task clears or adds.
pub(crate) const SPAN: usize = 1 << 16;

/// Sums in single precision, of a group of at most some tens of thousands of utterances.
///
/// It is large (0.9 GB at 2048 × 400), so all threads share one. Groups are merged into [`Totals`](crate::Totals).
#[derive(Clone, Debug)]
pub struct Accumulator {
    /// Each packed `Σ_s N_c(s)·E[wwᵀ]`. C × R(R + 1)/2.
    pub(crate) weighted_moments: Matrix<f32>,
    /// `Σ_s F(s)·E[w]ᵀ`, with `F` whitened. C·D × R.
    pub(crate) cross: Matrix<f32>,
    pub(crate) small: SmallSums,
    /// A batch's triangles, kept to save allocating them again.
    pub(crate) buffer: Matrix<f32>,
}

/// The sums that are cheap enough to keep in double precision throughout.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SmallSums {
    /// `Σ_s N_c(s)`. Length C.
    pub(crate) counts: Vec<f64>,
    /// The packed `Σ_s E[wwᵀ]`.
    pub(crate) moments: Vec<f64>,
    pub(crate) utterances: u64,
    pub(crate) objective: f64,
}

impl SmallSums {
    pub(crate) fn new(components: usize, triangle_len: usize) -> Self {
        Self { counts: vec![0.0; components], moments: vec![0.0; triangle_len], utterances: 0, objective: 0.0 }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        add(&mut self.counts, &other.counts);
        add(&mut self.moments, &other.moments);
        self.utterances += other.utterances;
        self.objective += other.objective;
    }

    fn add_rows(&mut self, counts: &Matrix<f32>, moments: &Matrix<f32>) {
        for (counts, moments) in counts.iter_rows().zip(moments.iter_rows()) {
            add(&mut self.counts, counts);
            add(&mut self.moments, moments);
            self.utterances += 1;
        }
    }
}

pub(crate) fn add<Sum: AddAssign, T: Copy + Into<Sum>>(sums: &mut [Sum], values: &[T]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value.into());
}

fn clear<T: Real>(sums: &mut Matrix<T>) {
    sums.as_mut_slice().par_chunks_mut(SPAN).for_each(|sums| sums.fill(T::default()));
}

/// Zeros to add to. A new page that is read before it is written faults twice, and the second fault stops every thread.
pub(crate) fn written_zeros<T: Real>(rows: usize, cols: usize) -> Matrix<T> {
    let mut zeros = Matrix::zeros(rows, cols);
    clear(&mut zeros);
    zeros
}

impl Accumulator {
    /// Zero sums, shaped for `model`.
    pub fn new(model: &Model) -> Self {
        let (components, triangle_len) = (model.residual.components(), packed::len(model.dim()));
        Self {
            weighted_moments: written_zeros(components, triangle_len),
            cross: written_zeros(model.whitened.rows(), model.dim()),
            small: SmallSums::new(components, triangle_len),
            buffer: Matrix::default(),
        }
    }

    /// Returns to zero, keeping the memory for the next group.
    pub fn clear(&mut self) {
        clear(&mut self.weighted_moments);
        clear(&mut self.cross);
        self.small = SmallSums::new(self.small.counts.len(), self.small.moments.len());
    }

    /// The E-step for one batch.
    ///
    /// # Panics
    /// If the sums were shaped for another model.
    pub fn add<M: Borrow<Model> + Sync>(&mut self, extractor: &Extractor<M>, batch: Batch) -> Result<(), Error> {
        self.add_with(&extractor.parts(), batch)
    }

    fn add_with(&mut self, extractor: &crate::extractor::Parts<'_>, mut batch: Batch) -> Result<(), Error> {
        let Self { weighted_moments, cross, small, buffer } = self;
        let (means, objective) = extractor.posteriors(&mut batch, buffer, true)?;
        let moments = buffer.view().subrows(0, means.rows());
        small.objective += objective;
        rayon::scope(|scope| {
            scope.spawn(|_| small.add_rows(&batch.counts, buffer));
            scope.spawn(|_| {
                multiply_parallel(cross.view_mut(), Write::Add, batch.first_order.view().transpose(), means.view())
            });
            multiply_parallel(weighted_moments.view_mut(), Write::Add, batch.counts.view().transpose(), moments);
        });
        Ok(())
    }
}

//! The E-step's sums: over one group of utterances, and over all groups.
//!
//! In plain form, they are the `A_c` and `B_c` of [`plain::update_loadings`](crate::plain::update_loadings).

use std::borrow::Borrow;
use std::ops::AddAssign;

use ivlab_math::{Matrix, Write, multiply_sparse, packed};
use rayon::prelude::*;

use crate::extractor::{Posteriors, Precomputed};
use crate::posterior::Moments;
use crate::{Batch, Error, Extractor, Model};

/// Values that one task adds.
const SPAN: usize = 1 << 16;

/// The sums over one group of utterances.
///
/// It is large (0.9 GB at 2048 × 400), so all threads share one. Groups are merged into [`Totals`].
#[derive(Clone, Debug)]
pub struct Accumulator {
    pub(crate) sums: Sums,
    /// A batch's triangles, kept to save allocating them again.
    pub(crate) buffer: Matrix<f32>,
}

/// The sums over all groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Totals(pub(crate) Sums);

/// The two matrices are in single precision, so that 2048 × 400 fits in 4 GB. To limit rounding errors, they are summed
/// in three levels: within a batch, over a group's batches, and over the groups. For a million utterances in 8 groups,
/// no sum then has more than some hundreds of terms.
///
/// While `utterances` is zero, the matrices may hold old values. The first terms overwrite them, which saves
/// clearing them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sums {
    /// Each packed `A_c = sum_s N_c(s)·E[wwᵀ]`. C × R(R + 1)/2.
    pub(crate) weighted_moments: Matrix<f32>,
    /// Each `B_c = sum_s F_c(s)·E[w]ᵀ`, one under another, with `F` whitened. C·D × R.
    pub(crate) cross: Matrix<f32>,
    /// `sum_s N_c(s)`. Length C.
    pub(crate) counts: Vec<f64>,
    /// The packed `sum_s E[wwᵀ]`.
    pub(crate) moments: Vec<f64>,
    pub(crate) utterances: u64,
    pub(crate) objective: f64,
}

impl Sums {
    fn new(model: &Model) -> Self {
        let components = model.residual.components();
        let triangle_len = packed::len(model.dim());
        Self {
            weighted_moments: Matrix::zeros(components, triangle_len),
            cross: Matrix::zeros(model.whitened.rows(), model.dim()),
            counts: vec![0.0; components],
            moments: vec![0.0; triangle_len],
            utterances: 0,
            objective: 0.0,
        }
    }

    /// How the next terms enter the two matrices.
    fn write(&self) -> Write {
        if self.utterances == 0 { Write::Replace } else { Write::Add }
    }
}

fn add<Sum: AddAssign, T: Copy + Into<Sum>>(sums: &mut [Sum], values: &[T]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += value.into();
    }
}

/// Adds or copies `sums` to `totals`, on rayon's threads.
pub(crate) fn merge_matrix(totals: &mut Matrix<f32>, write: Write, sums: &Matrix<f32>) {
    assert_eq!((totals.rows(), totals.cols()), (sums.rows(), sums.cols()), "sums must belong to one model");
    let spans = totals.as_mut_slice().par_chunks_mut(SPAN).zip(sums.as_slice().par_chunks(SPAN));
    spans.for_each(|(totals, sums)| match write {
        Write::Replace => totals.copy_from_slice(sums),
        Write::Add => add(totals, sums),
    });
}

impl Accumulator {
    /// Zero sums, shaped for `model`.
    pub fn new(model: &Model) -> Self {
        Self { sums: Sums::new(model), buffer: Matrix::default() }
    }

    /// Returns to zero, keeping the memory for the next group.
    pub fn clear(&mut self) {
        self.sums.counts.fill(0.0);
        self.sums.moments.fill(0.0);
        self.sums.utterances = 0;
        self.sums.objective = 0.0;
    }

    /// The E-step for one batch.
    ///
    /// # Panics
    /// If the sums were shaped for another model.
    pub fn add<M: Borrow<Model> + Sync>(&mut self, extractor: &Extractor<M>, batch: Batch) -> Result<(), Error> {
        self.add_with(extractor.model(), &extractor.precomputed, batch)
    }

    fn add_with(&mut self, model: &Model, precomputed: &Precomputed, batch: Batch) -> Result<(), Error> {
        let Self { sums, buffer } = self;
        let Posteriors { whitened, means, objective } =
            precomputed.posteriors(model, &batch, buffer, Moments::FirstAndSecond)?;
        let moments = buffer.view().subrows(0, means.rows());
        let write = sums.write();
        rayon::scope(|scope| {
            scope.spawn(|_| {
                for (counts, moments) in batch.counts.iter_rows().zip(buffer.iter_rows()) {
                    add(&mut sums.counts, counts);
                    add(&mut sums.moments, moments);
                }
            });
            scope.spawn(|_| _ = whitened.correlate(&mut sums.cross, write, &means));
            multiply_sparse(sums.weighted_moments.view_mut(), write, batch.counts.transpose().view(), moments);
        });
        sums.utterances += means.rows() as u64;
        sums.objective += objective;
        Ok(())
    }
}

impl Totals {
    /// Zero sums, shaped for `model`.
    pub fn new(model: &Model) -> Self {
        Self(Sums::new(model))
    }

    /// Adds one group's sums, and [clears](Accumulator::clear) them. The first group's are moved, not copied.
    ///
    /// # Panics
    /// If they were shaped for another model.
    pub fn take(&mut self, group: &mut Accumulator) {
        let shape = |sums: &Sums| (sums.counts.len(), sums.cross.rows(), sums.cross.cols());
        if self.0.utterances == 0 && shape(&self.0) == shape(&group.sums) {
            std::mem::swap(&mut self.0, &mut group.sums);
        } else {
            self.merge(group);
        }
        group.clear();
    }

    /// Adds one group's sums.
    ///
    /// # Panics
    /// If they were shaped for another model.
    pub fn merge(&mut self, group: &Accumulator) {
        let totals = &mut self.0;
        let sums = &group.sums;
        if sums.utterances == 0 {
            return;
        }
        let write = totals.write();
        merge_matrix(&mut totals.weighted_moments, write, &sums.weighted_moments);
        merge_matrix(&mut totals.cross, write, &sums.cross);
        add(&mut totals.counts, &sums.counts);
        add(&mut totals.moments, &sums.moments);
        totals.utterances += sums.utterances;
        totals.objective += sums.objective;
    }
}

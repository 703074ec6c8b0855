//! The statistics that training and extraction take.

use std::sync::OnceLock;

use ivlab_math::Matrix;

use crate::plain;

/// The Baum-Welch statistics of some utterances, one to a row. A few hundred rows keep the products efficient.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) counts: Matrix<f32>,
    first_order: FirstOrder,
}

#[derive(Clone, Debug)]
enum FirstOrder {
    /// Utterances × C·D.
    Whole(Matrix<f32>),
    /// A row for each count that is not zero. The whole matrix is made only if it is asked for.
    Occupied { rows: Matrix<f32>, whole: OnceLock<Matrix<f32>> },
}

/// The statistics of one utterance in one component.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) utterance: usize,
    pub(crate) count: f32,
    pub(crate) first_order: &'a [f32],
}

impl PartialEq for Batch {
    fn eq(&self, other: &Self) -> bool {
        self.counts == other.counts && self.first_order() == other.first_order()
    }
}

impl Batch {
    /// The number of utterances with which the products are efficient, and a batch at 2048 × 72 is at most 230 MB.
    pub const USUAL_ROWS: usize = 384;

    /// Pairs `N` (utterances × C) with the centred `F` (utterances × C·D).
    ///
    /// # Panics
    /// If they have different numbers of rows.
    pub fn new(counts: Matrix<f32>, first_order: Matrix<f32>) -> Self {
        assert_eq!(counts.rows(), first_order.rows(), "each utterance needs both statistics");
        Self { counts, first_order: FirstOrder::Whole(first_order) }
    }

    /// Pairs `N` (utterances × C) with a row of `F_c` for each count that is not zero, in the order of the counts.
    /// Gives `None` if there is another number of rows.
    pub fn from_occupied(counts: Matrix<f32>, rows: Matrix<f32>) -> Option<Self> {
        let occupied = counts.as_slice().iter().filter(|&&count| count != 0.0).count();
        let fits = occupied == rows.rows();
        fits.then(|| Self { counts, first_order: FirstOrder::Occupied { rows, whole: OnceLock::new() } })
    }

    /// `N`
    pub fn counts(&self) -> &Matrix<f32> {
        &self.counts
    }

    /// `F`
    pub fn first_order(&self) -> &Matrix<f32> {
        match &self.first_order {
            FirstOrder::Whole(whole) => whole,
            FirstOrder::Occupied { rows, whole } => whole.get_or_init(|| rows.spread_over(&self.counts)),
        }
    }

    /// For each component, the utterances that have frames in it. `None` unless the batch has this C and D.
    pub(crate) fn by_component(&self, components: usize, frame_dim: usize) -> Option<Vec<Vec<Entry<'_>>>> {
        let (values, is_whole) = match &self.first_order {
            FirstOrder::Whole(whole) if whole.cols() == components * frame_dim => (whole, true),
            FirstOrder::Occupied { rows, .. } if rows.cols() == frame_dim => (rows, false),
            _ => return None,
        };
        if self.counts.cols() != components {
            return None;
        }
        let mut rows = values.as_slice().chunks_exact(frame_dim);
        let mut by_component = vec![Vec::new(); components];
        for (utterance, counts) in self.counts.iter_rows().enumerate() {
            for (entries, &count) in by_component.iter_mut().zip(counts) {
                if is_whole || count != 0.0 {
                    let first_order = rows.next()?;
                    if count != 0.0 || first_order.iter().any(|&sum| sum != 0.0) {
                        entries.push(Entry { utterance, count, first_order });
                    }
                }
            }
        }
        Some(by_component)
    }

    /// Each utterance's statistics, in the form that the [`plain`] formulas take.
    ///
    /// # Panics
    /// Unless `F` has the same number of values for each component.
    pub fn to_plain(&self) -> Vec<plain::Statistics> {
        let frame_dim = self.first_order().cols() / self.counts.cols();
        let column = |values: &[f32]| Matrix::from_vec(frame_dim, 1, values.to_vec()).cast();
        let mut utterances = Vec::new();
        for (counts, first_order) in self.counts.iter_rows().zip(self.first_order().iter_rows()) {
            let counts = counts.iter().copied().map(f64::from).collect();
            let first_order = first_order.chunks(frame_dim).map(column).collect();
            utterances.push(plain::Statistics::new(counts, first_order));
        }
        utterances
    }
}

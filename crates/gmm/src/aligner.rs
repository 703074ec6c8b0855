//! Frame posteriors.
//!
//! The plain forms are [`plain::frame_posteriors`](crate::plain::frame_posteriors) and
//! [`plain::prune`](crate::plain::prune).

use std::ops::Range;

use ivlab_math::{AlignedRows, Matrix, Write, multiply};
use pulp::Arch;

use crate::block::Block;
use crate::diagonal::{DiagonalGaussians, Selection};
use crate::full::FullGaussians;
use crate::kernels::{AddFrames, LANES, Order, Posteriors};
use crate::screen::Scratch;
use crate::{Pruning, Ubm};

/// Frames in a block of a diagonal mixture: few enough to stay in the cache.
const DIAGONAL_BLOCK: usize = 192;
/// The shortlists of a full mixture's block have this many places for each component, so that reading a whitener
/// takes little of the time.
const PLACES_PER_COMPONENT: usize = 80;
/// A posterior below this is too small to change a sum in f32.
const NEGLIGIBLE_POSTERIOR: f32 = 1e-20;

/// A [`Ubm`] in the form that computes posteriors quickly.
#[derive(Clone, Debug)]
pub struct Aligner {
    /// Frames are measured from the mixture's mean, so that `x²` keeps its precision in f32.
    pub(crate) center: Vec<f32>,
    /// `μ_c` measured from the centre. C × D.
    pub(crate) means: Matrix<f64>,
    /// The means on which an utterance's statistics are centred, if they are not `μ_c`.
    pub(crate) origins: Option<Matrix<f64>>,
    pub(crate) diagonal: DiagonalGaussians,
    pub(crate) full: Option<FullGaussians>,
    pruning: Pruning,
}

impl Aligner {
    /// Prepares a mixture.
    pub fn new(ubm: &Ubm, pruning: Pruning) -> Self {
        let center: Vec<f32> = ubm.overall_mean().into_iter().map(|value| value as f32).collect();
        let means = measured_from(&center, &ubm.means);
        let diagonal = DiagonalGaussians::new(ubm, &means, pruning.min_posterior);
        let full = ubm.covariances.is_full().then(|| FullGaussians::new(ubm, &means));
        Self { center, means, origins: None, diagonal, full, pruning }
    }

    /// The same alignment, with each utterance's `F_c` centred on these means (C × D) and not on the mixture's.
    ///
    /// # Panics
    /// If they have another shape.
    pub fn centered_on(self, means: &Matrix<f64>) -> Self {
        assert_eq!(means.rows(), self.components(), "each component needs a mean");
        Self { origins: Some(measured_from(&self.center, means)), ..self }
    }

    /// C
    pub fn components(&self) -> usize {
        self.means.rows()
    }

    /// D
    pub fn dim(&self) -> usize {
        self.means.cols()
    }

    /// `sum_t log p(x_t)`.
    ///
    /// # Panics
    /// If the frames do not have D values each.
    pub fn log_likelihood(&self, frames: &Matrix<f32>) -> f64 {
        let mut total = 0.0;
        let mut scratch = Scratch::default();
        self.for_each_block(frames, |block, _| {
            match self.full {
                Some(_) => self.posteriors(block, &mut scratch),
                None => self.posteriors_from_all(block),
            }
            total += block.log_likelihood(0..block.frames);
        });
        total
    }

    /// Each frame's `len` best components by their diagonal covariances, in no order. Frames × min(`len`, C).
    ///
    /// # Panics
    /// If the frames do not have D values each, or `len` is 0.
    pub fn shortlists(&self, frames: &Matrix<f32>, len: usize) -> Matrix<u32> {
        self.select(frames, len, Selection::Exact)
    }

    pub(crate) fn select(&self, frames: &Matrix<f32>, len: usize, selection: Selection) -> Matrix<u32> {
        let mut shortlists = Matrix::with_room(frames.rows(), len.min(self.components()));
        let mut scratch = Scratch::default();
        let mut block = Block::new(frames.rows().clamp(1, 4 * DIAGONAL_BLOCK), self.dim(), 0);
        self.fill_blocks(frames, &mut block, |block, _| {
            shortlists.append(&self.diagonal.shortlists(block, len, selection, &mut scratch));
        });
        shortlists
    }

    /// Room for each component's sums of `[1, x]` or `[1, x, x²]`.
    pub(crate) fn zero_sums(&self, order: Order) -> AlignedRows {
        AlignedRows::zeros(self.components(), order.terms(self.dim()).next_multiple_of(LANES))
    }

    /// The length of a frame's shortlist, if the covariances are full.
    fn preselected(&self) -> Option<usize> {
        self.full.as_ref().map(|_| self.pruning.preselect.clamp(1, self.components()))
    }

    /// A block for at most so many frames, whose shortlists have the given length or else the aligner's own.
    pub(crate) fn empty_block(&self, most_frames: usize, shortlist_len: Option<usize>) -> Block {
        let shortlist_len = shortlist_len.or(self.preselected());
        let best_size = match shortlist_len {
            Some(len) if self.full.is_some() => (PLACES_PER_COMPONENT * self.components() / len).max(DIAGONAL_BLOCK),
            _ => DIAGONAL_BLOCK,
        };
        let densities = shortlist_len.map_or(self.components(), |len| len.next_multiple_of(LANES));
        Block::new(most_frames.clamp(1, best_size), self.dim(), densities)
    }

    /// Visits the frames a block at a time, with the block's expanded frames filled in, and with their rows.
    pub(crate) fn for_each_block(&self, frames: &Matrix<f32>, visit: impl FnMut(&mut Block, Range<usize>)) {
        self.fill_blocks(frames, &mut self.empty_block(frames.rows(), None), visit);
    }

    pub(crate) fn fill_blocks(
        &self,
        frames: &Matrix<f32>,
        block: &mut Block,
        mut visit: impl FnMut(&mut Block, Range<usize>),
    ) {
        assert_eq!(frames.cols(), self.dim(), "frames must have the mixture's dimension");
        let mut first = 0;
        for values in frames.as_slice().chunks(block.room() * self.dim()) {
            block.push(values, &self.center);
            let rows = first..first + block.frames;
            first = rows.end;
            visit(block, rows);
            block.frames = 0;
        }
    }

    /// Finds a block's posteriors and log-likelihoods.
    pub(crate) fn posteriors(&self, block: &mut Block, scratch: &mut Scratch) {
        if let Some(len) = self.preselected() {
            let shortlists = self.diagonal.shortlists(block, len, Selection::Exact, scratch);
            self.posteriors_within(block, &shortlists);
        } else if self.diagonal.screen.as_ref().and_then(|screen| screen.posteriors(block, scratch)).is_none() {
            self.posteriors_from_all(block);
        }
    }

    /// As [`Aligner::posteriors`], as if each frame had only the components on its shortlist.
    pub(crate) fn posteriors_within(&self, block: &mut Block, shortlists: &Matrix<u32>) {
        let len = shortlists.cols();
        let padded = block.densities.cols();
        for frame in 0..block.frames {
            block.densities.row_mut(frame)[len..padded].fill(f32::NEG_INFINITY);
        }
        match &self.full {
            Some(full) => full.score_shortlists(block, shortlists),
            None => self.diagonal.score_shortlists(block, shortlists),
        }
        // These posteriors are always listed, so they need a positive limit even without pruning.
        softmax(block, (self.pruning.min_posterior as f32).max(NEGLIGIBLE_POSTERIOR));
        for assignment in &mut block.assignments {
            // A frame that is not finite lists the padding too.
            let slot = (assignment.component as usize).min(len - 1);
            assignment.component = shortlists[(assignment.frame as usize, slot)];
        }
    }

    fn posteriors_from_all(&self, block: &mut Block) {
        self.diagonal.log_densities(&block.expanded, 0..block.frames, block.densities.view_mut());
        softmax(block, self.pruning.min_posterior as f32);
    }
}

fn measured_from(center: &[f32], means: &Matrix<f64>) -> Matrix<f64> {
    let center: Vec<f64> = center.iter().copied().map(f64::from).collect();
    means.centered(&center)
}

fn softmax(block: &mut Block, min_posterior: f32) {
    let Block { frames, densities, assignments, log_likelihoods, .. } = block;
    assignments.clear();
    let components = densities.cols();
    let frames = 0..*frames;
    Arch::new().dispatch(Posteriors { densities, frames, components, min_posterior, assignments, log_likelihoods });
}

/// Adds some of a block's posterior-weighted frames to sums from [`Aligner::zero_sums`].
pub(crate) fn add_frames(block: &Block, frames: Range<usize>, sums: &mut AlignedRows) {
    if block.assignments.is_empty() {
        let posteriors = block.densities.view().subrows(frames.start, frames.len());
        let expanded = block.expanded.view().submatrix(frames.start, 0, frames.len(), sums.cols());
        multiply(sums.view_mut(), Write::Add, posteriors.transpose(), expanded);
    } else {
        Arch::new().dispatch(AddFrames { assignments: block.assignments_of(frames), expanded: &block.expanded, sums });
    }
}

//! The screen: pruned posteriors without computing most of the log-densities.
//!
//! Only a few components matter to a frame. A cheap product of bytes gives an upper bound on every log-density. If
//! that bound shows that a component would be pruned, its density is never computed. "The screen" in `docs/models.md`
//! says when this happens and what it changes.
//!
//! The plain form is [`plain::frame_posteriors`](crate::plain::frame_posteriors), followed by
//! [`plain::prune`](crate::plain::prune).
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, unused_variables))]

mod bounds;
mod instructions;
mod shortlist;

use std::ops::Range;

use ivlab_math::parallel::blocks;
use ivlab_math::{AlignedRows, Matrix};
use pulp::Arch;

use self::bounds::{RoundedFrames, RoundedWeights};
use self::instructions::Instructions;
use self::shortlist::Shortlist;
pub(crate) use self::shortlist::{FRAMES_IN_STEP, LISTED_AT_ONCE, list_reaching};
use crate::block::Block;
use crate::kernels::{LANES, Posteriors, by_row};

/// With fewer values in a frame, the whole product is as quick.
const LEAST_DIM: usize = 16;
/// Below this, too few components are pruned.
const LEAST_POSTERIOR: f32 = 1e-10;
/// The sums of bytes' products must fit in 32 bits.
const MOST_DIM: usize = 16_384;
/// Standardised values are smaller than their largest squares. They are multiplied by this, to use more of a byte.
const LINEAR_STRETCH: f64 = 1.5;

/// A diagonal mixture in the form that rules components out.
#[derive(Clone, Debug)]
pub(crate) struct Screen {
    arch: Arch,
    /// Each row times `[1, x, x²]` is a component's log-density. C × (2D + 1), padded.
    weights: AlignedRows,
    rounded: RoundedWeights,
    min_posterior: f32,
}

/// The buffers of one [`Screen`], which it makes when it first needs them.
#[derive(Debug, Default)]
pub(crate) struct Scratch(Option<Buffers>);

#[derive(Debug)]
struct Buffers {
    rounded: RoundedFrames,
    bounds: AlignedRows,
    /// A row for each frame, which starts with the components that passed.
    passed: Matrix<u32>,
}

impl Screen {
    /// `coefficients` is (2D + 1) × C, and `variances` are those of all frames.
    /// Gives `None` where a screen would save no time.
    pub(crate) fn new(coefficients: &Matrix<f32>, variances: &[f64], min_posterior: f32) -> Option<Self> {
        let instructions = Instructions::worthwhile(coefficients.cols())?;
        let applies = (LEAST_DIM..=MOST_DIM).contains(&variances.len()) && min_posterior >= LEAST_POSTERIOR;
        applies.then(|| Self::with(instructions, coefficients, variances, min_posterior))
    }

    fn with(instructions: Instructions, coefficients: &Matrix<f32>, variances: &[f64], min_posterior: f32) -> Self {
        let weights = by_row(coefficients);
        // The units of `[1, x, x²]`. The constant term is not rounded, so its unit is zero.
        let mut units = vec![0.0];
        units.extend(variances.iter().map(|variance| (LINEAR_STRETCH / variance.sqrt()) as f32));
        units.extend(variances.iter().map(|variance| variance.recip() as f32));
        units.resize(weights.cols().next_multiple_of(LANES), 0.0);
        let rounded = RoundedWeights::new(instructions, &weights, units);
        Self { arch: instructions.arch(), weights, rounded, min_posterior }
    }

    fn buffers(&self) -> Buffers {
        let (rounded, bounds) = self.rounded.buffers(FRAMES_IN_STEP);
        let passed = Matrix::zeros(FRAMES_IN_STEP, bounds.cols() + LISTED_AT_ONCE);
        Buffers { rounded, bounds, passed }
    }

    /// An upper bound on each log-density of at most [`FRAMES_IN_STEP`] frames, in rows that are padded with `−∞`.
    /// Gives `None` if a frame is too large or not finite.
    pub(crate) fn bounds<'s>(
        &self,
        expanded: &AlignedRows,
        frames: Range<usize>,
        scratch: &'s mut Scratch,
    ) -> Option<&'s AlignedRows> {
        let Buffers { rounded, bounds, .. } = scratch.0.get_or_insert_with(|| self.buffers());
        self.rounded.bound(expanded, frames, rounded, bounds).then_some(bounds)
    }

    /// Lists a block's posteriors that survive pruning, and finds the log-likelihoods under the components that passed.
    /// Gives `None` if the block needs the whole product.
    pub(crate) fn posteriors(&self, block: &mut Block, scratch: &mut Scratch) -> Option<()> {
        let Block { frames, expanded, densities, assignments, log_likelihoods } = block;
        let Buffers { rounded, bounds, passed } = scratch.0.get_or_insert_with(|| self.buffers());
        let min_posterior = self.min_posterior;
        assignments.clear();
        for step in blocks(*frames, FRAMES_IN_STEP) {
            if !self.rounded.bound(expanded, step.clone(), rounded, bounds) {
                return None;
            }
            let components = self.arch.dispatch(Shortlist {
                weights: &self.weights,
                min_posterior,
                expanded,
                frames: step.clone(),
                bounds,
                passed,
                densities,
            })?;
            let earlier = assignments.len();
            let frames = step.clone();
            self.arch.dispatch(Posteriors {
                densities,
                frames,
                components,
                min_posterior,
                assignments,
                log_likelihoods,
            });
            // So far, each `component` is a place in the frame's shortlist.
            for assignment in &mut assignments[earlier..] {
                let shortlist = passed.row(assignment.frame as usize - step.start);
                assignment.component = shortlist[assignment.component as usize];
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests;

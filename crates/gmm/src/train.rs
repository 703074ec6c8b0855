//! The whole training, for frames that fit in memory.

use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_math::parallel::{blocks, ordered_fold};

use crate::{Accumulator, Aligner, Error, Settings, Ubm};

const FRAMES_PER_TASK: usize = 16_384;

impl Ubm {
    /// Grows a mixture on `frames`, which hold rows of `dim` values, and then makes the EM passes over all of them.
    /// Also returns the objective of each pass.
    ///
    /// `report` is often told the fraction of the work that is done. An error from it ends the training.
    ///
    /// # Panics
    /// If `dim` is 0.
    pub fn train<E: From<Error> + Send>(
        frames: &[f32],
        dim: usize,
        settings: &Settings,
        seed: u64,
        report: impl Fn(f64) -> Result<(), E> + Sync,
    ) -> Result<(Self, Vec<f64>), E> {
        settings.validate()?;
        let count = frames.len() / dim;
        let sampled = count.min(settings.growth_frames * settings.components);
        let sampled_frame = |row: usize| &frames[row * count / sampled * dim..][..dim];
        let sample = Matrix::from_rows(dim, (0..sampled).map(sampled_frame));
        let mut ubm = Self::grow_while(&sample, settings, seed, || report(0.0))?;
        drop(sample);

        let mut objectives = Vec::new();
        for pass in 0..settings.passes() {
            if pass == settings.iterations {
                ubm = ubm.to_full();
            }
            let aligner = Aligner::new(&ubm, settings.pruning());
            let accumulate = |rows: Range<usize>| {
                // The growth counts as one pass.
                let passes_done = 1.0 + pass as f64 + rows.start as f64 / count as f64;
                report(passes_done / (1 + settings.passes()) as f64)?;
                let block = Matrix::from_vec(rows.len(), dim, frames[rows.start * dim..rows.end * dim].to_vec());
                let mut sums = Accumulator::new(&ubm);
                sums.add(&aligner, &block);
                Ok(sums)
            };
            let mut total = Accumulator::new(&ubm);
            let tasks = blocks(count, FRAMES_PER_TASK).map(Ok::<_, E>);
            ordered_fold(tasks, 2 * rayon::current_num_threads(), accumulate, |sums| {
                total.merge(&sums);
                Ok(())
            })?;
            objectives.push(total.objective());
            ubm = total.update(&ubm, settings)?;
        }
        Ok((ubm, objectives))
    }
}

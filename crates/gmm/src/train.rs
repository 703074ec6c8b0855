//! The whole training, for frames that fit in memory.

use std::ops::Range;

use ivlab_math::Matrix;

use crate::pass::Passes;
use crate::{Error, Settings, Ubm};

impl Ubm {
    /// Grows a mixture on `frames`, which hold rows of `dim` values, and then makes the EM passes over them.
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

        let used = count.div_ceil(settings.subsample);
        let mut objectives = Vec::new();
        let mut passes = Passes::new(&ubm, settings, used, ubm.frames_per_task());
        for pass in 0..settings.passes() {
            if pass == settings.iterations {
                ubm = ubm.to_full();
            }
            if settings.selects_in(pass) {
                passes = Passes::new(&ubm, settings, used, ubm.frames_per_task());
            }
            let frames_of = |rows: Range<usize>| {
                // The growth counts as one pass.
                let passes_done = 1.0 + pass as f64 + rows.start as f64 / used as f64;
                report(passes_done / (1 + settings.passes()) as f64)?;
                Ok::<_, E>(Matrix::from_rows(dim, rows.map(|row| &frames[row * settings.subsample * dim..][..dim])))
            };
            let total = passes.accumulate(&ubm, settings, frames_of)?;
            objectives.push(total.objective());
            ubm = total.update(&ubm, settings)?;
        }
        Ok((ubm, objectives))
    }
}

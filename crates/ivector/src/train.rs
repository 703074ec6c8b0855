//! The whole training, for statistics that are at hand.

use std::ops::Range;

use ivlab_math::Covariances;
use ivlab_math::parallel::blocks;

use crate::{Accumulator, Batch, Error, Extractor, Model, Settings, Totals};

/// An [`Accumulator`] sums in single precision, so it is emptied after this many batches.
const BATCHES_PER_GROUP: usize = 16;

impl Model {
    /// Trains on so many `utterances`, whose statistics `batch` gives a range at a time. `residual` is the UBM's
    /// covariances, and stays. Also returns the objective of each iteration.
    ///
    /// `report` is often told the fraction of the work that is done. An error from either function ends the training.
    pub fn train<E: From<Error>>(
        residual: Covariances,
        utterances: usize,
        batch: impl Fn(Range<usize>) -> Result<Batch, E>,
        settings: &Settings,
        seed: u64,
        report: impl Fn(f64) -> Result<(), E>,
    ) -> Result<(Self, Vec<f64>), E> {
        if settings.update_residual {
            let expected = "false, as these statistics have no second order".into();
            return Err(Error::Setting { key: "update_residual", expected }.into());
        }
        if settings.longest.is_some() {
            let expected = "unset, as the caller chooses these statistics".into();
            return Err(Error::Setting { key: "longest", expected }.into());
        }
        let batches: Vec<Range<usize>> = blocks(utterances, Batch::USUAL_ROWS).collect();
        let mut model = Self::initial(residual, settings, seed)?;
        let mut objectives = Vec::new();
        for iteration in 0..settings.iterations {
            let extractor = Extractor::new(&model);
            let mut sums = Accumulator::new(&model);
            let mut totals = Totals::new(&model);
            for group in batches.chunks(BATCHES_PER_GROUP) {
                for rows in group {
                    let iterations_done = iteration as f64 + rows.start as f64 / utterances as f64;
                    report(iterations_done / settings.iterations as f64)?;
                    sums.add(&extractor, batch(rows.clone())?)?;
                }
                totals.take(&mut sums);
            }
            // Both are large, and the update needs the room.
            drop((extractor, sums));
            objectives.push(totals.objective(&model, None)?);
            model = totals.update(&model, settings, None)?;
        }
        Ok((model, objectives))
    }
}

//! The `ubm` stage: growth on a sample of frames, then passes over all recordings.

use std::sync::Arc;

use anyhow::Result;
use ivlab_artifact::{Group, Store};
use ivlab_gmm::{Accumulator, Aligner, Selector, Settings};
use ivlab_math::Matrix;
use ivlab_math::parallel::ordered_fold;
use serde::{Deserialize, Serialize};

use super::frames::{BLOCK_FRAMES, Block};
use super::job::Streamed;
use super::shortlists::KeptShortlists;
use super::work::{Em, Sink};
use super::{Frames, Job};
use crate::cache::Output;

/// The sample takes at least one frame in this many from the recordings that it reads, which bounds the reading.
const SPARSEST_SAMPLING: usize = 16;
/// A block of a pass that skips frames is longer, but by at most this factor.
pub(crate) const MOST_BLOCK_GROWTH: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ubm {
    pub frames: Frames,
    pub ubm: Settings,
    pub seed: u64,
}

impl Ubm {
    /// Frames spread evenly over the training data.
    fn sample(&self, job: &Job<'_>) -> Result<Matrix<f32>> {
        let reader = self.frames.open(job)?;
        let count = |rows: &[u32]| rows.iter().map(|&row| reader.voiced_count(row)).sum::<usize>();
        let wanted = self.ubm.growth_frames * self.ubm.components;
        let step = (count(reader.all_rows()) / (wanted * SPARSEST_SAMPLING)).max(1);
        let rows: Vec<u32> = reader.all_rows().iter().copied().step_by(step).collect();
        let available = count(&rows);
        let wanted = wanted.min(available);

        let mut sample = Matrix::with_room(wanted, reader.dim());
        let mut seen = 0;
        let blocks = reader.blocks(&rows, BLOCK_FRAMES).into_iter().map(|rows| reader.read(rows));
        ordered_fold(
            blocks,
            job.resident,
            |block| Ok(reader.finish_together(block, 1)),
            |frames| {
                for frame in frames.iter_rows() {
                    seen += 1;
                    if sample.rows() * available < seen * wanted {
                        sample.push_row(frame);
                    }
                }
                Ok(())
            },
        )?;
        Ok(sample)
    }
}

/// The mixture between two passes. It is stored as the mixture is, with the selector beside its arrays.
pub(super) struct UbmInTraining {
    ubm: ivlab_gmm::Ubm,
    selector: Option<Selector>,
    /// What that selector has given so far.
    shortlists: Arc<KeptShortlists>,
}

impl Store for UbmInTraining {
    fn save(&self, group: &Group) -> ivlab_artifact::Result<()> {
        if let Some(selector) = &self.selector {
            group.save("selector", selector)?;
        }
        self.ubm.save(group)
    }

    fn load(group: &Group) -> ivlab_artifact::Result<Self> {
        Ok(Self { ubm: Store::load(group)?, selector: group.load_optional("selector")?, shortlists: Arc::default() })
    }
}

impl Em for Ubm {
    type Model = UbmInTraining;
    type Sums = Accumulator;
    type Totals = Accumulator;

    fn inputs(&self) -> Vec<&Output> {
        vec![&self.frames.stored]
    }

    fn groups(&self) -> usize {
        self.frames.groups
    }

    fn iterations(&self) -> usize {
        self.ubm.passes()
    }

    fn initial(&self, job: &Job<'_>) -> Result<UbmInTraining> {
        let ubm = ivlab_gmm::Ubm::grow(&self.sample(job)?, &self.ubm, self.seed)?;
        Ok(UbmInTraining { ubm, selector: None, shortlists: Arc::default() })
    }

    fn before(&self, iteration: usize, model: UbmInTraining) -> UbmInTraining {
        if !self.ubm.selects_in(iteration) {
            return model;
        }
        let ubm = if iteration == self.ubm.iterations { model.ubm.to_full() } else { model.ubm };
        UbmInTraining { selector: Selector::new(&ubm, &self.ubm), ubm, shortlists: Arc::default() }
    }

    fn accumulate(
        &self,
        job: &Job<'_>,
        model: &UbmInTraining,
        groups: &[usize],
        sink: Sink<'_, Accumulator>,
    ) -> Result<()> {
        let UbmInTraining { ubm, selector, shortlists } = model;
        let reader = self.frames.open(job)?;
        let aligner = Aligner::new(ubm, self.ubm.pruning());
        // A cluster job has some of the groups, and ends after this pass.
        let has_next_pass = groups.len() == self.groups();
        let compute = |block: Block| {
            let first_row = block[0].0;
            let frames = reader.finish_together(block, self.ubm.subsample);
            let mut sums = Accumulator::new(ubm);
            match selector {
                Some(selector) => {
                    let select = || selector.shortlists(&frames);
                    let shortlists =
                        if has_next_pass { shortlists.get(&job.folder(), first_row, select)? } else { select() };
                    sums.add_shortlisted(&aligner, &frames, &shortlists);
                }
                None => sums.add(&aligner, &frames),
            }
            Ok(sums)
        };
        let blocks = reader.grouped_blocks(groups, ubm.frames_per_task() * self.ubm.subsample.min(MOST_BLOCK_GROWTH));
        let mut group_sums = GroupSums::new(ubm);
        job.stream(
            blocks,
            self.groups(),
            |rows| reader.read(rows),
            compute,
            |group, item| match item {
                Streamed::Block(sums) => {
                    group_sums.add(sums);
                    Ok(())
                }
                Streamed::EndOfGroup => sink(group, &mut group_sums.take()),
            },
        )
    }

    fn zero(model: &UbmInTraining) -> Accumulator {
        Accumulator::new(&model.ubm)
    }

    fn merge(totals: &mut Accumulator, sums: &mut Accumulator) {
        totals.merge(sums);
    }

    fn update(&self, _: &Job<'_>, model: &UbmInTraining, totals: Accumulator) -> Result<(UbmInTraining, f64)> {
        let ubm = totals.update(&model.ubm, &self.ubm)?;
        let next = UbmInTraining { ubm, selector: model.selector.clone(), shortlists: model.shortlists.clone() };
        Ok((next, totals.objective()))
    }
}

/// The sums of one group's blocks. They are large, so the first block's are kept, and not added to zeros.
pub(super) struct GroupSums<'a> {
    ubm: &'a ivlab_gmm::Ubm,
    sums: Option<Accumulator>,
}

impl<'a> GroupSums<'a> {
    pub(super) fn new(ubm: &'a ivlab_gmm::Ubm) -> Self {
        Self { ubm, sums: None }
    }

    pub(super) fn add(&mut self, block: Accumulator) {
        match &mut self.sums {
            Some(sums) => sums.merge(&block),
            None => self.sums = Some(block),
        }
    }

    pub(super) fn take(&mut self) -> Accumulator {
        self.sums.take().unwrap_or_else(|| Accumulator::new(self.ubm))
    }
}

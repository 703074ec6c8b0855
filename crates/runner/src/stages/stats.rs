//! The `stats` stage: the Baum-Welch statistics of the recordings that train an extractor.

use anyhow::Result;
use ivlab_artifact::{Rows, Writer};
use ivlab_gmm::{Accumulator, Aligner, Alignments, Pruning, Ubm};
use ivlab_math::Matrix;
use ivlab_math::parallel::ordered_fold;
use ivlab_system::internal::batch_of;
use serde::{Deserialize, Serialize};

use super::batches::StoredBatch;
use super::frames::{BLOCK_FRAMES, Block, FrameReader};
use super::job::PartWriter;
use super::ubm::GroupSums;
use super::work::Parts;
use super::{Frames, Job, Workspace};
use crate::cache::Output;

/// Frames aligned by a UBM.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stats {
    pub frames: Frames,
    pub ubm: Output,
    pub pruning: Pruning,
    /// Whether each group's second-order statistics are summed too, for the `scatter` stage.
    pub update_residual: bool,
}

/// The statistics of one block of frames.
struct Aligned {
    rows: Vec<u32>,
    alignments: Alignments,
    sums: Option<Accumulator>,
}

fn align(reader: &FrameReader, aligner: &Aligner, block: Block, mut sums: Option<Accumulator>) -> Result<Aligned> {
    let rows = block.iter().map(|(row, _)| *row).collect();
    let utterances = block.into_iter().map(|(_, stored)| reader.finish(stored));
    let alignments = match &mut sums {
        Some(sums) => sums.add_utterances(aligner, utterances),
        None => aligner.align(utterances),
    };
    Ok(Aligned { rows, alignments, sums })
}

/// The statistics of some rows, computed in parallel and not stored.
pub(super) fn compute_batch(
    job: &Job<'_>,
    reader: &FrameReader,
    aligner: &Aligner,
    rows: &[u32],
) -> Result<StoredBatch> {
    let mut counts = Matrix::with_room(rows.len(), aligner.components());
    let mut occupied = Matrix::with_room(rows.len() * aligner.components(), aligner.dim());
    let mut fits = Vec::new();
    ordered_fold(
        reader.blocks(rows, BLOCK_FRAMES).into_iter().map(|rows| reader.read(rows)),
        job.resident,
        |block| align(reader, aligner, block, None),
        |Aligned { alignments, .. }| {
            counts.append(&alignments.counts);
            occupied.append(&alignments.occupied);
            fits.extend(alignments.fits);
            Ok(())
        },
    )?;
    Ok(StoredBatch { rows: rows.to_vec(), statistics: batch_of(counts, occupied), fits })
}

impl Parts for Stats {
    fn inputs(&self) -> Vec<&Output> {
        vec![&self.frames.stored, &self.ubm]
    }

    fn groups(&self) -> usize {
        self.frames.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let reader = self.frames.open(job)?;
        let ubm: Ubm = job.model(&self.ubm)?;
        let aligner = Aligner::new(&ubm, self.pruning);
        let ids = Ids::read(job, &self.frames.stored)?;
        let start = |file: &Writer| {
            Ok(Part {
                counts: file.create_rows("counts", aligner.components())?,
                occupied: file.create_rows("occupied", aligner.dim())?,
                offsets: vec![0],
                rows: Vec::new(),
                fits: Vec::new(),
                sums: self.update_residual.then(|| GroupSums::new(&ubm)),
                ids: &ids,
            })
        };
        let compute = |block| align(&reader, &aligner, block, self.update_residual.then(|| Accumulator::new(&ubm)));
        let block_frames = if self.update_residual { ubm.frames_per_task() } else { BLOCK_FRAMES };
        job.stream_to_parts(reader.grouped_blocks(groups, block_frames), |rows| reader.read(rows), compute, start)
    }
}

/// The id of every row of a `features` stage, to label later artifacts for their readers.
pub(super) struct Ids(Vec<String>);

impl Ids {
    pub(super) fn read(workspace: &Workspace, features: &Output) -> Result<Self> {
        let mut ids = Vec::new();
        for part in 0..features.parts {
            ids.extend(workspace.open(features, part)?.read_strings("ids")?);
        }
        Ok(Self(ids))
    }

    pub(super) fn write(&self, file: &Writer, rows: &[u32]) -> Result<()> {
        let ids: Vec<&String> = rows.iter().map(|&row| &self.0[row as usize]).collect();
        file.write_vector("rows", rows)?;
        Ok(file.write_strings("ids", &ids)?)
    }
}

struct Part<'a> {
    counts: Rows<f32>,
    occupied: Rows<f32>,
    /// Where each recording starts in `occupied`, and then the number of its rows.
    offsets: Vec<u64>,
    rows: Vec<u32>,
    fits: Vec<f64>,
    sums: Option<GroupSums<'a>>,
    ids: &'a Ids,
}

impl PartWriter for Part<'_> {
    type Block = Aligned;

    fn append(&mut self, block: Aligned) -> Result<()> {
        let Alignments { counts, occupied, fits, .. } = block.alignments;
        let mut offset = self.occupied.rows();
        for counts in counts.iter_rows() {
            offset += counts.iter().filter(|&&count| count != 0.0).count();
            self.offsets.push(offset as u64);
        }
        self.rows.extend(block.rows);
        self.fits.extend(fits);
        if let Some((group_sums, sums)) = self.sums.as_mut().zip(block.sums) {
            group_sums.add(sums);
        }
        self.counts.append(counts.as_slice())?;
        Ok(self.occupied.append(occupied.as_slice())?)
    }

    fn finish(self, file: &Writer) -> Result<()> {
        file.write_vector("offsets", &self.offsets)?;
        file.write_vector("fits", &self.fits)?;
        if let Some(mut sums) = self.sums {
            file.save("second_order", sums.take().second_order())?;
        }
        self.ids.write(file, &self.rows)
    }
}

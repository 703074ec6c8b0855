//! The `stats` stage: each training recording's Baum-Welch statistics.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use ivlab_artifact::{Rows, Writer};
use ivlab_gmm::{Aligner, Alignments, Pruning};
use ivlab_ivector::Batch;
use ivlab_math::Matrix;
use ivlab_math::parallel::{blocks, ordered_fold};
use serde::{Deserialize, Serialize};

use super::frames::{Block, FrameReader};
use super::job::{PartWriter, Streamed};
use super::work::Parts;
use super::{Frames, Job, Workspace};
use crate::cache::Output;

/// The most recordings in a batch: enough for efficient products, and 230 MB at 2048 × 72.
pub(crate) const BATCH_ROWS: usize = 384;

/// Frames aligned by a UBM.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stats {
    pub frames: Frames,
    pub ubm: Output,
    pub pruning: Pruning,
}

/// The statistics of some recordings.
pub(super) struct StoredBatch {
    pub rows: Vec<u32>,
    pub statistics: Batch,
    /// Each recording's mean log-likelihood for a frame.
    pub fits: Vec<f64>,
}

/// Is handed each group's number with its batches in order, and then with its end.
pub(super) type VisitBatch<'a> = &'a mut (dyn FnMut(usize, Streamed<StoredBatch>) -> Result<()> + Send);

/// The statistics of one block of frames, one recording to a row.
struct Aligned {
    rows: Vec<u32>,
    alignments: Alignments,
}

fn align(reader: &FrameReader, aligner: &Aligner, block: Block) -> Result<Aligned> {
    let rows = block.iter().map(|(row, _)| *row).collect();
    let alignments = aligner.align(block.into_iter().map(|(_, stored)| reader.finish(stored)));
    Ok(Aligned { rows, alignments })
}

/// The statistics of some rows of one group, computed in parallel and not stored.
pub(super) fn compute_batch(
    job: &Job<'_>,
    reader: &FrameReader,
    aligner: &Aligner,
    rows: &[u32],
) -> Result<StoredBatch> {
    let mut counts = Matrix::with_room(rows.len(), aligner.components());
    let mut first_order = Matrix::with_room(rows.len(), aligner.components() * aligner.dim());
    let mut fits = Vec::new();
    ordered_fold(
        reader.blocks(rows).into_iter().map(|rows| reader.read(&rows)),
        job.resident,
        |block| align(reader, aligner, block),
        |Aligned { alignments, .. }| {
            counts.append(&alignments.counts);
            first_order.append(&alignments.first_order);
            fits.extend(alignments.fits);
            Ok(())
        },
    )?;
    Ok(StoredBatch { rows: rows.to_vec(), statistics: Batch::new(counts, first_order), fits })
}

impl Parts for Stats {
    fn inputs(&self) -> Vec<&Output> {
        vec![&self.frames.stored, &self.ubm]
    }

    fn groups(&self) -> usize {
        self.frames.stored.parts
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let reader = self.frames.open(job)?;
        let aligner = Aligner::new(&job.model(&self.ubm)?, self.pruning);
        let ids = Ids::read(job, &self.frames.stored)?;
        let start = |file: &Writer| {
            let counts = file.create_rows("counts", aligner.components())?;
            let first_order = file.create_rows("first_order", aligner.components() * aligner.dim())?;
            Ok(Part { counts, first_order, rows: Vec::new(), fits: Vec::new(), ids: &ids })
        };
        let compute = |block| align(&reader, &aligner, block);
        job.stream_to_parts(reader.grouped_blocks(groups), |rows| reader.read(&rows), compute, start)
    }
}

impl Stats {
    /// Reads the groups' stored batches, each while the one before it is being worked on.
    pub(super) fn read_batches(job: &Job<'_>, stats: &Output, groups: &[usize], visit: VisitBatch<'_>) -> Result<()> {
        let mut reader = BatchReader { job, stats, groups: groups.iter(), open: None };
        let mut next = reader.read()?;
        while let Some(ReadBatch { group, batch, ends_group, progress }) = next {
            if let Some(batch) = batch {
                let (following, visited) = rayon::join(|| reader.read(), || visit(group, Streamed::Block(batch)));
                visited?;
                next = following?;
            } else {
                next = reader.read()?;
            }
            if ends_group {
                visit(group, Streamed::EndOfGroup)?;
            }
            (job.advance)(progress);
            (job.go_on)()?;
        }
        Ok(())
    }
}

/// Reads one group after another, and keeps only one file open: there may be a thousand.
struct BatchReader<'a> {
    job: &'a Job<'a>,
    stats: &'a Output,
    groups: std::slice::Iter<'a, usize>,
    open: Option<StoredPart>,
}

struct ReadBatch {
    group: usize,
    /// `None` for a group without recordings.
    batch: Option<StoredBatch>,
    ends_group: bool,
    /// Its fraction of one pass over all groups.
    progress: f64,
}

impl BatchReader<'_> {
    fn read(&mut self) -> Result<Option<ReadBatch>> {
        let mut part = match self.open.take() {
            Some(part) => part,
            None => match self.groups.next() {
                Some(&group) => StoredPart::open(self.job, self.stats, group)?,
                None => return Ok(None),
            },
        };
        let group = part.group;
        let Some(span) = part.unread.pop_front() else {
            return Ok(Some(ReadBatch { group, batch: None, ends_group: true, progress: 0.0 }));
        };
        let progress = span.len() as f64 / (part.rows.len() * self.stats.parts) as f64;
        let batch = Some(part.read(span)?);
        let ends_group = part.unread.is_empty();
        if !ends_group {
            self.open = Some(part);
        }
        Ok(Some(ReadBatch { group, batch, ends_group, progress }))
    }
}

struct StoredPart {
    group: usize,
    rows: Vec<u32>,
    fits: Vec<f64>,
    counts: Rows<f32>,
    first_order: Rows<f32>,
    /// The batches that are still to be read.
    unread: VecDeque<Range<usize>>,
}

impl StoredPart {
    fn open(workspace: &Workspace, stats: &Output, group: usize) -> Result<Self> {
        let file = workspace.open(stats, group)?;
        let rows: Vec<u32> = file.read_vector("rows")?;
        let fits = file.read_vector("fits")?;
        file.require(fits.len() == rows.len(), "`fits` does not fit `rows`")?;
        let unread = blocks(rows.len(), BATCH_ROWS).collect();
        Ok(Self { group, rows, fits, counts: file.rows("counts")?, first_order: file.rows("first_order")?, unread })
    }

    fn read(&self, span: Range<usize>) -> Result<StoredBatch> {
        let counts = self.counts.read(span.clone())?;
        let first_order = self.first_order.read(span.clone())?;
        Ok(StoredBatch {
            rows: self.rows[span.clone()].to_vec(),
            fits: self.fits[span].to_vec(),
            statistics: Batch::new(counts, first_order),
        })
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
    first_order: Rows<f32>,
    rows: Vec<u32>,
    fits: Vec<f64>,
    ids: &'a Ids,
}

impl PartWriter for Part<'_> {
    type Block = Aligned;

    fn append(&mut self, block: Aligned) -> Result<()> {
        self.rows.extend(block.rows);
        self.fits.extend(block.alignments.fits);
        self.counts.append(block.alignments.counts.as_slice())?;
        Ok(self.first_order.append(block.alignments.first_order.as_slice())?)
    }

    fn finish(self, file: &Writer) -> Result<()> {
        file.write_vector("fits", &self.fits)?;
        self.ids.write(file, &self.rows)
    }
}

//! Finished frames, made on the fly from stored static ones: a third of the disk and reading for little arithmetic.

use std::borrow::Cow;
use std::cmp::Reverse;

use anyhow::Result;
use ivlab_features::{Settings, ShardReader, StaticFeatures};
use ivlab_math::Matrix;
use ivlab_math::parallel::split_evenly;
use ivlab_system::internal::load_measures;
use ivlab_system::{Embedding, EmbeddingSource, Measures};
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::cache::{Output, Payload};

/// A block closes once it has this many frames, unless its stage asks for more. Blocks are summed in order, so
/// their sizes fix results' bits.
pub(super) const BLOCK_FRAMES: usize = 8192;
/// A recording counts as at least this many frames, because its statistics take room however short it is.
const LEAST_FRAMES: usize = 256;

/// Some rows of a `features` stage, with deltas and normalisation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frames {
    pub stored: Output,
    pub features: Settings,
    /// In ascending order.
    pub rows: Payload<Vec<u32>>,
    /// Recordings are cut after this many voiced frames.
    pub cut_after: Option<usize>,
    /// Only so many of the rows are taken, those with the most speech.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub longest: Option<usize>,
    /// The rows are divided evenly into so many groups.
    pub groups: usize,
}

pub(crate) struct FrameReader {
    shards: Vec<ShardReader>,
    /// The first row of each shard, and then the number of rows.
    starts: Vec<u32>,
    /// The measures of each row's sound.
    measures: Vec<Measures>,
    /// The chosen rows that hold speech.
    rows: Vec<u32>,
    frames: Frames,
}

/// Recordings that were read together, by row.
pub(super) type Block = Vec<(u32, StaticFeatures)>;

impl Frames {
    pub(super) fn open(&self, workspace: &Workspace) -> Result<FrameReader> {
        let mut shards = Vec::new();
        let mut starts = vec![0];
        let mut measures = Vec::new();
        for part in 0..self.stored.parts {
            let file = workspace.open(&self.stored, part)?;
            shards.push(ShardReader::open(&file)?);
            measures.extend(load_measures(&file, shards[part].len())?);
            starts.push(starts[part] + shards[part].len() as u32);
        }
        let reader = FrameReader { shards, starts, measures, rows: Vec::new(), frames: self.clone() };
        let mut rows = workspace.payloads.get(&self.rows)?.to_vec();
        rows.retain(|&row| reader.voiced_count(row) > 0);
        if let Some(longest) = self.longest {
            rows.sort_by_cached_key(|&row| Reverse(reader.voiced_count(row)));
            rows.truncate(longest);
            rows.sort_unstable();
        }
        Ok(FrameReader { rows, ..reader })
    }
}

impl FrameReader {
    /// The number of values in a finished frame.
    pub(super) fn dim(&self) -> usize {
        self.frames.features.dim(self.shards[0].dim())
    }

    fn locate(&self, row: u32) -> (&ShardReader, usize) {
        let group = self.starts.partition_point(|&start| start <= row) - 1;
        (&self.shards[group], (row - self.starts[group]) as usize)
    }

    pub(super) fn voiced_count(&self, row: u32) -> usize {
        let (shard, index) = self.locate(row);
        shard.voiced_count(index)
    }

    /// The measures of a recording. Its duration is that after any cut.
    pub(super) fn measures_of(&self, row: u32) -> Measures {
        let frames = self.voiced_count(row).min(self.frames.cut_after.unwrap_or(usize::MAX));
        let mut measures = self.measures[row as usize];
        measures.speech_seconds = Measures::of_frames(frames, &self.frames.features).speech_seconds;
        measures
    }

    /// The chosen rows that hold speech.
    pub(super) fn all_rows(&self) -> &[u32] {
        &self.rows
    }

    /// Those of one group.
    pub(super) fn rows_of(&self, group: usize) -> &[u32] {
        &self.rows[split_evenly(self.rows.len(), self.frames.groups).nth(group).unwrap_or_default()]
    }

    /// The rows in blocks of about so many frames, which are large enough to give to a thread.
    pub(super) fn blocks<'a>(&self, rows: &'a [u32], block_frames: usize) -> Vec<&'a [u32]> {
        let mut frames = 0;
        let closes_block = |&row: &u32| {
            frames += self.voiced_count(row).max(LEAST_FRAMES);
            let is_full = frames >= block_frames;
            if is_full {
                frames = 0;
            }
            is_full
        };
        rows.split_inclusive(closes_block).collect()
    }

    /// The blocks of each of `groups`.
    pub(super) fn grouped_blocks<'a>(
        &'a self,
        groups: &'a [usize],
        block_frames: usize,
    ) -> impl Iterator<Item = (usize, Vec<&'a [u32]>)> + Send + 'a {
        groups.iter().map(move |&group| (group, self.blocks(self.rows_of(group), block_frames)))
    }

    /// Reads rows, with one call for each consecutive run in one shard.
    pub(super) fn read(&self, rows: &[u32]) -> Result<Block> {
        let mut block = Vec::with_capacity(rows.len());
        for run in rows.chunk_by(|&a, b| a + 1 == *b && self.starts.binary_search(b).is_err()) {
            let (shard, index) = self.locate(run[0]);
            block.extend(run.iter().copied().zip(shard.read(index..index + run.len())?));
        }
        Ok(block)
    }

    pub(super) fn finish(&self, mut features: StaticFeatures) -> Matrix<f32> {
        if let Some(count) = self.frames.cut_after {
            features.truncate_to_voiced(count);
        }
        features.finish(&self.frames.features)
    }

    /// One in `subsample` of each recording's finished frames, one recording under another.
    pub(super) fn finish_together(&self, block: Block, subsample: usize) -> Matrix<f32> {
        let count = block.iter().map(|(row, _)| self.voiced_count(*row).div_ceil(subsample)).sum();
        let mut frames = Matrix::with_room(count, self.dim());
        for (_, features) in block {
            for frame in self.finish(features).iter_rows().step_by(subsample) {
                frames.push_row(frame);
            }
        }
        frames
    }

    /// One recording's finished frames.
    pub(super) fn frames_of(&self, row: u32) -> Result<Matrix<f32>> {
        Ok(self.finish_together(self.read(&[row])?, 1))
    }
}

/// For a back end that scores frames.
impl EmbeddingSource for FrameReader {
    fn rows(&self) -> u32 {
        self.starts[self.shards.len()]
    }

    fn contains(&self, row: u32) -> bool {
        self.rows.binary_search(&row).is_ok()
    }

    fn embedding(&self, row: u32) -> Result<Cow<'_, Embedding>> {
        Ok(Cow::Owned(Embedding::of_frames(self.frames_of(row)?).with_measures(self.measures_of(row))))
    }

    fn measures(&self, row: u32) -> Result<Measures> {
        Ok(self.measures_of(row))
    }
}

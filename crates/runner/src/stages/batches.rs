//! Reading the result of a `stats` stage in batches, whatever groups it was written in.

use std::ops::Range;

use anyhow::Result;
use ivlab_artifact::Reader;
use ivlab_ivector::Batch;
use ivlab_math::Matrix;
use ivlab_math::parallel::{blocks, split_evenly};

use super::Job;
use super::job::Streamed;
use crate::cache::Output;

/// The statistics of some recordings.
pub(super) struct StoredBatch {
    pub rows: Vec<u32>,
    pub statistics: Batch,
    /// Each recording's mean log-likelihood for a frame.
    pub fits: Vec<f64>,
}

/// Is handed each group's number with its batches in order, and then with its end.
pub(super) type VisitBatch<'a> = &'a mut (dyn FnMut(usize, Streamed<StoredBatch>) -> Result<()> + Send);

/// Divides the recordings evenly into `all_groups`, and reads the batches of some of those groups. Each is read
/// while the one before it is being worked on.
pub(super) fn read_batches(
    job: &Job<'_>,
    stats: &Output,
    groups: &[usize],
    all_groups: usize,
    visit: VisitBatch<'_>,
) -> Result<()> {
    let mut reader = BatchReader::new(job, stats)?;
    let recordings = reader.starts[stats.parts];
    let spans_of = |group: usize| {
        let own = split_evenly(recordings, all_groups).nth(group).unwrap_or_default();
        blocks(own.len(), Batch::USUAL_ROWS).map(move |span| own.start + span.start..own.start + span.end)
    };
    let mut batches = groups.iter().flat_map(|&group| spans_of(group)).map(|span| reader.read(span));
    let mut next = batches.next();
    for &group in groups {
        for span in spans_of(group) {
            let batch = next.expect("each span has its batch")?;
            let (following, visited) = rayon::join(|| batches.next(), || visit(group, Streamed::Block(batch)));
            visited?;
            next = following;
            (job.advance)(span.len() as f64 / recordings as f64);
            (job.go_on)()?;
        }
        visit(group, Streamed::EndOfGroup)?;
    }
    Ok(())
}

/// It keeps only one file open: there may be a thousand.
struct BatchReader<'a> {
    job: &'a Job<'a>,
    stats: &'a Output,
    /// The number of recordings before each part, and then that of all.
    starts: Vec<usize>,
    open: Option<StoredPart>,
}

struct StoredPart {
    number: usize,
    file: Reader,
    rows: Vec<u32>,
    fits: Vec<f64>,
    offsets: Vec<u64>,
}

impl<'a> BatchReader<'a> {
    fn new(job: &'a Job<'a>, stats: &'a Output) -> Result<Self> {
        let mut starts = vec![0];
        for part in 0..stats.parts {
            starts.push(starts[part] + job.open(stats, part)?.read_vector::<u32>("rows")?.len());
        }
        Ok(Self { job, stats, starts, open: None })
    }

    fn open(&self, number: usize) -> Result<StoredPart> {
        let file = self.job.open(self.stats, number)?;
        let rows: Vec<u32> = file.read_vector("rows")?;
        let fits = file.read_vector("fits")?;
        let offsets: Vec<u64> = file.read_vector("offsets")?;
        let is_whole = fits.len() == rows.len() && offsets.len() == rows.len() + 1 && offsets.is_sorted();
        file.require(is_whole, "`fits` or `offsets` does not fit `rows`")?;
        Ok(StoredPart { number, file, rows, fits, offsets })
    }

    /// The recordings at some places among all.
    fn read(&mut self, span: Range<usize>) -> Result<StoredBatch> {
        let mut rows = Vec::new();
        let mut fits = Vec::new();
        let mut counts = Matrix::default();
        let mut occupied = Matrix::default();
        while rows.len() < span.len() {
            let place = span.start + rows.len();
            let number = self.starts.partition_point(|&start| start <= place) - 1;
            let part = match self.open.take() {
                Some(part) if part.number == number => part,
                _ => self.open(number)?,
            };
            let own = place - self.starts[number]..part.rows.len().min(span.end - self.starts[number]);
            let stored_counts = part.file.rows::<f32>("counts")?;
            let stored_occupied = part.file.rows::<f32>("occupied")?;
            if rows.is_empty() {
                counts = Matrix::with_room(span.len(), stored_counts.cols());
                occupied = Matrix::with_room(span.len() * stored_counts.cols(), stored_occupied.cols());
            }
            stored_counts.read_onto(own.clone(), &mut counts)?;
            stored_occupied
                .read_onto(part.offsets[own.start] as usize..part.offsets[own.end] as usize, &mut occupied)?;
            rows.extend(&part.rows[own.clone()]);
            fits.extend(&part.fits[own]);
            self.open = Some(part);
        }
        let folder = self.job.cache.folder(self.stats);
        let mismatch = || {
            anyhow::anyhow!(
                "the statistics in {} do not fit their counts\n  help: remove that folder",
                folder.display()
            )
        };
        Ok(StoredBatch { rows, fits, statistics: Batch::from_occupied(counts, occupied).ok_or_else(mismatch)? })
    }
}

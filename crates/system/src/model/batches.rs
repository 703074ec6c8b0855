//! Encoding many recordings. Most of the time for one recording goes into reading a large extractor from memory, so they
//! are embedded in batches.

use anyhow::Result;
use ivlab_audio::ReadOptions;
use ivlab_corpus::Utterance;

use super::{Model, Voiceprint};
use crate::front_end::Prepared;
use crate::recording::{Recording, for_each_reading};

const RECORDINGS_PER_BATCH: usize = 192;
/// A recording with more frames is embedded by itself, so that a batch holds little.
const MOST_FRAMES: usize = 6000;

/// A recording on its way to its voiceprint.
enum Encoding {
    /// Its frames for each front end.
    Waiting(Vec<Prepared>),
    Done(Voiceprint),
}

impl Model {
    /// Reads and encodes utterances in parallel, and hands `collect` each voiceprint or error, in order. `inspect` is
    /// shown each recording. It is much faster than [`Model::encode`] for each. Commands among the sources are run.
    pub fn encode_each(
        &self,
        utterances: &[Utterance],
        options: ReadOptions,
        inspect: impl Fn(&Recording) + Sync,
        mut collect: impl FnMut(Result<Voiceprint>) -> Result<()>,
    ) -> Result<()> {
        // The segments of one file stay in one batch, so that it is decoded once.
        let mut len = 0;
        let batches = utterances.chunk_by(|last, next| {
            len += 1;
            let goes_on = len < RECORDINGS_PER_BATCH || last.recording == next.recording;
            if !goes_on {
                len = 0;
            }
            goes_on
        });
        for batch in batches {
            let mut encodings = Vec::new();
            let begin = |reading: Result<Recording>| Ok(reading.inspect(&inspect).and_then(|one| self.begin(&one)));
            for_each_reading(batch, options, begin, |encoding| {
                encodings.push(encoding);
                Ok(())
            })?;
            let waiting = encodings.iter_mut().filter_map(|encoding| match encoding {
                Ok(Encoding::Waiting(frames)) => Some(std::mem::take(frames)),
                _ => None,
            });
            let mut voiceprints = self.finish(waiting.collect())?.into_iter();
            for encoding in encodings {
                collect(encoding.map(|encoding| match encoding {
                    Encoding::Done(voiceprint) => voiceprint,
                    Encoding::Waiting(_) => voiceprints.next().expect("each waiting recording has its voiceprint"),
                }))?;
            }
        }
        Ok(())
    }

    fn begin(&self, recording: &Recording) -> Result<Encoding> {
        let frames =
            self.front_ends.iter().map(|front_end| front_end.prepare(recording)).collect::<Result<Vec<_>>>()?;
        if frames[0].frames.rows() <= MOST_FRAMES {
            return Ok(Encoding::Waiting(frames));
        }
        Ok(Encoding::Done(self.finish(vec![frames])?.remove(0)))
    }

    fn finish(&self, mut recordings: Vec<Vec<Prepared>>) -> Result<Vec<Voiceprint>> {
        let mut voiceprints = Vec::new();
        for batch in recordings.chunks_mut(2 * RECORDINGS_PER_BATCH) {
            let mut of_batch =
                vec![Voiceprint { model: self.fingerprint.clone(), embeddings: Vec::new() }; batch.len()];
            for front_end in &self.front_ends {
                let embeddings = front_end.embed_all(batch.iter_mut().map(|frames| frames.remove(0)).collect())?;
                for (voiceprint, embedding) in of_batch.iter_mut().zip(embeddings) {
                    voiceprint.embeddings.push(embedding);
                }
            }
            voiceprints.extend(of_batch);
        }
        Ok(voiceprints)
    }
}

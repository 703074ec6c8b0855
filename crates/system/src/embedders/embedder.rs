//! What an embedder is, and what it is given.

use anyhow::{Result, ensure};
use ivlab_gmm::Aligner;
use ivlab_ivector::Batch;
use ivlab_math::Matrix;

use crate::embedding::{Embedding, Measures};

/// The speech of some recordings, numbered from 0. An embedder asks it for frames or for their statistics.
pub trait Speech {
    /// The number of recordings.
    fn recordings(&self) -> usize;

    /// One recording's voiced frames, with deltas and normalisation. Frames × D.
    fn frames(&self, recording: usize) -> Result<Matrix<f32>>;

    /// One recording's measures. Its fit is known once the statistics have been asked for.
    fn measures(&self, recording: usize) -> Measures;

    /// The Baum-Welch statistics of every recording. In training they may come from the cache.
    fn statistics(&mut self, aligner: &Aligner) -> Result<Batch> {
        let frames = (0..self.recordings()).map(|recording| self.frames(recording)).collect::<Result<Vec<_>>>()?;
        let dim = aligner.dim();
        ensure!(frames.iter().all(|frames| frames.cols() == dim), "the UBM takes frames of {dim} values");
        let aligned = aligner.align(frames.iter());
        Ok(batch_of(aligned.counts, aligned.occupied))
    }
}

/// The two matrices of some [`Alignments`](ivlab_gmm::Alignments), as the extractors take them.
pub fn batch_of(counts: Matrix<f32>, occupied: Matrix<f32>) -> Batch {
    Batch::from_occupied(counts, occupied).expect("an aligner gives a row for each count that is not zero")
}

/// Turns recordings into embeddings. Training and [`Model`](crate::Model) call the same one.
pub trait Embedder: std::any::Any + Send + Sync {
    /// The number of values in a frame that it takes.
    fn frame_dim(&self) -> usize;

    /// The number of values in an embedding that it gives.
    fn dim(&self) -> usize;

    /// One embedding for each recording, in order. The caller adds the measures.
    fn embed(&self, speech: &mut dyn Speech) -> Result<Vec<Embedding>>;
}

/// Runs an embedder, checks the shape of what it gives, and adds each recording's measures.
pub fn embed(embedder: &dyn Embedder, speech: &mut dyn Speech) -> Result<Vec<Embedding>> {
    let dim = embedder.dim();
    let mut embeddings = embedder.embed(speech)?;
    ensure!(embeddings.len() == speech.recordings(), "the embedder must give one embedding for each recording");
    for (recording, embedding) in embeddings.iter_mut().enumerate() {
        embedding.check_shape(dim)?;
        embedding.measures = speech.measures(recording);
    }
    Ok(embeddings)
}

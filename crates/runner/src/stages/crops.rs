//! The `crops` stage: embeddings of short pieces of the training recordings, for a back end that will see short speech.

use std::collections::HashMap;

use anyhow::Result;
use ivlab_artifact::Writer;
use ivlab_math::Matrix;
use ivlab_system::internal::{embed, load_vectors, save_vectors};
use ivlab_system::{Embedding, LabeledRecording, Measures, Speech};
use serde::{Deserialize, Serialize};

use super::frames::Block;
use super::job::PartWriter;
use super::work::Parts;
use super::{EmbedderPlan, Frames, Job, Workspace};
use crate::cache::Output;

/// The most pieces that one recording gives.
pub(crate) const MOST_CROPS: usize = 8;
/// A block has enough pieces to keep an extractor's products efficient.
const BLOCK_FRAMES: usize = 32_768;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Crops {
    pub frames: Frames,
    pub embedder: EmbedderPlan,
    /// The frames in a piece. A shorter recording is one piece.
    pub length: usize,
}

impl Parts for Crops {
    fn inputs(&self) -> Vec<&Output> {
        self.embedder.inputs().chain([&self.frames.stored]).collect()
    }

    fn groups(&self) -> usize {
        self.frames.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let reader = self.frames.open(job)?;
        let embedder = self.embedder.build(job)?;
        let compute = |block: Block| {
            let mut rows = Vec::new();
            let mut pieces = Pieces(Vec::new());
            for (row, stored) in block {
                let frames = reader.finish(stored);
                let length = self.length.min(frames.rows());
                let count = (frames.rows() / length).min(MOST_CROPS);
                for start in (0..count).map(|piece| piece * (frames.rows() / count)) {
                    rows.push(row);
                    pieces.0.push(frames.select_rows(start..start + length));
                }
            }
            Ok((rows, embed(&*embedder, &mut pieces)?))
        };
        let start = |_: &Writer| Ok(Part { dim: embedder.dim(), rows: Vec::new(), embeddings: Vec::new() });
        job.stream_to_parts(reader.grouped_blocks(groups, BLOCK_FRAMES), |rows| reader.read(rows), compute, start)
    }
}

struct Pieces(Vec<Matrix<f32>>);

impl Speech for Pieces {
    fn recordings(&self) -> usize {
        self.0.len()
    }

    fn frames(&self, piece: usize) -> Result<Matrix<f32>> {
        Ok(self.0[piece].clone())
    }

    fn measures(&self, _: usize) -> Measures {
        Measures::default()
    }
}

struct Part {
    dim: usize,
    /// The recording of each piece.
    rows: Vec<u32>,
    embeddings: Vec<Embedding>,
}

impl PartWriter for Part {
    type Block = (Vec<u32>, Vec<Embedding>);

    fn append(&mut self, (rows, embeddings): Self::Block) -> Result<()> {
        self.rows.extend(rows);
        self.embeddings.extend(embeddings);
        Ok(())
    }

    fn finish(self, file: &Writer) -> Result<()> {
        file.write_vector("rows", &self.rows)?;
        save_vectors(file, self.dim, &self.embeddings)?;
        Ok(())
    }
}

impl Workspace {
    /// The pieces of the `labeled` recordings, as recordings of their own.
    pub(super) fn crops(
        &self,
        output: &Output,
        labeled: &[LabeledRecording],
    ) -> Result<(Vec<Embedding>, Vec<LabeledRecording>)> {
        let by_row: HashMap<u32, &LabeledRecording> =
            labeled.iter().map(|recording| (recording.row, recording)).collect();
        let mut embeddings = Vec::new();
        let mut labels = Vec::new();
        for part in 0..output.parts {
            let file = self.open(output, part)?;
            for (row, embedding) in file.read_vector::<u32>("rows")?.into_iter().zip(load_vectors(&file)?) {
                let Some(&recording) = by_row.get(&row) else { continue };
                let mut label = recording.clone();
                label.row = embeddings.len() as u32;
                labels.push(label);
                embeddings.push(embedding);
            }
        }
        Ok((embeddings, labels))
    }
}

//! The embeddings of a data folder, as the `backend` and `scores` stages read them.

use std::borrow::Cow;

use anyhow::{Context, Result};
use ivlab_system::internal::{load_measures, load_vectors};
use ivlab_system::{Embedding, EmbeddingSource, Measures};
use serde::{Deserialize, Serialize};

use super::{Frames, Workspace};
use crate::cache::Output;

/// Where some recordings' embeddings come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Embeddings {
    /// The result of an `extract` or `import` stage.
    Vectors(Output),
    /// The frames themselves. They are too large to store twice, or to hold in memory.
    Frames(Box<Frames>),
}

impl Embeddings {
    pub(super) fn input(&self) -> &Output {
        match self {
            Self::Vectors(output) => output,
            Self::Frames(frames) => &frames.stored,
        }
    }

    pub(crate) fn open(&self, workspace: &Workspace) -> Result<Box<dyn EmbeddingSource>> {
        Ok(match self {
            Self::Vectors(output) => Box::new(VectorsByRow::read(workspace, output)?),
            Self::Frames(frames) => Box::new(frames.open(workspace)?),
        })
    }

    /// The measures of each row, without reading the embeddings. A row that has no embedding has no measures.
    pub(crate) fn measures(&self, workspace: &Workspace) -> Result<Vec<Measures>> {
        let mut by_row = Vec::new();
        match self {
            Self::Vectors(output) => {
                for part in 0..output.parts {
                    let file = workspace.open(output, part)?;
                    let rows = file.read_vector::<u32>("rows")?;
                    for (&row, measures) in rows.iter().zip(load_measures(&file, rows.len())?) {
                        by_row.resize(row as usize, Measures::default());
                        by_row.push(measures);
                    }
                }
            }
            Self::Frames(frames) => {
                let reader = frames.open(workspace)?;
                for row in 0..reader.rows() {
                    by_row.push(if reader.contains(row) { reader.measures_of(row) } else { Measures::default() });
                }
            }
        }
        Ok(by_row)
    }
}

/// `None` is a row that was not chosen, or that holds no speech.
struct VectorsByRow(Vec<Option<Embedding>>);

impl VectorsByRow {
    fn read(workspace: &Workspace, output: &Output) -> Result<Self> {
        let mut by_row = Vec::new();
        for part in 0..output.parts {
            let file = workspace.open(output, part)?;
            let rows = file.read_vector::<u32>("rows")?;
            // The rows ascend, within a part and from one part to the next.
            for (row, embedding) in rows.into_iter().zip(load_vectors(&file)?) {
                by_row.resize(row as usize, None);
                by_row.push(Some(embedding));
            }
        }
        Ok(Self(by_row))
    }

    fn find(&self, row: u32) -> Option<&Embedding> {
        self.0.get(row as usize)?.as_ref()
    }
}

impl EmbeddingSource for VectorsByRow {
    fn rows(&self) -> u32 {
        self.0.len() as u32
    }

    fn contains(&self, row: u32) -> bool {
        self.find(row).is_some()
    }

    fn embedding(&self, row: u32) -> Result<Cow<'_, Embedding>> {
        self.find(row).map(Cow::Borrowed).with_context(|| format!("recording {row} has no embedding"))
    }
}

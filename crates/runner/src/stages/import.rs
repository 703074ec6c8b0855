//! The `import` stage: one data folder's embeddings from another tool.

use anyhow::Result;
use ivlab_audio::ReadOptions;
use ivlab_system::Embedding;
use ivlab_system::internal::{Fault, SourceReader, save_vectors};
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Audit, Job, Listing};
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Import {
    pub recordings: Payload<Listing>,
    pub dim: usize,
    pub groups: usize,
    /// The row that each recording gets, if they stand for the originals of a dataset that also has copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<Payload<Vec<u32>>>,
}

impl Parts for Import {
    fn inputs(&self) -> Vec<&Output> {
        Vec::new()
    }

    fn groups(&self) -> usize {
        self.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let listing = job.payloads.get(&self.recordings)?;
        let given_rows = self.rows.as_ref().map(|rows| job.payloads.get(rows)).transpose()?;
        let reader = SourceReader::default();
        for &group in groups {
            let mut rows = Vec::new();
            let mut ids = Vec::new();
            let mut embeddings = Vec::new();
            let mut audits = Vec::new();
            for row in listing.group(group, self.groups) {
                let item = &listing.items[row];
                let content = reader.read_whole(&item.source, ReadOptions::default()).map_err(Fault::from);
                match content.and_then(|content| content.vector(self.dim)) {
                    Ok(vector) => {
                        audits.push(Audit::usable(&vector, 0));
                        rows.push(given_rows.as_ref().map_or(row as u32, |rows| rows[row]));
                        ids.push(&item.id);
                        let mut embedding = Embedding::new(vector);
                        embedding.measures.speech_seconds = item.seconds;
                        embeddings.push(embedding);
                    }
                    Err(fault) => audits.push(Audit::faulty(fault)),
                }
            }
            let file = job.create_part(group)?;
            file.write_vector("rows", &rows)?;
            file.write_strings("ids", &ids)?;
            save_vectors(&file, self.dim, &embeddings)?;
            Audit::save_all(&audits, &file)?;
            file.finish()?;
            (job.advance)(1.0 / self.groups as f64);
        }
        Ok(())
    }
}

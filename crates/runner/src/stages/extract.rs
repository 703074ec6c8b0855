//! The two stages that give embeddings: `extract` computes them, and `import` takes them from another tool.

use anyhow::{Result, anyhow};
use ivlab_artifact::Writer;
use ivlab_ivector::{Batch, Extractor};
use ivlab_numeric::Matrix;
use serde::{Deserialize, Serialize};

use super::stats::{Ids, VisitBatch};
use super::work::Parts;
use super::{Audit, Fault, Job, Listing, RawRecording, SourceReader, Stats, Workspace};
use crate::backends::Stack;
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Extract {
    pub source: StatsSource,
    pub method: ExtractMethod,
    pub dim: usize,
}

/// Statistics are stored for training data only, which needs them more than once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StatsSource {
    Stored { stats: Output, features: Output },
    Computed(Box<Stats>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ExtractMethod {
    Ivector { tv: Output },
    Supervector { ubm: Output, relevance: f64 },
}

impl Parts for Extract {
    fn groups(&self) -> usize {
        self.features().parts
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        match &self.method {
            ExtractMethod::Ivector { tv } => {
                let extractor: Extractor = Extractor::new(job.model(tv)?);
                self.run_with(job, groups, &|batch| Ok(extractor.extract(batch)?))
            }
            ExtractMethod::Supervector { ubm, relevance } => {
                let ubm = job.model(ubm)?;
                self.run_with(job, groups, &|batch| {
                    let statistics = batch.counts().iter_rows().zip(batch.first_order().iter_rows());
                    Ok(Matrix::from_rows(
                        self.dim,
                        statistics.map(|(counts, sums)| ivlab_gmm::supervector(&ubm, counts, sums, *relevance)),
                    ))
                })
            }
        }
    }
}

impl Extract {
    fn features(&self) -> &Output {
        match &self.source {
            StatsSource::Stored { features, .. } => features,
            StatsSource::Computed(stats) => &stats.frames.stored,
        }
    }

    fn run_with(
        &self,
        job: &Job<'_>,
        groups: &[usize],
        embed: &(dyn Fn(Batch) -> Result<Matrix<f32>> + Sync),
    ) -> Result<()> {
        let ids = Ids::read(job, self.features())?;
        let (mut rows, mut vectors) = (Vec::new(), Matrix::zeros(0, self.dim));
        let visit: VisitBatch<'_> = &mut |group, batch| {
            if let Some((batch_rows, batch)) = batch {
                rows.extend(batch_rows);
                return embed(batch).map(|embedded| vectors.append(&embedded));
            }
            let file = job.create_part(group)?;
            ids.write(&file, &std::mem::take(&mut rows))?;
            file.write_matrix("vectors", &std::mem::replace(&mut vectors, Matrix::zeros(0, self.dim)))?;
            Ok(file.finish()?)
        };
        match &self.source {
            StatsSource::Stored { stats, .. } => Stats::read_batches(job, stats, groups, visit),
            StatsSource::Computed(stats) => stats.compute_batches(job, groups, visit),
        }
    }
}

impl Workspace {
    /// The embeddings of an `extract` or `import` stage, by row.
    pub(super) fn embeddings(&self, output: &Output) -> Result<Stack> {
        let mut stack = Stack::new(self.open(output, 0)?.rows::<f32>("vectors")?.cols());
        for part in 0..output.parts {
            let file = self.open(output, part)?;
            for (row, vector) in
                file.read_vector::<u32>("rows")?.into_iter().zip(file.read_matrix("vectors")?.iter_rows())
            {
                stack.place(row as usize, vector);
            }
        }
        Ok(stack)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Import {
    pub recordings: Payload<Listing>,
    pub dim: usize,
    pub groups: usize,
}

impl Parts for Import {
    fn groups(&self) -> usize {
        self.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let (listing, reader) = (job.payloads.get(&self.recordings)?, SourceReader::default());
        for &group in groups {
            let (mut rows, mut vectors, mut audits) = (Vec::new(), Matrix::zeros(0, self.dim), Vec::new());
            for row in listing.group(group, self.groups) {
                let recording = reader.read_whole(&listing.items[row].source, None).map_err(Fault::from);
                audits.push(recording.and_then(|recording| recording.embedding(self.dim)).map_or_else(
                    Audit::faulty,
                    |vector| {
                        rows.push(row as u32);
                        vectors.append(&vector);
                        Audit::sound(&vector, 0)
                    },
                ));
            }
            let file: Writer = job.create_part(group)?;
            file.write_vector("rows", &rows)?;
            file.write_strings("ids", &rows.iter().map(|&row| &listing.items[row as usize].id).collect::<Vec<_>>())?;
            file.write_matrix("vectors", &vectors)?;
            Audit::save_all(&audits, &file)?;
            file.finish()?;
            (job.advance)(1.0 / self.groups as f64);
        }
        Ok(())
    }
}

impl RawRecording {
    /// The recording as an embedding of `dim` values.
    pub(crate) fn embedding(&self, dim: usize) -> Result<Matrix<f32>, Fault> {
        let problem = match self {
            Self::Matrix(matrix) if matrix.rows().min(matrix.cols()) == 1 && matrix.as_slice().len() == dim => {
                return Fault::check_values(matrix.as_slice()).map(|()| Matrix::from_rows(dim, [matrix.as_slice()]));
            }
            Self::Matrix(matrix) if matrix.rows() == 1 => format!("it has {} dimensions", matrix.cols()),
            Self::Matrix(matrix) => format!("it is a matrix of {} × {}", matrix.rows(), matrix.cols()),
            Self::Audio(_) => "it is audio".into(),
        };
        Err(anyhow!("{problem}, and the model takes embeddings of {dim} dimensions\n  help: use embeddings from the extractor that the model was trained on").into())
    }
}

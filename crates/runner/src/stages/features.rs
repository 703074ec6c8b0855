//! The `features` stage: static frames, VAD decisions and measures of one data folder.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use ivlab_artifact::Writer;
use ivlab_audio::{Channel, Decoder, ReadOptions};
use ivlab_features::{Extractor, Settings, ShardWriter, StaticFeatures};
use ivlab_math::Matrix;
use ivlab_system::Measures;
use ivlab_system::internal::{Analysis, Content, Fault, SourceReader, save_measures};
use serde::{Deserialize, Serialize};

use super::given_vad;
use super::job::PartWriter;
use super::simulator::Copier;
use super::work::Parts;
use super::{Audit, Item, Job, Listing, Simulator};
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Features {
    pub recordings: Payload<Listing>,
    /// Those that the recordings' copies name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub simulations: BTreeMap<String, Simulator>,
    pub features: Settings,
    /// The number of values in a static frame.
    pub dim: usize,
    pub channel: Option<Channel>,
    pub decoder: Decoder,
    /// 0 without dither.
    pub seed: u64,
    pub groups: usize,
}

impl Parts for Features {
    fn inputs(&self) -> Vec<&Output> {
        Vec::new()
    }

    fn groups(&self) -> usize {
        self.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let listing = job.payloads.get(&self.recordings)?;
        let analyzer = Analyzer {
            task: self,
            reader: SourceReader::default(),
            copier: Copier::new(job, &self.simulations, self.decoder, self.features.sample_rate)?,
            extractor: Extractor::new(&self.features)?,
        };
        let compute = |items: &[Item]| {
            let options = ReadOptions::new(items[0].channel.or(self.channel), self.decoder);
            let whole = analyzer.reader.read_whole(&items[0].source, options).map_err(Fault::from);
            Ok(items.iter().map(|item| analyzer.entry(item, &whole)).collect())
        };
        let start = |file: &Writer| {
            Ok(Part {
                shard: ShardWriter::create(file, self.dim)?,
                ids: Vec::new(),
                measures: Vec::new(),
                audits: Vec::new(),
            })
        };
        let files = groups.iter().map(|&group| (group, listing.by_recording(group, self.groups)));
        job.stream_to_parts(files, Ok, compute, start)
    }
}

struct Analyzer<'a> {
    task: &'a Features,
    reader: SourceReader,
    copier: Copier<'a>,
    extractor: Extractor,
}

impl Analyzer<'_> {
    fn analyze(&self, item: &Item, whole: &Content) -> Result<Analysis, Fault> {
        let mut content = whole.segment(&item.source)?.map_or(Cow::Borrowed(whole), Cow::Owned);
        if let Content::Audio(original) = &*content
            && !item.perturbation.is_original()
        {
            content.check_values()?;
            content = Cow::Owned(Content::Audio(self.copier.copy(original, item)?));
        }
        let mut analysis = content.analyze(&self.extractor, &self.task.features, self.task.seed)?;
        let dim = analysis.features.frames.cols();
        let expected = self.task.dim;
        if dim != expected {
            return Err(
                anyhow!("its frames have {dim} values, and the first training recording's have {expected}").into()
            );
        }
        if let Some(location) = &item.vad {
            given_vad::apply(&mut analysis.features, &self.reader, location, &item.perturbation)?;
        }
        Ok(analysis)
    }

    /// An unusable recording keeps its row, with no frames and the reason.
    fn entry(&self, item: &Item, whole: &Result<Content, Fault>) -> Entry {
        let id = item.id.clone();
        let analyzed = match whole {
            Ok(whole) => self.analyze(item, whole),
            Err(fault) => Err(fault.clone()),
        };
        let mut entry = match analyzed {
            Ok(analysis) => {
                let audit = Audit::usable(analysis.features.frames.as_slice(), analysis.features.voiced_count());
                Entry { id, analysis, audit }
            }
            Err(fault) => {
                let features = StaticFeatures::new(Matrix::zeros(0, self.task.dim), Vec::new());
                Entry {
                    id,
                    analysis: Analysis { features, measures: Measures::default() },
                    audit: Audit::faulty(fault),
                }
            }
        };
        if let Ok(Content::Audio(audio)) = whole {
            entry.audit.sample_rate = audio.rate;
            entry.audit.warning = audio.warnings.join("; ");
        }
        entry
    }
}

struct Entry {
    id: String,
    analysis: Analysis,
    audit: Audit,
}

struct Part {
    shard: ShardWriter,
    ids: Vec<String>,
    measures: Vec<Measures>,
    audits: Vec<Audit>,
}

impl PartWriter for Part {
    type Block = Vec<Entry>;

    fn append(&mut self, entries: Vec<Entry>) -> Result<()> {
        for entry in entries {
            self.shard.append(&entry.analysis.features)?;
            self.measures.push(entry.analysis.measures);
            self.ids.push(entry.id);
            self.audits.push(entry.audit);
        }
        Ok(())
    }

    fn finish(self, file: &Writer) -> Result<()> {
        self.shard.finish(file)?;
        file.write_strings("ids", &self.ids)?;
        save_measures(file, &self.measures)?;
        Audit::save_all(&self.audits, file)
    }
}

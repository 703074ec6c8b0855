//! The `windows` stage: the embeddings of the sliding windows of some conversations, beside their references.

use anyhow::{Result, bail};
use ivlab_artifact::Writer;
use ivlab_audio::{Audio, Channel, Decoder, ReadOptions};
use ivlab_corpus::{Input, Utterance};
use ivlab_diarization::metrics::{Errors, Rules, compare};
use ivlab_diarization::{Settings, Turn};
use ivlab_math::Matrix;
use ivlab_math::parallel::split_evenly;
use ivlab_system::internal::{Content, SourceReader, bandwidth_of};
use ivlab_system::{FrontEnd, FrontEndSettings, Recording, Windows};
use serde::{Deserialize, Serialize};

use super::job::PartWriter;
use super::work::Parts;
use super::{EmbedderPlan, Job, Listing, Workspace};
use crate::cache::{Output, Payload};

/// Who really spoke when in one conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub id: String,
    /// Those of a joined conversation are known only once it is read.
    pub turns: Vec<Turn>,
    /// The spans of a UEM file.
    pub scored: Option<Vec<[f64; 2]>>,
}

impl Reference {
    pub(crate) fn errors_of(&self, hypothesis: &[Turn], rules: &Rules) -> Result<Errors> {
        Ok(compare(&self.id, &self.turns, hypothesis, self.scored.as_deref(), rules)?)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub reference: Reference,
    pub makeup: Makeup,
}

/// Which rows of a listing make a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Makeup {
    /// One after another.
    Joined(Vec<Piece>),
    /// As in a [`WholeRecording`](ivlab_corpus::WholeRecording). Without rows, only the reference has it.
    Recorded { rows: Vec<u32>, spans: Option<Vec<[f64; 2]>> },
}

/// The start of one utterance, as a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub row: u32,
    pub speaker: String,
    pub most_seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SlidingWindows {
    pub recordings: Payload<Listing>,
    pub conversations: Payload<Vec<Conversation>>,
    pub front_end: FrontEndSettings,
    pub embedder: EmbedderPlan,
    pub diarization: Settings,
    pub reference_speech: bool,
    pub channel: Option<Channel>,
    pub decoder: Decoder,
    pub groups: usize,
}

impl Parts for SlidingWindows {
    fn inputs(&self) -> Vec<&Output> {
        self.embedder.inputs().collect()
    }

    fn groups(&self) -> usize {
        self.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let listing = job.payloads.get(&self.recordings)?;
        let conversations = job.payloads.get(&self.conversations)?;
        let front_end = FrontEnd::new(self.front_end.clone(), self.embedder.build(job)?)?;
        let of_group = |&group: &usize| {
            let own = split_evenly(conversations.len(), self.groups).nth(group).unwrap_or_default();
            (group, conversations[own].iter().collect())
        };
        let start = |_: &Writer| {
            Ok(Part {
                references: Vec::new(),
                bandwidths: Vec::new(),
                offsets: vec![0],
                times: Vec::new(),
                vectors: Matrix::zeros(0, front_end.dim()),
            })
        };
        job.stream_to_parts(groups.iter().map(of_group), Ok, |one| self.windows(&listing, &front_end, one), start)
    }
}

impl SlidingWindows {
    fn windows(&self, listing: &Listing, front_end: &FrontEnd, conversation: &Conversation) -> Result<Windowed> {
        let mut reference = conversation.reference.clone();
        let (recording, mut spans) = match &conversation.makeup {
            Makeup::Joined(pieces) => (self.join(listing, pieces, &mut reference)?, None),
            Makeup::Recorded { rows, .. } if rows.is_empty() => {
                let windows = Windows::new(&[], &Matrix::zeros(0, front_end.dim()))?;
                return Ok(Windowed { reference, bandwidth: 0.0, windows });
            }
            Makeup::Recorded { rows, spans } => {
                let utterances: Vec<Utterance> =
                    rows.iter().map(|&row| listing.items[row as usize].to_utterance()).collect();
                let options = ReadOptions::new(self.channel, self.decoder);
                (Recording::read_whole(&reference.id, &utterances.iter().collect::<Vec<_>>(), options)?, spans.clone())
            }
        };
        // Without turns the VAD decides, or a recording that the reference forgot would count as perfect.
        if self.reference_speech && !reference.turns.is_empty() && self.front_end.input == Input::Audio {
            // A reference may go on after its recording, and that speech is then missed.
            let seconds = recording.audio().map_or(0.0, Audio::seconds);
            spans = Some(reference.turns.iter().map(|turn| turn.span().map(|time| time.min(seconds))).collect());
        }
        let windows = front_end.windows(&recording, spans.as_deref(), &self.diarization)?;
        Ok(Windowed { reference, bandwidth: bandwidth_of(&recording), windows })
    }

    /// Adds each piece's turn to the reference.
    fn join(&self, listing: &Listing, pieces: &[Piece], reference: &mut Reference) -> Result<Recording> {
        let reader = SourceReader::default();
        let rate = self.front_end.features.sample_rate;
        let mut joined = Audio::new(Vec::new(), rate);
        for Piece { row, speaker, most_seconds } in pieces {
            let item = &listing.items[*row as usize];
            let whole =
                reader.read_whole(&item.source, ReadOptions::new(item.channel.or(self.channel), self.decoder))?;
            let utterance = whole.segment(&item.source)?.unwrap_or(whole);
            // The run has named such an utterance among those that it leaves out.
            if utterance.check_values().is_err() {
                continue;
            }
            let Content::Audio(mut audio) = utterance else { bail!("{} is not audio", item.id) };
            audio.samples.truncate((most_seconds * f64::from(audio.rate)) as usize);
            let start = joined.seconds();
            joined.samples.extend(audio.resample(rate)?.samples);
            reference.turns.push(Turn::new(start, joined.seconds(), speaker));
        }
        Ok(Recording::from_audio(&reference.id, joined))
    }
}

/// One conversation.
struct Windowed {
    reference: Reference,
    bandwidth: f64,
    windows: Windows,
}

struct Part {
    /// As JSON.
    references: Vec<String>,
    bandwidths: Vec<f64>,
    /// Each conversation's first window, and then the number of windows.
    offsets: Vec<u64>,
    times: Vec<[f64; 2]>,
    vectors: Matrix<f32>,
}

impl PartWriter for Part {
    type Block = Windowed;

    fn append(&mut self, Windowed { reference, bandwidth, windows }: Windowed) -> Result<()> {
        self.bandwidths.push(bandwidth);
        self.references.push(serde_json::to_string(&reference)?);
        self.times.extend(windows.times);
        self.vectors.append(&windows.embeddings);
        self.offsets.push(self.times.len() as u64);
        Ok(())
    }

    fn finish(self, file: &Writer) -> Result<()> {
        file.write_strings("references", &self.references)?;
        file.write_vector("bandwidths", &self.bandwidths)?;
        file.write_vector("offsets", &self.offsets)?;
        file.write_matrix("times", &Matrix::from_rows(2, &self.times))?;
        Ok(file.write_matrix("vectors", &self.vectors)?)
    }
}

impl Workspace {
    /// Those of one part of a `windows` stage.
    pub(crate) fn references(&self, windows: &Output, part: usize) -> Result<Vec<Reference>> {
        let texts = self.open(windows, part)?.read_strings("references")?;
        texts.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }

    /// The bandwidths of the same conversations, in hertz.
    pub(super) fn bandwidths(&self, windows: &Output, part: usize) -> Result<Vec<f64>> {
        Ok(self.open(windows, part)?.read_vector("bandwidths")?)
    }

    /// The windows of the same conversations.
    pub(super) fn windows(&self, windows: &Output, part: usize) -> Result<Vec<Windows>> {
        let file = self.open(windows, part)?;
        let offsets: Vec<u64> = file.read_vector("offsets")?;
        let times = file.read_matrix::<f64>("times")?.into_vec();
        let times = times.as_chunks::<2>().0;
        let vectors: Matrix<f32> = file.read_matrix("vectors")?;
        let fits =
            offsets.is_sorted() && offsets.last() == Some(&(times.len() as u64)) && times.len() == vectors.rows();
        file.require(fits, "`offsets` does not fit the windows")?;
        let rows = offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        rows.map(|rows| Windows::new(&times[rows.clone()], &vectors.select_rows(rows))).collect()
    }
}

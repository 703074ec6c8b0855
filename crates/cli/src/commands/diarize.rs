//! `diarize`

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use ivlab_corpus::lists::rttm;
use ivlab_corpus::{Input, WholeRecording};
use ivlab_diarization::{SpeakerCount, TurnsByRecording};
use ivlab_outputs::InputFiles;
use ivlab_report::Timeline;
use ivlab_system::internal::AudioWarnings;
use ivlab_system::{Model, Recording, Speakers};

use super::inputs::{Inputs, ModelOptions};
use super::{Out, print_table};
use crate::progress::{Progress, say, warn};

const TITLE: &str = "recordings";

/// Find who spoke when
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab diarize --model model.h5 --out call.rttm --num-speakers 2 call.wav
  ivlab diarize --model model.h5 --out all.rttm --speakers team.h5 --timeline all.svg meetings/
  ivlab diarize --model vbx.h5 --out all.rttm --data xvectors      embeddings with `segments`

Each moment has one speaker: overlapped speech is not detected.")]
pub(crate) struct Diarize {
    #[command(flatten)]
    options: ModelOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// The RTTM file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The number of speakers in each recording, if it is known
    #[arg(long, value_name = "N", conflicts_with_all = ["min_speakers", "max_speakers"])]
    num_speakers: Option<usize>,
    /// The least that there may be
    #[arg(long, value_name = "N")]
    min_speakers: Option<usize>,
    /// The most that there may be
    #[arg(long, value_name = "N")]
    max_speakers: Option<usize>,
    /// Regions of speech, in place of the model's VAD: RTTM, lines of START END, or a folder of such files
    #[arg(long, value_name = "PATH")]
    speech: Option<PathBuf>,
    /// A speaker file from `ivlab enroll`, whose names are given to the speakers that they fit
    #[arg(long, value_name = "FILE")]
    speakers: Option<PathBuf>,
    /// Draw the turns, as .svg or .pdf
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// The weight of each window's evidence [default: the model's]
    #[arg(long, value_name = "X")]
    fa: Option<f64>,
    /// The weight of the speakers' prior; a larger one gives fewer speakers [default: the model's]
    #[arg(long, value_name = "X")]
    fb: Option<f64>,
    /// The probability that the next window keeps its speaker [default: the model's]
    #[arg(long, value_name = "X")]
    loop_probability: Option<f64>,
}

impl Diarize {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        let (settings, untuned) = model.diarization_with(self.fa, self.fb, self.loop_probability)?;
        untuned.iter().for_each(|warning| warn(warning));
        let count =
            SpeakerCount::between(self.num_speakers.or(self.min_speakers), self.num_speakers.or(self.max_speakers))?;
        let enrolled = self.speakers.as_deref().map(|path| Speakers::open(path, &model)).transpose()?;
        ensure!(
            model.input() != Input::Embeddings || self.inputs.data.is_some(),
            "this model takes embeddings, which need times\n  help: give `--data` a folder with them and `segments`"
        );
        let (listed, mut recordings) = self.inputs.list_whole(model.input())?;
        check_ids(&recordings)?;
        let mut speech_files = Vec::new();
        if let Some(path) = &self.speech {
            ensure!(model.input() == Input::Audio, "`--speech` needs audio\n  help: embeddings have their `segments`");
            give_speech(path, &mut recordings)?;
            speech_files = rttm::files(path, &rttm::SPEECH_EXTENSIONS)?;
        }
        let timeline = self.timeline.as_deref().map(Timeline::new).transpose()?;
        self.check_outputs(listed.files().chain(speech_files.iter().map(PathBuf::as_path)))?;

        let progress = Progress::default();
        progress.start(TITLE, TITLE);
        let audio_warnings = AudioWarnings::new(model.sample_rate());
        let mut found = TurnsByRecording::new();
        let mut rows = vec![["Recording", "Speaker", "Seconds"].map(str::to_owned)];
        // One recording at a time, because each may last hours.
        for (done, whole) in recordings.iter().enumerate() {
            let utterances: Vec<_> = whole.places.iter().map(|&place| &listed.utterances[place]).collect();
            let recording = Recording::read_whole(&whole.id, &utterances, self.options.reading())?;
            let mut diarization = model.diarize(&recording, whole.spans.as_deref(), &settings, count)?;
            if let Some(enrolled) = &enrolled {
                diarization.name(&model, &recording, enrolled)?;
            }
            audio_warnings.about(&recording).iter().chain(&diarization.warnings).for_each(|warning| warn(warning));
            for (speaker, seconds) in diarization.speakers() {
                rows.push([rttm::as_cell(&whole.id), rttm::as_cell(speaker), format!("{seconds:.2}")]);
            }
            found.insert(whole.id.clone(), diarization.turns);
            progress.advance(TITLE, (done + 1) as f64 / recordings.len() as f64);
        }
        progress.finish(TITLE, true);

        rttm::write(&self.out, &found)?;
        say(&format!("wrote {}", self.out.display()));
        if let Some(timeline) = timeline {
            timeline.write(&found)?;
        }
        print_table(out, rows)
    }

    fn check_outputs<'a>(&'a self, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let inputs = InputFiles::new(inputs.chain([self.options.model.as_path()]).chain(self.speakers.as_deref()));
        for output in self.timeline.iter().chain([&self.out]) {
            inputs.check(output)?;
        }
        // As in `--out *.wav`, where the name of the output was forgotten.
        ensure!(
            !ivlab_corpus::lists::is_audio_name(&self.out.to_string_lossy())
                && self.timeline.as_ref() != Some(&self.out),
            "{} is no name for an RTTM file\n  help: give `--out` a name such as turns.rttm",
            self.out.display()
        );
        ensure!(
            !self.out.exists() || rttm::read(&self.out).is_ok(),
            "{} is not an RTTM file, so it is not replaced\n  help: give `--out` another name",
            self.out.display()
        );
        Ok(())
    }
}

fn check_ids(recordings: &[WholeRecording]) -> Result<()> {
    let mut owners = HashMap::new();
    for WholeRecording { id, .. } in recordings {
        if let Some(other) = owners.insert(rttm::as_cell(id), id) {
            bail!("`{other}` and `{id}` would have one name in the RTTM file\n  help: rename one of them");
        }
    }
    Ok(())
}

/// A recording that `path` does not name has no speech, as a silent one has no line in an RTTM file.
fn give_speech(path: &Path, recordings: &mut [WholeRecording]) -> Result<()> {
    let speech = rttm::read_speech(path)?;
    let own = |recording: &WholeRecording| speech.get(&rttm::as_cell(&recording.id));
    if recordings.iter().any(|recording| own(recording).is_some()) {
        for recording in recordings {
            recording.spans = Some(own(recording).cloned().unwrap_or_default());
        }
        return Ok(());
    }
    let what = format!("{} has no regions of `{}`", path.display(), recordings[0].id);
    match (recordings, speech.first_key_value()) {
        ([only], Some((other, spans))) if speech.len() == 1 => {
            warn(&format!("{what}, but of `{other}`, which are used"));
            only.spans = Some(spans.clone());
            Ok(())
        }
        _ => bail!("{what}\n  help: name it so in the RTTM's second column, or give it a .lab file of that name"),
    }
}

//! `verify`

use std::f64::consts::LN_10;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ivlab_audio::{Channel, ReadOptions};
use ivlab_corpus::lists::Spans;
use ivlab_outputs::InputFiles;
use ivlab_runner::{CaseFile, CaseRecord};
use ivlab_system::internal::{AudioWarnings, Reliability};
use ivlab_system::{Model, Recording, Speakers, Voiceprint};
use serde_json::json;

use super::inputs::ModelOptions;
use super::reliability::print_verdict;
use super::{Out, print_json, probability};
use crate::progress::{say, warn};

/// Compare two recordings, or a recording with an enrolled speaker
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab verify --model model.h5 known.wav questioned.wav
  ivlab verify --model model.h5 --prior 0.01 --json known-1.wav known-2.wav questioned.wav
  ivlab verify --model model.h5 --speakers team.h5 --speaker s01 questioned.wav
  ivlab verify --model model.h5 --spans call.rttm:B --record case.html known.wav call.wav

`llr` is the natural log of p(recordings | same speaker) / p(recordings | different speakers).
The exit status is 0 whatever the decision.")]
pub(crate) struct Verify {
    #[command(flatten)]
    options: ModelOptions,
    /// The enrolment recordings, then the test recording
    #[arg(value_name = "AUDIO", required = true)]
    files: Vec<PathBuf>,
    /// A speaker file from `ivlab enroll`, in place of enrolment recordings
    #[arg(long, value_name = "FILE", requires = "speaker")]
    speakers: Option<PathBuf>,
    /// The speaker in that file
    #[arg(long, value_name = "NAME", requires = "speakers")]
    speaker: Option<String>,
    /// The parts of the test recording to use: times such as 3-9.5,1:02-1:30, or FILE[:LABEL] of RTTM or Audacity labels
    #[arg(long, value_name = "SPANS")]
    spans: Option<String>,
    /// The same for the enrolment recordings, once for each; `all` is a whole one
    #[arg(long, value_name = "SPANS", conflicts_with = "speakers")]
    known_spans: Vec<String>,
    /// The channel of the enrolment recordings, if it is not --channel
    #[arg(long, value_name = "CHANNEL", conflicts_with = "speakers")]
    known_channel: Option<Channel>,
    /// Write a case record, as .html or .json; may be repeated
    #[arg(long, value_name = "FILE")]
    record: Vec<PathBuf>,
    /// The probability of the same speaker before the recordings are heard
    #[arg(long, default_value_t = 0.5, value_parser = probability)]
    prior: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One file of the comparison, as it was read.
struct Sample<'a> {
    path: &'a Path,
    options: ReadOptions,
    spans: Option<Spans>,
    voiceprint: Voiceprint,
    /// The warning, if it seems to have several voices.
    voices: Option<String>,
    /// What was odd about its file or its spans.
    warnings: Vec<String>,
}

impl<'a> Sample<'a> {
    fn read(model: &Model, path: &'a Path, options: ReadOptions, spans: Option<&String>) -> Result<Self> {
        let spans = spans.filter(|text| *text != Spans::WHOLE).map(|text| Spans::parse(text, path)).transpose()?;
        let mut recording = Recording::from_file_with(path, model.input(), options)?;
        let mut warnings = AudioWarnings::new(model.sample_rate()).about(&recording);
        if let Some(spans) = &spans {
            recording = recording.cut_to(&spans.times)?;
            say(&format!("{}: {spans}", path.display()));
            warnings.extend_from_slice(&spans.warnings);
        }
        // Spans are the user's word that there is one voice.
        let voices = if spans.is_none() { model.warning_of_voices(&recording)? } else { None };
        warnings.iter().for_each(|warning| warn(warning));
        let mut sample = Self { path, options, spans, voiceprint: model.encode(&recording)?, voices, warnings };
        for measure in model.unknown_measures(&sample.voiceprint) {
            sample.warn(format!(
                "{} has no known {}, which the calibration follows; it counts as average",
                path.display(),
                measure.name()
            ));
        }
        Ok(sample)
    }

    fn warn(&mut self, warning: String) {
        warn(&warning);
        self.warnings.push(warning);
    }

    /// Whether both have some of the same time in one channel of one file.
    fn overlaps(&self, other: &Self) -> bool {
        let is_same_sound = InputFiles::new([self.path]).contains(other.path) && self.options == other.options;
        is_same_sound
            && self.spans.as_ref().zip(other.spans.as_ref()).is_none_or(|(ours, theirs)| ours.overlaps(theirs))
    }

    fn for_record(&self) -> Result<CaseFile> {
        CaseFile::of_recording(self.path, self.options, self.spans.as_ref(), &self.voiceprint)
    }
}

impl Verify {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let usage = "verify needs enrolment recordings or an enrolled speaker, and then one test recording\n  \
                     help: give two files, or `--speakers FILE --speaker NAME` and one";
        let (test, known) = self.files.split_last().context(usage)?;
        ensure!(known.is_empty() == self.speaker.is_some(), usage);
        let model = Model::open(&self.options.model)?;
        self.record.iter().try_for_each(|path| CaseRecord::check(path, &model))?;

        let mut reliability = Reliability::new(&model);
        let known = self.read_known(&model, known, &mut reliability)?;
        let mut enrollment = self.enrolled_speaker(&model, &mut reliability)?;
        enrollment.extend(known.iter().map(|sample| sample.voiceprint.clone()));
        let mut test = Sample::read(&model, test, self.options.reading(), self.spans.as_ref())?;
        reliability.check_recording(test.path.display(), &test.voiceprint)?;
        reliability.add_voices(test.voices.clone());
        reliability.check_pair(&enrollment, &test.voiceprint);
        let is_enrolled = enrollment.iter().any(|voiceprint| voiceprint.is_same_recording(&test.voiceprint));
        if is_enrolled || known.iter().any(|sample| sample.overlaps(&test)) {
            test.warn(format!("audio of {} is on both sides, so the score is no evidence", test.path.display()));
        }
        let llr = model.verify(&enrollment, &test.voiceprint)?;
        if !self.record.is_empty() {
            let mut warnings = reliability.warnings().to_vec();
            warnings.extend(known.iter().chain([&test]).flat_map(|sample| sample.warnings.clone()));
            let record = CaseRecord::new(
                &model,
                &self.options.model,
                self.known_files(&known, &enrollment)?,
                test.for_record()?,
                llr,
            )?;
            self.write(&record.with_reliability(reliability.is_reliable(), &warnings))?;
        }

        let prior = self.prior;
        let threshold = ((1.0 - prior) / prior).ln();
        let decision = if llr > threshold { "same" } else { "different" };
        if self.json {
            let answer = json!({
                "llr": llr,
                "log10_lr": llr / LN_10,
                "calibrated": model.is_calibrated(),
                "prior": prior,
                "threshold": threshold,
                "decision": decision,
                "system": model.name(),
                "enrollment_files": known.iter().map(|sample| sample.path.to_string_lossy()).collect::<Vec<_>>(),
                "speaker": self.speaker,
                "test_file": test.path.to_string_lossy(),
                "enrollment_recordings": enrollment.len(),
                "test_speech_seconds": test.voiceprint.speech_seconds(),
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
                "enrollment_measures": enrollment.iter().map(Voiceprint::measures).collect::<Vec<_>>(),
                "test_measures": test.voiceprint.measures(),
            });
            return print_json(out, &answer);
        }
        writeln!(out, "llr {llr:.4}")?;
        if self.record.is_empty() {
            writeln!(out, "decision: {decision} speaker, at a prior of {prior} (threshold {threshold:.2})")?;
        }
        writeln!(out, "log10 LR {:.4}", llr / LN_10)?;
        print_verdict(&reliability, out)
    }

    /// The recordings of `--speaker`, or none without it.
    fn enrolled_speaker(&self, model: &Model, reliability: &mut Reliability<'_>) -> Result<Vec<Voiceprint>> {
        let Some((path, name)) = self.speakers.as_ref().zip(self.speaker.as_ref()) else { return Ok(Vec::new()) };
        let speakers = Speakers::open(path, model)?;
        let Some(voiceprints) = speakers.get(name) else {
            let some_names: Vec<&str> = speakers.names().take(10).collect();
            bail!("{} has no speaker `{name}`\n  help: its speakers include {}", path.display(), some_names.join(", "))
        };
        reliability.check_speaker(name, voiceprints)?;
        Ok(voiceprints.to_vec())
    }

    fn read_known<'a>(
        &self,
        model: &Model,
        paths: &'a [PathBuf],
        reliability: &mut Reliability<'_>,
    ) -> Result<Vec<Sample<'a>>> {
        ensure!(
            self.known_spans.is_empty() || self.known_spans.len() == paths.len(),
            "there are {} enrolment recordings, and {} of --known-spans\n  help: give it once for each, with `all` for a whole one",
            paths.len(),
            self.known_spans.len()
        );
        let mut options = self.options.reading();
        options.channel = self.known_channel.or(options.channel);
        let mut samples: Vec<Sample<'_>> = Vec::new();
        for (number, path) in paths.iter().enumerate() {
            let sample = Sample::read(model, path, options, self.known_spans.get(number))?;
            if samples.iter().any(|earlier| earlier.voiceprint.is_same_recording(&sample.voiceprint)) {
                warn(&format!("{} repeats an earlier enrolment recording, and counts once", path.display()));
                continue;
            }
            reliability.check_recording(path.display(), &sample.voiceprint)?;
            reliability.add_voices(sample.voices.clone());
            samples.push(sample);
        }
        let voiceprints: Vec<Voiceprint> = samples.iter().map(|sample| sample.voiceprint.clone()).collect();
        reliability.check_count("the enrolment", &voiceprints);
        Ok(samples)
    }

    fn known_files(&self, known: &[Sample<'_>], enrollment: &[Voiceprint]) -> Result<Vec<CaseFile>> {
        match self.speakers.as_ref().zip(self.speaker.as_ref()) {
            Some((path, name)) => Ok(vec![CaseFile::of_speaker(path, name, enrollment)?]),
            None => known.iter().map(Sample::for_record).collect(),
        }
    }

    fn write(&self, record: &CaseRecord) -> Result<()> {
        for path in &self.record {
            record.write(path)?;
            say(&format!("wrote the case record {}", path.display()));
        }
        Ok(())
    }
}

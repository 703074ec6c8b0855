//! The record of one forensic comparison. It holds all that another expert needs to repeat it, and no decision.

use std::f64::consts::LN_10;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use ivlab_audio::{Channel, Decoder, ReadOptions};
use ivlab_corpus::lists::Spans;
use ivlab_system::{Measures, Model, Origin, Validation, Voiceprint};
use serde::Serialize;

use crate::files::{sha256, write_json, write_whole};

/// It rises when a field changes its meaning or is removed.
const FORMAT_VERSION: u32 = 1;

/// A file, with what proves that it is the same one.
#[derive(Clone, Debug, Serialize)]
struct Fingerprinted {
    file: String,
    sha256: String,
}

impl Fingerprinted {
    fn of(path: &Path) -> Result<Self> {
        Ok(Self { file: path.display().to_string(), sha256: sha256(path)? })
    }
}

/// A recording of a case, or a speaker file.
#[derive(Clone, Debug, Serialize)]
pub struct CaseFile {
    #[serde(flatten)]
    source: Fingerprinted,
    /// The name in a speaker file.
    speaker: Option<String>,
    channel: Option<Channel>,
    decoder: Decoder,
    /// In seconds. `None` is the whole recording.
    spans: Option<Vec<[f64; 2]>>,
    spans_from: Option<Fingerprinted>,
    /// A speaker file has several recordings, and any other file has one.
    measures: Vec<Measures>,
}

impl CaseFile {
    /// The recording in `path`, which was read in this way and gave `voiceprint`.
    pub fn of_recording(
        path: &Path,
        options: ReadOptions,
        spans: Option<&Spans>,
        voiceprint: &Voiceprint,
    ) -> Result<Self> {
        Ok(Self {
            source: Fingerprinted::of(path)?,
            speaker: None,
            channel: options.channel,
            decoder: options.decoder,
            spans: spans.map(|spans| spans.times.clone()),
            spans_from: spans.and_then(|spans| spans.file.as_deref()).map(Fingerprinted::of).transpose()?,
            measures: vec![voiceprint.measures()],
        })
    }

    /// One speaker of the speaker file in `path`.
    pub fn of_speaker(path: &Path, name: &str, voiceprints: &[Voiceprint]) -> Result<Self> {
        Ok(Self {
            source: Fingerprinted::of(path)?,
            speaker: Some(name.to_owned()),
            channel: None,
            decoder: Decoder::BuiltIn,
            spans: None,
            spans_from: None,
            measures: voiceprints.iter().map(Voiceprint::measures).collect(),
        })
    }

    fn spans_as_typed(&self) -> String {
        let Some(spans) = &self.spans else { return Spans::WHOLE.into() };
        spans.iter().map(|[start, end]| format!("{start}-{end}")).collect::<Vec<_>>().join(",")
    }
}

#[derive(Clone, Debug, Serialize)]
struct RecordedModel {
    #[serde(flatten)]
    source: Fingerprinted,
    system: String,
    recalibrations: Vec<Origin>,
}

/// One comparison. `docs/applying.md` describes its fields.
#[derive(Clone, Debug, Serialize)]
pub struct CaseRecord {
    format_version: u32,
    ivlab_version: &'static str,
    platform: String,
    log10_lr: f64,
    llr: f64,
    reliable: Option<bool>,
    warnings: Vec<String>,
    known: Vec<CaseFile>,
    questioned: CaseFile,
    model: RecordedModel,
    /// Gives the same result again.
    command: String,
    validation: Option<Validation>,
}

impl CaseRecord {
    /// Refuses, before any work, a record that could not be made. A record never replaces a file.
    pub fn check(path: &Path, model: &Model) -> Result<()> {
        is_page(path)?;
        ensure!(
            !path.exists(),
            "{} exists, and a case record never replaces a file\n  help: choose another name",
            path.display()
        );
        ensure!(
            model.is_calibrated(),
            "the model is not calibrated, so its score is no likelihood ratio to record\n  help: run `ivlab calibrate` first"
        );
        Ok(())
    }

    /// The comparison in which `model`, read from `model_path`, gave `llr`.
    pub fn new(model: &Model, model_path: &Path, known: Vec<CaseFile>, questioned: CaseFile, llr: f64) -> Result<Self> {
        let provenance = model.provenance();
        let recorded = RecordedModel {
            source: Fingerprinted::of(model_path)?,
            system: model.name().to_owned(),
            recalibrations: provenance.recalibrations.clone(),
        };
        let mut warnings = Vec::from_iter(lack_of_support(provenance.validation.as_ref(), llr));
        for warning in provenance.recalibrations.last().iter().flat_map(|origin| &origin.warnings) {
            warnings.push(format!("in the calibration, {warning}"));
        }
        Ok(Self {
            format_version: FORMAT_VERSION,
            ivlab_version: env!("CARGO_PKG_VERSION"),
            platform: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            log10_lr: llr / LN_10,
            llr,
            reliable: None,
            warnings,
            command: command(&recorded.source.file, &known, &questioned)?,
            known,
            questioned,
            model: recorded,
            validation: provenance.validation.clone(),
        })
    }

    /// The same record, with whether every input lies within what the model has seen, and with the warnings about them.
    pub fn with_reliability(mut self, reliable: Option<bool>, warnings: &[String]) -> Self {
        self.warnings.extend_from_slice(warnings);
        Self { reliable, ..self }
    }

    /// Writes one page with the Tippett plot if `path` ends in `.html`, or JSON if it ends in `.json`.
    pub fn write(&self, path: &Path) -> Result<()> {
        if !is_page(path)? {
            return write_json(path, self);
        }
        let tippett = self.validation.as_ref().map_or(&[][..], |validation| &validation.tippett);
        let page = ivlab_report::internal::case_page(self, tippett, self.llr)?;
        write_whole(path, |out| out.write_all(page.as_bytes()))
    }
}

fn is_page(path: &Path) -> Result<bool> {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "html" => Ok(true),
        "json" => Ok(false),
        _ => bail!("{} cannot take a case record\n  help: end its name in `.html` or `.json`", path.display()),
    }
}

fn lack_of_support(validation: Option<&Validation>, llr: f64) -> Option<String> {
    let Some(validation) = validation else {
        return Some("the model holds no validation; `ivlab calibrate` makes one".into());
    };
    let least = validation.tippett.first()?[0];
    let greatest = validation.tippett.last()?[0];
    let warning = format!(
        "the log10 LR lies beyond those of the validation, which reach from {:.2} to {:.2}",
        least / LN_10,
        greatest / LN_10
    );
    // The last threshold lies a hair above the greatest ratio, and a bound may be met exactly.
    (llr < least - 1e-6 || llr > greatest + 1e-6).then_some(warning)
}

/// The spans are given as times, so that only the recordings and the model are needed.
fn command(model: &str, known: &[CaseFile], questioned: &CaseFile) -> Result<String> {
    let mut words = vec!["ivlab".to_owned(), "verify".to_owned()];
    let mut option = |name: &str, value: &dyn std::fmt::Display| words.push(format!("--{name}={value}"));
    option("model", &model);
    if questioned.decoder == Decoder::Ffmpeg {
        option("decoder", &"ffmpeg");
    }
    if let Some(channel) = questioned.channel {
        option("channel", &channel);
    }
    if questioned.spans.is_some() {
        option("spans", &questioned.spans_as_typed());
    }
    if let Some(channel) = known.first().and_then(|file| file.channel) {
        option("known-channel", &channel);
    }
    let has_spans = known.iter().any(|file| file.spans.is_some());
    let mut files = Vec::new();
    for file in known {
        if let Some(name) = &file.speaker {
            option("speakers", &file.source.file);
            option("speaker", name);
            continue;
        }
        if has_spans {
            option("known-spans", &file.spans_as_typed());
        }
        files.push(file.source.file.clone());
    }
    words.push("--".into());
    words.extend(files);
    words.push(questioned.source.file.clone());
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

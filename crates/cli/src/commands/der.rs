//! `der`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ivlab_corpus::lists::rttm;
use ivlab_diarization::metrics::{Rules, compare_all};
use ivlab_eval::results::{DiarizationFigures, RecordingResult};
use serde_json::json;

use super::{Out, print_json, print_table};
use crate::progress::warn;

/// Measure the diarization error rate of RTTM files
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab der --reference reference.rttm --hypothesis found.rttm
  ivlab der --reference references/ --hypothesis found.rttm --collar 0.25 --skip-overlap --json

The table has percentages of the reference's speech. The last line and JSON have fractions.")]
pub(crate) struct Der {
    /// Who really spoke when: an RTTM file, or a folder of them
    #[arg(long, value_name = "PATH")]
    reference: PathBuf,
    /// What a system found, in the same form
    #[arg(long, value_name = "PATH")]
    hypothesis: PathBuf,
    /// Leave out so much time on each side of the start and the end of a reference turn
    #[arg(long, value_name = "SECONDS", default_value_t = 0.0, allow_negative_numbers = true)]
    collar: f64,
    /// Leave out the time in which the reference has several speakers
    #[arg(long)]
    skip_overlap: bool,
    /// Score only the spans in this UEM file, or in this folder of them
    #[arg(long, value_name = "PATH")]
    uem: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Der {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let rules = Rules::new(self.collar, self.skip_overlap)?;
        let reference = rttm::read(&self.reference)?;
        ensure!(
            !reference.is_empty(),
            "{} has no turns\n  help: give an RTTM file with `SPEAKER` lines",
            self.reference.display()
        );
        let scored = self.uem.as_deref().map(rttm::read_uem).transpose()?;
        let comparison = compare_all(&reference, &rttm::read(&self.hypothesis)?, scored.as_ref(), &rules)?;
        comparison.warnings.iter().for_each(|warning| warn(warning));
        let overall = DiarizationFigures::new(comparison.total()?);
        let recordings = RecordingResult::all(&comparison.recordings);

        if self.json {
            let mut answer = json!(overall);
            answer["collar"] = json!(rules.collar);
            answer["skip_overlap"] = json!(rules.skip_overlap);
            answer["recordings"] = json!(recordings);
            answer["warnings"] = json!(comparison.warnings);
            return print_json(out, &answer);
        }
        let headings =
            ["Recording", "Speech (s)", "Missed", "False alarm", "Confusion", "DER", "JER", "Speakers", "Found"];
        let rows = recordings.iter().map(|recording| row(&recording.id, &recording.figures));
        print_table(out, [headings.map(str::to_owned)].into_iter().chain(rows).chain([row("(all)", &overall)]))?;
        Ok(writeln!(out, "der {:.6}", overall.der)?)
    }
}

fn row(name: &str, figures: &DiarizationFigures) -> [String; 9] {
    let percent = |rate: f64| format!("{:.2}%", 100.0 * rate);
    [
        name.to_owned(),
        format!("{:.2}", figures.speech_seconds),
        percent(figures.missed),
        percent(figures.false_alarm),
        percent(figures.confusion),
        percent(figures.der),
        percent(figures.jer),
        figures.reference_speakers.to_string(),
        figures.hypothesis_speakers.to_string(),
    ]
}

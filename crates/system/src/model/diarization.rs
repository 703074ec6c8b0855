//! Who spoke when.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use ivlab_diarization::{Settings, SpeakerCount, Turn};
use ivlab_math::Matrix;

use super::{Member, Model, Speakers, Voiceprint};
use crate::diarizer::{Diarizer, bandwidth_of, nearest_band};
use crate::recording::{Recording, Unusable};
use crate::windows::Windows;

/// A speaker is named by at most so many seconds of their turns, the longest first.
const NAMING_SECONDS: f64 = 300.0;
/// A further voice is warned of only if it has so many seconds.
const LEAST_OTHER_SECONDS: f64 = 3.0;

/// The speakers of one recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diarization {
    /// In the order of time. They do not overlap. The speakers are `speaker1`, `speaker2` and so on, until they are named.
    pub turns: Vec<Turn>,
    /// What the user should know.
    pub warnings: Vec<String>,
    windows: Windows,
}

impl Diarization {
    /// Each speaker's seconds.
    pub fn speakers(&self) -> BTreeMap<&str, f64> {
        let mut seconds = BTreeMap::new();
        for turn in &self.turns {
            *seconds.entry(turn.speaker.as_str()).or_default() += turn.end - turn.start;
        }
        seconds
    }

    /// Gives each speaker the name of an enrolled one, if that is more probable than nobody enrolled. No name is given
    /// twice: the surest pair comes first. `recording` is the one that was diarized.
    pub fn name(&mut self, model: &Model, recording: &Recording, enrolled: &Speakers<'_>) -> Result<()> {
        if !model.is_calibrated() {
            let name = recording.name();
            self.warnings.push(format!("the model is not calibrated, so it may misname the speakers of {name}"));
        }
        let labels: Vec<String> = self.speakers().into_keys().map(str::to_owned).collect();
        let mut pairs = Vec::new();
        for label in &labels {
            let voiceprint = match self.voiceprint(model, recording, label) {
                Err(error) if error.is::<Unusable>() => continue,
                voiceprint => voiceprint?,
            };
            let ranking = enrolled.identify(&voiceprint, 0.5)?;
            pairs.extend(ranking.iter().map_while(|candidate| Some((candidate.llr, label, candidate.speaker?))));
        }
        pairs.sort_by(|first, second| second.0.total_cmp(&first.0));
        let mut names: BTreeMap<&String, &str> = BTreeMap::new();
        for (_, label, name) in pairs {
            if !names.values().any(|&taken| taken == name) {
                names.entry(label).or_insert(name);
            }
        }
        // Somebody may be enrolled as `speaker2`.
        let reserved: BTreeSet<&str> = enrolled.names().collect();
        for turn in &mut self.turns {
            match names.get(&turn.speaker) {
                Some(&name) => turn.speaker = name.to_owned(),
                None if reserved.contains(turn.speaker.as_str()) => turn.speaker.insert_str(0, "unknown-"),
                None => {}
            }
        }
        Ok(())
    }

    /// That of one speaker's audio, or of the mean of their embeddings.
    fn voiceprint(&self, model: &Model, recording: &Recording, speaker: &str) -> Result<Voiceprint> {
        let mut spans: Vec<[f64; 2]> =
            self.turns.iter().filter(|turn| turn.speaker == speaker).map(Turn::span).collect();
        let Some(audio) = recording.audio() else {
            let is_own = |&window: &usize| {
                let [start, end] = self.windows.times[window];
                let turn = spans.partition_point(|&[_, turn_end]| turn_end < 0.5 * (start + end));
                spans.get(turn).is_some_and(|&[turn_start, _]| turn_start <= 0.5 * (start + end))
            };
            let mean = self.windows.embeddings.select_rows((0..self.windows.times.len()).filter(is_own)).mean_row();
            return model
                .encode(&Recording::from_matrix(recording.name(), Matrix::from_rows(mean.len(), [&mean]).cast()));
        };
        spans.sort_by(|[a_start, a_end], [b_start, b_end]| (b_end - b_start).total_cmp(&(a_end - a_start)));
        let place = |seconds: f64| ((seconds * f64::from(audio.rate)) as usize).min(audio.samples.len());
        let own = spans.into_iter().flat_map(|[start, end]| &audio.samples[place(start)..place(end)]);
        let samples = own.copied().take(place(NAMING_SECONDS)).collect();
        model.encode(&Recording::from_audio(recording.name(), ivlab_audio::Audio::new(samples, audio.rate)))
    }
}

impl Model {
    /// The same model, which diarizes with these settings unless it is given others.
    pub fn with_diarization(self, settings: Settings) -> Result<Self> {
        settings.validate()?;
        Ok(Self { diarization: Some(settings), ..self })
    }

    /// The settings that were chosen for it, if any were.
    pub fn diarization(&self) -> Option<&Settings> {
        self.diarization.as_ref()
    }

    /// Those settings, or else VBx's, with the given ones in their place. Also a warning if none fit the model.
    #[doc(hidden)]
    pub fn diarization_with(
        &self,
        fa: Option<f64>,
        fb: Option<f64>,
        loop_probability: Option<f64>,
    ) -> Result<(Settings, Option<String>)> {
        self.diarizing_members()?;
        let mut settings = self.diarization.clone().unwrap_or_default();
        settings.fa = fa.unwrap_or(settings.fa);
        settings.fb = fb.unwrap_or(settings.fb);
        settings.loop_probability = loop_probability.unwrap_or(settings.loop_probability);
        settings.validate()?;
        let warning = "this model has no settings for diarization, and VBx's own may not suit it\n  \
                       help: train the recipe `diarization`, or give Fa and Fb";
        let is_untuned = self.diarization.is_none() && fa.is_none() && fb.is_none();
        Ok((settings, is_untuned.then(|| warning.to_owned())))
    }

    /// The members with a Gaussian PLDA. There is at least one.
    pub(super) fn diarizing_members(&self) -> Result<Vec<(&Member, Diarizer<'_>)>> {
        let members: Vec<_> =
            self.members.iter().filter_map(|member| Some((member, member.system.diarizer().ok()?))).collect();
        ensure!(
            !members.is_empty(),
            "`{}` has no Gaussian PLDA, which VBx needs\n  \
             help: train the recipe `diarization`, or make a `two-cov` system the recipe's `primary`",
            self.name
        );
        Ok(members)
    }

    /// Who spoke when. `spans` are as for [`FrontEnd::windows`](crate::FrontEnd::windows). Overlapped speech is not
    /// detected: each moment has at most one speaker. A fusion uses the member whose band suits the recording.
    pub fn diarize(
        &self,
        recording: &Recording,
        spans: Option<&[[f64; 2]]>,
        settings: &Settings,
        count: SpeakerCount,
    ) -> Result<Diarization> {
        let members = self.diarizing_members()?;
        let upper_edges: Vec<f64> = members
            .iter()
            .map(|(member, _)| self.front_ends[member.front_end].settings().features.upper_edge())
            .collect();
        let (member, diarizer) = &members[nearest_band(&upper_edges, bandwidth_of(recording))];
        let mut windows = self.front_ends[member.front_end].windows(recording, spans, settings)?;
        let turns = diarizer.turns(&windows, settings, count)?;
        let mut diarization = Diarization { turns, warnings: std::mem::take(&mut windows.warnings), windows };
        let found = diarization.speakers().len();
        if (1..count.least()).contains(&found) {
            let name = recording.name();
            diarization
                .warnings
                .push(format!("{name} is too short for {} speakers, and is given {found}", count.least()));
        }
        Ok(diarization)
    }

    /// A warning if audio seems to have several voices. Only a model with settings for diarization can tell.
    pub fn warning_of_voices(&self, recording: &Recording) -> Result<Option<String>> {
        let Some(settings) = self.diarization.as_ref().filter(|_| recording.audio().is_some()) else { return Ok(None) };
        let diarization = self.diarize(recording, None, settings, SpeakerCount::UNKNOWN)?;
        let voices = diarization.speakers().values().filter(|&&seconds| seconds >= LEAST_OTHER_SECONDS).count();
        Ok((voices > 1).then(|| {
            format!(
                "{} seems to have {voices} voices, and their mixture is scored\n  \
                 help: diarize it, and give the spans of one speaker",
                recording.name()
            )
        }))
    }
}

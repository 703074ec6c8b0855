//! The tables `[tune]` and `[conversations]`, and which systems can diarize.

use ivlab_corpus::Input;
use ivlab_diarization::Settings;
use ivlab_diarization::metrics::Rules;
use serde::{Deserialize, Serialize};

use super::invalid::{AtKey, Invalid};
use super::schema::{Goal, Recipe};
use super::validate::in_range;

const MOST_CANDIDATES: usize = 1000;

/// The values among which VBx's settings are chosen. An empty list keeps the value of `[diarization]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tune {
    pub fa: Vec<f64>,
    pub fb: Vec<f64>,
    pub loop_probability: Vec<f64>,
}

impl Tune {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Every combination.
    pub(crate) fn candidates(&self, others: &Settings) -> Vec<Settings> {
        let values = |listed: &[f64], otherwise: f64| if listed.is_empty() { vec![otherwise] } else { listed.to_vec() };
        let mut candidates = Vec::new();
        for fa in values(&self.fa, others.fa) {
            for fb in values(&self.fb, others.fb) {
                for loop_probability in values(&self.loop_probability, others.loop_probability) {
                    let mut settings = others.clone();
                    settings.fa = fa;
                    settings.fb = fb;
                    settings.loop_probability = loop_probability;
                    candidates.push(settings);
                }
            }
        }
        candidates
    }
}

/// What is diarized, and how it is scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Conversations {
    /// How many are joined for the test, and as many for tuning, where a folder has no `rttm`.
    pub count: usize,
    /// They have 1, 2 and so on up to this many speakers, in turn.
    pub most_speakers: usize,
    /// Whether a speaker's turns in a test conversation come from one session.
    pub same_session: bool,
    /// Whether a system is told where the reference has speech.
    pub reference_speech: bool,
    pub collar: f64,
    pub skip_overlap: bool,
}

impl Default for Conversations {
    fn default() -> Self {
        Self {
            count: 200,
            most_speakers: 4,
            same_session: true,
            reference_speech: true,
            collar: 0.0,
            skip_overlap: false,
        }
    }
}

impl Conversations {
    pub(crate) fn rules(&self) -> Result<Rules, Invalid> {
        Rules::new(self.collar, self.skip_overlap).at(&["conversations"])
    }
}

impl Recipe {
    pub(crate) fn diarizes(&self) -> bool {
        self.tasks.contains(&Goal::Diarization)
    }

    /// The members with which the system `name` diarizes: its Gaussian PLDAs. A choice is not known in advance, and has none.
    pub(crate) fn diarizing_members<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        if self.systems[name].is_choice() {
            return Vec::new();
        }
        let is_gaussian = |member: &&str| self.systems[*member].backend.as_ref().is_some_and(|table| table.can_adapt());
        self.members_of(name).into_iter().filter(is_gaussian).collect()
    }

    pub(super) fn validate_diarization(&self) -> Result<(), Invalid> {
        self.diarization.validate().at(&["diarization"])?;
        let Tune { fa, fb, loop_probability } = &self.tune;
        let candidates =
            [fa, fb, loop_probability].iter().fold(1, |product, list| list.len().max(1).saturating_mul(product));
        in_range(
            candidates <= MOST_CANDIDATES,
            &["tune"],
            &format!("lists with at most {MOST_CANDIDATES} combinations"),
        )?;
        for candidate in self.tune.candidates(&self.diarization) {
            candidate.validate().at(&["tune"])?;
        }
        let conversations = &self.conversations;
        in_range((1..=10_000).contains(&conversations.count), &["conversations", "count"], "from 1 to 10000")?;
        in_range((1..=50).contains(&conversations.most_speakers), &["conversations", "most_speakers"], "from 1 to 50")?;
        conversations.rules()?;
        if !self.diarizes() {
            return Ok(());
        }

        let no_times =
            "imported features have no times, so they cannot be diarized\n  help: start from audio or embeddings";
        Invalid::unless(self.data.input != Input::Features, &["tasks"], no_times)?;
        let members: Vec<&str> = self.enabled_systems().flat_map(|(name, _)| self.diarizing_members(name)).collect();
        let no_plda = "diarization needs a Gaussian PLDA\n  help: add a system whose back end is `two-cov`, `gplda` or `full-plda`";
        Invalid::unless(!members.is_empty(), &["tasks"], no_plda)?;
        for name in members {
            let no_windows = "this front end has one embedding for each utterance, and diarization needs windows\n  \
                              help: run a corpus of embeddings with `segments`, and `data.input = \"embeddings\"`";
            let front_end = self.front_end(self.systems[name].front_end.as_deref());
            Invalid::unless(front_end.embeddings.is_none(), &["systems", name], no_windows)?;
        }
        Ok(())
    }
}

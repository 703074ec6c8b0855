//! Who trains, who is enrolled, and who is tried against whom.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use ivlab_corpus::{DataFolder, Trials};
use ivlab_math::random;
use ivlab_system::LabeledRecording;
use rand::seq::SliceRandom;

use super::dataset::Dataset;
use crate::cache::Payload;
use crate::recipe::{CLEAN, Identification, Recipe, TrialCondition};
use crate::stages::{TrialSet, Workspace};

const MOST_IDENTIFICATION_SCORES: usize = 500_000_000;
/// The name that the corpus gives `test/trials`.
const DEFAULT_LIST: &str = "trials";

/// Trials that a `scores` stage can take.
pub(crate) struct TrialPlan {
    pub set: Payload<TrialSet>,
    pub len: usize,
    /// For the labels of stages. The default list needs none.
    pub label: Option<String>,
}

/// One of the corpus's trial lists, under one condition.
pub(crate) struct TestList {
    /// What results and files call it.
    pub name: String,
    /// Its place among the corpus's lists.
    pub list: usize,
    pub trials: TrialPlan,
    /// The simulation on each side, if it has one.
    pub enroll: Option<String>,
    pub test: Option<String>,
}

impl TestList {
    pub(crate) fn is_simulated(&self) -> bool {
        self.enroll.is_some() || self.test.is_some()
    }

    /// Each of the lists under each of the recipe's test conditions.
    pub(super) fn all(workspace: &Workspace, lists: &[Trials], recipe: &Recipe) -> Vec<Self> {
        let conditions = &recipe.data.test_conditions;
        let mut all = Vec::new();
        for (list, trials) in lists.iter().enumerate() {
            let set = workspace.payloads.add(set_of(trials));
            for condition in TrialCondition::all(conditions) {
                let name = match lists.len() {
                    _ if conditions.is_empty() => trials.name.clone(),
                    1 => condition.name.to_owned(),
                    _ => format!("{}, {}", trials.name, condition.name),
                };
                let label = (name != DEFAULT_LIST).then(|| name.clone());
                all.push(Self {
                    name,
                    list,
                    trials: TrialPlan { set: set.clone(), len: trials.pairs.len(), label },
                    enroll: condition.enroll.map(str::to_owned),
                    test: condition.test.map(str::to_owned),
                });
            }
        }
        all
    }
}

fn set_of(trials: &Trials) -> TrialSet {
    TrialSet::listed(trials.models.iter().map(|model| model.utterances.clone()).collect(), trials.pairs.clone())
}

/// Each speaker's utterances, as places in the folder.
fn by_speaker(folder: &DataFolder) -> IndexMap<&str, Vec<u32>> {
    let mut speakers: IndexMap<&str, Vec<u32>> = IndexMap::new();
    for (utterance, place) in folder.utterances.iter().zip(0..) {
        speakers.entry(&utterance.speaker).or_default().push(place);
    }
    speakers
}

/// The recordings that train one copy of the stages.
#[derive(Clone)]
pub(super) struct TrainingSet {
    /// Each speaker's utterances, with the speakers in a seeded order.
    speakers: Vec<Vec<u32>>,
    /// The fold whose speakers are held out of it, or `None` for the whole set.
    fold: Option<usize>,
    /// Those utterances and their copies, in the order of their rows.
    pub labeled: Vec<LabeledRecording>,
}

impl TrainingSet {
    /// The part of `train/` that the recipe asks for. A smaller part lies inside every larger one.
    pub(super) fn new(train: &Dataset, recipe: &Recipe) -> Self {
        let mut stream = random::stream(recipe.seed, "training set");
        let mut speakers: Vec<Vec<u32>> = by_speaker(&train.folder).into_values().collect();
        speakers.shuffle(&mut stream);
        speakers.truncate(recipe.data.train_speakers.unwrap_or(usize::MAX));
        for utterances in &mut speakers {
            utterances.shuffle(&mut stream);
            utterances.truncate((recipe.data.train_fraction * utterances.len() as f64).ceil() as usize);
        }
        Self { labeled: label_rows(train, &speakers), speakers, fold: None }
    }

    /// The set without one fold's speakers, and those speakers' utterances. A fold has `fraction` of the speakers.
    pub(super) fn without_fold(&self, train: &Dataset, fold: usize, fraction: f64) -> (Self, Vec<u32>) {
        let count = self.speakers.len();
        let first_of = |fold: usize| ((fold as f64 * fraction * count as f64).round() as usize).min(count);
        let mut speakers = self.speakers.clone();
        let mut held_out: Vec<u32> = speakers.drain(first_of(fold)..first_of(fold + 1)).flatten().collect();
        held_out.sort_unstable();
        let rest = Self { labeled: label_rows(train, &speakers), speakers, fold: Some(fold) };
        (rest, held_out)
    }

    /// The set with only the copies of the given simulations, among which `clean` may be. `None` keeps all.
    pub(super) fn only(&self, simulations: Option<&[String]>) -> Self {
        let mut chosen = self.clone();
        if let Some(names) = simulations {
            let is_named = |simulation: Option<&str>| names.iter().any(|name| name == simulation.unwrap_or(CLEAN));
            chosen.labeled.retain(|recording| is_named(recording.perturbation.simulation()));
        }
        chosen
    }

    /// The set without any copies.
    pub(super) fn originals(&self) -> Self {
        let mut speakers = IndexSet::new();
        let mut labeled = Vec::new();
        for recording in self.labeled.iter().filter(|recording| recording.perturbation.is_original()) {
            labeled.push(LabeledRecording::new(recording.row, speakers.insert_full(recording.speaker).0));
        }
        Self { labeled, ..self.clone() }
    }

    /// The places of its speakers' first utterances.
    pub(super) fn one_utterance_each(&self) -> Vec<u32> {
        self.speakers.iter().map(|utterances| utterances[0]).collect()
    }

    pub(super) fn is_fold(&self) -> bool {
        self.fold.is_some()
    }

    pub(super) fn label_suffix(&self) -> String {
        self.fold.map_or(String::new(), |fold| format!(" (fold {})", fold + 1))
    }

    pub(super) fn rows(&self) -> Vec<u32> {
        self.labeled.iter().map(|recording| recording.row).collect()
    }

    /// One row for each utterance, in its speaker's own voice. The utterances take its conditions in turn.
    pub(super) fn one_row_each(&self, train: &Dataset) -> Vec<u32> {
        let own_voices = self.labeled.iter().filter(|recording| recording.perturbation.new_voice().is_none());
        let rows: Vec<u32> = own_voices.map(|recording| recording.row).collect();
        let utterance_of = |row: u32| train.listing.items[row as usize].utterance;
        let by_utterance = rows.chunk_by(|&first, &second| utterance_of(first) == utterance_of(second));
        by_utterance.enumerate().map(|(turn, copies)| copies[turn % copies.len()]).collect()
    }

    /// With the new speakers that perturbation made.
    pub(super) fn speaker_count(&self) -> usize {
        self.labeled.iter().map(|recording| recording.speaker + 1).max().unwrap_or(0)
    }
}

/// The rows of the given speakers' utterances. Speakers are numbered as they appear.
pub(super) fn label_rows(train: &Dataset, speakers: &[Vec<u32>]) -> Vec<LabeledRecording> {
    let chosen: HashSet<u32> = speakers.iter().flatten().copied().collect();
    let mut voices = IndexSet::new();
    let mut labeled = Vec::new();
    for (item, row) in train.listing.items.iter().zip(0..) {
        if chosen.contains(&item.utterance) {
            let person = &train.folder.utterances[item.utterance as usize].speaker;
            let (speaker, _) = voices.insert_full((person, item.perturbation.new_voice()));
            labeled.push(LabeledRecording::new(row, speaker).with_perturbation(item.perturbation.clone()));
        }
    }
    labeled
}

/// Identification: every probe against every enrolled speaker, one probe after another.
pub(crate) struct Gallery {
    pub trials: TrialPlan,
    /// The names of the enrolled speakers.
    pub speakers: Vec<String>,
    /// Each probe's enrolled speaker, if it has one.
    pub truths: Vec<Option<usize>>,
}

/// Who is enrolled for identification.
struct GalleryEnrollment<'a> {
    /// Each speaker's rows.
    speakers: IndexMap<&'a str, Vec<u32>>,
    /// The rows of `test/` that cannot be probes, because they are enrolled or share a session with those that are.
    excluded: HashSet<u32>,
}

impl Gallery {
    pub(super) fn new(
        workspace: &Workspace,
        enroll: Option<&DataFolder>,
        test: &DataFolder,
        settings: &Identification,
    ) -> Result<Self> {
        ensure!(
            test.labeled,
            "identification needs test/utt2spk\n  help: add it, or remove `identification` from `tasks`"
        );
        let GalleryEnrollment { speakers, excluded } = match enroll {
            Some(enroll) => GalleryEnrollment { speakers: by_speaker(enroll), excluded: HashSet::new() },
            None => enroll_from_test(test, settings),
        };
        let probes: Vec<u32> = (0..test.utterances.len() as u32).filter(|row| !excluded.contains(row)).collect();
        let truths: Vec<_> =
            probes.iter().map(|&row| speakers.get_index_of(test.utterances[row as usize].speaker.as_str())).collect();
        ensure!(
            truths.iter().any(Option::is_some),
            "identification has no test recording of an enrolled speaker\n  \
             help: check that enroll/ and test/ name their speakers alike"
        );
        let len = probes.len() * speakers.len();
        ensure!(
            len <= MOST_IDENTIFICATION_SCORES,
            "identification needs {len} scores, and the limit is {MOST_IDENTIFICATION_SCORES}\n  help: split test/"
        );
        let set = workspace.payloads.add(TrialSet::exhaustive(speakers.values().cloned().collect(), probes));
        let trials = TrialPlan { set, len, label: Some("identification".into()) };
        Ok(Self { trials, speakers: speakers.into_keys().map(str::to_owned).collect(), truths })
    }
}

/// Enrols some test speakers from their first session.
/// The choice ignores the recipe's seed, so that repeats answer the same question.
fn enroll_from_test<'a>(test: &'a DataFolder, settings: &Identification) -> GalleryEnrollment<'a> {
    let mut candidates: Vec<_> = by_speaker(test).into_iter().filter(|(_, rows)| rows.len() >= 2).collect();
    candidates.shuffle(&mut random::stream(0, "gallery"));
    candidates.truncate((settings.enrolled_fraction * candidates.len() as f64).ceil() as usize);
    let mut enrollment = GalleryEnrollment { speakers: IndexMap::new(), excluded: HashSet::new() };
    for (speaker, rows) in candidates {
        let session = |row: u32| &test.utterances[row as usize].session;
        let mut first_session: Vec<u32> =
            rows.iter().copied().filter(|&row| session(row) == session(rows[0])).collect();
        // A speaker with one session must keep at least one recording as a probe.
        if first_session.len() == rows.len() {
            first_session.truncate(settings.enroll_recordings.min(rows.len() - 1));
        }
        enrollment.excluded.extend(&first_session);
        first_session.truncate(settings.enroll_recordings);
        enrollment.speakers.insert(speaker, first_session);
    }
    enrollment
}

//! The trials that a calibration is fitted on.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use ivlab_corpus::{DataFolder, Trials, Utterance};
use ivlab_math::random;
use rand::seq::IndexedRandom;

use crate::recipe::Recipe;
use crate::stages::TrialSet;

/// Generated trials in each fold and condition. More add nothing to the fit of a few weights.
const TARGETS: usize = 10_000;
const NONTARGETS: usize = 60_000;
/// More conditions than this share the trials that so many would get.
const CONDITIONS_IN_FULL: usize = 3;

/// Trials among the utterances of one folder, which are named by their places in it.
pub(crate) struct HeldOutTrials {
    /// Each enrolled speaker's utterances.
    pub enrolled: Vec<Vec<u32>>,
    /// An enrolled speaker and a test utterance.
    pub pairs: Arc<Vec<[u32; 2]>>,
    pub targets: Vec<bool>,
}

/// A trial between two utterances.
struct DrawnTrial {
    enroll: u32,
    test: u32,
    is_target: bool,
}

impl HeldOutTrials {
    /// The trials that `dev/` lists, if they have labels.
    pub(crate) fn listed(trials: &Trials) -> Option<Self> {
        let enrolled = trials.models.iter().map(|model| model.utterances.clone()).collect();
        Some(Self { enrolled, pairs: trials.pairs.clone(), targets: trials.targets.clone()? })
    }

    /// Seeded trials among the utterances at `places`, for the recipe's calibration condition number `condition`.
    pub(crate) fn draw(folder: &DataFolder, places: &[u32], recipe: &Recipe, condition: usize) -> Result<Self> {
        let seed = recipe.seed.wrapping_add((condition as u64) << 32);
        let conditions = recipe.calibration.conditions.len().max(CONDITIONS_IN_FULL);
        let share = |trials: usize| trials * CONDITIONS_IN_FULL / conditions;
        let mut trials = draw_pairs(folder, places, share(TARGETS), share(NONTARGETS), seed);
        if let Some(genders) = folder.attribute("spk2gender")?
            && recipe.calibration.same_gender
        {
            let is_same_gender = |trial: &DrawnTrial| genders[trial.enroll as usize] == genders[trial.test as usize];
            if trials.iter().any(|trial| !trial.is_target && is_same_gender(trial)) {
                trials.retain(is_same_gender);
            }
        }
        let drawn = Self::enroll(folder, places, &trials, &recipe.calibration.enroll_recordings, seed);
        ensure!(
            drawn.targets.contains(&true) && drawn.targets.contains(&false),
            "calibration needs held-out speakers, at least two of them and one with two recordings\n  \
             help: raise `calibration.held_out`, add a dev/ folder, or set the system's `calibrate = false`"
        );
        Ok(drawn)
    }

    /// Gives each trial one of the `counts` of enrolment recordings. The further ones are from the session of the
    /// first, so that they are never from the test recording's session, unless the first is too.
    fn enroll(folder: &DataFolder, places: &[u32], trials: &[DrawnTrial], counts: &[usize], seed: u64) -> Self {
        let session_of = |place: u32| {
            let Utterance { speaker, session, .. } = &folder.utterances[place as usize];
            (speaker, session)
        };
        let mut sessions: HashMap<_, Vec<u32>> = HashMap::new();
        for &place in places {
            sessions.entry(session_of(place)).or_default().push(place);
        }

        let mut stream = random::stream(seed, "enrolment recordings");
        let mut enrolled = IndexSet::new();
        let mut pairs = Vec::new();
        for trial in trials {
            let count = *counts.choose(&mut stream).unwrap_or(&1);
            let session = &sessions[&session_of(trial.enroll)];
            let (earlier, from_first) = session.split_at(session.partition_point(|&place| place < trial.enroll));
            let others = from_first.iter().chain(earlier).copied().filter(|&place| place != trial.test);
            let (speaker, _) = enrolled.insert_full(others.take(count).collect::<Vec<u32>>());
            pairs.push([speaker as u32, trial.test]);
        }
        let targets = trials.iter().map(|trial| trial.is_target).collect();
        Self { enrolled: enrolled.into_iter().collect(), pairs: Arc::new(pairs), targets }
    }

    /// The speakers on the enrolment side.
    pub(crate) fn speakers<'f>(&self, folder: &'f DataFolder) -> HashSet<&'f String> {
        self.enrolled.iter().map(|places| &folder.utterances[places[0] as usize].speaker).collect()
    }

    /// Each trial's two speakers, numbered in the order of the folder.
    pub(crate) fn speaker_pairs(&self, folder: &DataFolder) -> Vec<[u32; 2]> {
        let mut known = IndexSet::new();
        let speakers: Vec<u32> = folder.utterances.iter().map(|one| known.insert_full(&one.speaker).0 as u32).collect();
        let of_trial = |&[enrolled, test]: &[u32; 2]| [self.enrolled[enrolled as usize][0], test];
        self.pairs.iter().map(|pair| of_trial(pair).map(|place| speakers[place as usize])).collect()
    }

    /// The trials between two datasets, which have each utterance at the given row.
    pub(crate) fn at_rows(&self, enroll_rows: &[u32], test_rows: &[u32]) -> TrialSet {
        let rows_of = |places: &Vec<u32>| places.iter().map(|&place| enroll_rows[place as usize]).collect();
        let pairs = self.pairs.iter().map(|&[speaker, place]| [speaker, test_rows[place as usize]]).collect();
        TrialSet::listed(self.enrolled.iter().map(rows_of).collect(), Arc::new(pairs))
    }
}

fn draw_pairs(folder: &DataFolder, places: &[u32], targets: usize, nontargets: usize, seed: u64) -> Vec<DrawnTrial> {
    let mut known_speakers = IndexSet::new();
    let mut known_sessions = IndexSet::new();
    let mut speakers = Vec::new();
    let mut sessions = Vec::new();
    for &place in places {
        let utterance = &folder.utterances[place as usize];
        speakers.push(known_speakers.insert_full(&utterance.speaker).0);
        sessions.push(utterance.session.as_ref().map(|session| known_sessions.insert_full(session).0));
    }
    let (pairs, labels) = ivlab_corpus::trials::generate(&speakers, &sessions, targets, nontargets, seed);
    let mut trials = Vec::new();
    for ([enroll, test], is_target) in pairs.into_iter().zip(labels) {
        trials.push(DrawnTrial { enroll: places[enroll as usize], test: places[test as usize], is_target });
    }
    trials
}

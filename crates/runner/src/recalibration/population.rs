//! The user's recordings as a model encodes them, and the trials among them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use ivlab_audio::simulation::{Pool, Simulation};
use ivlab_audio::{Perturbation, ReadOptions};
use ivlab_corpus::{DataFolder, Input};
use ivlab_math::random;
use ivlab_system::{
    Embedding, LabeledRecording, Model, Recording, Trial, Unusable, Voiceprint, for_each_recording_with,
};

use super::Remarks;
use crate::graph::{BABBLE_RECORDINGS, HeldOutTrials, files_in};
use crate::progress::track;
use crate::recipe::{Recipe, TrialCondition};
use crate::stages::{Copier, SoundLists, SoundSource};

/// Recordings under each condition, and trials among them.
#[derive(Default)]
pub(super) struct Population {
    pub voiceprints: Vec<Voiceprint>,
    /// The number of each one's speaker.
    pub labeled: Vec<LabeledRecording>,
    /// Each enrolled speaker's rows.
    pub enrolled: Vec<Vec<u32>>,
    pub trials: Vec<Trial>,
    pub targets: Vec<bool>,
    /// The numbers of each trial's two speakers.
    pub speakers: Vec<[u32; 2]>,
    /// Each trial's place among the conditions.
    pub conditions: Vec<u32>,
}

/// Where the recordings are, and how they are read.
pub(super) struct Reading<'a> {
    pub folder: &'a DataFolder,
    pub options: ReadOptions,
    /// Where the folders of noise and of rooms start.
    pub sounds_root: &'a Path,
}

/// For each simulation, or for none: each utterance's row, if it has speech.
type Rows<'r> = BTreeMap<Option<&'r str>, Vec<Option<u32>>>;

impl Population {
    /// The folder's own `trials` if it has them, and otherwise drawn ones, under each of the recipe's conditions.
    pub(super) fn trials_of(
        folder: &DataFolder,
        recipe: &Recipe,
        remarks: &mut Remarks<'_>,
    ) -> Result<Vec<(usize, HeldOutTrials)>> {
        let (lists, warnings) = folder.own_trials()?;
        remarks.warn_all(warnings);
        let conditions = 0..TrialCondition::all(&recipe.calibration.conditions).len();
        let mut sets = Vec::new();
        for list in &lists {
            let shown = list.path.display();
            ensure!(
                recipe.calibration.enroll_recordings == [1],
                "the trials of {shown} have one enrolment recording each\n  \
                 help: leave out `calibration.enroll_recordings`, or remove that list so that ivlab draws the trials"
            );
            for condition in conditions.clone() {
                let unlabeled = || {
                    format!(
                        "{shown} has no labels\n  help: add them, or remove the list so that ivlab draws the trials"
                    )
                };
                sets.push((condition, HeldOutTrials::listed(list).with_context(unlabeled)?));
            }
        }
        if !sets.is_empty() {
            return Ok(sets);
        }
        let sessions: BTreeSet<_> = folder.utterances.iter().map(|one| (&one.speaker, &one.session)).collect();
        let speakers: BTreeSet<_> = folder.utterances.iter().map(|one| &one.speaker).collect();
        ensure!(
            (2..folder.utterances.len()).contains(&speakers.len()),
            "{} has {} speakers in {} recordings\n  help: trials need several speakers, each with several recordings",
            folder.path.display(),
            speakers.len(),
            folder.utterances.len()
        );
        if sessions.len() == speakers.len() {
            remarks.warn(format!(
                "no speaker of {} has two known sessions, so the validation may be too good\n  \
                 help: two recordings of one occasion are too alike; say which they are in a utt2session",
                folder.path.display()
            ));
        }
        let places = Vec::from_iter(0..folder.utterances.len() as u32);
        conditions.map(|condition| Ok((condition, HeldOutTrials::draw(folder, &places, recipe, condition)?))).collect()
    }

    /// Encodes the recordings. A trial that has a recording without speech is left out, and counted.
    pub(super) fn read(
        model: &Model,
        reading: &Reading<'_>,
        recipe: &Recipe,
        sets: &[(usize, HeldOutTrials)],
        remarks: &mut Remarks<'_>,
    ) -> Result<Self> {
        let conditions = TrialCondition::all(&recipe.calibration.conditions);
        let mut rows: Rows<'_> =
            conditions.iter().flat_map(|one| [one.enroll, one.test]).map(|side| (side, Vec::new())).collect();
        let mut population = Self::default();
        population.encode(model, reading, recipe, &mut rows, remarks)?;

        for (number, set) in sets {
            let condition = conditions[*number];
            population.add_trials(set, reading.folder, [&rows[&condition.enroll], &rows[&condition.test]]);
            population.conditions.resize(population.trials.len(), *number as u32);
        }
        let wanted: usize = sets.iter().map(|(_, set)| set.targets.len()).sum();
        if population.trials.len() < wanted {
            let lost = wanted - population.trials.len();
            remarks
                .warn(format!("{lost} of {wanted} trials are left out, because a recording of theirs cannot be used"));
        }
        Ok(population)
    }

    fn encode(
        &mut self,
        model: &Model,
        reading: &Reading<'_>,
        recipe: &Recipe,
        rows: &mut Rows<'_>,
        remarks: &mut Remarks<'_>,
    ) -> Result<()> {
        let utterances = &reading.folder.utterances;
        let mut copier = Copier::empty(reading.options.decoder, model.sample_rate().unwrap_or_default());
        for (name, simulation) in &recipe.simulations {
            copier.add(name, simulation, recipe.seed, Arc::new(sounds_for(simulation, reading)?));
        }
        let simulations: Vec<Option<&str>> = rows.keys().copied().collect();
        let encode = |recording: Recording| {
            let mut outcomes = Vec::new();
            for simulation in &simulations {
                let Some((name, audio)) = simulation.zip(recording.audio()) else {
                    outcomes.push(model.encode(&recording));
                    continue;
                };
                let id = Perturbation::NONE.with_simulation(name).copy_id(recording.name());
                let copy = copier.simulate(audio.clone(), name, &id).with_context(|| id.clone())?;
                outcomes.push(model.encode(&Recording::from_audio(id, copy)));
            }
            let oddities = recording.warnings().iter().map(|warning| format!("{}: {warning}", recording.name()));
            Ok((outcomes, oddities.collect::<Vec<_>>()))
        };

        let mut names = IndexSet::new();
        let mut speakers = utterances.iter().map(|utterance| names.insert_full(&utterance.speaker).0);
        let mut unusable = Vec::new();
        let mut odd = Vec::new();
        track(remarks.observer, "recordings", utterances.len(), |step| {
            for_each_recording_with(utterances, reading.options, encode, |(outcomes, oddities)| {
                let speaker = speakers.next().unwrap_or_default();
                odd.extend(oddities);
                for (rows, outcome) in rows.values_mut().zip(outcomes) {
                    let row = self.voiceprints.len() as u32;
                    rows.push(outcome.is_ok().then_some(row));
                    match outcome {
                        Ok(voiceprint) => {
                            self.voiceprints.push(voiceprint);
                            self.labeled.push(LabeledRecording::new(row, speaker));
                        }
                        Err(error) if error.is::<Unusable>() => {
                            unusable.extend(error.to_string().lines().next().map(str::to_owned))
                        }
                        Err(error) => return Err(error),
                    }
                }
                step();
                Ok(())
            })
        })?;
        let total = utterances.len();
        remarks.count(unusable, total * rows.len(), "recordings cannot be used", "mend them if they should count");
        remarks.count(
            odd,
            total,
            "recordings have a fault in their file",
            "listen to a few, to check that they are whole",
        );
        Ok(())
    }

    fn add_trials(&mut self, set: &HeldOutTrials, folder: &DataFolder, [enroll_rows, test_rows]: [&[Option<u32>]; 2]) {
        let mut places = Vec::new();
        for utterances in &set.enrolled {
            let rows: Option<Vec<u32>> = utterances.iter().map(|&place| enroll_rows[place as usize]).collect();
            places.push(rows.is_some().then_some(self.enrolled.len() as u32));
            self.enrolled.extend(rows);
        }
        for ((&[enrolled, tested], &is_target), speakers) in
            set.pairs.iter().zip(&set.targets).zip(set.speaker_pairs(folder))
        {
            if let Some((speaker, test)) = places[enrolled as usize].zip(test_rows[tested as usize]) {
                self.trials.push(Trial { speaker, test });
                self.targets.push(is_target);
                self.speakers.push(speakers);
            }
        }
    }

    /// What one of the model's front ends made of each row.
    pub(super) fn embeddings(&self, front_end: usize) -> Vec<&Embedding> {
        self.voiceprints.iter().map(|voiceprint| &voiceprint.embeddings()[front_end]).collect()
    }
}

/// Babble is mixed from the population's own recordings.
fn sounds_for(simulation: &Simulation, reading: &Reading<'_>) -> Result<SoundLists> {
    let mut lists = SoundLists::default();
    for pool in [Pool::Noise, Pool::Rooms] {
        if let Some(folder) = simulation.folder(pool) {
            let files = files_in(&reading.sounds_root.join(folder), Input::Audio)?;
            lists.0.insert(pool, files.into_iter().map(SoundSource::of_file).collect());
        }
    }
    let utterances = &reading.folder.utterances;
    let count = BABBLE_RECORDINGS.min(utterances.len());
    let chosen = rand::seq::index::sample(&mut random::stream(0, "babble"), utterances.len(), count);
    let sound = |place: usize| {
        let utterance = &utterances[place];
        SoundSource { source: utterance.source.clone(), channel: utterance.channel.or(reading.options.channel) }
    };
    lists.0.insert(Pool::Babble, chosen.into_iter().map(sound).collect());
    Ok(lists)
}

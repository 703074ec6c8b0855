//! The text of the tables of one data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{FolderSummary, Recording, Settings, Split, Summary, gender_code};
use crate::trials::{DrawnTrials, Label, generate_in_groups};
use crate::{Error, Input, Result};

/// Each speaker's gender, where it is known.
type Genders<'a> = BTreeMap<&'a str, String>;

pub(super) fn genders(recordings: &[Recording]) -> Result<Genders<'_>> {
    let mut genders = Genders::new();
    for recording in recordings {
        let Some(gender) = recording.gender.as_deref().map(gender_code) else { continue };
        let first = genders.entry(&recording.speaker).or_insert_with(|| gender.clone());
        if *first != gender {
            let what = format!("the speaker {} has two genders, `{first}` and `{gender}`", recording.speaker);
            return Err(Error::new(what).in_file(&recording.path).help("correct the gender, or the speaker"));
        }
    }
    Ok(genders)
}

/// A table to write. Its text is empty if the corpus does not need it.
pub(super) struct TableFile {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

/// What the tables of one data folder hold.
pub(super) struct FolderTables<'a> {
    split: Split,
    recordings: &'a [&'a Recording],
    genders: &'a Genders<'a>,
    /// The ids of each speaker's recordings.
    speakers: BTreeMap<&'a str, Vec<&'a str>>,
    trials: DrawnTrials,
}

impl<'a> FolderTables<'a> {
    pub(super) fn new(
        split: Split,
        recordings: &'a [&'a Recording],
        genders: &'a Genders<'a>,
        settings: &Settings,
    ) -> Self {
        let mut speakers = BTreeMap::<&str, Vec<&str>>::new();
        for recording in recordings {
            speakers.entry(&recording.speaker).or_default().push(&recording.id);
        }
        let trials =
            if split == Split::Train { DrawnTrials::default() } else { draw_trials(recordings, genders, settings) };
        Self { split, recordings, genders, speakers, trials }
    }

    /// Adds a folder that has recordings to the summary, or refuses it if it lacks the trials that it needs.
    pub(super) fn add_to(&self, summary: &mut Summary) -> Result<()> {
        let name = self.split.name();
        let folder = FolderSummary {
            split: self.split,
            speakers: self.speakers.len(),
            first_speaker: self.recordings[0].speaker.clone(),
            recordings: self.recordings.len(),
            targets: self.trials.targets.len(),
            nontargets: self.trials.nontargets.len(),
        };
        if self.split != Split::Train && (folder.targets == 0 || folder.nontargets == 0) {
            let what = format!("{name}/ has {} speakers and {} recordings", folder.speakers, folder.recordings);
            return Err(Error::new(what).help("trials need at least two speakers, one of them with two recordings"));
        }
        summary.folders.push(folder);
        if let Some(&[enroll, test]) = self.trials.targets.first()
            && self.recordings[enroll as usize].session == self.recordings[test as usize].session
        {
            summary.notes.push(format!("no speaker of {name}/ has two known sessions, so error rates may be too low"));
        }
        Ok(())
    }

    /// The tables in the order of writing. The one that lists the data is last, because a folder without it is not
    /// taken for a whole one.
    pub(super) fn files(&self, input: Input) -> Vec<TableFile> {
        let mut utt2spk = String::new();
        let mut utt2session = String::new();
        let mut utt2dur = String::new();
        let mut paths = String::new();
        let mut vectors = String::new();
        for Recording { id, speaker, session, path, vector, seconds, .. } in self.recordings {
            utt2spk += &format!("{id} {speaker}\n");
            if let Some(vector) = vector {
                let values: Vec<String> = vector.iter().map(f32::to_string).collect();
                vectors += &format!("{id}  [ {} ]\n", values.join(" "));
            } else {
                paths += &format!("{id} {}\n", path.display());
            }
            if let Some(seconds) = seconds {
                utt2dur += &format!("{id} {seconds}\n");
            }
            if let Some(session) = session {
                utt2session += &format!("{id} {session}\n");
            }
        }
        let mut spk2utt = String::new();
        let mut spk2gender = String::new();
        for (speaker, ids) in &self.speakers {
            spk2utt += &format!("{speaker} {}\n", ids.join(" "));
            if let Some(gender) = self.genders.get(speaker) {
                spk2gender += &format!("{speaker} {gender}\n");
            }
        }
        let mut trials = String::new();
        for (label, pairs) in [("target", &self.trials.targets), ("nontarget", &self.trials.nontargets)] {
            for &[enroll, test] in pairs {
                let enroll = &self.recordings[enroll as usize].id;
                let test = &self.recordings[test as usize].id;
                trials += &format!("{enroll} {test} {label}\n");
            }
        }

        let file = |name: &str, text| TableFile { path: Path::new(self.split.name()).join(name), text };
        let mut files = vec![
            file("utt2spk", utt2spk),
            file("spk2utt", spk2utt),
            file("utt2session", utt2session),
            file("spk2gender", spk2gender),
            file("trials", trials),
        ];
        // An import of audio leaves alone the embeddings that the user has put beside it.
        if input == Input::Embeddings {
            files.push(file("wav.scp", String::new()));
            files.extend([file("utt2dur", utt2dur), file("embeddings.ark", vectors), file("xvector.scp", paths)]);
        } else {
            files.push(file("wav.scp", paths));
        }
        files
    }
}

fn draw_trials(recordings: &[&Recording], genders: &Genders<'_>, settings: &Settings) -> DrawnTrials {
    let gender = |recording: &Recording| genders.get(recording.speaker.as_str());
    let by_gender = settings.same_gender && recordings.iter().all(|recording| gender(recording).is_some());
    let mut labels = Vec::new();
    for recording in recordings {
        let group = if by_gender { gender(recording) } else { None };
        labels.push(Label { group, speaker: &recording.speaker, session: &recording.session });
    }
    generate_in_groups(&labels, settings.max_targets, settings.max_nontargets, settings.seed)
}

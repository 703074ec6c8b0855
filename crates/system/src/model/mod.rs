//! A model: everything from a recording to a score.

mod batches;
mod diarization;
mod kaldi;
mod kaldi_options;
mod kaldi_system;
mod provenance;
mod reliability;
mod speaker_file;
mod speakers;
mod store;
mod vbx;
mod verdict;

use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use diarization::Diarization;
use ivlab_audio::Channel;
use ivlab_corpus::Input;
use ivlab_math::Matrix;
pub use provenance::{Origin, Provenance, Validation};
pub use speaker_file::SpeakerFile;
pub use speakers::{Candidate, Speakers};
pub use verdict::Reliability;

use crate::calibration::Calibrator;
use crate::embedding::Embedding;
use crate::front_end::FrontEnd;
use crate::measures::Measures;
use crate::recording::Recording;
use crate::scoring::TRIALS_PER_BLOCK;
use crate::system::System;
use crate::trials::{Enrolled, Trial};

/// The most by which two CPUs' embeddings of one recording differ, as a share of their length.
const ROUNDING: f64 = 1e-3;

/// A trained system with its own front end, so that it cannot be applied with other settings than it learnt from.
pub struct Model {
    name: String,
    fingerprint: String,
    /// The text of the recipe that trained it.
    recipe: Option<String>,
    provenance: Provenance,
    front_ends: Vec<FrontEnd>,
    /// One, or those of a fusion.
    members: Vec<Member>,
    calibrator: Option<Calibrator>,
    /// The settings that were chosen for diarization with it.
    diarization: Option<ivlab_diarization::Settings>,
}

/// One of a model's systems.
pub struct Member {
    name: String,
    front_end: usize,
    system: System,
}

impl Member {
    /// A system that takes the embeddings of the model's front end number `front_end`.
    pub fn new(name: impl Into<String>, front_end: usize, system: System) -> Self {
        Self { name: name.into(), front_end, system }
    }

    /// Its name in its recipe.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The place of its embedding among those of a [`Voiceprint`].
    pub fn front_end(&self) -> usize {
        self.front_end
    }

    /// Its transforms, back end and normalisation.
    pub fn system(&self) -> &System {
        &self.system
    }
}

/// All that one model keeps of one recording.
#[derive(Clone, Debug)]
pub struct Voiceprint {
    /// The fingerprint of the model that made it.
    model: String,
    embeddings: Vec<Embedding>,
}

impl Voiceprint {
    /// How much of the recording was speech, if it came from audio or features.
    pub fn speech_seconds(&self) -> Option<f64> {
        self.embeddings[0].measures.speech_seconds
    }

    /// The recording's measures, as the first front end found them.
    pub fn measures(&self) -> Measures {
        self.embeddings[0].measures
    }

    /// Whether both were made from the same samples, perhaps on different CPUs. Measures are not compared, because a
    /// stored recording may lack them.
    pub fn is_same_recording(&self, other: &Self) -> bool {
        self.embeddings
            .iter()
            .zip(&other.embeddings)
            .all(|(first, second)| differ_only_by_rounding(&first.values, &second.values))
    }

    /// The embedding from each of the model's front ends.
    pub fn embeddings(&self) -> &[Embedding] {
        &self.embeddings
    }
}

impl Model {
    /// Joins trained parts. Several members need a calibration, which has a weight for each.
    ///
    /// `fingerprint` is any text that differs between models that were trained differently. Voiceprints and speaker
    /// files carry it, so that they are never scored by another model.
    pub fn new(
        name: impl Into<String>,
        fingerprint: impl Into<String>,
        front_ends: Vec<FrontEnd>,
        members: Vec<Member>,
        calibrator: Option<Calibrator>,
    ) -> Result<Self> {
        for member in &members {
            let dim = front_ends.get(member.front_end).map(FrontEnd::dim);
            ensure!(
                dim == Some(member.system.scorer().dim()),
                "the system `{}` does not fit its front end",
                member.name
            );
        }
        let weights = calibrator.as_ref().map_or(1, |calibrator| calibrator.calibration().weights().len());
        ensure!(!members.is_empty() && members.len() == weights, "the systems and the calibration differ in number");
        Ok(Self {
            name: name.into(),
            fingerprint: fingerprint.into(),
            recipe: None,
            provenance: Provenance::default(),
            front_ends,
            members,
            calibrator,
            diarization: None,
        })
    }

    /// The same model, with the text of the recipe that trained it. The text is saved with it, and has no effect.
    pub fn with_recipe(self, recipe: impl Into<String>) -> Self {
        Self { recipe: Some(recipe.into()), ..self }
    }

    /// The same model, with this record of its past.
    pub fn with_provenance(self, provenance: Provenance) -> Self {
        Self { provenance, ..self }
    }

    /// The same front ends with another calibration, and with each member's system as `change` makes it. Speakers who
    /// were enrolled with this model can be used with that one.
    pub fn recalibrated(
        self,
        calibrator: Calibrator,
        change: impl Fn(System, usize) -> Result<System>,
    ) -> Result<Self> {
        let mut members = Vec::new();
        for Member { name, front_end, system } in self.members {
            members.push(Member { name, front_end, system: change(system, front_end)? });
        }
        let model = Self::new(self.name, self.fingerprint, self.front_ends, members, Some(calibrator))?;
        Ok(Self { recipe: self.recipe, provenance: self.provenance, diarization: self.diarization, ..model })
    }

    /// Where it came from.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// Its one system, or those of its fusion.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The front ends that its members use.
    pub fn front_ends(&self) -> &[FrontEnd] {
        &self.front_ends
    }

    /// The name of the system in its recipe.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether scores went through calibration. If not, they rank trials, but are not to be read as evidence.
    pub fn is_calibrated(&self) -> bool {
        self.calibrator.is_some()
    }

    /// What it takes: audio, another tool's features, or embeddings.
    pub fn input(&self) -> Input {
        self.front_ends[0].settings().input
    }

    /// The rate to which it resamples audio.
    pub fn sample_rate(&self) -> Option<u32> {
        (self.input() == Input::Audio).then(|| self.front_ends[0].settings().features.sample_rate)
    }

    /// Runs the front end. A silent, very short or non-finite recording is an error.
    pub fn encode(&self, recording: &Recording) -> Result<Voiceprint> {
        let embeddings = self.front_ends.iter().map(|front_end| front_end.embed(recording)).collect::<Result<_>>()?;
        Ok(Voiceprint { model: self.fingerprint.clone(), embeddings })
    }

    /// Reads a file with [`Recording::from_file`] and runs the front end. Audio with several channels needs a `channel`.
    pub fn encode_file(&self, path: &Path, channel: Option<Channel>) -> Result<Voiceprint> {
        self.encode(&Recording::from_file(path, self.input(), channel)?)
    }

    /// The finished frames of the first front end.
    pub fn features(&self, recording: &Recording) -> Result<Matrix<f32>> {
        self.front_ends[0].frames(recording)
    }

    /// The i-vector or other embedding, as extracted or, with `transformed`, as the back end's model takes it.
    /// Of a fusion, it is that of the first member that has one.
    pub fn embedding(&self, voiceprint: &Voiceprint, transformed: bool) -> Result<Vec<f32>> {
        self.check(voiceprint)?;
        let member = self.first_member_on_vectors().context(
            "this model scores frames, and has no embedding\n  help: make a system with embeddings the recipe's `primary`",
        )?;
        let embedding = &voiceprint.embeddings[member.front_end];
        match member.system.scorer().transforms() {
            Some(chain) if transformed => Ok(chain.apply(embedding.values.cast()).cast().into_vec()),
            _ => Ok(embedding.vector().to_vec()),
        }
    }

    fn first_member_on_vectors(&self) -> Option<&Member> {
        self.members.iter().find(|member| member.system.scorer().transforms().is_some())
    }

    /// The natural-log likelihood ratio that `test` has the speaker of `enrollment`.
    pub fn verify(&self, enrollment: &[Voiceprint], test: &Voiceprint) -> Result<f64> {
        let scores = self.score(&[enrollment], std::slice::from_ref(test), &[[0, 0]])?;
        Ok(scores[0])
    }

    /// Scores each pair of a place in `speakers` and a place in `tests`. A speaker's repeated recording counts once.
    pub fn score<S: AsRef<[Voiceprint]>>(
        &self,
        speakers: &[S],
        tests: &[Voiceprint],
        pairs: &[[u32; 2]],
    ) -> Result<Vec<f64>> {
        let mut enrollments: Vec<&Voiceprint> = Vec::new();
        let mut rows_of_speakers: Vec<Vec<u32>> = Vec::new();
        for speaker in speakers {
            ensure!(!speaker.as_ref().is_empty(), "a speaker needs at least one recording");
            let first = enrollments.len() as u32;
            enrollments.extend(distinct(speaker.as_ref()));
            rows_of_speakers.push((first..enrollments.len() as u32).collect());
        }
        let enrolled = self.by_front_end(enrollments)?;
        let tests = self.by_front_end(tests)?;

        let mut scorings = Vec::new();
        for Member { front_end, system, .. } in &self.members {
            let enrolled = Enrolled::new(&enrolled[*front_end], &rows_of_speakers);
            scorings.push(system.scoring(enrolled, &tests[*front_end]));
        }
        let first = self.members[0].front_end;
        let calibrating = self.calibrator.as_ref().map(|calibrator| {
            let recordings = &enrolled[first];
            let speakers =
                rows_of_speakers.iter().map(|rows| rows.iter().map(|&row| &recordings[row as usize].measures));
            (calibrator, calibrator.quality().sides(speakers, tests[first].iter().map(|test| &test.measures)))
        });
        let mut scores = Vec::with_capacity(pairs.len());
        for pairs in pairs.chunks(TRIALS_PER_BLOCK) {
            let trials: Vec<Trial> = pairs.iter().map(|&pair| pair.into()).collect();
            let by_member = scorings.iter_mut().map(|scoring| scoring.score(&trials)).collect::<Result<Vec<_>>>()?;
            let by_trial = Matrix::from_rows(trials.len(), by_member).transpose();
            scores.extend(match &calibrating {
                Some((calibrator, sides)) => calibrator.apply(&by_trial, &sides.quality_of(&trials)),
                None => by_trial.into_vec(),
            });
        }
        Ok(scores)
    }

    /// For each front end, the embeddings that it gave these voiceprints.
    fn by_front_end<'v>(
        &self,
        voiceprints: impl IntoIterator<Item = &'v Voiceprint>,
    ) -> Result<Vec<Vec<&'v Embedding>>> {
        let mut lists = vec![Vec::new(); self.front_ends.len()];
        for voiceprint in voiceprints {
            self.check(voiceprint)?;
            for (list, embedding) in lists.iter_mut().zip(&voiceprint.embeddings) {
                list.push(embedding);
            }
        }
        Ok(lists)
    }

    fn check(&self, voiceprint: &Voiceprint) -> Result<()> {
        ensure!(
            voiceprint.model == self.fingerprint && voiceprint.embeddings.len() == self.front_ends.len(),
            "this recording was encoded by another model\n  help: encode it again with this one"
        );
        Ok(())
    }
}

/// The recordings without repeats. Counted twice, one would overstate the evidence.
fn distinct(recordings: &[Voiceprint]) -> Vec<&Voiceprint> {
    let mut distinct: Vec<&Voiceprint> = Vec::new();
    for recording in recordings {
        if !distinct.iter().any(|known| known.is_same_recording(recording)) {
            distinct.push(recording);
        }
    }
    distinct
}

fn differ_only_by_rounding(first: &Matrix<f32>, second: &Matrix<f32>) -> bool {
    if first.rows() != second.rows() || first.cols() != second.cols() {
        return false;
    }
    let mut size = 0.0;
    let mut difference = 0.0;
    for (&first, &second) in first.as_slice().iter().zip(second.as_slice()) {
        size += f64::from(first).powi(2);
        difference += f64::from(first - second).powi(2);
    }
    difference.sqrt() <= ROUNDING * size.sqrt()
}

//! One data folder as the stages see it: its rows, and a digest of their content.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use ivlab_audio::{Channel, Perturbation};
use ivlab_corpus::{DataFolder, Input, Source, Utterance};
use ivlab_math::random;
use rand::RngExt;

use super::lengths::Lengths;
use super::source_files::SourceFiles;
use crate::cache::{Payload, digest};
use crate::recipe::Recipe;
use crate::stages::{Item, Listing, Workspace};

/// What a data folder is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Train,
    Dev,
    Enroll,
    Test,
    Adaptation,
    Cohort,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Train => "train",
            Self::Dev => "dev",
            Self::Enroll => "enroll",
            Self::Test => "test",
            Self::Adaptation => "adaptation",
            Self::Cohort => "cohort",
        })
    }
}

/// Where an utterance's sound comes from, whatever its file is called.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The same for one channel of files with equal content.
    pub recording: blake3::Hash,
    /// In seconds.
    pub start: f64,
    /// In seconds. It is infinite if the utterance lasts to the end.
    pub end: f64,
}

impl Origin {
    fn new(utterance: &Utterance, content: &str, recipe: &Recipe) -> Self {
        let channel = utterance.channel.or(recipe.data.channel).unwrap_or(Channel::Index(0));
        let recording = blake3::hash(format!("{content} {channel:?}").as_bytes());
        match utterance.source.segment() {
            Some([start, end]) if end > start => Self { recording, start, end },
            Some([start, _]) => Self { recording, start, end: f64::INFINITY },
            None => Self { recording, start: 0.0, end: f64::INFINITY },
        }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.recording == other.recording && self.start < other.end && other.start < self.end
    }
}

/// One data folder, with its perturbed copies.
pub(crate) struct Dataset {
    pub role: Role,
    pub folder: Arc<DataFolder>,
    pub listing: Arc<Listing>,
    pub payload: Payload<Listing>,
    /// One for each utterance of the folder.
    pub origins: Vec<Origin>,
    /// Whether its `vad.scp` takes the place of the recipe's VAD.
    pub uses_vad_scp: bool,
    /// The simulations that its rows have.
    pub simulations: BTreeSet<String>,
    /// The dataset as it was recorded, if this is its copy under one simulation.
    pub recorded: Option<Arc<Self>>,
    pub(super) lengths: Lengths,
}

impl Dataset {
    pub(super) fn new(
        workspace: &Workspace,
        role: Role,
        folder: &Arc<DataFolder>,
        recipe: &Recipe,
    ) -> Result<Arc<Self>> {
        let wants_vad_scp = recipe.data.use_vad_scp && recipe.data.input != Input::Embeddings;
        let vad_locations = if wants_vad_scp { folder.vad_locations()? } else { None };
        let files = SourceFiles::new(workspace, folder, vad_locations.as_deref().unwrap_or_default())?;

        let mut items = Vec::new();
        let mut origins = Vec::new();
        // Paths are left out of this digest, so that a corpus can move.
        let mut hasher = blake3::Hasher::new();
        for (utterance, place) in folder.utterances.iter().zip(0..) {
            let source = &utterance.source;
            let channel = utterance.channel;
            let content = files.content_of(source)?;
            let vad = vad_locations.as_ref().map(|locations| &locations[place as usize]);
            let vad_content = vad.map(|location| files.content_at(location));
            origins.push(Origin::new(utterance, &content, recipe));

            for perturbation in perturbations(utterance, role, recipe) {
                let id = perturbation.copy_id(&utterance.id);
                let description = (&id, &content, source.segment(), channel, &vad_content, &perturbation);
                hasher.update(&serde_json::to_vec(&description)?);
                if let Some(seconds) = utterance.seconds {
                    hasher.update(&seconds.to_le_bytes());
                }
                items.push(Item {
                    id,
                    source: source.clone(),
                    channel,
                    vad: vad.cloned(),
                    perturbation,
                    utterance: place,
                    seconds: utterance.seconds,
                });
            }
        }
        let listing = Arc::new(Listing { items });
        Ok(Arc::new(Self {
            role,
            folder: folder.clone(),
            payload: workspace.payloads.add_as(digest(hasher.finalize().as_bytes()), listing.clone()),
            origins,
            uses_vad_scp: vad_locations.is_some(),
            simulations: listing
                .items
                .iter()
                .filter_map(|item| item.perturbation.simulation())
                .map(str::to_owned)
                .collect(),
            recorded: None,
            lengths: Lengths::new(&listing, &files),
            listing,
        }))
    }

    /// Every utterance under one simulation, and nothing else. So an utterance's row is its place in the folder.
    pub(super) fn simulated(self: &Arc<Self>, workspace: &Workspace, simulation: &str) -> Arc<Self> {
        let perturbation = Perturbation::NONE.with_simulation(simulation);
        let copy = |item: &Item| Item {
            id: perturbation.copy_id(&item.id),
            perturbation: perturbation.clone(),
            ..item.clone()
        };
        let originals = self.listing.items.iter().filter(|item| item.perturbation.is_original());
        let listing = Arc::new(Listing { items: originals.map(copy).collect() });
        Arc::new(Self {
            role: self.role,
            folder: self.folder.clone(),
            payload: workspace.payloads.add_as(digest(&(&self.payload, simulation)), listing.clone()),
            origins: self.origins.clone(),
            uses_vad_scp: self.uses_vad_scp,
            simulations: BTreeSet::from([simulation.to_owned()]),
            recorded: Some(self.clone()),
            lengths: self.lengths.simulated(listing.items.len() as f64 / self.listing.items.len() as f64),
            listing,
        })
    }

    /// The rows that have a speaker's own voice under `simulation`, or as it was recorded.
    pub(super) fn rows_under(&self, simulation: Option<&str>) -> Vec<u32> {
        let wanted = simulation.map_or(Perturbation::NONE, |name| Perturbation::NONE.with_simulation(name));
        self.all_rows().into_iter().filter(|&row| self.listing.items[row as usize].perturbation == wanted).collect()
    }

    /// For the labels of stages, such as `test` or `test telephone`.
    pub(crate) fn name(&self) -> String {
        match self.simulations.first() {
            Some(simulation) if self.recorded.is_some() => format!("{} {simulation}", self.role),
            _ => self.role.to_string(),
        }
    }

    /// Whether it has copies of training recordings, whose features are several times as large as those of the
    /// originals, and whether it is read without commands, which may be slow.
    pub(super) fn has_cheap_training_copies(&self) -> bool {
        let items = &self.listing.items;
        let has_copies = items.iter().any(|item| !item.perturbation.is_original());
        let has_commands = items.iter().any(|item| matches!(item.source, Source::Command { .. }));
        self.role == Role::Train && has_copies && !has_commands
    }

    pub(crate) fn has_vad_scp(&self) -> bool {
        self.folder.path.join("vad.scp").exists()
    }

    pub(super) fn all_rows(&self) -> Vec<u32> {
        (0..self.listing.items.len() as u32).collect()
    }
}

/// The original comes first. Only training recordings are copied.
fn perturbations(utterance: &Utterance, role: Role, recipe: &Recipe) -> Vec<Perturbation> {
    if role != Role::Train {
        return vec![Perturbation::NONE];
    }
    let augment = &recipe.augment;
    let is_drawn = |share: f64, copy: String| {
        share >= 1.0 || random::stream(recipe.seed, &format!("{copy} {}", utterance.id)).random_bool(share)
    };
    let other_speeds = augment.speeds.iter().copied().filter(|&speed| speed != 1.0);
    let mut chosen = Vec::new();
    for speed in std::iter::once(1.0).chain(other_speeds) {
        let share = if speed == 1.0 { 1.0 } else { augment.fraction };
        if is_drawn(share, format!("speed {speed}")) {
            chosen.push(Perturbation::speed(speed));
        }
        for name in &augment.simulations {
            if is_drawn(share * augment.simulation_fraction, format!("speed {speed} {name}")) {
                chosen.push(Perturbation::speed(speed).with_simulation(name));
            }
        }
    }
    chosen
}

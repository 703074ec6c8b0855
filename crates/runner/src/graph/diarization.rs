//! The stages of diarization: windows, the choice of VBx's settings, and the turns.

use std::sync::Arc;

use ivlab_corpus::Input;

use super::builder::Builder;
use super::conversations::{joined, joined_for_tuning};
use super::cost::Cost;
use super::dataset::Dataset;
use super::plans::DiarizationPlan;
use super::protocol::TrainingSet;
use super::systems::TrainedSystem;
use crate::cache::Output;
use crate::recipe::Invalid;
use crate::stages::{Conversation, Diarize, DiarizingMember, Makeup, SlidingWindows, Tuning, TuningSet, VbxSettings};

impl Builder<'_> {
    /// Diarizes the test folder with the system `name`, if the recipe asks for that and the system can.
    pub(super) fn diarize(&mut self, name: &str, training: &TrainingSet) -> Result<Option<DiarizationPlan>, Invalid> {
        let data = self.data;
        let recipe = self.recipe;
        let names = recipe.diarizing_members(name);
        if !recipe.diarizes() || names.is_empty() {
            return Ok(None);
        }
        let conversations = match &data.recorded_test {
            Some(recorded) => recorded.clone(),
            None => {
                self.check_can_join(&data.test)?;
                // Repeats with other seeds must answer the same question.
                joined(&data.test, &data.test.all_rows(), &recipe.conversations, 0)
            }
        };
        let mut members = Vec::new();
        let mut settings = VbxSettings::Given(recipe.diarization.clone());
        for &member in &names {
            let system = self.train(member, training)?;
            // The members share the settings that are best for the first.
            if members.is_empty() && !recipe.tune.is_empty() && data.can_tune(recipe) {
                settings = VbxSettings::Tuned(self.tune(member, &system, training)?);
            }
            members.push(DiarizingMember {
                windows: self.windows(&system, &data.test, conversations.clone(), "test"),
                upper_edge: system.front_end.plan().settings.features.upper_edge(),
                system: system.backend,
            });
        }
        let windows = members[0].windows.clone();
        let task = Diarize { members, diarization: settings.clone() };
        Ok(Some(DiarizationPlan { turns: self.add(task, name, Cost::clustering()), windows, settings }))
    }

    fn tune(&mut self, name: &str, system: &TrainedSystem, training: &TrainingSet) -> Result<Output, Invalid> {
        let data = self.data;
        let recipe = self.recipe;
        let mut folds = Vec::new();
        if let Some(dev) = &data.dev {
            let conversations = match &data.recorded_dev {
                Some(recorded) => recorded.clone(),
                None => joined_for_tuning(dev, &dev.all_rows(), recipe.conversations.count, recipe),
            };
            folds.push(TuningSet {
                windows: self.windows(system, dev, conversations, "dev"),
                system: system.backend.clone(),
            });
        } else {
            // As for calibration, every stage is trained again without the fold's speakers.
            for fold in 0..recipe.calibration.folds {
                let (rest, places) = training.without_fold(&data.train, fold, recipe.calibration.held_out);
                let nobody =
                    "a fold has no speakers to tune on\n  help: raise `calibration.held_out`, or add a dev/ folder";
                Invalid::unless(!places.is_empty(), &["calibration"], nobody)?;
                let count = recipe.conversations.count.div_ceil(recipe.calibration.folds);
                let conversations = joined_for_tuning(&data.train, &places, count, recipe);
                let system = self.train(name, &rest)?;
                folds.push(TuningSet {
                    windows: self.windows(&system, &data.train, conversations, "held out"),
                    system: system.backend,
                });
            }
        }
        let task = Tuning {
            folds,
            candidates: recipe.tune.candidates(&recipe.diarization),
            rules: recipe.conversations.rules()?,
        };
        Ok(self.add(task, &system.label, Cost::clustering()))
    }

    fn check_can_join(&self, dataset: &Dataset) -> Result<(), Invalid> {
        let no_reference = format!(
            "{}/ has no rttm, and conversations can be joined only from audio with a utt2spk\n  help: add one of the two",
            dataset.role
        );
        Invalid::unless(self.recipe.data.input == Input::Audio && dataset.folder.labeled, &["tasks"], no_reference)
    }

    fn windows(
        &mut self,
        system: &TrainedSystem,
        dataset: &Arc<Dataset>,
        conversations: Vec<Conversation>,
        name: &str,
    ) -> Output {
        let front_end = &system.front_end;
        // This finds the folder's faults before anything is trained.
        self.reading(&front_end.untrained, dataset);
        let plan = front_end.plan();
        let recipe = self.recipe;
        let most_seconds = |conversation: &Conversation| match &conversation.makeup {
            Makeup::Joined(pieces) => Some(pieces.iter().map(|piece| piece.most_seconds).sum()),
            Makeup::Recorded { .. } => None,
        };
        let joined_seconds = conversations.iter().filter_map(most_seconds).reduce(f64::max);
        let cost = front_end.sizes(dataset).windows(front_end.embedder_bytes(dataset), joined_seconds);
        let task = SlidingWindows {
            recordings: dataset.payload.clone(),
            groups: recipe.groups.min(conversations.len()),
            conversations: self.workspace.payloads.add(conversations),
            front_end: plan.settings,
            embedder: plan.embedder,
            diarization: recipe.diarization.of_windows(),
            reference_speech: recipe.conversations.reference_speech,
            channel: recipe.data.channel,
            decoder: recipe.data.decoder,
        };
        self.add(task, &format!("{name}{}", front_end.label_suffix), cost)
    }
}

//! The checks of systems whose model, embeddings or scores come from elsewhere.

use super::invalid::Invalid;
use super::schema::{Goal, Recipe, System};
use super::simulations::TrialCondition;

impl Recipe {
    pub(super) fn validate_sources(&self) -> Result<(), Invalid> {
        for (name, front_end) in &self.resolved_front_ends {
            let path = ["front_ends", name.as_str()];
            let both = "a front end has either a `model` or `embeddings`\n  help: make two front ends";
            Invalid::unless(front_end.model.is_none() || front_end.embeddings.is_none(), &path, both)?;
            let no_model = "`system` names a member of a trained model\n  help: add `model`, or remove it";
            Invalid::unless(front_end.system.is_none() || front_end.model.is_some(), &path, no_model)?;
        }
        for (name, system) in self.enabled_systems() {
            for member in self.members_of(name) {
                self.validate_member(member, system)?;
            }
        }
        Ok(())
    }

    /// Embeddings and scores from elsewhere exist only for the recordings as they are. `whole` is the system that has
    /// `name` as a member, which may be that system itself.
    fn validate_member(&self, name: &str, whole: &System) -> Result<(), Invalid> {
        let member = &self.systems[name];
        let path = ["systems", name];
        let front_end = self.front_end(member.front_end.as_deref());
        let no_frames = "a front end from a `model` gives embeddings, and this back end scores frames\n  \
                         help: give it another front end";
        Invalid::unless(front_end.model.is_none() || !member.scores_frames(), &path, no_frames)?;
        let what = match member.score_files() {
            Some(_) => "score files",
            None if front_end.embeddings.is_some() => "imported embeddings",
            None => return Ok(()),
        };
        let is_clean = |names: &[String]| TrialCondition::all(names).into_iter().all(TrialCondition::is_clean);
        let calibration = &self.calibration;
        let mut conflicts = vec![
            ("data.test_conditions", !is_clean(&self.data.test_conditions)),
            ("data.test_seconds", self.data.test_seconds.is_some()),
            ("calibration.conditions", whole.is_calibrated() && !is_clean(&calibration.conditions)),
        ];
        if let Some(files) = member.score_files() {
            conflicts.push(("tasks", self.tasks.contains(&Goal::Identification)));
            let no_dev = "to be calibrated, fused or chosen, it needs scores of the trials of dev/trials\n  \
                          help: name their file, as `dev = \"FILE\"` in its `backend`";
            Invalid::unless(!whole.is_calibrated() || files.dev.is_some(), &["systems", name, "backend"], no_dev)?;
        }
        for (key, conflicts) in conflicts {
            let message = format!(
                "`{key}` asks for trials that this system's {what} cannot give\n  help: change that key, or leave the system out"
            );
            Invalid::unless(!conflicts, &path, message)?;
        }
        Ok(())
    }
}

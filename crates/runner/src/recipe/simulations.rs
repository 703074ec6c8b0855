//! Where a recipe uses its `[simulations]`, and the checks of those uses.

use std::collections::{BTreeSet, HashSet};

use ivlab_corpus::Input;

use super::invalid::{AtKey, Invalid};
use super::keys;
use super::schema::Recipe;

/// The name of the recordings as they are.
pub(crate) const CLEAN: &str = "clean";
/// The most names in one list. Each costs a pass over the audio.
const MOST_NAMES: usize = 64;

/// The simulations on the two sides of a trial. `None` is a side that stays as it was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TrialCondition<'a> {
    /// As the recipe spells it: `TEST`, or `ENROLL/TEST`.
    pub name: &'a str,
    pub enroll: Option<&'a str>,
    pub test: Option<&'a str>,
}

impl<'a> TrialCondition<'a> {
    fn parse(name: &'a str) -> Self {
        let (enroll, test) = name.split_once('/').unwrap_or((CLEAN, name));
        let simulation = |side: &'a str| Some(side.trim()).filter(|&side| side != CLEAN);
        Self { name, enroll: simulation(enroll), test: simulation(test) }
    }

    /// The conditions that a recipe lists. An empty list stands for clean speech.
    pub(crate) fn all(names: &'a [String]) -> Vec<Self> {
        if names.is_empty() {
            return vec![Self::parse(CLEAN)];
        }
        names.iter().map(|name| Self::parse(name)).collect()
    }

    pub(crate) fn simulations(self) -> impl Iterator<Item = &'a str> {
        self.enroll.into_iter().chain(self.test)
    }

    pub(crate) fn is_clean(self) -> bool {
        self.enroll.is_none() && self.test.is_none()
    }
}

impl Recipe {
    /// The names of the simulations that training, calibration or testing uses.
    pub(crate) fn used_simulations(&self) -> BTreeSet<&str> {
        let mut conditions = TrialCondition::all(&self.data.test_conditions);
        if self.calibrates() {
            conditions.extend(TrialCondition::all(&self.calibration.conditions));
        }
        let mut used: BTreeSet<&str> = conditions.into_iter().flat_map(TrialCondition::simulations).collect();
        used.extend(self.augment.simulations.iter().map(String::as_str));
        used
    }

    pub(crate) fn validate_simulations(&self) -> Result<(), Invalid> {
        for (name, simulation) in &self.simulations {
            let path = ["simulations", name.as_str()];
            let is_plain =
                !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            let help = "use letters, digits, `-` and `_`, and any name but `clean`";
            Invalid::unless(
                is_plain && name != CLEAN,
                &path,
                format!("a simulation cannot have this name\n  help: {help}"),
            )?;
            simulation.validate().at(&path)?;
        }
        self.validate_conditions(&self.data.test_conditions, &["data", "test_conditions"])?;
        self.validate_conditions(&self.calibration.conditions, &["calibration", "conditions"])?;

        let path = ["augment", "simulations"];
        let augmented = &self.augment.simulations;
        check_list(augmented.iter(), &path)?;
        for name in augmented {
            let always = "the clean recordings are always there\n  help: remove `clean`; `train_on` can leave them out";
            Invalid::unless(name != CLEAN, &path, always)?;
            self.check_usable(name, &path)?;
        }
        self.validate_training_choices()
    }

    fn validate_conditions(&self, names: &[String], path: &[&str]) -> Result<(), Invalid> {
        let conditions = TrialCondition::all(names);
        check_list(conditions.iter().map(|condition| (condition.enroll, condition.test)), path)?;
        conditions.into_iter().flat_map(TrialCondition::simulations).try_for_each(|name| self.check_usable(name, path))
    }

    fn check_usable(&self, name: &str, path: &[&str]) -> Result<(), Invalid> {
        let Some(simulation) = self.simulations.get(name) else {
            let known: Vec<&str> = self.simulations.keys().map(String::as_str).chain([CLEAN]).collect();
            let help = keys::suggest(name, &known);
            return Err(Invalid::new(path, format!("there is no `[simulations.{name}]`\n  help: {help}")));
        };
        let needs_audio = "conditions can only be simulated in audio\n  help: set it to `[]`";
        Invalid::unless(self.data.input == Input::Audio, path, needs_audio)?;
        let loses_frames = format!(
            "`{name}` crops recordings, so vad.scp would not fit them\n  \
             help: set `data.use_vad_scp = false`, or shorten the test side with `data.test_seconds`"
        );
        Invalid::unless(!(self.data.use_vad_scp && simulation.crops()), path, loses_frames)
    }

    /// A front end chooses among the copies that are made, and a system among those of its front end.
    fn validate_training_choices(&self) -> Result<(), Invalid> {
        let mut made = self.augment.simulations.clone();
        made.push(CLEAN.into());
        for (name, system) in self.enabled_systems() {
            let mut available = &made;
            if let Some(front_end) = &system.front_end
                && let Some(chosen) = &self.resolved_front_ends[front_end].train_on
            {
                check_choice(chosen, available, &["front_ends", front_end, "train_on"], "`augment.simulations`")?;
                available = chosen;
            }
            if let Some(chosen) = &system.train_on {
                let source = "`augment.simulations`, and to the front end's `train_on` if it has one";
                check_choice(chosen, available, &["systems", name, "train_on"], source)?;
            }
        }
        Ok(())
    }
}

fn check_list<T: Eq + std::hash::Hash>(
    entries: impl ExactSizeIterator<Item = T>,
    path: &[&str],
) -> Result<(), Invalid> {
    let count = entries.len();
    let too_many = format!("it has {count} entries, and the limit is {MOST_NAMES}\n  help: split the recipe");
    Invalid::unless(count <= MOST_NAMES, path, too_many)?;
    let distinct: HashSet<T> = entries.collect();
    Invalid::unless(distinct.len() == count, path, "it has the same entry twice\n  help: list each once")
}

fn check_choice(chosen: &[String], available: &[String], path: &[&str], source: &str) -> Result<(), Invalid> {
    Invalid::unless(!chosen.is_empty(), path, "there is nothing to train on\n  help: list `clean`, or remove the key")?;
    for name in chosen {
        let help = keys::suggest(name, available);
        let absent = format!("there are no `{name}` copies to train on\n  help: add it to {source}; or {help}");
        Invalid::unless(available.contains(name), path, absent)?;
    }
    Ok(())
}

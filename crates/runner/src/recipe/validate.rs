//! What can be checked of a recipe without its data.

use std::fmt::Display;

use ivlab_corpus::Input;

use super::{Embedding, FrontEnd, Recipe, System, keys};

/// A complaint about the value at a key.
#[derive(Clone, Debug)]
pub(crate) struct Invalid {
    pub path: Vec<String>,
    pub message: String,
}

impl Invalid {
    pub(crate) fn new(path: &[&str], message: impl Display) -> Self {
        Self { path: path.iter().map(|&name| name.to_owned()).collect(), message: format!("{message:#}") }
    }

    /// Complains unless `condition` holds.
    pub(crate) fn unless(condition: bool, path: &[&str], message: impl Display) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(Self::new(path, message)) }
    }
}

/// Ties a stage's error to the table that it is about.
pub(crate) trait AtKey<T> {
    fn at(self, path: &[&str]) -> Result<T, Invalid>;
}

impl<T, E: Display> AtKey<T> for Result<T, E> {
    fn at(self, path: &[&str]) -> Result<T, Invalid> {
        self.map_err(|error| Invalid::new(path, error))
    }
}

fn is_share(value: f64) -> bool {
    value > 0.0 && value <= 1.0
}

impl Recipe {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let Self { data, augment, calibration, identification, .. } = self;
        let share = "above 0 and at most 1";
        let distinct_speeds = augment
            .speeds
            .iter()
            .enumerate()
            .all(|(index, speed)| (0.5..=2.0).contains(speed) && !augment.speeds[..index].contains(speed));
        let rules: [(bool, &[&str], &str); 13] = [
            ((1..=1000).contains(&self.groups), &["groups"], "from 1 to 1000"),
            (!self.tasks.is_empty(), &["tasks"], "a list with `verification`, `identification` or both"),
            (data.train_speakers.is_none_or(|count| count >= 2), &["data", "train_speakers"], "at least 2"),
            (is_share(data.train_fraction), &["data", "train_fraction"], share),
            (data.test_seconds.is_none_or(|seconds| seconds >= 0.1), &["data", "test_seconds"], "at least 0.1"),
            (
                distinct_speeds && augment.speeds.len() <= 16,
                &["augment", "speeds"],
                "at most 16 different factors from 0.5 to 2",
            ),
            (is_share(augment.fraction), &["augment", "fraction"], share),
            (calibration.prior > 0.0 && calibration.prior < 1.0, &["calibration", "prior"], "between 0 and 1"),
            (
                calibration.held_out > 0.0 && calibration.held_out <= 0.5,
                &["calibration", "held_out"],
                "above 0 and at most 0.5",
            ),
            (
                is_share(calibration.folds as f64 * calibration.held_out - 1e-9),
                &["calibration", "folds"],
                "from 1 to 1 / `held_out`",
            ),
            (calibration.folds <= 20, &["calibration", "folds"], "at most 20"),
            (is_share(identification.enrolled_fraction), &["identification", "enrolled_fraction"], share),
            (identification.enroll_recordings >= 1, &["identification", "enroll_recordings"], "at least 1"),
        ];
        for (holds, path, expected) in rules {
            Invalid::unless(holds, path, format!("the value is out of range\n  help: make it {expected}"))?;
        }
        let needs_audio = "speeds can only be changed in audio\n  help: set it to `[]`";
        Invalid::unless(augment.speeds.is_empty() || data.input == Input::Audio, &["augment", "speeds"], needs_audio)?;
        let needs_frames = "embeddings cannot be shortened\n  help: remove it, or start from audio";
        Invalid::unless(
            data.test_seconds.is_none() || data.input != Input::Embeddings,
            &["data", "test_seconds"],
            needs_frames,
        )?;
        data.synthetic.iter().try_for_each(|settings| settings.validate()).at(&["data", "synthetic"])?;
        identification.metrics().validate().at(&["identification"])?;
        self.metrics.validate().at(&["metrics"])?;
        for condition in &self.conditions {
            let is_table =
                (condition.starts_with("utt2") || condition.starts_with("spk2")) && !condition.contains(['/', '\\']);
            let unknown = format!(
                "`{condition}` is not a condition\n  help: use `gender`, `duration`, or a table's name such as `utt2session`"
            );
            Invalid::unless(is_table || condition == "gender" || condition == "duration", &["conditions"], unknown)?;
        }
        self.front_end(None).validate(&[])?;
        for (name, front_end) in &self.resolved_front_ends {
            front_end.validate(&["front_ends", name])?;
        }
        self.validate_systems()
    }

    fn validate_systems(&self) -> Result<(), Invalid> {
        let names: Vec<&String> = self.enabled_systems().map(|(name, _)| name).collect();
        let none =
            "the recipe has no system\n  help: add a `[systems.NAME]` table, or `extends = \"builtin:kaldi-baseline\"`";
        Invalid::unless(!names.is_empty(), &["systems"], none)?;
        let unknown =
            format!("no enabled system is called `{}`\n  help: {}", self.primary, keys::suggest(&self.primary, &names));
        Invalid::unless(names.contains(&&self.primary), &["primary"], unknown)?;
        self.enabled_systems().try_for_each(|(name, system)| self.validate_system(name, system))
    }

    fn validate_system(&self, name: &str, system: &System) -> Result<(), Invalid> {
        let at = |key| ["systems", name, key];
        let Some(backend) = &system.backend else {
            let others: Vec<_> = self.systems.keys().filter(|other| *other != name).collect();
            let nearest = if others.is_empty() {
                String::new()
            } else {
                format!(". To change another system, {}", keys::suggest(name, &others))
            };
            let message = format!(
                "this system has no `backend`\n  help: add one, such as `backend = {{ kind = \"two-cov\" }}`{nearest}"
            );
            return Err(Invalid::new(&["systems", name], message));
        };
        if let Some(members) = system.fused() {
            let plain = System { backend: system.backend.clone(), calibrate: system.calibrate, ..System::default() };
            let extra = "a fusion only weights other systems' scores\n  help: move its other keys to those systems";
            Invalid::unless(*system == plain, &["systems", name], extra)?;
            return self.validate_fusion(members, &["systems", name, "backend", "systems"]);
        }
        let backend = backend.trainable().at(&at("backend"))?;
        backend.validate().at(&at("backend"))?;
        system.transforms.iter().try_for_each(ivlab_scoring::Transform::validate).at(&at("transforms"))?;
        system.normalization.iter().try_for_each(ivlab_scoring::Normalization::validate).at(&at("normalization"))?;
        let relevant = (1e-3..=1e6).contains(&system.supervector_relevance);
        Invalid::unless(
            relevant,
            &at("supervector_relevance"),
            "the value is out of range\n  help: make it from 0.001 to 1000000",
        )?;
        if let Some(front_end) = system.front_end.as_ref().filter(|name| !self.front_ends.contains_key(*name)) {
            let help = keys::suggest(front_end, &self.front_ends.keys().collect::<Vec<_>>());
            return Err(Invalid::new(
                &at("front_end"),
                format!("there is no `[front_ends.{front_end}]`\n  help: {help}"),
            ));
        }
        let adapts = system.transforms.iter().any(ivlab_scoring::Transform::needs_adaptation);
        let no_folder = "`recenter` and `coral` need unlabelled recordings from the new domain\n  help: name their folder in `data.adaptation`";
        Invalid::unless(!adapts || self.data.adaptation.is_some(), &at("transforms"), no_folder)?;
        let no_vectors = "this back end scores frames, so there are no embeddings to transform\n  help: set it to `[]`";
        Invalid::unless(!backend.scores_frames() || system.transforms.is_empty(), &at("transforms"), no_vectors)?;
        let needs_frames = backend.scores_frames() || system.embedding == Embedding::Supervector;
        let no_frames =
            "this system needs frames, and `data.input` is \"embeddings\"\n  help: set its `enabled = false`";
        Invalid::unless(!needs_frames || self.data.input != Input::Embeddings, &["systems", name], no_frames)
    }

    fn validate_fusion(&self, members: &[String], path: &[&str]) -> Result<(), Invalid> {
        Invalid::unless(
            !members.is_empty(),
            path,
            "a fusion needs systems to fuse\n  help: list them, as `systems = [\"a\", \"b\"]`",
        )?;
        let fusable: Vec<&String> =
            self.enabled_systems().filter(|(_, other)| other.fused().is_none()).map(|(name, _)| name).collect();
        members.iter().try_for_each(|member| {
            let help = keys::suggest(member, &fusable);
            Invalid::unless(
                fusable.contains(&member),
                path,
                format!("`{member}` is not an enabled system with its own back end\n  help: {help}"),
            )
        })
    }
}

impl FrontEnd {
    fn validate(&self, prefix: &[&str]) -> Result<(), Invalid> {
        let at = |table| [prefix, &[table]].concat();
        self.features.validate().at(&at("features"))?;
        self.ubm.validate().at(&at("ubm"))?;
        // The supervector's length is known only with the data.
        self.ivector.validate(usize::MAX).at(&at("ivector"))
    }
}

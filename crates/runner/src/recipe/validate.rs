//! What can be checked of a recipe without its data.

use ivlab_corpus::Input;
use ivlab_system::internal::EmbedderKind;
use ivlab_system::{BackendSettings, Measure};

use super::condition::{CONDITION_NAMES, Condition};
use super::invalid::{AtKey, Invalid};
use super::keys;
use super::schema::{FrontEnd, Recipe, System};

pub(super) fn in_range(holds: bool, path: &[&str], expected: &str) -> Result<(), Invalid> {
    Invalid::unless(holds, path, format!("the value is out of range\n  help: make it {expected}"))
}

fn is_fraction(value: f64, path: &[&str]) -> Result<(), Invalid> {
    in_range(value > 0.0 && value <= 1.0, path, "above 0 and at most 1")
}

impl Recipe {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        in_range((1..=1000).contains(&self.groups), &["groups"], "from 1 to 1000")?;
        in_range(!self.tasks.is_empty(), &["tasks"], "a list with `verification`, `identification` or `diarization`")?;
        self.validate_data()?;
        self.validate_augment()?;
        self.validate_calibration()?;
        self.validate_identification()?;
        self.metrics.validate().at(&["metrics"])?;
        for name in &self.conditions {
            let unknown = format!("`{name}` is not a condition\n  help: {CONDITION_NAMES}");
            Invalid::unless(Condition::parse(name).is_some(), &["conditions"], unknown)?;
        }
        self.front_end(None).validate(&[])?;
        for (name, front_end) in &self.resolved_front_ends {
            front_end.validate(&["front_ends", name])?;
        }
        self.report.validate().at(&["report"])?;
        self.validate_systems()?;
        self.validate_simulations()?;
        self.validate_sources()?;
        self.validate_diarization()?;
        self.validate_measures()
    }

    fn validate_data(&self) -> Result<(), Invalid> {
        let data = &self.data;
        if let Some(speakers) = data.train_speakers {
            in_range(speakers >= 2, &["data", "train_speakers"], "at least 2")?;
        }
        is_fraction(data.train_fraction, &["data", "train_fraction"])?;
        if let Some(seconds) = data.test_seconds {
            let path = ["data", "test_seconds"];
            in_range(seconds >= 0.1, &path, "at least 0.1")?;
            let needs_frames = "embeddings cannot be shortened\n  help: remove it, or start from audio";
            Invalid::unless(data.input != Input::Embeddings, &path, needs_frames)?;
        }
        if let Some(synthetic) = &data.synthetic {
            synthetic.validate().at(&["data", "synthetic"])?;
        }
        Ok(())
    }

    fn validate_augment(&self) -> Result<(), Invalid> {
        let speeds = &self.augment.speeds;
        let path = ["augment", "speeds"];
        let expected = "at most 16 different factors from 0.5 to 2";
        in_range(speeds.len() <= 16, &path, expected)?;
        for (index, speed) in speeds.iter().enumerate() {
            in_range((0.5..=2.0).contains(speed) && !speeds[..index].contains(speed), &path, expected)?;
        }
        is_fraction(self.augment.fraction, &["augment", "fraction"])?;
        is_fraction(self.augment.simulation_fraction, &["augment", "simulation_fraction"])?;
        let needs_audio = "speeds can only be changed in audio\n  help: set it to `[]`";
        Invalid::unless(speeds.is_empty() || self.data.input == Input::Audio, &path, needs_audio)
    }

    pub(crate) fn validate_calibration(&self) -> Result<(), Invalid> {
        let calibration = &self.calibration;
        let held_out = calibration.held_out;
        in_range(calibration.prior > 0.0 && calibration.prior < 1.0, &["calibration", "prior"], "between 0 and 1")?;
        in_range(held_out > 0.0 && held_out <= 0.5, &["calibration", "held_out"], "above 0 and at most 0.5")?;
        // The margin allows for rounding, as in three folds of a third.
        let all_held_out = calibration.folds as f64 * held_out - 1e-9;
        in_range(all_held_out > 0.0 && all_held_out <= 1.0, &["calibration", "folds"], "from 1 to 1 / `held_out`")?;
        in_range(calibration.folds <= 20, &["calibration", "folds"], "at most 20")?;
        let counts = &calibration.enroll_recordings;
        let are_counts = (1..=20).contains(&counts.len()) && counts.iter().all(|count| (1..=100).contains(count));
        in_range(are_counts, &["calibration", "enroll_recordings"], "a list of up to 20 numbers from 1 to 100")
    }

    /// A calibration takes the measures of its first system.
    fn validate_measures(&self) -> Result<(), Invalid> {
        let path = ["calibration", "measures"];
        let measures = &self.calibration.measures;
        for (index, &measure) in measures.iter().enumerate() {
            in_range(!measures[..index].contains(&measure), &path, "a list that has each measure once")?;
            for (name, _) in self.enabled_systems().filter(|(_, system)| system.is_calibrated()) {
                self.check_measurable(measure, name, &path)?;
            }
        }
        Ok(())
    }

    /// Refuses a measure that the front end of `system`, or of its first member, does not give.
    pub(crate) fn check_measurable(&self, measure: Measure, system: &str, path: &[&str]) -> Result<(), Invalid> {
        let first = &self.systems[self.members_of(system)[0]];
        let name = measure.name();
        let problem = match (self.input_of(first), measure) {
            _ if first.score_files().is_some() => {
                format!("score files have no {name}, and `{system}` starts with them")
            }
            // A utt2dur may give it.
            (Input::Embeddings, Measure::Duration) => return Ok(()),
            (Input::Embeddings, _) => format!("embeddings have no {name}"),
            (_, Measure::Fit) if first.scores_frames() => "a back end that scores frames measures no fit".into(),
            (Input::Audio, _) | (_, Measure::Duration | Measure::Fit) => return Ok(()),
            _ => format!("imported features have no {name}"),
        };
        let help = format!("remove `{name}`; a `utt2*` table of your own can divide the results");
        Err(Invalid::new(path, format!("{problem}\n  help: {help}")))
    }

    fn validate_identification(&self) -> Result<(), Invalid> {
        let identification = &self.identification;
        is_fraction(identification.enrolled_fraction, &["identification", "enrolled_fraction"])?;
        in_range(identification.enroll_recordings >= 1, &["identification", "enroll_recordings"], "at least 1")?;
        identification.metrics().validate().at(&["identification"])
    }

    fn validate_systems(&self) -> Result<(), Invalid> {
        let names: Vec<&String> = self.enabled_systems().map(|(name, _)| name).collect();
        let none =
            "the recipe has no system\n  help: add a `[systems.NAME]` table, or `extends = \"builtin:kaldi-baseline\"`";
        Invalid::unless(!names.is_empty(), &["systems"], none)?;
        let unknown =
            format!("no enabled system is called `{}`\n  help: {}", self.primary, keys::suggest(&self.primary, &names));
        Invalid::unless(names.contains(&&self.primary), &["primary"], unknown)?;
        for (name, system) in self.enabled_systems() {
            match system.combined() {
                Some(members) => self.validate_combination(name, system, members)?,
                None if system.score_files().is_some() => require_no_other_keys(name, system, "score files")?,
                None => self.validate_system(name, system)?,
            }
        }
        Ok(())
    }

    fn validate_system(&self, name: &str, system: &System) -> Result<(), Invalid> {
        let at = |key| ["systems", name, key];
        let Some(table) = &system.backend else { return Err(self.missing_backend(name)) };
        let backend = table.backend().at(&at("backend"))?;
        backend.validate().at(&at("backend"))?;
        for transform in &system.transforms {
            transform.validate().at(&at("transforms"))?;
        }
        if let Some(normalization) = &system.normalization {
            normalization.validate().at(&at("normalization"))?;
        }
        let relevance = system.supervector_relevance;
        in_range((1e-3..=1e6).contains(&relevance), &at("supervector_relevance"), "from 0.001 to 1000000")?;
        system.ppca.validate().at(&at("ppca"))?;
        if let Some(seconds) = system.crop_seconds {
            in_range((0.1..=600.0).contains(&seconds), &at("crop_seconds"), "from 0.1 to 600")?;
        }
        if let Some(front_end) = &system.front_end {
            let known: Vec<&String> = self.front_ends.keys().collect();
            let unknown =
                format!("there is no `[front_ends.{front_end}]`\n  help: {}", keys::suggest(front_end, &known));
            Invalid::unless(known.contains(&front_end), &at("front_end"), unknown)?;
        }

        self.validate_adaptation(name, system, table)?;
        let no_vectors = "this back end scores frames, so there are no embeddings to transform\n  help: set it to `[]`";
        Invalid::unless(!backend.scores_frames() || system.transforms.is_empty(), &at("transforms"), no_vectors)?;
        if backend.uses_uncertainty() {
            self.validate_uncertainty(name, system)?;
        }
        // Imported embeddings take the place of the default embedder only.
        let needs_frames = backend.scores_frames() || system.embedding != EmbedderKind::Ivector;
        let no_frames = "this system needs frames, and its input is \"embeddings\"\n  help: set its `enabled = false`";
        Invalid::unless(!needs_frames || self.input_of(system) != Input::Embeddings, &["systems", name], no_frames)
    }

    fn validate_adaptation(&self, name: &str, system: &System, backend: &BackendSettings) -> Result<(), Invalid> {
        let adaptation = &system.adaptation;
        let path = ["systems", name, if adaptation.is_none() { "transforms" } else { "adaptation" }];
        adaptation.validate().at(&["systems", name, "adaptation"])?;
        let is_transform = "in a recipe, re-centring is a transform\n  help: put \"recenter\" in place of \"center\"";
        Invalid::unless(!adaptation.recenter, &path, is_transform)?;
        let no_covariances = "only `two-cov`, `gplda` and `full-plda` have covariances to adapt\n  \
                              help: remove it; the transforms `recenter` and `coral` suit every back end";
        Invalid::unless(adaptation.is_none() || backend.can_adapt(), &path, no_covariances)?;
        let no_folder = "`adaptation`, `recenter` and `coral` need recordings from the new domain\n  \
                         help: name their folder in `data.adaptation`";
        Invalid::unless(!system.adapts() || self.data.adaptation.is_some(), &path, no_folder)
    }

    /// Every transform carries an uncertainty, so it is enough that the embedder gives one.
    fn validate_uncertainty(&self, name: &str, system: &System) -> Result<(), Invalid> {
        let path = ["systems", name, "backend", "uncertainty"];
        let imported = "imported embeddings have no uncertainty, and this system's input is \"embeddings\"\n  \
                        help: set it to \"none\", or start from audio or features";
        Invalid::unless(self.input_of(system) != Input::Embeddings, &path, imported)?;
        let lacking = "this system's `embedding` has no uncertainty\n  \
                       help: set it to \"none\", or use `embedding = \"ivector\"`";
        Invalid::unless(system.embedding.has_uncertainty(), &path, lacking)
    }

    /// The name may be a mistyped one of another system.
    fn missing_backend(&self, name: &str) -> Invalid {
        let mut message =
            "this system has no `backend`\n  help: add one, such as `backend = { kind = \"two-cov\" }`".to_owned();
        let others: Vec<&String> = self.systems.keys().filter(|other| *other != name).collect();
        if !others.is_empty() {
            message += &format!(". To change another system, {}", keys::suggest(name, &others));
        }
        Invalid::new(&["systems", name], message)
    }

    fn validate_combination(&self, name: &str, combination: &System, members: &[String]) -> Result<(), Invalid> {
        let kind = if combination.is_choice() { "a choice" } else { "a fusion" };
        require_no_other_keys(name, combination, kind)?;

        let path = ["systems", name, "backend", "systems"];
        let usable = self.systems.iter().filter(|(_, system)| system.enabled || combination.is_choice());
        let usable: Vec<&String> =
            usable.filter(|(_, system)| system.combined().is_none()).map(|(name, _)| name).collect();
        for member in members {
            let help = keys::suggest(member, &usable);
            let unknown = format!("`{member}` is not an enabled system with its own back end\n  help: {help}");
            Invalid::unless(usable.contains(&member), &path, unknown)?;
        }
        let none = format!("{kind} needs systems that are enabled\n  help: list them, as `systems = [\"a\", \"b\"]`");
        Invalid::unless(!self.members_of(name).is_empty(), &path, none)
    }
}

fn require_no_other_keys(name: &str, system: &System, kind: &str) -> Result<(), Invalid> {
    let plain = System { backend: system.backend.clone(), calibrate: system.calibrate, ..System::default() };
    let extra =
        format!("{kind} can only use other systems' scores as they are\n  help: move its other keys to those systems");
    Invalid::unless(*system == plain, &["systems", name], extra)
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

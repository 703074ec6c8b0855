//! Corpora as the graph needs them: loaded, hashed and listed once, however many variants use them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use ivlab_audio::simulation::Simulation;
use ivlab_audio::{Channel, ReadOptions};
use ivlab_corpus::{Corpus, DataFolder, Input, Options, Problem, Severity, Source, Trials, demo};
use ivlab_system::internal::{Content, SourceReader};

use super::dataset::{Dataset, Role};
use super::given::{Given, Wanted};
use super::protocol::{Gallery, TestList};
use super::{conversations, sounds};
use crate::cache::digest;
use crate::failure::{Failure, extend_distinct};
use crate::progress::{Observer, track};
use crate::recipe::{Augment, Goal, Identification, Policy, Recipe, TrialCondition};
use crate::stages::{Conversation, Simulator, Workspace};

/// Raise it when the demo's voices change.
const VOICES_REVISION: u32 = 1;

/// One variant's corpus.
pub(crate) struct Data {
    pub corpus: Corpus,
    pub train: Arc<Dataset>,
    pub test: Arc<Dataset>,
    pub enroll: Option<Arc<Dataset>>,
    pub dev: Option<Arc<Dataset>>,
    pub adaptation: Option<Arc<Dataset>>,
    pub cohort: Option<Arc<Dataset>>,
    /// What the recipe takes from elsewhere.
    pub given: Given,
    /// The number of values in an imported frame or embedding.
    pub imported_dim: Option<usize>,
    /// One for each trial list and test condition, or none if the recipe does not ask for verification.
    pub trials: Vec<TestList>,
    pub gallery: Option<Gallery>,
    /// For diarization, the recordings of `test/` and of `dev/`, if the folder has an `rttm`.
    pub recorded_test: Option<Vec<Conversation>>,
    pub recorded_dev: Option<Vec<Conversation>>,
    /// The simulations that the recipe uses.
    pub simulators: BTreeMap<String, Simulator>,
    /// The copies of whole datasets that trials need.
    simulated: Vec<Arc<Dataset>>,
}

impl Data {
    /// The folder that holds the enrolment side of the trials.
    pub(crate) fn enrollment(&self) -> &Arc<Dataset> {
        self.enroll.as_ref().unwrap_or(&self.test)
    }

    pub(crate) fn datasets(&self) -> impl Iterator<Item = &Arc<Dataset>> {
        [&self.train, &self.test]
            .into_iter()
            .chain(&self.enroll)
            .chain(&self.dev)
            .chain(&self.adaptation)
            .chain(&self.cohort)
    }

    /// `dev/`, if it can calibrate. In a folder of conversations, `utt2spk` may only name the recordings.
    pub(crate) fn labeled_dev(&self) -> Option<&Arc<Dataset>> {
        let has_speakers = |dev: &&Arc<Dataset>| {
            let folder = &dev.folder;
            let names_recordings =
                folder.utterances.iter().all(|one| one.speaker == one.recording || one.speaker == one.id);
            !(names_recordings && folder.path.join("rttm").exists())
        };
        self.dev.as_ref().filter(has_speakers)
    }

    /// Whether there are conversations on which diarization can be tuned. They cannot be joined from embeddings.
    pub(crate) fn can_tune(&self, recipe: &Recipe) -> bool {
        recipe.data.input == Input::Audio || self.recorded_dev.is_some()
    }

    /// The lists that are scored.
    pub(crate) fn trial_lists(&self) -> impl Iterator<Item = (&TestList, &Trials)> {
        self.trials.iter().map(|planned| (planned, &self.corpus.trials[planned.list]))
    }

    /// A dataset that has every utterance of `recorded` under `simulation`. For training data that may be the same one.
    pub(super) fn under<'d>(&'d self, recorded: &'d Arc<Dataset>, simulation: Option<&str>) -> &'d Arc<Dataset> {
        let Some(name) = simulation else { return recorded };
        let copy = self.simulated.iter().find(|copy| copy.role == recorded.role && copy.simulations.contains(name));
        copy.unwrap_or(recorded)
    }

    /// Lists the copies that test and calibration conditions need, unless training has them already.
    fn simulate(&mut self, workspace: &Workspace, recipe: &Recipe) {
        let mut wanted = Vec::new();
        for condition in TrialCondition::all(&recipe.data.test_conditions) {
            wanted.push((self.enrollment().clone(), condition.enroll));
            wanted.push((self.test.clone(), condition.test));
        }
        let held_out = self.labeled_dev().unwrap_or(&self.train);
        for condition in TrialCondition::all(&recipe.calibration.conditions) {
            wanted.extend(condition.simulations().map(|name| (held_out.clone(), Some(name))));
        }
        for (recorded, simulation) in wanted {
            let is_whole =
                self.under(&recorded, simulation).rows_under(simulation).len() == recorded.folder.utterances.len();
            if let Some(name) = simulation
                && !is_whole
            {
                self.simulated.push(recorded.simulated(workspace, name));
            }
        }
    }

    pub(super) fn listed_trials(&self) -> usize {
        self.corpus.trials.iter().chain(self.corpus.all_dev_trials()).map(|list| list.pairs.len()).sum()
    }

    /// Names the corpus by its ids and trials, and so survives a change of place or of audio format.
    pub(crate) fn fingerprint(&self) -> String {
        let ids = |dataset: &Dataset| {
            digest(&dataset.folder.utterances.iter().map(|one| (&one.id, &one.speaker)).collect::<Vec<_>>())
        };
        let trials: Vec<_> = self.corpus.trials.iter().map(|list| (&list.pairs, &list.targets)).collect();
        digest(&(ids(&self.train), ids(&self.test), trials))[..12].to_owned()
    }
}

/// The settings that decide a variant's [`Data`]. Variants in which these are equal share it.
#[derive(PartialEq)]
struct DataSettings {
    options: Options,
    synthetic: Option<demo::Settings>,
    channel: Option<Channel>,
    use_vad_scp: bool,
    augment: Augment,
    simulations: IndexMap<String, Simulation>,
    test_conditions: Vec<String>,
    calibration_conditions: Option<Vec<String>>,
    identification: Option<Identification>,
    diarizes: bool,
    given: Wanted,
    /// Present if it decides which recordings are copied, or how.
    seed: Option<u64>,
}

/// Loads the corpora of one study.
pub(crate) struct CorpusLoader<'a> {
    workspace: &'a Workspace,
    observer: Observer<'a>,
    folder: Option<&'a Path>,
    allow_commands: bool,
    /// Everything found wrong so far, without repeats.
    pub problems: Vec<Problem>,
    loaded: Vec<(DataSettings, Result<Arc<Data>, Failure>)>,
}

impl<'a> CorpusLoader<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        observer: Observer<'a>,
        folder: Option<&'a Path>,
        allow_commands: bool,
    ) -> Self {
        Self { workspace, observer, folder, allow_commands, problems: Vec::new(), loaded: Vec::new() }
    }

    /// The data of one variant. Its problems are added to [`CorpusLoader::problems`], and its errors are also returned.
    pub(crate) fn load(&mut self, recipe: &Recipe) -> Result<Arc<Data>, Failure> {
        let settings = DataSettings {
            options: self.options(recipe),
            synthetic: recipe.data.synthetic.clone(),
            channel: recipe.data.channel,
            use_vad_scp: recipe.data.use_vad_scp,
            augment: recipe.augment.clone(),
            simulations: recipe.simulations.clone(),
            test_conditions: recipe.data.test_conditions.clone(),
            calibration_conditions: recipe.calibrates().then(|| recipe.calibration.conditions.clone()),
            identification: recipe.tasks.contains(&Goal::Identification).then(|| recipe.identification.clone()),
            diarizes: recipe.diarizes(),
            given: Wanted::by(recipe),
            seed: (recipe.augment.fraction < 1.0 || !recipe.simulations.is_empty()).then_some(recipe.seed),
        };
        if let Some((_, data)) = self.loaded.iter().find(|(known, _)| *known == settings) {
            return data.clone();
        }
        let data = self.read(recipe, &settings).map(Arc::new);
        self.loaded.push((settings, data.clone()));
        data
    }

    /// Whatever can be listed of a faulty corpus, so that its recordings can be checked too. It must train nothing.
    pub(crate) fn load_despite_errors(&self, recipe: &Recipe) -> Option<Data> {
        let corpus = Corpus::load(self.corpus_folder(recipe).ok()?, &self.options(recipe));
        let may_run_commands = self.allow_commands && recipe.data.input == Input::Audio;
        if has_commands(&corpus) && !may_run_commands {
            return None;
        }
        self.list(corpus, recipe).ok()
    }

    fn options(&self, recipe: &Recipe) -> Options {
        let mut options = Options::default();
        options.input = recipe.data.input;
        options.root = recipe.data.root.clone();
        options.adaptation = recipe.data.adaptation.clone();
        options.cohort = recipe.data.cohort.clone();
        options.train = recipe.data.train.clone();
        options.trials = recipe.data.trials.clone();
        options.trials_optional = !recipe.tasks.contains(&Goal::Verification);
        options.skip_missing_trials = recipe.data.missing_trials == Policy::Skip;
        options.allow_commands = self.allow_commands;
        options.needs_training = true;
        options
    }

    fn read(&mut self, recipe: &Recipe, settings: &DataSettings) -> Result<Data, Failure> {
        let corpus = Corpus::load(self.corpus_folder(recipe)?, &settings.options);
        extend_distinct(&mut self.problems, corpus.problems.iter().cloned());
        Failure::if_errors(&corpus.problems)?;
        let mut data = self.list(corpus, recipe)?;
        data.given = Given::read(self.workspace, recipe, &self.corpus_folder(recipe)?, &data)?;
        extend_distinct(&mut self.problems, data.given.warnings.iter().cloned());
        if let Some(identification) = &settings.identification {
            let enroll = data.enroll.as_ref().map(|enroll| &*enroll.folder);
            data.gallery = Some(Gallery::new(self.workspace, enroll, &data.test.folder, identification)?);
        }
        if settings.diarizes {
            let mut warnings = Vec::new();
            data.recorded_test = conversations::recorded(&data.test, &mut warnings)?;
            if let Some(dev) = &data.dev {
                data.recorded_dev = conversations::recorded(dev, &mut warnings)?;
            }
            extend_distinct(
                &mut self.problems,
                warnings.into_iter().map(|warning| Problem::new(Severity::Warning, warning)),
            );
        }
        Ok(data)
    }

    fn list(&self, corpus: Corpus, recipe: &Recipe) -> Result<Data> {
        let dataset = |role, folder: &Option<Arc<DataFolder>>| {
            folder.as_ref().map(|folder| Dataset::new(self.workspace, role, folder, recipe)).transpose()
        };
        let train = dataset(Role::Train, &corpus.train)?.context("a corpus needs train/")?;
        let test = dataset(Role::Test, &corpus.test)?.context("a corpus needs test/")?;
        let enroll = dataset(Role::Enroll, &corpus.enroll)?;
        let dev = dataset(Role::Dev, &corpus.dev)?;
        let adaptation = dataset(Role::Adaptation, &corpus.adaptation)?;
        let cohort = dataset(Role::Cohort, &corpus.cohort)?;
        let input = recipe.data.input;
        let imported_dim = (input != Input::Audio).then(|| imported_dim(&train.folder, input)).transpose()?;
        let mut trials = Vec::new();
        if recipe.tasks.contains(&Goal::Verification) {
            trials = TestList::all(self.workspace, &corpus.trials, recipe);
        }
        let simulators = sounds::simulators(self.workspace, recipe, &self.corpus_folder(recipe)?, &train)?;
        let mut data = Data {
            corpus,
            train,
            test,
            enroll,
            dev,
            adaptation,
            cohort,
            given: Given::default(),
            imported_dim,
            trials,
            gallery: None,
            recorded_test: None,
            recorded_dev: None,
            simulators,
            simulated: Vec::new(),
        };
        data.simulate(self.workspace, recipe);
        Ok(data)
    }

    fn corpus_folder(&self, recipe: &Recipe) -> Result<PathBuf> {
        if let Some(folder) = self.folder {
            return Ok(folder.to_owned());
        }
        let settings = recipe.data.synthetic.as_ref().context(
            "this recipe needs a corpus\n  help: name its folder with `--data DIR`; \
             `ivlab fetch` and `ivlab import` make one, and the recipe `demo` needs none",
        )?;
        self.synthetic_corpus(settings)
    }

    /// The folder of synthetic voices in the cache, which is written if it is not there.
    fn synthetic_corpus(&self, settings: &demo::Settings) -> Result<PathBuf> {
        self.workspace.cache.voices(&digest(&(VOICES_REVISION, settings)), self.observer, |folder| {
            track(self.observer, "synthetic voices", settings.total_recordings(), |step| {
                Ok(demo::write_corpus(folder, settings, step)?)
            })
        })
    }
}

fn has_commands(corpus: &Corpus) -> bool {
    let mut utterances = corpus.folders().flat_map(|folder| &folder.utterances);
    utterances.any(|utterance| matches!(utterance.source, Source::Command { .. }))
}

/// The width of the first training recording that has any values.
pub(super) fn imported_dim(train: &DataFolder, input: Input) -> Result<usize> {
    let reader = SourceReader::default();
    for utterance in &train.utterances {
        let Content::Matrix(matrix) = reader.read_whole(&utterance.source, ReadOptions::default())? else { continue };
        if !matrix.as_slice().is_empty() {
            let is_column = input == Input::Embeddings && matrix.cols() == 1;
            return Ok(if is_column { matrix.rows() } else { matrix.cols() });
        }
    }
    bail!("every recording in {} is empty\n  help: check the tool that wrote them", train.path.display())
}

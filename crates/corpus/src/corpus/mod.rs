//! A corpus as a whole: its folders, its trials, and everything that is wrong with them.

mod audit;
mod resolve;
mod trial_files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexMap;

pub use self::resolve::{Model, Trials};
use crate::problem::Findings;
use crate::{DataFolder, Error, Input, Problem, Severity, TrialList};

/// What a run needs of its corpus.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// Whether the folders list audio, features or embeddings.
    pub input: Input,
    /// Where relative paths in tables start; by default the corpus folder.
    pub root: Option<PathBuf>,
    /// Trial lists by name, relative to the corpus folder. If empty, `test/trials` under the name `trials`, or
    /// each file in it if that is a folder.
    pub trials: IndexMap<String, PathBuf>,
    /// Whether `test/trials` may be absent, as it is for identification alone.
    pub trials_optional: bool,
    /// Whether trials with unknown ids are dropped and counted. Otherwise they are an error.
    pub skip_missing_trials: bool,
    /// Whether `wav.scp` may hold shell commands.
    pub allow_commands: bool,
    /// A folder of in-domain data that needs no labels, relative to the corpus folder.
    pub adaptation: Option<PathBuf>,
    /// A folder of recordings for score normalisation, which needs no labels, relative to the corpus folder.
    pub cohort: Option<PathBuf>,
    /// The training folder, relative to the corpus folder; by default `train`.
    pub train: Option<PathBuf>,
    /// Whether the training folder must exist.
    pub needs_training: bool,
}

impl Options {
    /// Options for a corpus whose folders list `input`. The other fields have their defaults, and can then be set.
    pub fn new(input: Input) -> Self {
        Self { input, ..Self::default() }
    }
}

/// Data folders and trials. Use it only if no problem is an error; a folder that could not be read is `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Corpus {
    /// What the models are trained on.
    pub train: Option<Arc<DataFolder>>,
    /// Held-out speakers, for calibration.
    pub dev: Option<Arc<DataFolder>>,
    /// The enrolment side of the trials, if it is not in `test`.
    pub enroll: Option<Arc<DataFolder>>,
    /// What is scored.
    pub test: Option<Arc<DataFolder>>,
    /// The folder that [`Options::adaptation`] names.
    pub adaptation: Option<Arc<DataFolder>>,
    /// The folder that [`Options::cohort`] names.
    pub cohort: Option<Arc<DataFolder>>,
    /// The trial lists over `enroll` and `test`.
    pub trials: Vec<Trials>,
    /// `dev/trials`, both of whose sides are in `dev`. It is `None` if that is a folder of several lists.
    pub dev_trials: Option<Trials>,
    /// The lists of a folder `dev/trials` that has several.
    pub dev_lists: Vec<Trials>,
    /// Everything that can be found wrong without reading audio.
    pub problems: Vec<Problem>,
}

impl Corpus {
    /// Reads the corpus in `dir`. It never stops at a fault: see [`Corpus::problems`].
    pub fn load(dir: impl AsRef<Path>, options: &Options) -> Self {
        let mut loader = Loader { dir: dir.as_ref(), options, findings: Findings::default() };
        let mut corpus = Self {
            train: None,
            dev: None,
            enroll: None,
            test: None,
            adaptation: None,
            cohort: None,
            trials: Vec::new(),
            dev_trials: None,
            dev_lists: Vec::new(),
            problems: Vec::new(),
        };
        if loader.has_folder() {
            let train = options.train.as_deref().unwrap_or(Path::new("train"));
            corpus.train = if options.needs_training { loader.folder(train) } else { loader.optional_folder(train) };
            loader.require_speakers("train", corpus.train.as_deref());
            corpus.dev = loader.optional_folder("dev");
            // Its speakers may be named in a reference of who spoke when.
            loader.require_speakers("dev", corpus.dev.as_deref().filter(|dev| !dev.path.join("rttm").exists()));
            corpus.enroll = loader.optional_folder("enroll");
            corpus.test = loader.folder("test");
            corpus.adaptation =
                options.adaptation.as_ref().and_then(|name| loader.unlabeled("adaptation", name, &corpus));
            corpus.cohort = options.cohort.as_ref().and_then(|name| loader.unlabeled("cohort", name, &corpus));
            corpus.trials = loader.test_trials(&corpus);
            corpus.dev_lists = corpus.dev.as_ref().map(|dev| loader.dev_trials(dev)).unwrap_or_default();
            if corpus.dev_lists.len() == 1 {
                corpus.dev_trials = corpus.dev_lists.pop();
            }
            loader.check_speakers(&corpus);
        }
        corpus.problems = loader.findings.into_problems();
        corpus
    }

    /// Every data folder that was read.
    pub fn folders(&self) -> impl Iterator<Item = &Arc<DataFolder>> {
        [&self.train, &self.dev, &self.enroll, &self.test, &self.adaptation, &self.cohort].into_iter().flatten()
    }

    /// Every list over `dev`, whether there is one or there are several.
    pub fn all_dev_trials(&self) -> impl Iterator<Item = &Trials> {
        self.dev_trials.iter().chain(&self.dev_lists)
    }

    /// Whether any problem is an error.
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::Error)
    }
}

impl DataFolder {
    /// The lists in the folder's `trials`, if it has that, and the warnings about them. Both sides are in this folder.
    pub fn own_trials(&self) -> crate::Result<(Vec<Trials>, Vec<String>)> {
        let mut loader = Loader { dir: &self.path, options: &Options::default(), findings: Findings::default() };
        let lists = loader.dev_trials(self);
        Ok((lists, loader.findings.into_warnings()?))
    }
}

struct Loader<'a> {
    dir: &'a Path,
    options: &'a Options,
    findings: Findings,
}

impl Loader<'_> {
    fn has_folder(&mut self) -> bool {
        if !self.dir.is_dir() {
            let error = Error::new("the corpus folder does not exist").in_file(self.dir);
            self.findings.error(error, "give the folder that holds train/ and test/");
            return false;
        }
        if self.dir.join("utt2spk").exists() && !self.dir.join("test").exists() {
            let error = Error::new("this is one data folder, not a corpus").in_file(self.dir);
            self.findings.error(error, "give a folder that holds two such, named train/ and test/");
            return false;
        }
        true
    }

    fn folder(&mut self, name: impl AsRef<Path>) -> Option<Arc<DataFolder>> {
        let path = self.dir.join(name);
        let options = self.options;
        let root = options.root.as_deref().unwrap_or(self.dir);
        let folder = DataFolder::inspect(&path, root, options.input, options.allow_commands, &mut self.findings);
        self.findings.keep(folder).map(Arc::new)
    }

    fn optional_folder(&mut self, name: impl AsRef<Path>) -> Option<Arc<DataFolder>> {
        if self.dir.join(&name).exists() { self.folder(name) } else { None }
    }

    fn require_speakers(&mut self, name: &str, folder: Option<&DataFolder>) {
        if let Some(folder) = folder
            && !folder.labeled
        {
            let error = Error::new(format!("{name}/ has no utt2spk")).in_file(&folder.path);
            self.findings.error(error, "add it, with a line `UTTERANCE SPEAKER` for each utterance");
        }
    }

    /// A folder to adapt to, or to normalise by. The test data would make each score depend on the other trials.
    fn unlabeled(&mut self, role: &str, name: &Path, corpus: &Corpus) -> Option<Arc<DataFolder>> {
        let remedy = "use other recordings of the same kind, or each score will depend on the other trials";
        let real_path = |name: &Path| self.dir.join(name).canonicalize().ok();
        if real_path(name).is_some() && real_path(name) == real_path("test".as_ref()) {
            self.findings.error(Error::new(format!("the {role} folder is test/")).in_file(self.dir.join(name)), remedy);
            return None;
        }
        let folder = self.folder(name)?;
        if let Some(test) = &corpus.test {
            let test_ids: HashSet<&String> = test.utterances.iter().map(|utterance| &utterance.id).collect();
            let shared = folder.utterances.iter().map(|utterance| &utterance.id).filter(|id| test_ids.contains(id));
            let what = format!("utterances of {} have the id of a test utterance", folder.path.display());
            self.findings.warn(Error::counting(shared, folder.utterances.len(), &what, Error::example), remedy);
        }
        Some(folder)
    }

    fn test_trials(&mut self, corpus: &Corpus) -> Vec<Trials> {
        let usual = self.dir.join("test").join("trials");
        let is_needed = !self.options.trials_optional && self.dir.join("test").is_dir();
        let lists = if !self.options.trials.is_empty() {
            self.options.trials.iter().map(|(name, path)| (name.clone(), self.dir.join(path))).collect()
        } else if usual.is_dir() {
            trial_files::lists_in(&usual, &mut self.findings)
        } else if is_needed || usual.exists() {
            IndexMap::from([("trials".to_owned(), usual)])
        } else {
            IndexMap::new()
        };
        // Without its enrolment folder, every trial would be reported as unknown.
        let enroll_failed = corpus.enroll.is_none() && self.dir.join("enroll").exists();
        let test = if enroll_failed { None } else { corpus.test.as_deref() };
        let mut loaded = Vec::new();
        for (name, path) in &lists {
            if let Some(trials) = self.trials(name, path, corpus.enroll.as_deref(), test) {
                loaded.push(trials);
            }
        }
        loaded
    }

    fn dev_trials(&mut self, dev: &DataFolder) -> Vec<Trials> {
        let path = dev.path.join("trials");
        let mut lists = IndexMap::new();
        if path.is_dir() {
            lists = trial_files::lists_in(&path, &mut self.findings);
        } else if path.exists() {
            lists.insert(String::new(), path);
        }
        let is_only = lists.len() == 1;
        let mut loaded = Vec::new();
        for (name, path) in &lists {
            loaded.extend(self.trials(if is_only { "dev" } else { name }, path, None, Some(dev)));
        }
        loaded
    }

    fn trials(
        &mut self,
        name: &str,
        path: &Path,
        enroll: Option<&DataFolder>,
        test: Option<&DataFolder>,
    ) -> Option<Trials> {
        if !path.exists() {
            let remedy = "add it, with lines `ENROLL TEST target|nontarget`, or name your lists in `data.trials`";
            self.findings.error(Error::new("a trial list is missing").in_file(path), remedy);
            return None;
        }
        if path.is_dir() {
            let error = Error::new("a trial list is a folder").in_file(path);
            self.findings.error(error, "give each file in it a name of its own in `data.trials`");
            return None;
        }
        let list = self.findings.keep(TrialList::read(path))?;
        resolve::resolve(name, &list, enroll, test?, self.options.skip_missing_trials, &mut self.findings)
    }

    fn check_speakers(&mut self, corpus: &Corpus) {
        let Corpus { train, dev, enroll, test, cohort, .. } = corpus;
        for (known, unseen) in
            [(train, test), (train, enroll), (train, dev), (dev, test), (dev, enroll), (cohort, test)]
        {
            let Some(known) = known else { continue };
            let Some(unseen) = unseen else { continue };
            let known_speakers = known.speakers();
            let speakers = unseen.speakers();
            let what = format!("speakers of {} are also in {}", unseen.path.display(), known.path.display());
            self.findings.warn(
                Error::counting(speakers.intersection(&known_speakers), speakers.len(), &what, Error::example),
                "error rates will be too low for new speakers; keep each speaker in one of the two",
            );
        }
    }
}

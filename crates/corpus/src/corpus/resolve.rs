//! Joining a trial list to the folders that its ids name.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::lists::{Match, match_ids, repeated_pairs, repeated_trials};
use crate::problem::Findings;
use crate::{DataFolder, Error, Severity, TrialList};

/// The enrolment side of a trial.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// As the list spells it.
    pub id: String,
    /// Whose voice it is.
    pub speaker: String,
    /// Its rows in `enroll/` if there is one, or else its one row in `test/`.
    pub utterances: Vec<u32>,
}

/// A trial list whose ids have been found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trials {
    /// Its name in the recipe.
    pub name: String,
    /// The file.
    pub path: PathBuf,
    /// The models that the trials use.
    pub models: Vec<Model>,
    /// For each trial, in the order of the list, its place in `models` and its row in `test/`.
    pub pairs: Arc<Vec<[u32; 2]>>,
    /// For each trial, whether both sides have the same speaker. `None` for a list without labels.
    pub targets: Option<Vec<bool>>,
    /// How many trials were dropped for naming unknown ids.
    pub skipped: usize,
    /// For each row of `test/`, its id as the list spells it.
    pub written_test_ids: Vec<String>,
}

/// The trials whose ids are known, if there are any. All faults are noted.
pub(super) fn resolve(
    name: &str,
    list: &TrialList,
    enroll: Option<&DataFolder>,
    test: &DataFolder,
    skip_missing: bool,
    findings: &mut Findings,
) -> Option<Trials> {
    let sides = Sides::new(enroll, test);
    let matches = sides.find(&list.enroll_ids, &list.test_ids);
    let found = |pair: &[u32; 2]| Some([matches[0][pair[0] as usize].index()?, matches[1][pair[1] as usize].index()?]);
    let kept: Vec<usize> = (0..list.pairs.len()).filter(|&trial| found(&list.pairs[trial]).is_some()).collect();
    if kept.len() < list.pairs.len() {
        if sides.count_swapped(list) > kept.len().max(list.pairs.len() / 2) {
            let error = list.point_at(Error::new("the two id columns of a trial list are swapped"), 0);
            findings.error(error, "put the enrolled speaker first and the test utterance second");
            return None;
        }
        sides.report_unknown(list, &matches, skip_missing && !kept.is_empty(), findings);
    }
    let is_loose = |&trial: &usize| (0..2).any(|side| matches[side][list.pairs[trial][side] as usize].is_loose());
    let what = "trials match their utterances only without file extensions, or with `-` for `/`";
    findings.warn(
        Error::counting(kept.iter().copied().filter(is_loose), list.pairs.len(), what, |e, at| list.point_at(e, at)),
        "they were matched; spell the ids alike to be rid of this warning",
    );

    let mut trials = Trials {
        name: name.into(),
        path: list.path.clone(),
        models: Vec::new(),
        pairs: Arc::default(),
        targets: list.targets.as_ref().map(|targets| kept.iter().map(|&trial| targets[trial]).collect()),
        skipped: list.pairs.len() - kept.len(),
        written_test_ids: test.utterances.iter().map(|utterance| utterance.id.clone()).collect(),
    };
    let (mut places, mut pairs) = (vec![None; sides.models.len()], Vec::with_capacity(kept.len()));
    for written in &list.pairs {
        let Some([candidate, row]) = found(written) else { continue };
        let place = *places[candidate as usize].get_or_insert_with(|| {
            trials.models.push(sides.model(candidate, &list.enroll_ids[written[0] as usize]));
            trials.models.len() as u32 - 1
        });
        pairs.push([place, row]);
    }
    trials.pairs = Arc::new(pairs);
    for (id, found) in list.test_ids.iter().zip(&matches[1]).rev() {
        if let Some(row) = found.index() {
            trials.written_test_ids[row as usize].clone_from(id);
        }
    }
    (!kept.is_empty()).then(|| {
        Audit { list, kept: &kept, trials: &trials, enroll, test }.run(findings);
        trials
    })
}

/// What the two ids of a trial can name.
struct Sides<'a> {
    enroll: Option<&'a DataFolder>,
    test: &'a DataFolder,
    /// The rows of each speaker of `enroll/`, and of each utterance that can stand alone as a model.
    models: IndexMap<&'a str, Vec<u32>>,
}

impl<'a> Sides<'a> {
    fn new(enroll: Option<&'a DataFolder>, test: &'a DataFolder) -> Self {
        let mut models = IndexMap::<&str, Vec<u32>>::new();
        for (utterance, row) in enroll.iter().flat_map(|enroll| &enroll.utterances).zip(0..) {
            models.entry(&utterance.speaker).or_default().push(row);
        }
        for (utterance, row) in enroll.unwrap_or(test).utterances.iter().zip(0..) {
            models.entry(&utterance.id).or_insert_with(|| vec![row]);
        }
        Self { enroll, test, models }
    }

    fn find(&self, enroll_ids: &[String], test_ids: &[String]) -> [Vec<Match>; 2] {
        let utterances: Vec<&String> = self.test.utterances.iter().map(|utterance| &utterance.id).collect();
        [match_ids(enroll_ids, &self.models.keys().collect::<Vec<_>>()), match_ids(test_ids, &utterances)]
    }

    fn model(&self, candidate: u32, id: &str) -> Model {
        let utterances = self.models[candidate as usize].clone();
        let speaker = self.enroll.unwrap_or(self.test).utterances[utterances[0] as usize].speaker.clone();
        Model { id: id.into(), speaker, utterances }
    }

    /// How many trials would be found with the columns exchanged.
    fn count_swapped(&self, list: &TrialList) -> usize {
        let [models, tests] = self.find(&list.test_ids, &list.enroll_ids);
        let is_found =
            |pair: &&[u32; 2]| models[pair[1] as usize].index().and(tests[pair[0] as usize].index()).is_some();
        list.pairs.iter().filter(is_found).count()
    }

    fn report_unknown(&self, list: &TrialList, matches: &[Vec<Match>; 2], skip: bool, findings: &mut Findings) {
        let unknown = (0..list.pairs.len()).filter_map(|trial| {
            let [model, test] = list.pairs[trial].map(|index| index as usize);
            let model = (matches[0][model] == Match::Unknown).then(|| &list.enroll_ids[model]);
            Some((trial, model.or((matches[1][test] == Match::Unknown).then(|| &list.test_ids[test]))?))
        });
        let utterances = format!("utterances that are not in {}", self.test.listing.display());
        let what = match self.enroll {
            Some(enroll) => format!("trials name speakers that are not in {}, or {utterances}", enroll.path.display()),
            None => format!("trials name {utterances}"),
        };
        let show = |error: Error, (trial, id)| error.at(&list.path, list.line_of(trial), id);
        let finding = Error::counting(unknown, list.pairs.len(), &what, show);
        let names_speaker = self.test.utterances.iter().any(|utterance| utterance.speaker == list.enroll_ids[0]);
        if skip {
            findings.warn(finding, "they are skipped, as `data.missing_trials` asks, and the report counts them");
        } else if self.enroll.is_none() && matches[0][0] == Match::Unknown && names_speaker {
            findings.error(finding, "the first column names speakers: put their recordings in a folder enroll/");
        } else if matches.iter().any(|side| side.iter().all(|&found| found == Match::Unknown)) {
            findings.error(finding, "check that the list belongs to this corpus, and spells ids as the tables do");
        } else {
            let remedy =
                "fix the list, or drop such trials with `--set data.missing_trials=skip`; the report will count them";
            findings.error(finding, remedy);
        }
    }
}

/// Checks that the trials can measure something.
struct Audit<'a> {
    list: &'a TrialList,
    /// The row in `list` of each of `trials`.
    kept: &'a [usize],
    trials: &'a Trials,
    enroll: Option<&'a DataFolder>,
    test: &'a DataFolder,
}

impl Audit<'_> {
    fn run(&self, findings: &mut Findings) {
        if let Some(targets) = &self.trials.targets {
            findings.keep(self.list.check_classes(targets));
            self.check_labels(targets, findings);
        }
        let repeats = repeated_pairs(&self.trials.pairs);
        findings.add(Severity::Warning, repeated_trials(self.list, repeats.iter().map(|&(at, _)| self.kept[at])));
        let targets = self.trials.targets.as_deref();
        let differing =
            repeats.iter().filter(|&&(at, first)| targets.is_some_and(|labels| labels[at] != labels[first]));
        let differing =
            self.counting(differing.map(|&(at, _)| at), "trials repeat an earlier one with the other label");
        findings.error(differing, "keep the line with the right label");
        findings.warn(
            self.counting(self.self_trials(), "trials compare an utterance with itself"),
            "they are trivially right, and lower the error rates; remove them",
        );
    }

    fn counting(&self, trials: impl IntoIterator<Item = usize>, what: &str) -> Option<Error> {
        Error::counting(trials, self.list.pairs.len(), what, |error, at| self.list.point_at(error, self.kept[at]))
    }

    /// Trials whose test utterance is part of their model.
    fn self_trials(&self) -> impl Iterator<Item = usize> {
        let rows: HashMap<&String, u32> = self.test.utterances.iter().map(|utterance| &utterance.id).zip(0..).collect();
        let mut own = HashSet::default();
        for (model, place) in self.trials.models.iter().zip(0..) {
            let members =
                model.utterances.iter().map(|&row| &self.enroll.unwrap_or(self.test).utterances[row as usize]);
            own.extend(members.filter_map(|utterance| Some([place, *rows.get(&utterance.id)?])));
        }
        (0..self.kept.len()).filter(move |&at| own.contains(&self.trials.pairs[at]))
    }

    /// Compares the labels with `utt2spk`, wherever that knows both speakers.
    fn check_labels(&self, targets: &[bool], findings: &mut Findings) {
        // By Kaldi's convention, an utterance whose speaker is not known is its own speaker.
        let mut numbers = HashMap::<&String, usize>::default();
        let tests = self.test.utterances.iter().enumerate();
        let tests: Vec<Option<usize>> =
            tests.map(|(row, u)| (u.speaker != u.id).then(|| *numbers.entry(&u.speaker).or_insert(row))).collect();
        // A model that no test speaker is named after may well be named by another scheme.
        let models: Vec<_> = self.trials.models.iter().map(|model| numbers.get(&model.speaker).copied()).collect();
        let same_speaker = |at: usize| {
            let [model, row] = self.trials.pairs[at];
            Some(models[model as usize]? == tests[row as usize]?)
        };
        let contradicted: Vec<usize> =
            (0..targets.len()).filter(|&at| same_speaker(at) == Some(!targets[at])).collect();
        let nearly_all = 10 * contradicted.len() > 9 * targets.len();
        let finding = self.counting(contradicted, "trials have a label that contradicts utt2spk");
        if nearly_all {
            findings.error(finding, "the labels seem to be inverted: `1` and `target` mean the same speaker");
        } else {
            findings.warn(finding, "the list's labels are used; correct whichever of the two is wrong");
        }
    }
}

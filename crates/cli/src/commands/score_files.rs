//! Score files from any toolkit, and their trial list.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use indexmap::IndexSet;
use ivlab_corpus::TrialList;
use ivlab_corpus::lists::{self, Scores, StatedColumns};

#[derive(Args)]
pub(super) struct ScoreFiles {
    /// Files of `ENROLL TEST SCORE` lines, or of another layout; any list may be gzipped
    #[arg(long, value_name = "FILE", requires = "trials", num_args = 1..)]
    pub scores: Vec<PathBuf>,
    /// The labelled trial list; it may be the score file, if that has the labels too
    #[arg(long, value_name = "FILE")]
    trials: Option<PathBuf>,
    /// State the layout of the score files, the trial list or both, such as enroll=1,test=2,score=3; see below
    #[arg(long, value_name = "ROLE=COLUMN,...")]
    columns: Vec<StatedColumns>,
    /// Negate every score, for distances, where lower means more alike
    #[arg(long)]
    negate: bool,
    /// Each id's speaker, for confidence intervals
    #[arg(long, value_name = "FILE")]
    pub utt2spk: Option<PathBuf>,
}

impl ScoreFiles {
    /// Every file that is named.
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.scores.iter().chain(&self.trials).chain(&self.utt2spk)
    }

    /// `partition_by` names the columns that give the partitions.
    pub(super) fn read_trials(&self, partition_by: &[String]) -> Result<TrialList> {
        let columns = self.trial_columns()?.with_partitions(partition_by)?;
        Ok(TrialList::read_with(self.trials.as_ref().context("--scores needs --trials")?, &columns)?)
    }

    /// Reads `path`, which has the layout of score file number `file`.
    pub(super) fn read_scores(&self, path: &Path, file: usize, trials: &TrialList) -> Result<Scores> {
        let mut scores = lists::read_scores_with(path, trials, &self.score_columns(file)?)?;
        if self.negate {
            scores.values.iter_mut().for_each(|score| *score = -*score);
        }
        Ok(scores)
    }

    pub(super) fn inverted_warning(&self, path: &Path) -> String {
        let remedy = if self.negate {
            "these scores are not distances, so leave out `--negate`"
        } else {
            "if they are distances, where lower means more alike, negate them with `--negate`; otherwise check that the \
             labels are the right way round"
        };
        let what = "targets score lower than non-targets, so these figures mean little";
        ivlab_corpus::Error::new(what).in_file(path).help(remedy).to_string()
    }

    fn trial_columns(&self) -> Result<StatedColumns> {
        let mut stated = self.columns.iter().filter(|columns| columns.describes_trials());
        let columns = stated.next().cloned().unwrap_or_default();
        ensure!(
            stated.next().is_none(),
            "more than one --columns describes the trial list\n  \
             help: give `label=` in one of them, and `score=` in each of the others"
        );
        Ok(columns)
    }

    pub(super) fn score_columns(&self, file: usize) -> Result<StatedColumns> {
        let stated: Vec<_> = self.columns.iter().filter(|columns| columns.describes_scores()).collect();
        match stated[..] {
            [] => Ok(StatedColumns::default()),
            [for_all] => Ok(for_all.clone()),
            _ if stated.len() == self.scores.len() => Ok(stated[file].clone()),
            _ => bail!(
                "--columns describes {} score files, and --scores names {}\n  \
                 help: give it once for all score files, or once for each, in their order",
                stated.len(),
                self.scores.len()
            ),
        }
    }

    /// The shortest names that tell the files apart.
    pub(super) fn names(&self) -> Result<IndexSet<String>> {
        let stems: IndexSet<String> = self.scores.iter().map(|path| stem(path)).collect();
        let names = if stems.len() == self.scores.len() {
            stems
        } else {
            self.scores.iter().map(|path| path.display().to_string()).collect()
        };
        ensure!(names.len() == self.scores.len(), "a score file is named twice\n  help: name each once");
        Ok(names)
    }
}

/// A file's name without its extension, and without `.gz`.
pub(super) fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

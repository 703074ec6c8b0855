//! The two shapes of a stage, and their division into steps that run from files alone.
//!
//! A stage's state is the files in its folder, and nothing else. That one rule gives caching, resumption after a
//! kill, and cluster jobs that may fail or run twice.

use std::path::Path;

use anyhow::Result;
use ivlab_artifact::Store;
use serde::{Deserialize, Serialize};

use super::Job;
use super::job::Background;
use crate::cache::{Output, part_name};
use crate::files::names_in;

/// A stage that writes one file for each group, independently.
pub(super) trait Parts: Sync {
    /// Every output of another stage that it reads.
    fn inputs(&self) -> Vec<&Output>;

    fn groups(&self) -> usize;

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()>;
}

/// Is handed each group's sums, in order. It may leave anything in them.
pub(super) type Sink<'a, Sums> = &'a mut (dyn FnMut(usize, &mut Sums) -> Result<()> + Send);

/// A stage that trains a model by EM.
pub(super) trait Em: Sync {
    type Model: Store + Sync;
    /// The sums of one group, from zero.
    type Sums: Store;
    /// The sums of all groups, merged in order.
    type Totals: Send;

    /// Every output of another stage that it reads.
    fn inputs(&self) -> Vec<&Output>;

    fn groups(&self) -> usize;

    fn iterations(&self) -> usize;

    fn initial(&self, job: &Job<'_>) -> Result<Self::Model>;

    fn accumulate(
        &self,
        job: &Job<'_>,
        model: &Self::Model,
        groups: &[usize],
        sink: Sink<'_, Self::Sums>,
    ) -> Result<()>;

    fn zero(model: &Self::Model) -> Self::Totals;

    fn merge(totals: &mut Self::Totals, sums: &mut Self::Sums);

    /// The M-step, and the objective of the `model` before it.
    fn update(&self, job: &Job<'_>, model: &Self::Model, totals: Self::Totals) -> Result<(Self::Model, f64)>;

    /// Makes `model` ready for `iteration`.
    fn before(&self, _iteration: usize, model: Self::Model) -> Self::Model {
        model
    }
}

/// Where a stage stands. Later phases compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Phase {
    Parts,
    Initialize,
    /// The E-step after `done` iterations or, with `update`, its merge and M-step.
    Iterate {
        done: usize,
        update: bool,
    },
}

/// Work in one phase. A phase that is not divided has the one group 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub phase: Phase,
    pub groups: Vec<usize>,
}

impl Step {
    fn whole(phase: Phase) -> Self {
        Self { phase, groups: vec![0] }
    }

    /// The part of this step that `pending` still lists.
    pub(crate) fn within(&self, pending: &Self) -> Option<Self> {
        let groups: Vec<usize> = self.groups.iter().copied().filter(|group| pending.groups.contains(group)).collect();
        (self.phase == pending.phase && !groups.is_empty()).then_some(Self { phase: self.phase, groups })
    }

    /// The EM iterations that were finished before this step, if any.
    pub(crate) fn iterations_done(&self) -> Option<usize> {
        if let Phase::Iterate { done: done @ 1.., .. } = self.phase { Some(done) } else { None }
    }
}

/// A stage of either shape, as executors see it.
pub(crate) trait Work: Sync {
    /// The number of files in the result.
    fn parts(&self) -> usize;

    /// What must run next, going by the files in `folder`; `None` if the stage is finished.
    fn pending(&self, folder: &Path) -> Option<Step>;

    /// How many passes over the data the stage makes.
    fn passes(&self) -> f64;

    /// How many of them come before `pending`.
    fn passes_before(&self, pending: &Step) -> f64;

    /// Runs one step, or some of its groups, leaving the result in files.
    fn run_step(&self, job: &Job<'_>, step: &Step) -> Result<()>;

    /// Runs from `pending` to the end, keeping in memory what need not be stored.
    fn run_to_end(&self, job: &Job<'_>, pending: &Step) -> Result<()>;

    /// Removes what later steps will not read.
    fn tidy(&self, folder: &Path) {
        let pending = self.pending(folder);
        for name in names_in(folder) {
            let iteration = number_in(&name, MODEL).or(number_in(&name, SUMS));
            let is_spent = match &pending {
                Some(step) => iteration.is_some_and(|iteration| iteration < step.iterations_done().unwrap_or(0)),
                None => iteration.is_some() || name.starts_with(ivlab_artifact::TEMPORARY_PREFIX),
            };
            if is_spent {
                // Another job may have been quicker.
                let _ = std::fs::remove_file(folder.join(name));
            }
        }
    }
}

const MODEL: &str = "iteration-";
const SUMS: &str = "sums-";

fn model_name(done: usize) -> String {
    format!("{MODEL}{done}.h5")
}

fn sums_name(done: usize, group: usize) -> String {
    format!("{SUMS}{done}.{group:03}.h5")
}

fn number_in(name: &str, prefix: &str) -> Option<usize> {
    name.strip_prefix(prefix)?.split('.').next()?.parse().ok()
}

pub(super) struct Sharded<'a, T>(pub &'a T);

impl<T: Parts> Work for Sharded<'_, T> {
    fn parts(&self) -> usize {
        self.0.groups()
    }

    fn pending(&self, folder: &Path) -> Option<Step> {
        let names = names_in(folder);
        let groups: Vec<usize> = (0..self.parts()).filter(|&group| !names.contains(&part_name(group))).collect();
        (!groups.is_empty()).then_some(Step { phase: Phase::Parts, groups })
    }

    fn passes(&self) -> f64 {
        1.0
    }

    fn passes_before(&self, pending: &Step) -> f64 {
        1.0 - pending.groups.len() as f64 / self.parts() as f64
    }

    fn run_step(&self, job: &Job<'_>, step: &Step) -> Result<()> {
        self.0.run(job, &step.groups)
    }

    fn run_to_end(&self, job: &Job<'_>, pending: &Step) -> Result<()> {
        self.run_step(job, pending)
    }
}

pub(super) struct Iterated<'a, T>(pub &'a T);

/// A model, with the objective of each iteration that led to it.
struct Checkpoint<M> {
    model: M,
    objectives: Vec<f64>,
}

impl<T: Em> Iterated<'_, T> {
    fn load(&self, job: &Job<'_>, done: usize) -> Result<Checkpoint<T::Model>> {
        let file = job.open_file(job.output, &model_name(done))?;
        Ok(Checkpoint { model: file.load("model")?, objectives: file.read_vector("objectives")? })
    }

    fn save(&self, job: &Job<'_>, Checkpoint { model, objectives }: &Checkpoint<T::Model>) -> Result<()> {
        let done = objectives.len();
        let name = if done == self.0.iterations() { part_name(0) } else { model_name(done) };
        let file = job.create_file(&name)?;
        file.save("model", model)?;
        file.write_vector("objectives", objectives)?;
        file.finish()?;
        self.tidy(&job.folder());
        Ok(())
    }

    fn checkpoint(&self, model: T::Model, objectives: Vec<f64>) -> Checkpoint<T::Model> {
        let done = objectives.len();
        Checkpoint { model: if done == self.0.iterations() { model } else { self.0.before(done, model) }, objectives }
    }

    fn initialize(&self, job: &Job<'_>) -> Result<Checkpoint<T::Model>> {
        let model = self.0.initial(job)?;
        (job.advance)(INITIAL_PASSES);
        Ok(self.checkpoint(model, Vec::new()))
    }

    fn update(&self, job: &Job<'_>, last: Checkpoint<T::Model>, totals: T::Totals) -> Result<Checkpoint<T::Model>> {
        let Checkpoint { model, mut objectives } = last;
        let (model, objective) = self.0.update(job, &model, totals)?;
        objectives.push(objective);
        Ok(self.checkpoint(model, objectives))
    }

    /// The E-step over every group. Unless `last` is stored, it is saved while the first group is summed.
    fn sum_all(&self, job: &Job<'_>, last: &Checkpoint<T::Model>, is_stored: bool) -> Result<T::Totals> {
        std::thread::scope(|scope| {
            let mut saving = Background::default();
            if !is_stored {
                saving.start(scope, || self.save(job, last))?;
            }
            let groups: Vec<usize> = (0..self.0.groups()).collect();
            let mut totals = T::zero(&last.model);
            self.0.accumulate(job, &last.model, &groups, &mut |_, sums| {
                saving.wait()?;
                T::merge(&mut totals, sums);
                Ok(())
            })?;
            Ok(totals)
        })
    }
}

/// Roughly what an initial model costs, for progress bars.
const INITIAL_PASSES: f64 = 0.3;

impl<T: Em> Work for Iterated<'_, T> {
    fn parts(&self) -> usize {
        1
    }

    fn pending(&self, folder: &Path) -> Option<Step> {
        let names = names_in(folder);
        if names.contains(&part_name(0)) {
            return None;
        }
        let Some(done) = names.iter().filter_map(|name| number_in(name, MODEL)).max() else {
            return Some(Step::whole(Phase::Initialize));
        };
        let groups: Vec<usize> =
            (0..self.0.groups()).filter(|&group| !names.contains(&sums_name(done, group))).collect();
        let phase = Phase::Iterate { done, update: groups.is_empty() };
        Some(if groups.is_empty() { Step::whole(phase) } else { Step { phase, groups } })
    }

    fn passes(&self) -> f64 {
        INITIAL_PASSES + self.0.iterations() as f64
    }

    fn passes_before(&self, pending: &Step) -> f64 {
        let Phase::Iterate { done, update } = pending.phase else { return 0.0 };
        let left = if update { 0.0 } else { pending.groups.len() as f64 / self.0.groups() as f64 };
        INITIAL_PASSES + done as f64 + 1.0 - left
    }

    fn run_step(&self, job: &Job<'_>, step: &Step) -> Result<()> {
        let Phase::Iterate { done, update } = step.phase else { return self.save(job, &self.initialize(job)?) };
        let last = self.load(job, done)?;
        if !update {
            return self.0.accumulate(job, &last.model, &step.groups, &mut |group, sums| {
                let file = job.create_file(&sums_name(done, group))?;
                file.save("sums", &*sums)?;
                Ok(file.finish()?)
            });
        }
        let mut totals = T::zero(&last.model);
        for group in 0..self.0.groups() {
            T::merge(&mut totals, &mut job.open_file(job.output, &sums_name(done, group))?.load("sums")?);
        }
        self.save(job, &self.update(job, last, totals)?)
    }

    fn run_to_end(&self, job: &Job<'_>, pending: &Step) -> Result<()> {
        let mut last = match pending.phase {
            Phase::Iterate { done, .. } => self.load(job, done)?,
            _ => self.initialize(job)?,
        };
        let mut is_stored = matches!(pending.phase, Phase::Iterate { .. });
        while last.objectives.len() < self.0.iterations() {
            let totals = self.sum_all(job, &last, is_stored)?;
            last = self.update(job, last, totals)?;
            is_stored = false;
        }
        self.save(job, &last)
    }
}

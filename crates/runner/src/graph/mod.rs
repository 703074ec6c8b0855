//! From a study and a corpus to one graph of stages, in which each distinct stage appears once.

mod commands;
mod cost;
mod data;
mod front;
mod protocol;
mod systems;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use cost::Cost;
pub(crate) use data::{Data, Dataset, Library};
pub(crate) use front::as_imported;
use indexmap::IndexMap;
use ivlab_corpus::Input;
pub(crate) use protocol::{Gallery, TrialPlan};
pub(crate) use systems::{build_readings, build_variant};

use crate::cache::Output;
use crate::stages::{ExtractMethod, Task};

pub(crate) struct Node {
    pub task: Task,
    pub output: Output,
    /// Earlier nodes.
    pub inputs: Vec<usize>,
    /// What it works on, such as `test` or a system's name.
    pub label: String,
    /// The first variant that needed it.
    pub variant: String,
    pub cost: Cost,
}

impl Node {
    pub(crate) fn title(&self) -> String {
        let variant =
            if self.variant == ivlab_eval::results::BASE { String::new() } else { format!(" [{}]", self.variant) };
        format!("{} {}{variant}", self.task.name(), self.label)
    }
}

/// Nodes by artifact name. A node comes after its inputs.
#[derive(Default)]
pub(crate) struct Graph {
    nodes: IndexMap<String, Node>,
}

impl Graph {
    /// Adds a task unless it is there already, and returns its node's number.
    fn add(&mut self, task: Task, label: String, variant: &str, cost: Cost) -> usize {
        let output = task.output();
        if let Some(known) = self.find(&output) {
            return known;
        }
        let inputs = task.inputs().iter().filter_map(|input| self.find(input)).collect();
        self.nodes
            .insert_full(output.artifact.clone(), Node { task, output, inputs, label, variant: variant.into(), cost })
            .0
    }

    pub(crate) fn find(&self, output: &Output) -> Option<usize> {
        self.nodes.get_index_of(&output.artifact)
    }
}

impl std::ops::Index<usize> for Graph {
    type Output = Node;

    fn index(&self, node: usize) -> &Node {
        &self.nodes[node]
    }
}

/// Where one variant's results will be.
pub(crate) struct VariantPlan {
    pub data: Arc<Data>,
    pub nodes: BTreeSet<usize>,
    /// The stages that read users' recordings. They run first, so that bad ones are found before any training.
    pub readings: Vec<Reading>,
    pub trials: Vec<Arc<TrialPlan>>,
    pub gallery: Option<Arc<Gallery>>,
    pub systems: Vec<SystemPlan>,
}

impl VariantPlan {
    /// The bytes that measuring the costliest list takes, with so many conditions.
    pub(crate) fn metrics_memory(&self, conditions: usize) -> u64 {
        let utterances = self.data.train.listing.items.len() + self.data.test.listing.items.len();
        let memory = |trials: &Arc<TrialPlan>| {
            let conditions = self.data.corpus.trials[trials.list].targets.as_ref().map(|_| conditions);
            Cost::metrics(trials.len, conditions, utterances).with_trials(self.data.listed_trials()).memory(1)
        };
        self.trials.iter().map(memory).max().unwrap_or(0)
    }
}

pub(crate) struct Reading {
    pub dataset: Arc<Dataset>,
    pub output: Output,
    pub features: ivlab_features::Settings,
}

pub(crate) struct SystemPlan {
    pub name: String,
    /// One, or those of a fusion.
    pub members: Vec<Member>,
    pub calibration: Option<Output>,
    /// For each trial list, each member's scores.
    pub scores: Vec<Vec<Output>>,
    /// Each member's scores for identification.
    pub gallery_scores: Vec<Output>,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub name: String,
    pub encoder: EncoderPlan,
    pub backend: Output,
}

/// The way from a recording to what a back end takes.
#[derive(Clone, PartialEq)]
pub(crate) struct EncoderPlan {
    pub input: Input,
    pub features: ivlab_features::Settings,
    pub seed: u64,
    /// The number of values in a static frame or an imported embedding.
    pub input_dim: usize,
    /// Absent when the back end takes the frames or imported embeddings themselves.
    pub embedder: Option<(Output, ivlab_gmm::Pruning, ExtractMethod)>,
}

//! The state of adding one variant to the graph.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::corpora::Data;
use super::cost::Cost;
use super::nodes::Graph;
use super::plans::{Reading, SystemPlan, VariantPlan};
use crate::cache::Output;
use crate::recipe::{Recipe, Variant};
use crate::stages::{Task, Workspace};

/// Adds one variant's tasks to the graph. `front_end.rs` and `systems.rs` say which.
pub(super) struct Builder<'a> {
    pub workspace: &'a Workspace,
    pub recipe: &'a Recipe,
    pub data: &'a Arc<Data>,
    pub readings: Vec<Reading>,
    graph: &'a mut Graph,
    variant: &'a str,
    nodes: BTreeSet<usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        graph: &'a mut Graph,
        workspace: &'a Workspace,
        variant: &'a Variant,
        data: &'a Arc<Data>,
    ) -> Self {
        Self {
            workspace,
            recipe: &variant.recipe,
            data,
            readings: Vec::new(),
            graph,
            variant: &variant.name,
            nodes: BTreeSet::new(),
        }
    }

    pub(super) fn add(&mut self, task: impl Into<Task>, label: &str, cost: Cost) -> Output {
        let cost = cost.with_trials(self.data.listed_trials());
        let node = self.graph.add(task.into(), label.to_owned(), self.variant, cost);
        self.nodes.insert(node);
        self.graph[node].output.clone()
    }

    pub(super) fn finish(self, systems: Vec<SystemPlan>, training_speakers: Vec<u32>) -> VariantPlan {
        VariantPlan { data: self.data.clone(), nodes: self.nodes, readings: self.readings, systems, training_speakers }
    }
}

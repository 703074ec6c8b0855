//! Dividing trials by gender, duration, or any table of the test folder.

use anyhow::{Context, Result};
use indexmap::IndexSet;
use ivlab_corpus::{DataFolder, Input, Problem, Severity, Trials};

use super::gate::Gate;
use crate::graph::{Data, VariantPlan};
use crate::recipe::{AtKey, Invalid, Recipe};

/// Upper edges of the bins of test speech, in seconds.
const DURATION_EDGES: [f64; 5] = [2.0, 5.0, 10.0, 20.0, 60.0];
const MOST_LABELS: usize = 200;

fn table_of(condition: &str) -> &str {
    if condition == "gender" { "spk2gender" } else { condition }
}

fn values(folder: &DataFolder, table: &str) -> Result<Vec<Option<String>>> {
    let path = folder.path.join(table);
    folder
        .attribute(table)?
        .with_context(|| format!("{} does not exist\n  help: add it, or remove that condition", path.display()))
}

/// The recipe's conditions, less `gender` where the corpus does not give it: recipes that are meant for any corpus
/// ask for that one.
pub(super) fn measurable<'a>(data: &'a Data, recipe: &'a Recipe) -> impl Iterator<Item = &'a String> {
    let has_genders = data.test.folder.path.join(table_of("gender")).exists();
    recipe.conditions.iter().filter(move |condition| has_genders || *condition != "gender")
}

/// The warning that [`measurable`] leaves one out.
pub(super) fn unmeasured(data: &Data, recipe: &Recipe) -> Option<Problem> {
    let path = data.test.folder.path.join(table_of("gender"));
    let message = format!(
        "there are no figures by gender, because {} does not exist\n  help: add it, or remove `gender` from `conditions`",
        path.display()
    );
    (measurable(data, recipe).count() < recipe.conditions.len()).then(|| Problem::new(Severity::Warning, message))
}

/// Refuses, before any work, a condition that cannot be measured.
pub(super) fn check(data: &Data, recipe: &Recipe) -> Result<(), Invalid> {
    for condition in measurable(data, recipe) {
        if condition == "duration" {
            let unknown = "embeddings have no duration\n  help: remove `duration`, or bin the durations in a `utt2*` table of your own";
            Invalid::unless(recipe.data.input != Input::Embeddings, &["conditions"], unknown)?;
        } else {
            let labels = values(&data.test.folder, table_of(condition))
                .at(&["conditions"])?
                .into_iter()
                .collect::<IndexSet<_>>()
                .len();
            let too_many = format!(
                "`{condition}` has {labels} different values, and the limit is {MOST_LABELS}\n  help: group them in a coarser table"
            );
            Invalid::unless(labels <= MOST_LABELS, &["conditions"], too_many)?;
            for enroll in data.enroll.iter().filter(|_| table_of(condition).starts_with("spk2")) {
                enroll.folder.attribute(table_of(condition)).at(&["conditions"])?;
            }
        }
    }
    Ok(())
}

/// A condition's labels, and each trial's place among them.
///
/// A trial takes its test recording's value. Where its two sides differ in a speaker's table, it is `mixed`.
pub(super) fn divide(
    condition: &str,
    trials: &Trials,
    plan: &VariantPlan,
    recipe: &Recipe,
    gate: &Gate,
) -> Result<(Vec<String>, Vec<u32>)> {
    let (data, table) = (&plan.data, table_of(condition));
    let mut labels = IndexSet::new();
    let mut enrolled = None;
    let tested: Vec<usize> = if condition == "duration" {
        let reading = plan
            .readings
            .iter()
            .find(|reading| reading.dataset.name == "test")
            .context("the test recordings were not read")?;
        let starts = std::iter::once(0.0).chain(DURATION_EDGES);
        labels.extend(starts.zip(DURATION_EDGES).map(|(start, end)| format!("{start} to {end} s")));
        labels.insert(format!("over {} s", DURATION_EDGES[DURATION_EDGES.len() - 1]));
        let seconds = |frames: u32| {
            (f64::from(frames) / reading.features.frames_per_second())
                .min(recipe.data.test_seconds.unwrap_or(f64::INFINITY))
        };
        gate.audits(reading)
            .iter()
            .map(|audit| DURATION_EDGES.partition_point(|&edge| edge < seconds(audit.voiced_frames)))
            .collect()
    } else {
        let mut number = |value: Option<String>| labels.insert_full(value.unwrap_or_else(|| "unknown".into())).0;
        if table.starts_with("spk2") {
            enrolled = data
                .enroll
                .as_ref()
                .unwrap_or(&data.test)
                .folder
                .attribute(table)?
                .map(|values| values.into_iter().map(&mut number).collect::<Vec<_>>());
        }
        values(&data.test.folder, table)?.into_iter().map(number).collect()
    };
    let mixed = labels.insert_full("mixed".into()).0;
    let label = |&[model, row]: &[u32; 2]| match &enrolled {
        Some(enrolled) if enrolled[trials.models[model as usize].utterances[0] as usize] != tested[row as usize] => {
            mixed
        }
        _ => tested[row as usize],
    };
    let of_trial: Vec<usize> = trials.pairs.iter().map(label).collect();
    let mut used: Vec<usize> = of_trial.iter().copied().collect::<IndexSet<_>>().into_iter().collect();
    if condition == "duration" {
        used.sort_unstable()
    } else {
        used.sort_by_key(|&label| &labels[label])
    }
    let mut places = vec![0; labels.len()];
    used.iter().zip(0..).for_each(|(&label, place)| places[label] = place);
    Ok((
        used.iter().map(|&label| labels[label].clone()).collect(),
        of_trial.into_iter().map(|label| places[label]).collect(),
    ))
}

//! Dividing trials by gender, a measure of the test recording, or any table of the test folder.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use ivlab_corpus::{DataFolder, Problem, Severity, Trials};
use ivlab_system::{Measure, Measures};

use crate::graph::Data;
use crate::recipe::{AtKey, CONDITION_NAMES, Condition, Invalid, Recipe};

const MOST_LABELS: usize = 200;

fn values(folder: &DataFolder, table: &str) -> Result<Vec<Option<String>>> {
    let path = folder.path.join(table);
    folder
        .attribute(table)?
        .with_context(|| format!("{} does not exist\n  help: add it, or remove that condition", path.display()))
}

fn gender_table(data: &Data) -> PathBuf {
    data.test.folder.path.join("spk2gender")
}

/// The recipe's conditions, less gender where the corpus does not give it.
pub(super) fn measurable<'a>(data: &Data, recipe: &'a Recipe) -> Vec<Condition<'a>> {
    let has_genders = gender_table(data).exists();
    let conditions = recipe.conditions.iter().filter_map(|name| Condition::parse(name));
    conditions.filter(|&condition| has_genders || condition != Condition::Gender).collect()
}

/// The warning that [`measurable`] leaves one out.
pub(super) fn unmeasured(data: &Data, recipe: &Recipe) -> Option<Problem> {
    let message = format!(
        "there are no figures by gender, because {} does not exist\n  help: add it, or remove `gender` from `conditions`",
        gender_table(data).display()
    );
    (measurable(data, recipe).len() < recipe.conditions.len()).then(|| Problem::new(Severity::Warning, message))
}

/// The conditions that together give each trial its partition.
pub(super) fn partition_factors(recipe: &Recipe) -> impl Iterator<Item = Condition<'_>> {
    recipe.metrics.partitions.iter().filter_map(|name| Condition::parse(name))
}

/// Refuses, before any work, a condition or a partition that cannot be measured.
pub(super) fn check(data: &Data, recipe: &Recipe) -> Result<(), Invalid> {
    for condition in measurable(data, recipe) {
        check_condition(condition, data, recipe, &["conditions"])?;
    }
    let key = ["metrics", "partitions"];
    for name in &recipe.metrics.partitions {
        let factor =
            Condition::parse(name).with_context(|| format!("`{name}` is not a condition\n  help: {CONDITION_NAMES}"));
        let factor = factor.at(&key)?;
        check_condition(factor, data, recipe, &key)?;
        check_every_trial_has_value(factor, data).at(&key)?;
    }
    Ok(())
}

fn check_condition(condition: Condition<'_>, data: &Data, recipe: &Recipe, key: &[&str]) -> Result<(), Invalid> {
    if let Condition::Measured(measure) = condition {
        return recipe.check_measurable(measure, &recipe.primary, key);
    }
    let Some(table) = condition.table() else { return Ok(()) };
    let labels: HashSet<_> = values(&data.test.folder, table).at(key)?.into_iter().collect();
    let too_many = format!(
        "`{}` has {} different values, and the limit is {MOST_LABELS}\n  help: group them in a coarser table",
        condition.name(),
        labels.len()
    );
    Invalid::unless(labels.len() <= MOST_LABELS, key, too_many)?;
    if condition.is_of_speaker() {
        data.enrollment().folder.attribute(table).at(key)?;
    }
    Ok(())
}

/// A few trials without a value would form a partition of their own, and count as much as any other partition.
fn check_every_trial_has_value(factor: Condition<'_>, data: &Data) -> Result<()> {
    let Some(table) = factor.table() else { return Ok(()) };
    let test = &data.test.folder;
    let enrollment = &data.enrollment().folder;
    let tested = values(test, table)?;
    let enrolled = if factor.is_of_speaker() { enrollment.attribute(table)? } else { None };
    let require = |folder: &DataFolder, values: &[Option<String>], row: u32| {
        ensure!(
            values[row as usize].is_some(),
            "{} has no value for `{}`, so its trials have no partition\n  help: add a line for it",
            folder.path.join(table).display(),
            folder.utterances[row as usize].id
        );
        Ok(())
    };
    for trials in data.corpus.trials.iter().filter(|trials| trials.targets.is_some()) {
        for &[model, row] in trials.pairs.iter() {
            require(test, &tested, row)?;
            if let Some(enrolled) = &enrolled {
                require(enrollment, enrolled, trials.models[model as usize].utterances[0])?;
            }
        }
    }
    Ok(())
}

/// Trials, divided by one condition.
pub(super) struct Division {
    /// Those that some trial has, in the order of the report.
    pub labels: Vec<String>,
    /// Each trial's place in `labels`.
    pub of_trial: Vec<u32>,
}

/// Each recording's value of one condition, as a place in `labels`.
struct RecordingLabels {
    labels: IndexSet<String>,
    tested: Vec<usize>,
    /// Present if the enrolment side has values too.
    enrolled: Option<Vec<usize>>,
}

/// A trial takes its test recording's value. Where its two sides differ in a speaker's table, it is `mixed`.
pub(super) fn divide(
    condition: Condition<'_>,
    trials: &Trials,
    data: &Data,
    test_measures: impl FnOnce() -> Result<Vec<Measures>>,
) -> Result<Division> {
    let RecordingLabels { mut labels, tested, enrolled } = match condition {
        Condition::Measured(measure) => labels_from_measures(measure, &test_measures()?),
        _ => labels_from_table(data, condition.table().unwrap_or_default(), condition.is_of_speaker())?,
    };
    let (mixed, _) = labels.insert_full("mixed".into());
    let label_of = |&[model, test]: &[u32; 2]| {
        let label = tested[test as usize];
        let first_enrolled = trials.models[model as usize].utterances[0] as usize;
        let sides_differ = enrolled.as_ref().is_some_and(|enrolled| enrolled[first_enrolled] != label);
        if sides_differ { mixed } else { label }
    };

    let mut is_used = vec![false; labels.len()];
    for pair in trials.pairs.iter() {
        is_used[label_of(pair)] = true;
    }
    let mut used: Vec<usize> = (0..labels.len()).filter(|&label| is_used[label]).collect();
    // The bins of a measure are in order already.
    if condition.table().is_some() {
        used.sort_by_key(|&label| &labels[label]);
    }
    let mut places = vec![0; labels.len()];
    for (&label, place) in used.iter().zip(0..) {
        places[label] = place;
    }
    Ok(Division {
        labels: used.iter().map(|&label| labels[label].clone()).collect(),
        of_trial: trials.pairs.iter().map(|pair| places[label_of(pair)]).collect(),
    })
}

fn labels_from_table(data: &Data, table: &str, is_of_speaker: bool) -> Result<RecordingLabels> {
    let mut labels = IndexSet::new();
    let mut number_all = |values: Vec<Option<String>>| -> Vec<usize> {
        values.into_iter().map(|value| labels.insert_full(value.unwrap_or_else(|| "unknown".into())).0).collect()
    };
    let tested = number_all(values(&data.test.folder, table)?);
    let enrolled = if is_of_speaker { data.enrollment().folder.attribute(table)?.map(number_all) } else { None };
    Ok(RecordingLabels { labels, tested, enrolled })
}

fn labels_from_measures(measure: Measure, recordings: &[Measures]) -> RecordingLabels {
    let values: Vec<Option<f64>> = recordings.iter().map(|recording| recording.get(measure)).collect();
    let (edges, unit, scale) = match measure {
        Measure::Duration => (vec![2.0, 5.0, 10.0, 20.0, 60.0], " s", 1.0),
        Measure::Snr => (vec![0.0, 10.0, 20.0, 30.0], " dB", 1.0),
        Measure::Bandwidth => (vec![3000.0, 4500.0, 6500.0], " Hz", 1.0),
        Measure::Clipping => (vec![0.1, 1.0, 10.0], "%", 100.0),
        _ => (quartiles(&values), "", 1.0),
    };
    let can_be_negative = !matches!(measure, Measure::Duration | Measure::Bandwidth | Measure::Clipping);
    let mut labels = IndexSet::new();
    labels.insert(if can_be_negative {
        format!("up to {}{unit}", edges[0])
    } else {
        format!("0 to {}{unit}", edges[0])
    });
    for bin in edges.windows(2) {
        labels.insert(format!("{} to {}{unit}", bin[0], bin[1]));
    }
    labels.insert(format!("over {}{unit}", edges[edges.len() - 1]));
    let (unknown, _) = labels.insert_full("unknown".into());

    let bin_of = |value: f64| edges.partition_point(|&edge| edge < scale * value);
    let tested = values.into_iter().map(|value| value.map_or(unknown, bin_of)).collect();
    RecordingLabels { labels, tested, enrolled: None }
}

/// The edges for a measure that has no usual scale, in whole numbers.
fn quartiles(values: &[Option<f64>]) -> Vec<f64> {
    let mut sorted: Vec<f64> = values.iter().flatten().copied().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let quartile = |number: usize| sorted.get(number * sorted.len() / 4).map_or(0.0, |value| value.round());
    let mut edges = vec![quartile(1), quartile(2), quartile(3)];
    edges.dedup();
    edges
}

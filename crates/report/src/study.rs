//! The results arranged for reading, and what a reader must be told about them.

use ivlab_eval::results::{BASE, Dcf, Results, SystemResult};

use crate::text::{count, distinct, printable};

pub(crate) struct Study<'a> {
    pub(crate) results: &'a Results,
    pub(crate) lists: Vec<List<'a>>,
}

/// The results on one trial list.
pub(crate) struct List<'a> {
    /// Empty when this is the only list.
    pub(crate) name: &'a str,
    /// By system, and within a system by variant. Never empty.
    pub(crate) rows: Vec<&'a SystemResult>,
    /// `rows`, and their repeats with other seeds.
    pub(crate) runs: Vec<&'a SystemResult>,
    /// The systems of the base variant, or of the first that ran if the base failed. Never empty.
    pub(crate) base: Vec<&'a SystemResult>,
    /// The primary system among `base`, or else the first.
    pub(crate) primary: &'a SystemResult,
}

impl<'a> Study<'a> {
    pub(crate) fn new(results: &'a Results) -> Self {
        let names = distinct(results.systems.iter().map(|system| system.trials.as_str()));
        let list = |&name: &&'a str| {
            let mut runs: Vec<_> = results.systems.iter().filter(|system| system.trials == name).collect();
            let systems = distinct(runs.iter().map(|run| &run.name));
            runs.sort_by_key(|run| (systems.iter().position(|name| **name == run.name), run.variant != BASE));
            // A repeat stands in for an original that failed.
            let is_repeat = |run: &SystemResult| {
                results.repeat_of(&run.variant).is_some_and(|original| runs.iter().any(|run| run.variant == original))
            };
            let rows: Vec<_> = runs.iter().copied().filter(|run| !is_repeat(run)).collect();
            let base_variant = &rows.iter().find(|row| row.variant == BASE).or(rows.first())?.variant;
            let base: Vec<_> = rows.iter().copied().filter(|row| row.variant == *base_variant).collect();
            let primary = *base.iter().find(|row| row.name == results.primary).unwrap_or(&base[0]);
            Some(List { name: if names.len() > 1 { name } else { "" }, rows, runs, base, primary })
        };
        Self { results, lists: names.iter().filter_map(list).collect() }
    }

    /// What limits the meaning of the figures.
    pub(crate) fn cautions(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.results.synthetic {
            notes.push("The voices are synthetic: these figures say nothing about accuracy on real speech.".into());
        }
        if self.lists.is_empty() && self.results.identification.is_empty() {
            notes.push("There are no error rates, because no labelled trials were scored.".into());
        }
        let systems = &self.results.systems;
        notes.extend(uncalibrated(&systems.iter().collect::<Vec<_>>()));
        let lacking = systems.iter().find(|system| system.eer_interval.is_none());
        notes.extend(lacking.map(|system| match system.speakers {
            None => "Figures without an interval lack one because the trials' speakers are not known (utt2spk).".into(),
            Some(_) => "Intervals need `resamples` above 0, and five or more speakers with target trials.".into(),
        }));
        notes
    }

    /// One line for each variant that failed.
    pub(crate) fn failures(&self) -> Vec<String> {
        let failed = self.results.variants.iter().filter_map(|variant| Some((&variant.name, variant.error.as_ref()?)));
        failed
            .map(|(name, error)| format!("Variant {name} failed: {}", error.lines().next().unwrap_or_default()))
            .collect()
    }

    /// How to read the differences in a list's tables.
    pub(crate) fn difference_notes(&self, list: &List) -> Vec<String> {
        let compared: Vec<_> = list.rows.iter().filter(|row| row.difference.is_some()).collect();
        let references = distinct(compared.iter().map(|row| list.reference(row)).map(|row| (&row.variant, &row.name)));
        let like_for_like = compared.iter().filter(|row| list.reference(row).name == row.name).count();
        let reference = match references[..] {
            [] => return Vec::new(),
            [(_, name)] if !list.has_variants() => name.clone(),
            [(variant, name)] => format!("{name} in {variant}"),
            _ if like_for_like == compared.len() => "the same system in base".into(),
            _ => format!("the same system in base, or from {} for other systems", list.primary.name),
        };
        let mut notes = vec![format!("Δ is the difference from {reference}; below zero is better.")];
        if compared.iter().flat_map(|row| &row.difference).any(|difference| difference.eer.interval.is_some()) {
            notes.push("A difference is real when its paired 95% interval excludes zero.".into());
            if compared.iter().filter(|row| !is_unchanged(row)).count() >= 5 {
                notes.push("Up to one comparison in twenty is called real by chance.".into());
            }
        }
        if compared.iter().any(|row| list.seeds_overlap(row)) {
            notes.push("† Real for this seed, but the two systems' EERs over seeds overlap.".into());
        }
        notes
    }

    /// Follows a title or caption, so that a plot or table copied elsewhere still says so.
    pub(crate) fn synthetic_tag(&self) -> &'static str {
        if self.results.synthetic { " (synthetic voices)" } else { "" }
    }
}

impl<'a> List<'a> {
    pub(crate) fn has_variants(&self) -> bool {
        self.rows.iter().any(|row| row.variant != BASE)
    }

    /// The system that `row.difference` is taken from.
    pub(crate) fn reference(&self, row: &SystemResult) -> &'a SystemResult {
        let same_system = self.base.iter().find(|base| base.name == row.name && base.variant != row.variant);
        same_system.unwrap_or(&self.primary)
    }

    /// Whether a real difference in EER could be the luck of the seed.
    pub(crate) fn seeds_overlap(&self, row: &SystemResult) -> bool {
        let range = |row: &SystemResult| row.seed_spread.as_ref().map(|spread| (spread.eer.min, spread.eer.max));
        let overlap = range(row).zip(range(self.reference(row))).is_some_and(|(a, b)| a.0 <= b.1 && b.0 <= a.1);
        overlap && row.difference.as_ref().is_some_and(|difference| difference.eer.real)
    }

    /// The names of the systems, each with its rows.
    pub(crate) fn by_system(&self) -> impl Iterator<Item = (&'a str, &[&'a SystemResult])> {
        self.rows.chunk_by(|a, b| a.name == b.name).map(|rows| (rows[0].name.as_str(), rows))
    }

    /// Every operating point that any row has.
    pub(crate) fn points(&self) -> Vec<String> {
        distinct(self.runs.iter().flat_map(|run| &run.min_dcf).map(point_name))
    }

    /// `103,335 trials (5,000 target, 98,335 non-target) of 40 speakers`
    pub(crate) fn summary(&self) -> String {
        let SystemResult { targets, nontargets, speakers, .. } = *self.primary;
        let name = if self.name.is_empty() { String::new() } else { format!("{}: ", printable(self.name)) };
        let speakers = speakers.map(|speakers| format!(" of {} speakers", count(speakers))).unwrap_or_default();
        let (all, targets, nontargets) = (count(targets + nontargets), count(targets), count(nontargets));
        format!("{name}{all} trials ({targets} target, {nontargets} non-target){speakers}")
    }
}

/// Whether the scores equal those of the reference, as they do when a variant changes only another system.
pub(crate) fn is_unchanged(row: &SystemResult) -> bool {
    row.difference.as_ref().is_some_and(|difference| difference.eer.value == 0.0 && difference.cllr.value == 0.0)
}

/// A warning, if any of these systems' scores were not calibrated.
pub(crate) fn uncalibrated(rows: &[&SystemResult]) -> Option<String> {
    let raw: Vec<_> = rows.iter().filter(|row| !row.calibrated).collect();
    let label = |row: &&&SystemResult| {
        let in_every_variant = rows.iter().all(|other| other.name != row.name || !other.calibrated);
        if in_every_variant { row.name.clone() } else { format!("{} in {}", row.name, row.variant) }
    };
    let whose = match raw.len() {
        0 => return None,
        all if all == rows.len() => "The scores".to_owned(),
        _ => format!("The scores of {}", distinct(raw.iter().map(label)).join(", ")),
    };
    Some(format!(
        "{whose} were not calibrated by ivlab: Cllr and actDCF read them as log-likelihood ratios all the same."
    ))
}

/// `0.01`, `SRE08`, or `0.01, 10, 1` for a prior with its costs.
pub(crate) fn point_name(point: &Dcf) -> String {
    match &point.name {
        Some(name) if name == "voxsrc" => "VoxSRC".into(),
        Some(name) => name.to_uppercase(),
        None if point.c_miss == 1.0 && point.c_fa == 1.0 => point.p_target.to_string(),
        None => format!("{}, {}, {}", point.p_target, point.c_miss, point.c_fa),
    }
}

//! One trial list, ready to measure any number of systems.

use std::hash::BuildHasher;

use crate::bootstrap::{Bootstrap, Resampled};
use crate::hull::{Hull, Rejected, mean_cost};
use crate::ranking::Ranking;
use crate::results::{ConditionResult, Curves, Dcf, SubsetResult, SystemResult};
use crate::speakers::number_people;
use crate::{Error, Measurement, Settings};

/// The labels of one trial list, and what else is known of its trials.
#[derive(Clone)]
pub struct Evaluator {
    is_target: Vec<bool>,
    settings: Settings,
    points: Vec<Dcf>,
    speakers: Option<usize>,
    bootstrap: Option<Bootstrap>,
    conditions: Vec<Condition>,
    /// Equal for two evaluators with the same labels.
    fingerprint: u64,
}

#[derive(Clone)]
struct Condition {
    name: String,
    labels: Vec<String>,
    of_trial: Vec<u32>,
}

/// What the order of the scores alone decides.
struct RankFigures {
    hull: Hull,
    eer: f64,
    eer_interval: Option<[f64; 2]>,
    min_dcf: Vec<Dcf>,
    resampled: Option<Resampled>,
}

impl Evaluator {
    /// `targets` says, for each trial, whether both sides are one speaker. There must be trials of both kinds.
    pub fn new(targets: Vec<bool>, settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let trials = targets.len();
        if trials >= u32::MAX as usize {
            return Err(Error::TooManyTrials { trials });
        } else if !targets.contains(&true) {
            return Err(Error::NoTargets { trials });
        } else if !targets.contains(&false) {
            return Err(Error::NoNontargets { trials });
        }
        Ok(Self {
            fingerprint: foldhash::quality::FixedState::default().hash_one(&targets),
            is_target: targets,
            settings: settings.clone(),
            points: settings.costs(),
            speakers: None,
            bootstrap: None,
            conditions: Vec::new(),
        })
    }

    /// Gives the speakers on the two sides of each trial, in one numbering, which may have gaps.
    ///
    /// Figures then come with intervals, if at least five speakers have target trials. If over a tenth of the target
    /// trials have two different speakers, those that target trials join count as one.
    ///
    /// # Panics
    /// If there is not one pair for each trial.
    #[must_use]
    pub fn with_speakers(mut self, mut of_trial: Vec<[u32; 2]>) -> Self {
        assert_eq!(of_trial.len(), self.is_target.len(), "one pair of speakers for each trial");
        let (speakers, Settings { resamples, seed, .. }) =
            (number_people(&mut of_trial, &self.is_target), &self.settings);
        self.bootstrap =
            (*resamples > 0).then(|| Bootstrap::new(of_trial, speakers, &self.is_target, *resamples, *seed));
        self.speakers = Some(speakers);
        self
    }

    /// Also measures the trials of each label apart. `of_trial` holds an index into `labels` for each trial.
    ///
    /// # Panics
    /// If there is not one valid index for each trial.
    #[must_use]
    pub fn with_condition(mut self, name: String, labels: Vec<String>, of_trial: Vec<u32>) -> Self {
        assert_eq!(of_trial.len(), self.is_target.len(), "one label for each trial");
        assert!(of_trial.iter().all(|&label| (label as usize) < labels.len()), "every index names a label");
        self.conditions.push(Condition { name, labels, of_trial });
        self
    }

    /// Every figure for one system's `scores`, which are in trial order and are higher for targets.
    pub fn measure(&self, scores: &[f64]) -> Result<Measurement, Error> {
        if scores.len() != self.is_target.len() {
            return Err(Error::ScoreCount { scores: scores.len(), trials: self.is_target.len() });
        } else if let Some(trial) = scores.iter().position(|score| !score.is_finite()) {
            return Err(Error::NonFiniteScore { trial, score: scores[trial] });
        }
        let ranking = Ranking::new(scores, &self.is_target);
        let RankFigures { hull, eer, eer_interval, min_dcf, resampled } =
            self.rank_figures(&ranking).expect("`new` saw both classes");
        let bootstrap = self.bootstrap.as_ref().filter(|_| eer_interval.is_some());
        let resampled_cllr = bootstrap.map(|bootstrap| bootstrap.cllr(scores)).unwrap_or_default();
        let cllr = ranking.cllr();
        let actual = |point: &Dcf| {
            let value = mean_cost(point, |weights| weights.cost(ranking.errors_at(weights.bayes_threshold())));
            Dcf { value, ..point.clone() }
        };
        let figures = SystemResult {
            targets: ranking.targets.len(),
            nontargets: ranking.nontargets.len(),
            speakers: self.speakers,
            resamples: bootstrap.map_or(0, Bootstrap::resamples),
            eer,
            eer_interval,
            cllr,
            cllr_interval: resampled
                .as_ref()
                .and_then(|ranks| ranks.tail.interval(cllr, resampled_cllr.iter().copied())),
            min_cllr: hull.min_cllr(),
            min_dcf,
            act_dcf: self.points.iter().map(actual).collect(),
            conditions: self.conditions.iter().map(|condition| self.measure_condition(condition, &ranking)).collect(),
            curves: Curves::new(&ranking, &hull, &self.points),
            ..SystemResult::default()
        };
        Ok(Measurement {
            figures,
            resampled,
            resampled_cllr,
            labels_fingerprint: self.fingerprint,
            resamples_fingerprint: bootstrap.map(|bootstrap| bootstrap.fingerprint),
        })
    }

    /// `None` if the ranking lacks a class.
    fn rank_figures(&self, ranking: &Ranking) -> Option<RankFigures> {
        let corners = ranking.corners();
        let hull = Hull::new(corners.iter().map(Rejected::from))?;
        let resampled =
            self.bootstrap.as_ref().and_then(|bootstrap| bootstrap.ranks(ranking, &corners, &hull, &self.points));
        let eer = hull.eer();
        let minimum = |(index, point): (usize, &Dcf)| {
            let value = hull.min_dcf(point);
            let interval =
                resampled.as_ref().and_then(|ranks| ranks.tail.interval_of_minimum(value, &ranks.min_dcf[index], 1.0));
            Dcf { value, interval, ..point.clone() }
        };
        Some(RankFigures {
            eer,
            eer_interval: resampled.as_ref().and_then(|ranks| ranks.tail.interval_of_minimum(eer, &ranks.eer, 0.5)),
            min_dcf: self.points.iter().enumerate().map(minimum).collect(),
            hull,
            resampled,
        })
    }

    fn measure_condition(&self, condition: &Condition, ranking: &Ranking) -> ConditionResult {
        let measure_subset = |(label, subset): (&String, Ranking)| {
            let counts = SubsetResult {
                label: label.clone(),
                targets: subset.targets.len(),
                nontargets: subset.nontargets.len(),
                ..SubsetResult::default()
            };
            let Some(RankFigures { hull, eer, eer_interval, min_dcf, .. }) = self.rank_figures(&subset) else {
                return counts;
            };
            let (cllr, min_cllr) = (Some(subset.cllr()), Some(hull.min_cllr()));
            SubsetResult { eer: Some(eer), eer_interval, min_dcf, cllr, min_cllr, ..counts }
        };
        let subsets = condition.labels.iter().zip(ranking.split(&condition.of_trial, condition.labels.len()));
        ConditionResult { name: condition.name.clone(), subsets: subsets.map(measure_subset).collect() }
    }
}

impl std::fmt::Debug for Evaluator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Evaluator");
        fields.field("trials", &self.is_target.len()).field("speakers", &self.speakers).finish_non_exhaustive()
    }
}

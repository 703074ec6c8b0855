//! What is kept of the scores for plotting: about a thousand points, however many trials there are.

use crate::hull::{Hull, Weights};
use crate::ranking::{Keyed, Ranking, thinned};
use crate::results::Dcf;

const TRADEOFF_DENSITY: usize = 24;
/// The share of each class, at either end, that may fall outside the histograms, so outliers cannot squash them.
const HISTOGRAM_TAIL: f64 = 0.001;

/// One system's curves.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Curves {
    /// Error rates at rising thresholds, densest in the tails: the DET curve and the Tippett plot.
    pub tradeoff: Vec<Tradeoff>,
    /// `[P_fa, P_miss]` where minDCF is reached, for each operating point (at its first prior).
    pub min_dcf_points: Vec<[f64; 2]>,
    /// The score distributions.
    pub histograms: Histograms,
    /// The applied probability of error, at prior log odds from −7 to 7.
    pub bayes_error: Vec<BayesError>,
}

/// The error rates when scores at or above a threshold are accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tradeoff {
    /// The threshold.
    pub threshold: f64,
    /// The share of targets below it.
    pub p_miss: f64,
    /// The share of non-targets at or above it.
    pub p_fa: f64,
}

/// The share of each class's scores in equal bins.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Histograms {
    /// The bins' edges; one more than there are bins.
    pub edges: Vec<f64>,
    /// Shares of the target scores.
    pub targets: Vec<f64>,
    /// Shares of the non-target scores.
    pub nontargets: Vec<f64>,
}

/// `P·P_miss + (1 − P)·P_fa` at one prior `P`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BayesError {
    /// `log(P / (1 − P))`.
    pub prior_log_odds: f64,
    /// With the scores read as log-likelihood ratios.
    pub actual: f64,
    /// At the best threshold.
    pub minimum: f64,
    /// Deciding by the prior alone.
    pub prior_only: f64,
}

impl Curves {
    pub(crate) fn new(ranking: &Ranking, hull: &Hull, points: &[Dcf]) -> Self {
        let best_errors = points.iter().map(|point| hull.best_errors(Weights::normalized(point, point.p_target)));
        Self {
            tradeoff: tradeoff(ranking),
            min_dcf_points: best_errors.map(|errors| [errors.p_fa, errors.p_miss]).collect(),
            histograms: histograms(ranking),
            bayes_error: (-70..=70).map(|tenths| bayes_error(ranking, hull, f64::from(tenths) / 10.0)).collect(),
        }
    }
}

fn tradeoff(ranking: &Ranking) -> Vec<Tradeoff> {
    let mut thresholds = Vec::new();
    for class in [&ranking.targets, &ranking.nontargets] {
        // Just above a score, too, so that both ends of each step are drawn.
        let scores = thinned(class.len(), TRADEOFF_DENSITY).map(|rank| class[rank].score());
        thresholds.extend(scores.flat_map(|score| [score, score.next_up()]));
    }
    thresholds.sort_unstable_by(f64::total_cmp);
    thresholds.dedup();
    let point = |threshold| {
        let errors = ranking.errors_at(threshold);
        Tradeoff { threshold, p_miss: errors.p_miss, p_fa: errors.p_fa }
    };
    thresholds.into_iter().map(point).collect()
}

fn histograms(ranking: &Ranking) -> Histograms {
    let bulk = |class: &[Keyed]| {
        let tail = (class.len() as f64 * HISTOGRAM_TAIL) as usize;
        (class[tail].score(), class[class.len() - 1 - tail].score())
    };
    let (targets, nontargets) = (bulk(&ranking.targets), bulk(&ranking.nontargets));
    let (mut low, mut high) = (targets.0.min(nontargets.0), targets.1.max(nontargets.1));
    if low == high {
        (low, high) = (low - 0.5, high + 0.5);
    }
    let bins = (2 * ranking.targets.len().min(ranking.nontargets.len()).isqrt()).clamp(10, 60);
    let edge = |index: usize| {
        let along = index as f64 / bins as f64;
        if index == bins { high.next_up() } else { low * (1.0 - along) + high * along }
    };
    let edges: Vec<f64> = (0..=bins).map(edge).collect();
    let errors: Vec<_> = edges.iter().map(|&edge| ranking.errors_at(edge)).collect();
    Histograms {
        edges,
        targets: errors.windows(2).map(|pair| pair[1].p_miss - pair[0].p_miss).collect(),
        nontargets: errors.windows(2).map(|pair| pair[0].p_fa - pair[1].p_fa).collect(),
    }
}

fn bayes_error(ranking: &Ranking, hull: &Hull, prior_log_odds: f64) -> BayesError {
    let prior = 1.0 / (1.0 + (-prior_log_odds).exp());
    let weights = Weights { miss: prior, false_alarm: 1.0 - prior };
    BayesError {
        prior_log_odds,
        actual: weights.cost(ranking.errors_at(-prior_log_odds)),
        minimum: hull.min_cost(weights),
        prior_only: prior.min(1.0 - prior),
    }
}

//! The ROC convex hull, and the figures that it holds.

use crate::results::Dcf;

/// The two error rates at one threshold.
#[derive(Clone, Copy)]
pub(crate) struct Errors {
    pub(crate) p_miss: f64,
    pub(crate) p_fa: f64,
}

/// The weights of the two errors in a cost.
#[derive(Clone, Copy)]
pub(crate) struct Weights {
    pub(crate) miss: f64,
    pub(crate) false_alarm: f64,
}

impl Weights {
    /// `C_miss·P` and `C_fa·(1 − P)`, divided by the smaller of the two.
    pub(crate) fn normalized(point: &Dcf, p_target: f64) -> Self {
        let (miss, false_alarm) = (point.c_miss * p_target, point.c_fa * (1.0 - p_target));
        let smaller = miss.min(false_alarm);
        Self { miss: miss / smaller, false_alarm: false_alarm / smaller }
    }

    pub(crate) fn cost(self, errors: Errors) -> f64 {
        self.miss * errors.p_miss + self.false_alarm * errors.p_fa
    }

    /// The best threshold for true log-likelihood ratios.
    pub(crate) fn bayes_threshold(self) -> f64 {
        (self.false_alarm / self.miss).ln()
    }
}

/// The mean of `cost` over the point's priors, of which only SRE16 has two.
pub(crate) fn mean_cost(point: &Dcf, cost: impl Fn(Weights) -> f64) -> f64 {
    let at = |p_target| cost(Weights::normalized(point, p_target));
    point.averaged_with.map_or_else(|| at(point.p_target), |other| 0.5 * (at(point.p_target) + at(other)))
}

/// The total weight of each class's trials below a threshold. Whole numbers, so that turns are judged exactly.
#[derive(Clone, Copy)]
pub(crate) struct Rejected {
    pub(crate) targets: f64,
    pub(crate) nontargets: f64,
}

/// The vertices from accepting everything to rejecting everything. Its edges are the blocks that
/// pool-adjacent-violators would find.
pub(crate) struct Hull {
    vertices: Vec<Rejected>,
    total: Rejected,
}

impl Hull {
    /// The hull of rising thresholds that include both ends; `None` if a class has no weight.
    pub(crate) fn new(thresholds: impl Iterator<Item = Rejected>) -> Option<Self> {
        let mut vertices: Vec<Rejected> = Vec::with_capacity(128);
        for next in thresholds {
            while let [.., before, last] = vertices[..]
                && (last.targets - before.targets) * (next.nontargets - last.nontargets)
                    >= (next.targets - last.targets) * (last.nontargets - before.nontargets)
            {
                vertices.pop();
            }
            vertices.push(next);
        }
        let total = *vertices.last()?;
        (total.targets > 0.0 && total.nontargets > 0.0).then_some(Self { vertices, total })
    }

    pub(crate) fn vertices(&self) -> &[Rejected] {
        &self.vertices
    }

    fn errors(&self) -> impl Iterator<Item = Errors> + Clone {
        self.vertices.iter().map(|vertex| Errors {
            p_miss: vertex.targets / self.total.targets,
            p_fa: (self.total.nontargets - vertex.nontargets) / self.total.nontargets,
        })
    }

    fn edges(&self) -> impl Iterator<Item = (Errors, Errors)> {
        self.errors().zip(self.errors().skip(1))
    }

    /// Where the hull meets `P_miss = P_fa`.
    pub(crate) fn eer(&self) -> f64 {
        let (from, to) = self.edges().find(|(_, to)| to.p_miss >= to.p_fa).expect("the last vertex misses all");
        let (before, after) = (from.p_fa - from.p_miss, to.p_miss - to.p_fa);
        from.p_miss + (to.p_miss - from.p_miss) * (before / (before + after))
    }

    /// The error rates at the threshold that costs least.
    pub(crate) fn best_errors(&self, weights: Weights) -> Errors {
        self.errors().min_by(|&a, &b| weights.cost(a).total_cmp(&weights.cost(b))).expect("a hull has vertices")
    }

    pub(crate) fn min_cost(&self, weights: Weights) -> f64 {
        self.errors().map(|errors| weights.cost(errors)).fold(f64::INFINITY, f64::min)
    }

    pub(crate) fn min_dcf(&self, point: &Dcf) -> f64 {
        mean_cost(point, |weights| self.min_cost(weights))
    }

    /// Cllr when every score on an edge is replaced by the log of that edge's slope.
    pub(crate) fn min_cllr(&self) -> f64 {
        let bits = |own: f64, other: f64| if own > 0.0 { own * (1.0 + other / own).log2() } else { 0.0 };
        let edge_bits = |(from, to): (Errors, Errors)| {
            let (targets, nontargets) = (to.p_miss - from.p_miss, from.p_fa - to.p_fa);
            bits(targets, nontargets) + bits(nontargets, targets)
        };
        0.5 * self.edges().map(edge_bits).sum::<f64>()
    }
}

//! How far a set of trials supports a likelihood ratio.

/// The step, in natural logarithms, by which a bound is searched for.
const STEP: f64 = 0.01;

/// The empirical lower and upper bound (ELUB) of calibrated log-likelihood ratios (Vergeer and others, 2016).
///
/// One misleading trial is added to each class. A bound is the last threshold, going outward from 0, at which
/// deciding by the ratios costs no more than deciding by the prior alone. Neither lies beyond the given ratios.
///
/// # Panics
/// Unless there is one label for each ratio.
pub fn empirical_bounds(llrs: &[f64], targets: &[bool]) -> [f64; 2] {
    assert_eq!(llrs.len(), targets.len(), "one label for each trial");
    let sorted_class = |is_target: bool| {
        let members = llrs.iter().zip(targets).filter(|&(_, &target)| target == is_target);
        let mut class: Vec<f64> = members.map(|(&llr, _)| llr).collect();
        class.sort_unstable_by(f64::total_cmp);
        class
    };
    let target_llrs = sorted_class(true);
    let nontarget_llrs = sorted_class(false);

    let is_supported = |threshold: f64| {
        let misses = target_llrs.partition_point(|&llr| llr <= threshold);
        let false_alarms = nontarget_llrs.len() - nontarget_llrs.partition_point(|&llr| llr <= threshold);
        let miss_rate = (misses + 1) as f64 / (target_llrs.len() + 1) as f64;
        let false_alarm_rate = (false_alarms + 1) as f64 / (nontarget_llrs.len() + 1) as f64;
        // The threshold is right if a false alarm costs this many misses.
        let cost_ratio = threshold.exp();
        miss_rate + cost_ratio * false_alarm_rate <= cost_ratio.min(1.0)
    };
    // The added trials make every threshold fail beyond the logarithm of the number of trials, so this ends.
    let reach = |direction: f64| {
        let mut steps = 0.0;
        while is_supported(direction * (steps + 1.0) * STEP) {
            steps += 1.0;
        }
        direction * steps * STEP
    };
    let least = llrs.iter().copied().fold(0.0, f64::min);
    let greatest = llrs.iter().copied().fold(0.0, f64::max);
    [reach(-1.0).max(least), reach(1.0).min(greatest)]
}

//! 95% intervals.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analyze::mean;

const Z: f64 = 1.959_964;

/// It has no bounds where one trial is all there is.
#[derive(Clone, Copy, Serialize)]
pub struct Interval {
    pub mean: f64,
    pub bounds: Option<[f64; 2]>,
}

/// Wilson's, for a share of trials.
pub(super) fn share(hits: usize, trials: usize) -> Interval {
    let mean = hits as f64 / trials as f64;
    let count = trials as f64;
    let spread = Z * (mean * (1.0 - mean) / count + Z * Z / (4.0 * count * count)).sqrt();
    let bound =
        |sign: f64| ((mean + Z * Z / (2.0 * count) + sign * spread) / (1.0 + Z * Z / count)).clamp(0.0, 1.0);
    Interval { mean, bounds: Some([-1.0, 1.0].map(bound)) }
}

/// For the difference of two paired shares. Agresti and Min's: half a trial is added to each kind of pair, so
/// that a few pairs which all agree don't look certain.
pub(super) fn difference(pairs: &[(bool, bool)]) -> Interval {
    let count = |kind| pairs.iter().filter(|pair| **pair == kind).count() as f64;
    let won = count((true, false));
    let lost = count((false, true));
    let all = pairs.len() as f64 + 2.0;
    let spread = Z * (won + lost + 1.0 - (won - lost).powi(2) / all).sqrt() / all;
    let bound = |sign: f64| ((won - lost) / all + sign * spread).clamp(-1.0, 1.0);
    Interval { mean: (won - lost) / pairs.len() as f64, bounds: Some([-1.0, 1.0].map(bound)) }
}

/// The geometric mean of each pair's ratio, with Student's interval on the logarithms.
pub(crate) fn ratio(pairs: impl Iterator<Item = (f64, f64)>) -> Interval {
    let logs: Vec<_> = pairs.map(|(one, other)| (one.max(1.0) / other.max(1.0)).ln()).collect();
    let Interval { mean, bounds } = of_mean(&logs);
    Interval { mean: mean.exp(), bounds: bounds.map(|bounds| bounds.map(f64::exp)) }
}

/// Student's, for the mean of some values.
pub(super) fn of_mean(values: &[f64]) -> Interval {
    let middle = mean(values.iter().copied());
    let freedom = values.len() as f64 - 1.0;
    let error = (mean(values.iter().map(|value| (value - middle).powi(2))) / freedom).sqrt();
    let bound = |sign: f64| middle + sign * student(freedom) * error;
    Interval { mean: middle, bounds: (values.len() > 1).then(|| [-1.0, 1.0].map(bound)) }
}

/// The slope of a line through the logarithms of the points.
pub(super) fn exponent(points: &[(f64, f64)]) -> Option<f64> {
    let logs = || points.iter().map(|(x, y)| (x.ln(), y.max(1.0).ln()));
    let x = mean(logs().map(|it| it.0));
    let y = mean(logs().map(|it| it.1));
    (points.len() > 1)
        .then(|| mean(logs().map(|it| (it.0 - x) * (it.1 - y))) / mean(logs().map(|it| (it.0 - x).powi(2))))
}

/// How many standard errors a 95% interval reaches to either side.
fn student(freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |student| student.inverse_cdf(0.975))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_agree_with_the_tables() {
        let is_near = |one: f64, other: f64| (one - other).abs() < 0.003;
        assert!(
            [(5.0, 2.571), (9.0, 2.262), (29.0, 2.045)]
                .iter()
                .all(|(freedom, t)| is_near(student(*freedom), *t))
        );
        assert!(share(8, 10).bounds.is_some_and(|[low, high]| is_near(low, 0.490) && is_near(high, 0.943)));
        let halves = ratio([(10.0, 20.0), (20.0, 20.0), (5.0, 20.0)].into_iter());
        assert!(is_near(halves.mean, 0.5) && halves.bounds.is_some_and(|[low, _]| is_near(low, 0.089)));
        assert!(difference(&[(true, true); 3]).bounds.is_some_and(|[low, high]| low < -0.3 && high > 0.3));
        assert!(exponent(&[(2.0, 12.0), (8.0, 192.0)]).is_some_and(|slope| is_near(slope, 2.0)));
    }
}

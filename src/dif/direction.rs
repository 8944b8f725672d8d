//! The direction of DIF: which group has the higher expected item score at the same trait level.

use super::Hypothesis;

/// The smallest ratio of the signed to the unsigned difference at which crossing curves have a direction.
const MIN_SIGNED_PROPORTION: f64 = 0.5;

/// The higher of the groups `[reference, focal]`, given the focal minus the reference group's expected score.
/// `None` if `signed_difference` is zero or NaN.
pub(super) fn find_higher_group(signed_difference: f64, groups: [usize; 2]) -> Option<usize> {
    (signed_difference.abs() > 0.0).then_some(groups[usize::from(signed_difference > 0.0)])
}

/// Whether the expected score curves cross so much that the mean difference is under half the mean absolute difference.
pub(super) fn is_crossing(signed_size: f64, unsigned_size: f64) -> bool {
    signed_size.abs() < MIN_SIGNED_PROPORTION * unsigned_size
}

/// Whether one test's `flagged_hypotheses` on one item imply a direction. Nonuniform DIF without uniform DIF does not,
/// because the curves cross.
pub fn has_direction(flagged_hypotheses: impl IntoIterator<Item = Hypothesis>) -> bool {
    let flagged: Vec<Hypothesis> = flagged_hypotheses.into_iter().collect();
    flagged.contains(&Hypothesis::Uniform) || !flagged.contains(&Hypothesis::Nonuniform)
}

/// The higher group according to one test on one item. `flagged` lists each flagged hypothesis with its
/// [`higher_group`](super::TestStatistic::higher_group); the test of uniform DIF takes precedence.
pub fn select_flagged_direction<Group: Copy>(flagged: &[(Hypothesis, Option<Group>)]) -> Option<Group> {
    let find_group = |hypothesis: Hypothesis| flagged.iter().find(|test| test.0 == hypothesis)?.1;
    has_direction(flagged.iter().map(|test| test.0))
        .then(|| find_group(Hypothesis::Uniform).or_else(|| find_group(Hypothesis::Any)))
        .flatten()
}

#[cfg(test)]
mod tests {
    use super::Hypothesis::{Any, Nonuniform, Uniform};
    use super::*;

    #[test]
    fn sign_of_the_difference_selects_the_group() {
        let groups = [0.2, -0.2, 0.0, f64::NAN].map(|difference| find_higher_group(difference, [1, 3]));
        assert_eq!(groups, [Some(3), Some(1), None, None]);
    }

    #[test]
    fn nonuniform_dif_without_uniform_dif_has_no_direction() {
        assert_eq!(select_flagged_direction(&[(Any, Some(1))]), Some(1));
        assert_eq!(select_flagged_direction(&[(Any, Some(1)), (Nonuniform, None)]), None);
        assert_eq!(select_flagged_direction(&[(Any, Some(1)), (Uniform, Some(0)), (Nonuniform, None)]), Some(0));
    }
}

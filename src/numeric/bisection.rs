//! Root finding by bisection.

/// Halves the interval `[low, high]` `step_count` times, and returns its lower end. `is_below_root` must be true up to the
/// root and false beyond it.
pub fn bisect([mut low, mut high]: [f64; 2], step_count: usize, is_below_root: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..step_count {
        let middle = 0.5 * (low + high);
        *(if is_below_root(middle) { &mut low } else { &mut high }) = middle;
    }
    low
}

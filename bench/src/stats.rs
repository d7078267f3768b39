//! Medians and quartiles, which a few disturbed rounds do not move.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub median: f64,
    pub quartiles: [f64; 2],
    /// In the order they were taken.
    pub rounds: Vec<f64>,
}

impl Summary {
    /// `None` if there are no rounds.
    pub fn of(rounds: impl IntoIterator<Item = f64>) -> Option<Self> {
        let rounds: Vec<_> = rounds.into_iter().collect();
        let mut sorted = rounds.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)?;
        let quantile = |share: f64| {
            let at = share * last as f64;
            let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
            below + (above - below) * at.fract()
        };
        Some(Self { median: quantile(0.5), quartiles: [quantile(0.25), quantile(0.75)], rounds })
    }

    /// The ratios, round by round, so that whatever slowed both sides of a round cancels.
    pub fn over(&self, base: &Self) -> Option<Self> {
        Self::of(self.rounds.iter().zip(&base.rounds).map(|(own, base)| own / base))
    }
}

#[cfg(test)]
mod tests {
    use super::Summary;

    #[test]
    fn quantiles_interpolate() {
        let odd = Summary::of([5.0, 1.0, 900.0, 3.0, 2.0]).unwrap();
        assert_eq!((odd.median, odd.quartiles), (3.0, [2.0, 5.0]));
        let even = Summary::of([4.0, 1.0, 3.0, 2.0]).unwrap();
        assert_eq!((even.median, even.quartiles), (2.5, [1.75, 3.25]));
    }

    #[test]
    fn one_round_is_enough_and_none_is_not() {
        assert_eq!(Summary::of([7.0]).unwrap().quartiles, [7.0, 7.0]);
        assert_eq!(Summary::of([]), None);
    }

    #[test]
    fn ratios_pair_the_rounds() {
        let own = Summary::of([2.0, 8.0, 8.0]).unwrap();
        let base = Summary::of([1.0, 4.0, 1.0]).unwrap();
        assert_eq!(own.median / base.median, 8.0);
        assert_eq!(own.over(&base).unwrap().median, 2.0);
    }
}

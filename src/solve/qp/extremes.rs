//! The optimality conditions: in each group, no variable that can rise has a lower gradient than one
//! that can fall.

/// For each group, the least gradient that can rise and the greatest that can fall.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extremes {
    pub rising: [f64; 2],
    pub falling: [f64; 2],
}

impl Extremes {
    pub(super) const NONE: Self = Self { rising: [f64::INFINITY; 2], falling: [f64::NEG_INFINITY; 2] };

    /// Takes in `other`, moved by `shift` and widened by `error`.
    #[inline]
    pub(super) fn include(&mut self, other: &Self, shift: f64, error: f64) {
        for group in 0..2 {
            let (rising, falling) =
                (other.rising[group] + shift - error, other.falling[group] + shift + error);
            self.rising[group] = if rising < self.rising[group] { rising } else { self.rising[group] };
            self.falling[group] = if falling > self.falling[group] { falling } else { self.falling[group] };
        }
    }

    pub(super) fn violation(&self) -> f64 {
        (self.falling[0] - self.rising[0]).max(self.falling[1] - self.rising[1]).max(0.0)
    }

    /// Midway between the two, or at the one that exists.
    pub(super) fn middle(&self, group: usize) -> f64 {
        match (self.rising[group], self.falling[group]) {
            (f64::INFINITY, f64::NEG_INFINITY) => 0.0,
            (f64::INFINITY, only) | (only, f64::NEG_INFINITY) => only,
            (rising, falling) => (rising + falling) / 2.0,
        }
    }
}

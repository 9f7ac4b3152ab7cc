//! How fast the smoothing's base width falls, and when the zone is ready to be gathered.
//!
//! The base follows the length of the Newton steps down. Where many rows are tied on an edge the zone
//! stops shrinking with it. Then the base falls until the smoothing no longer matters, and only a
//! sample of the zone is gathered. Lengths are in widths, as a root mean square over the zone.

/// The sides for each column that the spreads alone keep in the zone, at first. With fewer, the
/// Hessian is too noisy for Newton's method.
const FIRST_DEPTH: f64 = 4.0;
/// A zone is ready at this multiple of what the spreads alone keep in it.
const GOAL: f64 = 1.8;
/// A tied zone is gathered whole up to this multiple of the goal.
const TIED_GOALS: f64 = 4.0;
/// After a step this short, the vertex's edges lie in the zone.
const SETTLED: f64 = 0.25;
/// The next base is this many times the last step, which covers what is left of the error.
const BASE_PER_STEP: f64 = 1.5;
/// The range of the base's change in one step.
const NARROWING: (f64, f64) = (1.0 / 32.0, 2.0);
/// The same two for ties, which all leave the zone together if it narrows too fast.
const TIED_BASE_PER_STEP: f64 = 5.0;
const TIED_NARROWING: (f64, f64) = (0.1, 0.5);
/// Smoothing ties over this fraction of the residuals' size leaves a gap of about its square.
const FINEST: f64 = 1e-4;
/// The residuals' rounding errors must stay small beside the width.
const LEAST_BASE: f64 = 1e-10;

pub(super) struct Schedule {
    order: usize,
    pub depth: f64,
    finest: f64,
    /// The base falls by no smaller a factor than this, which failures raise.
    boldest: f64,
    /// The last factor that was not 1.
    last: f64,
    /// The base and the zone at each change of the base.
    trail: Vec<(f64, f64)>,
}

/// What follows a Newton step.
pub(super) enum Next {
    Gather,
    /// Multiply the base by `factor`, which may be 1 or more.
    Narrow {
        factor: f64,
        tied: bool,
    },
}

impl Schedule {
    /// `scale` is the residuals' size.
    pub(super) fn new(order: usize, scale: f64) -> Self {
        Self { order, depth: FIRST_DEPTH, finest: FINEST * scale, boldest: 0.0, last: 1.0, trail: Vec::new() }
    }

    /// The size of a zone that is ready to be gathered.
    pub(super) fn goal(&self) -> f64 {
        GOAL * self.depth * (self.order + 16) as f64
    }

    /// Whether a zone holds too many ties to gather them all.
    pub(super) fn is_crowded(&self, zone: f64) -> bool {
        zone > TIED_GOALS * self.goal()
    }

    /// Prepares for another approach, after one that did not lead to the optimum.
    pub(super) fn deepen(&mut self, base: f64) {
        self.depth *= 1.5;
        self.finest = (self.finest.min(base) / 8.0).max(2.0 * LEAST_BASE);
    }

    /// The last narrowing was too much.
    pub(super) fn slow_down(&mut self) {
        self.boldest = self.last.sqrt().min(TIED_NARROWING.1);
    }

    pub(super) fn next(&mut self, base: f64, zone: f64, length: f64) -> Next {
        let wider = self.trail.iter().rfind(|(wider, _)| *wider > 3.0 * base);
        let tied =
            zone > self.goal() && wider.is_some_and(|(wider, was)| (was / zone).powi(3) < wider / base);
        let (small, fine) = (zone <= self.goal() || tied && !self.is_crowded(zone), base <= self.finest);
        // A sample of a large zone must be able to absorb what the step leaves of the gradient.
        if small && length <= SETTLED || fine && length <= SETTLED * (self.goal() / zone).min(1.0) {
            return Next::Gather;
        }
        let factor = if (tied || fine) && length < 1.0 {
            let factor = (TIED_BASE_PER_STEP * length).max(TIED_NARROWING.0);
            if factor <= TIED_NARROWING.1 && !fine { factor } else { 1.0 }
        } else {
            // A zone of few sides places θ only so well.
            let noise = (self.order as f64 / zone).sqrt().min(1.0);
            (BASE_PER_STEP * length).max(noise).clamp(NARROWING.0, NARROWING.1)
        };
        let factor = factor.max(self.boldest);
        self.boldest *= if factor < 1.0 { self.boldest.sqrt() } else { 1.0 };
        if factor != 1.0 {
            self.last = factor;
            self.trail.push((base, zone));
        }
        Next::Narrow { factor: factor.max(LEAST_BASE / base), tied }
    }
}

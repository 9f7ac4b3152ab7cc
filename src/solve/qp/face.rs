//! Newton steps on the free variables, with the bounded ones held still. Pairwise steps crawl when
//! K is ill-conditioned or C is large; this goes straight to the face's minimum, and leaves on its
//! bound each variable that is in the way.
//!
//! One variable of each group, its *anchor*, keeps the group's sum while the others move freely.

use super::state::State;
use crate::linalg::{Factor, column};
use crate::runtime::error::Result;

/// Larger faces take too long to factor.
pub(super) const LARGEST_FACE: usize = 3000;

/// The rough time of the step's factorisation.
pub(super) fn nanoseconds(state: &State, free: usize) -> f64 {
    let order = free as f64;
    order * order * (state.problem.source.nanoseconds::<f64>() + 2.0 + order / 100.0) + 5000.0
}

/// Moves the variables `free` for up to about `budget` nanoseconds, and returns the time taken.
/// `ridge` is the relative accuracy of the gradient, below which curvature means nothing.
pub(super) fn descend(state: &mut State, free: &[usize], ridge: f64, budget: f64) -> Result<f64> {
    let (runtime, source, count) = (state.runtime, state.problem.source, state.fit.len());
    let points: Vec<usize> = free.iter().map(|k| k % count).collect();
    let centres = state.source_index(&points);
    let mut kernel = source.matrix(runtime, &source.targets(runtime, &centres)?, &centres, 0)?;
    points.iter().enumerate().for_each(|(place, &point)| kernel[(place, place)] += state.ridge(point));
    let groups: Vec<usize> = free.iter().map(|&k| state.variables[k].group).collect();
    let mut gradient: Vec<f64> =
        free.iter().zip(&points).map(|(&k, &point)| state.fit[point] + state.variables[k].linear).collect();
    let (mut factor, mut spent) = (Factor::with_capacity(runtime, free.len())?, 0.0);
    while spent <= budget {
        let open: Vec<usize> = (0..free.len()).filter(|&place| state.is_free(free[place])).collect();
        let slack = |place: usize| state.room(free[place], 1.0).min(state.room(free[place], -1.0));
        let roomiest = |group| {
            open.iter()
                .copied()
                .filter(|&place| groups[place] == group)
                .max_by(|&a, &b| slack(a).total_cmp(&slack(b)))
        };
        let anchors = [roomiest(0), roomiest(1)];
        // (place, its anchor) for each variable that moves on its own.
        let paired = open
            .iter()
            .filter_map(|&place| Some((place, anchors[groups[place]].filter(|&anchor| anchor != place)?)));
        let movers: Vec<(usize, usize)> = paired.collect();
        let fill = |m: usize, out: &mut [f64]| {
            let (own, anchor) = (column(&kernel, movers[m].0), column(&kernel, movers[m].1));
            out.iter_mut()
                .zip(&movers[m..])
                .for_each(|(out, &(i, a))| *out = own[i] - own[a] - anchor[i] + anchor[a]);
            out[0] += ridge * (own[movers[m].0].abs() + anchor[movers[m].1].abs());
        };
        spent += nanoseconds(state, movers.len());
        if movers.is_empty() || !factor.factor(runtime, movers.len(), ridge, fill)? {
            break;
        }
        let mut half: Vec<f64> =
            movers.iter().map(|&(place, anchor)| gradient[anchor] - gradient[place]).collect();
        factor.forward(&mut half);
        let mut moved = vec![0.0; free.len()];
        loop {
            runtime.check()?;
            let (mut reduced, mut step) = (half.clone(), vec![0.0; free.len()]);
            factor.backward(&mut reduced, 0);
            for (&(place, anchor), change) in movers.iter().zip(reduced) {
                step[place] = change;
                step[anchor] -= change;
            }
            let limits = open
                .iter()
                .filter(|&&place| step[place] != 0.0)
                .map(|&place| (state.room(free[place], step[place]) / step[place].abs(), place));
            let blocker = limits.filter(|limit| limit.0 < 1.0).min_by(|a, b| a.0.total_cmp(&b.0));
            if !step.iter().all(|change| change.is_finite()) {
                return Ok(spent);
            }
            let length = blocker.map_or(1.0, |(length, _)| length);
            for &place in open.iter().filter(|&&place| length * step[place] != 0.0) {
                state.step(points[place], free[place], length * step[place]);
                moved[place] += length * step[place];
            }
            spent += 0.15 * (movers.len() as f64 + 30.0).powi(2);
            let Some((_, blocked)) = blocker.filter(|_| spent <= budget) else { return Ok(spent) };
            // A blocked anchor needs a new factor.
            let Some(m) = movers.iter().position(|mover| mover.0 == blocked) else { break };
            half.iter_mut().for_each(|half| *half *= 1.0 - length);
            factor.remove(m, &mut half);
        }
        crate::linalg::axpy(&mut gradient, 1.0, &crate::linalg::times(&kernel, &moved));
    }
    Ok(spent)
}

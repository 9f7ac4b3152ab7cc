//! Keeping the gradient up at the active points, and setting the others aside.

use super::{Active, Dormant, Ration, Solver, WHOLE};
use crate::kernel::Store;
use crate::linalg::{Real, dot, gather, nonzero, spread_sample};
use crate::runtime::error::Result;
use crate::solve::qp::state::Extremes;

/// Points go dormant when this share of them can: that pays for packing the rest again.
const SHRINK_SHARE: f64 = 0.25;
const FEWEST_TO_SHRINK: usize = 192;

impl<'a> Solver<'a> {
    pub(super) fn store<'s, T: Real>(
        &self,
        points: &[usize],
        slot: &'s mut Option<Store<'a, T>>,
    ) -> Result<&'s mut Store<'a, T>> {
        let state = &self.state;
        Ok(match slot {
            Some(store) => store,
            None => slot.insert(Store::new(
                state.runtime,
                state.problem.source,
                &state.source_index(points),
                self.settings.cache_bytes,
            )?),
        })
    }

    /// Adds the changes among `points` to the active gradients. Returns how many changed.
    pub(super) fn fold<T: Real>(&mut self, active: &mut Active<'a, T>, points: &[usize]) -> Result<usize> {
        let (changed, changes) = self.state.take_changes(points);
        if changed.is_empty() {
            return Ok(0);
        }
        let before = gather(&self.state.fit, &changed);
        let mut fit = gather(&self.state.fit, &active.points);
        let (store, state) = (self.store(&active.points, &mut active.store)?, &mut self.state);
        if active.points.len() > WHOLE {
            let free = |point: usize| state.variables_of(point).any(|k| state.is_free(k));
            store.make_room(changed.len(), |centre| {
                state.problem.points.binary_search(&centre).map_or(true, free)
            });
        }
        store.add_product(state.runtime, &state.source_index(&changed), &changes, &mut fit)?;
        active.points.iter().zip(fit).for_each(|(&point, fit)| state.fit[point] = fit);
        for ((&point, change), before) in changed.iter().zip(&changes).zip(before) {
            state.fit[point] += state.ridge(point) * change;
            state.quadratic += change * (before + state.fit[point]);
        }
        state.travel += dot(&changes, &changes);
        Ok(changed.len())
    }

    pub(super) fn shrink<T: Real>(&mut self, active: &mut Active<'a, T>, extremes: &Extremes) -> Result<()> {
        let (state, count) = (&self.state, active.points.len());
        let involved = |&place: &usize| state.involvement(active.points[place], extremes) >= 0.0;
        let sample = spread_sample(count, FEWEST_TO_SHRINK, 0);
        let share = 1.0 - sample.iter().filter(|place| involved(place)).count() as f64 / sample.len() as f64;
        if count < FEWEST_TO_SHRINK || share < SHRINK_SHARE {
            return Ok(());
        }
        let (kept, settled): (Vec<usize>, Vec<usize>) = (0..count).partition(involved);
        let (points, others) = (gather(&active.points, &settled), gather(&active.points, &kept));
        if let Some(store) = &mut active.store {
            let centres = state.source_index(&others);
            store.narrow(state.runtime, &kept, |centre| centres.binary_search(&centre).is_ok())?;
        }
        active.points.clone_from(&others);
        active.dormant.push(Dormant { points, coefficients: gather(&state.coefficients, &others), others });
        Ok(())
    }

    /// Dormant points are looked at again after real progress, if that costs less than it did.
    pub(super) fn should_wake<T: Real>(&self, active: &Active<T>, ration: &Ration, violation: f64) -> bool {
        let moved = |dormant: &Dormant| {
            dormant
                .others
                .iter()
                .zip(&dormant.coefficients)
                .filter(|(point, then)| self.state.coefficients[**point] != **then)
                .count()
        };
        let entries = || {
            active.dormant.iter().map(|dormant| (moved(dormant) + 100) * dormant.points.len()).sum::<usize>()
        };
        violation < 0.1 * ration.violation_at_wake
            && ration.since_wake > entries() as f64 * self.state.problem.source.nanoseconds::<T>()
    }

    pub(super) fn wake<T: Real>(&mut self, active: &mut Active<'a, T>, all: &[usize]) -> Result<()> {
        let state = &mut self.state;
        for Dormant { points, others, coefficients } in std::mem::take(&mut active.dormant) {
            (active.points, active.store) = (all.to_vec(), None);
            let (places, changes) = nonzero(
                others.iter().zip(coefficients).map(|(&point, then)| state.coefficients[point] - then),
            );
            let (targets, centres) =
                (state.source_index(&points), state.source_index(&gather(&others, &places)));
            let sums = state.problem.source.product::<T>(state.runtime, &targets, &centres, &changes)?;
            points.iter().zip(sums).for_each(|(&point, sum)| state.fit[point] += sum);
        }
        state.quadratic = dot(&state.coefficients, &state.fit);
        Ok(())
    }
}
